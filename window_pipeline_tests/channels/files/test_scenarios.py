"""Whole windows, between two folders on OpenSSH whose connections are cut on cue."""

import os
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256

import pytest

from window_pipeline.actions.ingest import file_poller, settling
from window_pipeline.operations import deliveries
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.channels.files.places import SftpPlace, only
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, entries, payments

LATER = "2026-03-02T08:35:00-05:00"
NEXT_DAY = "2026-03-03T17:00:00-05:00"


def connect(site, name, place, **keys):
    with site.editing("integrations/folders.yaml") as integrations:
        index = [item["id"] for item in integrations].index(name)
        usual = {"id": name, "filePattern": "*.csv", "minAgeSeconds": 0}
        integrations[index] = usual | place.keys | keys


@pytest.fixture
def bank(site, on_sftp):
    connect(site, "bank", on_sftp)
    return on_sftp


@pytest.fixture
def sender(site, sftp_server, tmp_path_factory):
    with closing(SftpPlace(tmp_path_factory.mktemp("sender"), sftp_server)) as place:
        connect(site, "inbox", place)
        yield place


def send(place, name, text):
    place.put(f"in/{name}", text.encode())


def states(site):
    return [delivery["state"] for delivery in site.window()["deliveries"]]


def entries_at(bank):
    return [len(entries(bank.top / path)) for path in bank.files()]


def close_with(site, count):
    site.drop("pay.csv", payments(count))
    site.tick(MORNING)
    site.tick(CUT_OFF)


@pytest.mark.parametrize("refused", ["open", "write", "close", "rename,posix-rename"])
def test_b_a_refused_write_delivers_nothing_until_it_is_repaired(site, bank, refused):
    alerts = site.add_marker_chain("ON_ERROR")
    bank.server.refuse(refused)
    close_with(site, 25)
    assert [result["status"] for result in site.results("send-to-bank")] == ["FAILED"]
    assert "permission denied" in str(site.results("send-to-bank"))
    assert (len(site.files(alerts)), bank.files()) == (1, {})
    assert "DELIVERED" not in [
        delivery["state"]
        for delivery in site.window()["deliveries"]
        if delivery["integrationId"] == "bank"
    ]
    bank.server.refuse()
    site.operate(reprocess, WINDOW)
    assert (site.window()["state"], entries_at(bank)) == ("CLOSED", [25])


def test_b_an_upload_that_is_cut_is_sent_again_whole(site, bank):
    bank.proxy.cut_when(lambda traffic: traffic.carried > 100_000)
    close_with(site, 3000)
    assert (bank.proxy.cuts, states(site), entries_at(bank)) == (1, ["DELIVERED"], [3000])


def test_c_a_file_delivered_by_hand_in_an_outage_is_never_sent(site, bank, tmp_path):
    bank.proxy.is_down = True
    close_with(site, 300)
    (delivery,) = site.window()["deliveries"]
    assert (site.window()["state"], delivery["state"]) == ("ERROR", "PENDING")
    site.operate(deliveries.export, delivery["id"], tmp_path / "by-hand.ach")
    assert len(entries(tmp_path / "by-hand.ach")) == 300
    site.operate(deliveries.resolve, delivery["id"], delivered=True)
    bank.proxy.is_down = False
    site.tick(NEXT_DAY)
    assert (site.window()["state"], states(site), bank.files()) == ("CLOSED", ["DELIVERED"], {})


def test_l_a_new_file_is_found_behind_older_ones(site, sender):
    for number, name in enumerate("abc"):
        send(sender, f"{name}.csv", payments(10, first=1 + 10 * number))
    site.tick(MORNING)
    send(sender, "d.csv", payments(5000, first=31))
    sender.proxy.cut_when(lambda traffic: traffic.carried > 100_000)
    site.tick(LATER)
    assert (sender.proxy.cuts, site.counts()) == (1, (5030, 5030, 0, 0))
    assert sorted(sender.files()) == [f"in/archive/{name}.csv" for name in "abcd"]


@pytest.mark.parametrize(
    ("collects", "is_cut", "state"),
    [(True, False, "DELIVERED"), (True, True, "IN_DOUBT"), (False, True, "DELIVERED")],
)
def test_m_a_file_that_is_collected_at_once_is_never_sent_again(
    site, bank, collects, is_cut, state
):
    received = []

    def collect(traffic):
        found = bank.visible() if traffic.is_answer else {}
        for path in found:
            received.append(len(entries(bank.top / path)))
            if collects:
                bank.remove(path)
        return found and is_cut

    bank.proxy.cut_when(collect)
    close_with(site, 25)
    site.tick(NEXT_DAY)
    if state == "IN_DOUBT":
        site.operate(reprocess, WINDOW, now=NEXT_DAY)
    assert (received, states(site)) == ([25], [state])
    assert entries_at(bank) == ([] if collects else [25])


def test_n_a_cut_between_storing_and_removing_adds_no_event(site, sender, monkeypatch):
    site.set_window(deduplication={"strategy": "NONE"})
    site.set_action("collect", {"onSuccess": "DELETE"})
    ingest = file_poller.ingest

    def ingest_and_cut(*arguments):
        taken = ingest(*arguments)
        sender.proxy.is_down = True
        return taken

    send(sender, "pay.csv", payments(100))
    with monkeypatch.context() as patch:
        patch.setattr(file_poller, "ingest", ingest_and_cut)
        site.tick(MORNING)
    assert (site.counts(), len(sender.files())) == ((100, 100, 0, 0), 1)
    sender.proxy.is_down = False
    site.tick(LATER)
    assert (site.counts(), sender.files()) == ((100, 100, 0, 0), {})


@pytest.mark.parametrize("keys", [{"minAgeSeconds": 3600}, {"markerSuffix": ".done"}])
def test_o_a_file_that_is_still_being_written_is_left_alone(site, sender, keys, monkeypatch):
    monkeypatch.setattr(settling, "SHORT_WATCH_SECONDS", 0.1)
    connect(site, "inbox", sender, **keys)
    send(sender, "pay.csv", payments(50))
    site.tick(MORNING)
    assert (site.counts(), list(sender.files())) == ((0, 0, 0, 0), ["in/pay.csv"])
    send(sender, "pay.csv", payments(100))
    if "markerSuffix" in keys:
        send(sender, "pay.csv.done", "")
    else:
        long_ago = datetime.now(UTC).timestamp() - 3601
        os.utime(sender.top / "in/pay.csv", (long_ago, long_ago))
    site.tick(LATER)
    assert (site.counts(), list(sender.files())) == ((100, 100, 0, 0), ["in/archive/pay.csv"])


def test_an_unreachable_inbox_is_not_an_empty_window(site, sender):
    site.tick(MORNING)
    sender.proxy.is_down = True
    site.tick(CUT_OFF)
    assert site.window()["state"] == "ERROR"


@only("hdfs", "s3", "gcs", "adls")
def test_a_window_runs_from_and_to_each_channel(site, place):
    for name in ("inbox", "bank"):
        connect(site, name, place)
    send(place, "pay.csv", payments(25))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    (delivery,) = site.window()["deliveries"]
    files = place.files()
    assert sorted(files) == ["in/archive/pay.csv", f"out/{delivery['name']}"]
    assert sha256(files[f"out/{delivery['name']}"]).hexdigest() == delivery["sha256"]
    assert (delivery["state"], delivery["records"]) == ("DELIVERED", 25)
