"""What every file channel promises."""

import logging
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256

import pytest

from window_pipeline.channels.files import NameTakenError, PostProcessing
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline_tests.channels.files.places import only
from window_pipeline_tests.harness import payments

remote = only("sftp", "ftps", "hdfs", "s3", "gcs", "adls")
on_one_connection = only("sftp", "hdfs", "s3", "gcs", "adls")
LARGE = random.Random(1).randbytes(6 * 2**20 + 7)
ODD_NAME = "pay é+&%41 #?=;'[x].csv"


def claim_one(channel):
    (waiting,) = channel.waiting()
    return channel.claim(waiting)


def content_of(place, channel, file):
    channel.fetch(file, place.root / "fetched")
    return (place.root / "fetched").read_bytes()


def test_lists_only_the_files_directly_in_the_inbox(place):
    channel = place.open()
    assert channel.waiting() == channel.claimed() == []
    for path in ("in/pay.csv", "in/below/old.csv", "in-other/pay.csv", "out/sent.csv"):
        place.put(path, b"abc")
    (file,) = channel.waiting()
    assert (file.name, file.size, file.claim) == ("pay.csv", 3, None)
    assert file.modified_at.utcoffset() is not None
    assert content_of(place, channel, file) == b"abc"
    assert "1 files wait" in channel.probe()
    assert len(place.files()) == 4


@pytest.mark.parametrize("content", [b"", b"abc", LARGE], ids=["empty", "small", "large"])
def test_a_file_is_claimed_read_and_archived(place, content):
    place.put(f"in/{ODD_NAME}", content)
    channel = place.open()
    claimed = claim_one(channel)
    assert channel.waiting() == []
    assert content_of(place, channel, claimed) == content
    assert channel.put_away(claimed, PostProcessing.ARCHIVE).endswith(f"in/archive/{ODD_NAME}")
    assert place.files() == {f"in/archive/{ODD_NAME}": content}
    assert channel.claimed() == []


def test_a_claim_outlives_its_worker_and_is_not_made_twice(place):
    place.put("in/pay.csv", b"abc")
    first, second = place.open(), place.open()
    (seen_by_second,) = second.waiting()
    claimed = claim_one(first)
    assert second.claim(seen_by_second) is None
    assert second.claimed() == [claimed]
    assert claimed.modified_at == seen_by_second.modified_at


def test_a_file_that_changed_since_the_listing_is_left(place):
    place.put("in/pay.csv", b"half")
    channel = place.open()
    (seen,) = channel.waiting()
    place.put("in/pay.csv", b"half and the rest")
    assert channel.claim(seen) is None
    assert place.files() == {"in/pay.csv": b"half and the rest"}


@pytest.mark.parametrize("replacement", [b"old", b"new"])
def test_a_replacement_is_another_file_and_is_never_removed_unread(place, replacement):
    place.put("in/pay.csv", b"old")
    channel = place.open()
    first = claim_one(channel)
    place.put("in/pay.csv", replacement)
    assert content_of(place, channel, first) == b"old"
    assert channel.put_away(first, PostProcessing.DELETE) is None
    assert place.files() == {"in/pay.csv": replacement}
    assert claim_one(channel).claim != first.claim


def test_putting_away_overwrites_nothing(place):
    channel = place.open(quarantineDirectory=place.elsewhere)
    for content in (b"1", b"2", b"3"):
        place.put("in/pay.csv.gz", content)
        channel.put_away(claim_one(channel), PostProcessing.QUARANTINE)
    names = ["done/pay.csv.gz", "done/pay_2.csv.gz", "done/pay_3.csv.gz"]
    assert place.files() == dict(zip(names, (b"1", b"2", b"3"), strict=True))


def test_a_marker_is_removed_if_it_is_there(place):
    place.put("in/pay.csv.done", b"")
    place.put("in/pay.csv.done2", b"")
    channel = place.open()
    for _ in range(2):
        channel.remove_marker("pay.csv.done")
    assert list(place.files()) == ["in/pay.csv.done2"]


@pytest.mark.parametrize("content", [b"", b"abc", LARGE], ids=["empty", "small", "large"])
def test_nothing_is_visible_until_all_is(place, content):
    channel, name = place.open(), f"2026/03/{ODD_NAME}"
    token = place.upload(channel, name, content)
    assert place.visible() == {}
    assert not channel.exists(name)
    channel.publish(name, token)
    assert place.files() == {f"out/{name}": content}
    assert channel.location(name).endswith(f"/out/{name}")


def test_knows_what_the_destination_holds(place):
    place.deliver("ours.ach", b"abc")
    place.put("out/by-hand.ach", b"abc")
    channel, digest = place.open(), sha256(b"abc").hexdigest()
    for name in ("ours.ach", "by-hand.ach"):
        assert channel.holds(name, digest)
        assert not channel.holds(name, sha256(b"abd").hexdigest())
        assert not channel.exists(name[:-1])
        channel.delete(name)
        channel.delete(name)
        assert not (channel.exists(name) or channel.holds(name, digest))
    assert place.files() == {}


def test_publishing_overwrites_nothing(place):
    channel = place.open()
    token = place.upload(channel, "pay.ach", b"ours")
    place.put("out/pay.ach", b"theirs")
    with pytest.raises(NameTakenError, match=r"out/pay\.ach"):
        channel.publish("pay.ach", token)
    assert channel.withdraw("pay.ach", token)
    assert place.files() == {"out/pay.ach": b"theirs"}


def test_two_attempts_do_not_mix(place):
    first, second = place.open(), place.open()
    token = place.upload(first, "pay.ach", b"first")
    place.upload(second, "pay.ach", b"the second")
    first.publish("pay.ach", token)
    assert place.visible() == {"out/pay.ach": b"first"}


def test_a_worker_withdraws_its_own_upload(place):
    channel = place.open()
    token = place.upload(channel, "pay.ach", b"abc")
    assert channel.withdraw("pay.ach", token)
    with pytest.raises(PipelineError):
        channel.publish("pay.ach", token)
    assert place.files() == {}


@only("local", "sftp", "ftps", "hdfs", "s3", "adls")
def test_a_stalled_worker_cannot_publish_what_another_withdrew(place):
    stalled = place.open()
    token = place.upload(stalled, "pay.ach", b"abc")
    assert place.open().withdraw("pay.ach", token)
    with pytest.raises(PipelineError):
        stalled.publish("pay.ach", token)
    assert place.files() == {}


def test_in_a_race_an_upload_is_never_both_published_and_withdrawn(place):
    publisher, withdrawer, withdrawn = place.open(), place.open(), set()
    assert withdrawer.waiting() == []
    with ThreadPoolExecutor(1) as pool:
        for head_start in range(12):
            name = f"{head_start}.ach"
            token = place.upload(publisher, name, b"abc")
            publishing = pool.submit(publisher.publish, name, token)
            time.sleep(head_start * 0.003)
            if withdrawer.withdraw(name, token):
                withdrawn.add(f"out/{name}")
                assert isinstance(publishing.exception(), PipelineError)
            assert isinstance(publishing.exception(), PipelineError | None)
    assert not withdrawn & set(place.visible())
    assert set(place.visible().values()) <= {b"abc"}


def test_what_was_published_is_never_said_to_be_withdrawn(place):
    channel = place.open()
    token = place.upload(channel, "pay.ach", b"abc")
    channel.publish("pay.ach", token)
    assert not place.open().withdraw("pay.ach", token)
    assert place.files() == {"out/pay.ach": b"abc"}
    place.remove("out/pay.ach")
    assert not place.open().withdraw("pay.ach", token)
    assert not channel.withdraw("pay.ach", token)
    assert place.files() == {}


def test_a_missing_inbox_is_an_error(place):
    channel = place.open(**place.missing)
    for look in (channel.waiting, channel.probe):
        with pytest.raises(PipelineError, match=r"'partner'.*(Check|Correct)"):
            look()


@remote
def test_an_outage_is_transient_and_passes(place):
    place.put("in/pay.csv", b"abc")
    channel = place.open()
    place.proxy.is_down = True
    assert channel.location("pay.ach").endswith("pay.ach")
    for call in (channel.waiting, channel.claimed, channel.probe, lambda: channel.exists("a")):
        with pytest.raises(TransientError, match=r"127\.0\.0\.1"):
            call()
    place.proxy.is_down = False
    assert len(channel.waiting()) == 1


@only("sftp", "ftps", "hdfs", "s3", "adls")
def test_a_wrong_credential_is_terminal_and_is_not_shown(place):
    place.set_secret(place.wrong_secret)
    with pytest.raises(PipelineError, match="Check the credential") as raised:
        place.open().waiting()
    assert not isinstance(raised.value, TransientError)
    assert place.wrong_secret[-10:] not in str(raised.value)


@only("sftp", "ftps", "hdfs", "s3", "adls")
def test_no_secret_is_logged(place, caplog):
    with caplog.at_level(logging.INFO):
        place.deliver("pay.ach", b"abc")
        told = place.open().probe() + place.settings().inbox_location(place.root)
    assert max(place.secret.split(), key=len)[:20] not in caplog.text + told


@on_one_connection
def test_a_download_that_is_cut_is_not_taken_for_the_file(place):
    place.put("in/pay.csv", LARGE)
    channel = place.open()
    (file,) = channel.waiting()
    place.proxy.cut_when(lambda traffic: traffic.carried > 2**20)
    # Azure's client reads again by itself.
    with suppress(TransientError):
        assert content_of(place, channel, file) == LARGE
    assert place.proxy.cuts == 1
    assert content_of(place, channel, file) == LARGE


@on_one_connection
def test_an_upload_that_is_cut_shows_nothing(place):
    place.proxy.cut_when(lambda traffic: traffic.carried > 2**20)
    with pytest.raises(TransientError):
        place.deliver("pay.ach", LARGE)
    assert place.visible() == {}
    place.deliver("pay.ach", LARGE)
    assert place.visible() == {"out/pay.ach": LARGE}


@remote
def test_a_publication_whose_answer_is_lost_is_not_repeated_or_denied(place):
    channel, collected = place.open(), []
    token = place.upload(channel, "pay.ach", b"abc")

    def collect(traffic):
        if traffic.is_answer and (found := place.visible()):
            collected.append(found)
            place.remove("out/pay.ach")
        return collected

    place.proxy.cut_when(collect)
    with pytest.raises(TransientError):
        channel.publish("pay.ach", token)
    assert not channel.withdraw("pay.ach", token)
    assert (collected, place.files()) == ([{"out/pay.ach": b"abc"}], {})


@on_one_connection
def test_a_file_is_taken_once_whichever_answer_is_lost(place):
    """Follows the collector's steps. `ledger` maps each claim to what was read under it."""
    channel, ledger = place.open(), {}
    assert channel.waiting() == []

    def poll():
        for file in channel.claimed() + [channel.claim(file) for file in channel.waiting()]:
            ledger.setdefault(file.claim, content_of(place, channel, file))
            channel.put_away(file, PostProcessing.DELETE)

    sent = []
    while place.proxy.cuts == len(sent):
        sent.append(b"%d" % len(sent))
        place.put("in/pay.csv", sent[-1])
        answers = iter(range(len(sent) - 1, -100, -1))
        place.proxy.cut_when(lambda traffic, left=answers: traffic.is_answer and not next(left))
        with suppress(TransientError):
            poll()
        place.proxy.cut_when(None)
        poll()
    assert len(sent) > 5
    assert (list(ledger.values()), place.files()) == (sent, {})


def test_a_reject_report_lies_beside_the_archived_file(place, site):
    local = (
        {"inboundDirectory": str(place.root / "top/in")} if place.keys["type"] == "LOCAL" else {}
    )
    site.set_integration("far", **place.keys | local, minAgeSeconds=0)
    site.set_action("collect", {"integrationId": "far"})
    for number in (1, 2):
        place.put("in/a.csv", payments(number, amount="n/a").encode())
        site.tick(f"2026-03-02T1{number}:00-05:00")
    reports = {path: text.count(b"is not a number") for path, text in place.visible().items()}
    archived = {"in/archive/a.csv": 0, "in/archive/a_2.csv": 0}
    assert reports == archived | {
        "in/archive/a.csv.rejects.csv": 1,
        "in/archive/a_2.csv.rejects.csv": 2,
    }
