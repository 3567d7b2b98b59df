"""Whole windows that deliver to servers which collect early, copy to rename, or deny things."""

import pytest

from window_pipeline.actions.deliver import send_files
from window_pipeline.channels.files import UploadVanishedError, local
from window_pipeline.channels.files.folder_channel import FolderChannel
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.leases import LeaseLostError
from window_pipeline.operations import deliveries
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.channels.files.places import only
from window_pipeline_tests.channels.files.test_scenarios import connect, entries_at, states
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, Crash, at, payments
from window_pipeline_tests.runtime.test_crashes import restart

DIRECT = {"uploadMode": "DIRECT"}
both_modes = pytest.mark.parametrize("keys", [{}, DIRECT], ids=["rename", "direct"])
_DENIED, _FAILURE = 3, 4


def prepare(site, place, count=3, **keys):
    connect(site, "bank", place, **keys)
    site.tick("2026-03-02T08:00-05:00")
    site.drop("pay.csv", payments(count))


def close(site, place, count=3, **keys):
    prepare(site, place, count, **keys)
    site.tick(CUT_OFF)


def doubt(site):
    """What `status` says of the one delivery, which must be IN_DOUBT."""
    assert states(site) == ["IN_DOUBT"]
    (problem,) = (text for text in site.window()["problems"] if "IN_DOUBT" in text)
    return problem


def crash_after(site, monkeypatch, owner, method):
    real = getattr(owner, method)

    def crashing(*arguments):
        real(*arguments)
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(owner, method, crashing)
        site.tick(CUT_OFF)
    restart(site)


@pytest.fixture
def greedy(on_gateway):
    """It collects any file when that is closed."""
    on_gateway.server.collects = lambda name: True
    return on_gateway


@pytest.mark.parametrize("keys", [{}, {"safeRename": True}])
def test_an_upload_that_vanished_is_in_doubt_and_is_not_sent_again(site, greedy, keys):
    close(site, greedy, **keys)
    site.operate(reprocess, WINDOW)
    assert len(greedy.server.collected) == 1
    assert "vanished" in doubt(site) and "uploadMode: DIRECT" in doubt(site)
    assert "uploadMode: DIRECT" in site.cli("status").stdout


def test_a_direct_upload_that_is_collected_at_once_is_delivered(site, greedy):
    close(site, greedy, **DIRECT)
    (delivery,) = site.window()["deliveries"]
    assert delivery["state"] == "DELIVERED"
    assert [name for name, _ in greedy.server.collected] == [delivery["name"]]


@both_modes
def test_a_cut_upload_is_not_sent_again_though_it_could_be_removed(site, greedy, keys):
    greedy.server.keeps_collected = True
    greedy.proxy.cut_when(lambda traffic: traffic.carried > 60_000)
    close(site, greedy, 1000, **keys)
    assert "was cut" in doubt(site)
    assert len(greedy.server.collected) <= 1


@both_modes
def test_a_crash_after_the_upload_sends_no_second_copy(site, greedy, monkeypatch, keys):
    from window_pipeline.channels.files.sftp.client import SftpFolders

    prepare(site, greedy, **keys)
    crash_after(site, monkeypatch, SftpFolders, "upload_telling")
    site.tick(CUT_OFF)
    assert "worker stopped" in doubt(site)
    assert len(greedy.server.collected) == 1


@pytest.mark.parametrize("answer", [_DENIED, _FAILURE])
def test_a_rename_that_copies_and_then_fails_is_in_doubt(site, on_gateway, answer):
    on_gateway.server.rename_answer = answer
    on_gateway.server.collects = lambda name: not name.startswith(".")
    close(site, on_gateway)
    assert "cannot rename" in doubt(site)
    assert (len(on_gateway.server.collected), on_gateway.files()) == (1, {})


def test_a_copy_that_is_found_under_its_name_is_delivered(site, on_gateway):
    on_gateway.server.rename_answer = _FAILURE
    close(site, on_gateway)
    assert (states(site), entries_at(on_gateway)) == (["DELIVERED"], [3])


@both_modes
def test_a_failure_before_the_first_byte_is_no_doubt(site, on_gateway, keys):
    on_gateway.server.denied = {"open"}
    close(site, on_gateway, **keys)
    assert states(site) == ["PENDING"]
    on_gateway.server.denied = {"lstat", "list_folder"} if keys else set()
    site.operate(reprocess, WINDOW)
    assert (states(site), entries_at(on_gateway)) == (["DELIVERED"], [3])


def test_a_server_that_is_said_to_be_safe_resumes_by_itself(site, on_gateway, monkeypatch):
    prepare(site, on_gateway, safeRename=True)
    crash_after(site, monkeypatch, FolderChannel, "upload_telling")
    site.tick(CUT_OFF)
    assert (states(site), entries_at(on_gateway)) == (["DELIVERED"], [3])


@pytest.mark.parametrize(("is_collected", "state"), [(False, "DELIVERED"), (True, "IN_DOUBT")])
def test_openssh_resumes_unless_its_upload_has_gone(
    site, on_sftp, monkeypatch, is_collected, state
):
    prepare(site, on_sftp)
    crash_after(site, monkeypatch, FolderChannel, "upload_telling")
    if is_collected:
        on_sftp.remove(*on_sftp.files())
    site.tick(CUT_OFF)
    assert (states(site), entries_at(on_sftp)) == ([state], [] if is_collected else [3])


def test_an_upload_that_openssh_neither_renames_nor_removes_is_in_doubt(site, on_sftp):
    on_sftp.server.refuse("rename", "posix-rename", "remove")
    close(site, on_sftp)
    assert "cannot rename" in doubt(site)


@both_modes
def test_a_worker_that_stalled_before_its_upload_sends_nothing(site, greedy, monkeypatch, keys):
    upload = FolderChannel.upload_telling

    def stall(*arguments):
        monkeypatch.setattr(FolderChannel, "upload_telling", upload)
        restart(site)
        site.tick(CUT_OFF)
        site.operate(deliveries.resolve, f"{WINDOW}-1", delivered=False)
        return upload(*arguments)

    prepare(site, greedy, **keys)
    monkeypatch.setattr(FolderChannel, "upload_telling", stall)
    with pytest.raises(LeaseLostError):
        site.tick(CUT_OFF)
    assert len([content for _, content in greedy.server.collected if content]) == 1


def test_a_worker_that_stalled_before_its_rename_cannot_publish(site, on_gateway, monkeypatch):
    publish = FolderChannel.publish

    def stall(channel, *arguments):
        pipeline = site.pipeline()
        with pipeline.ledger.read() as db:
            delivery = DELIVERIES.last(db)
        send_files.take_over(pipeline, on_gateway.open(), delivery, at(CUT_OFF), lambda db: None)
        publish(channel, *arguments)

    monkeypatch.setattr(FolderChannel, "publish", stall)
    close(site, on_gateway)
    assert (states(site), on_gateway.files()) == (["IN_DOUBT"], {})


@pytest.fixture(params=["sftp", "ftps"])
def strict(request, proftpd_server):
    """ProFTPD, which denies rename, mkdir and delete."""
    if request.param == "sftp":
        return request.getfixturevalue("on_proftpd")
    place = request.getfixturevalue("on_ftps")
    place.keys["port"] = proftpd_server.ports["ftps-strict"]
    return place


def test_a_denied_rename_is_in_doubt_with_its_true_cause(site, strict):
    close(site, strict)
    assert entries_at(strict) == [3]
    for words in ("cannot rename", "may still lie there", "uploadMode: DIRECT"):
        assert words in doubt(site)


def test_a_server_that_denies_so_much_works_direct_and_in_place(site, strict):
    site.set_window(deduplication={"strategy": "NONE"})
    connect(site, "inbox", strict, leaveInPlace=True)
    connect(site, "bank", strict, **DIRECT)
    strict.put("in/pay.csv", payments(3).encode())
    assert site.cli("validate", "--connect").returncode == 0
    assert list(strict.files()) == ["in/pay.csv"]
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert (site.counts(), states(site)) == ((3, 3, 0, 0), ["DELIVERED"])
    assert sorted(strict.files()) == ["in/pay.csv", f"out/{site.window()['deliveries'][0]['name']}"]


def test_an_inbox_that_allows_no_claim_names_the_remedy(strict):
    strict.put("in/pay.csv", b"abc")
    channel = strict.open()
    with pytest.raises(PipelineError, match="leaveInPlace"):
        channel.claim(*channel.waiting())


@pytest.mark.parametrize(("answer", "denied"), [(_FAILURE, set()), (_DENIED, {"remove"})])
def test_a_claim_that_copies_and_then_fails_is_no_second_file(on_gateway, answer, denied):
    on_gateway.server.rename_answer, on_gateway.server.denied = answer, denied
    on_gateway.put("in/pay.csv", b"abc")
    channel = on_gateway.open()
    with pytest.raises(PipelineError, match="leaveInPlace"):
        channel.claim(*channel.waiting())
    assert (len(channel.waiting()), channel.claimed()) == (1, [])


@only("rclone", "ftps")
@both_modes
def test_a_server_that_would_overwrite_is_given_no_chance(site, place, keys):
    site.set_action("send-to-bank", {"fileNamingOverride": "pay.ach"})
    place.put("out/pay.ach", b"theirs")
    close(site, place, **keys)
    assert (states(site), place.files()) == (["PENDING"], {"out/pay.ach": b"theirs"})
    place.remove("out/pay.ach")
    site.operate(reprocess, WINDOW)
    assert (states(site), entries_at(place)) == (["DELIVERED"], [3])


def test_a_local_upload_that_is_collected_is_not_taken_for_a_passing_fault(on_local, monkeypatch):
    sync = local.sync
    monkeypatch.setattr(local, "sync", lambda path: (path.unlink(), sync(path)))
    with pytest.raises(UploadVanishedError):
        on_local.deliver("pay.ach", b"abc")


@pytest.mark.parametrize("mode", ["0600", "0664"])
def test_a_local_file_has_the_permissions_asked_for(on_local, mode):
    on_local.deliver("pay.ach", b"abc", filePermissions=mode)
    assert (on_local.top / "out/pay.ach").stat().st_mode & 0o777 == int(mode, 8)


@only("local", "sftp", "ftps", "hdfs")
def test_a_probe_changes_no_folder(place):
    def changed_at():
        return {path: path.stat().st_mtime_ns for path in place.top.rglob("*")}

    before = changed_at()
    assert "out" in place.open().probe()
    assert changed_at() == before


@pytest.mark.parametrize("host", ["sftp-key-first", "sftp-password-first"])
def test_logs_in_with_both_a_key_and_a_password(on_proftpd, host):
    server = on_proftpd.server
    key = {"port": server.ports[host], "credentialRef": f"file:{server.folder}/user"}
    both = key | {"passwordRef": on_proftpd.keys["credentialRef"]}
    assert on_proftpd.open(**both).waiting() == []
    with pytest.raises(PipelineError, match="passwordRef"):
        on_proftpd.open(**key).waiting()
    on_proftpd.set_secret("not-the-secret")
    with pytest.raises(PipelineError, match="refuses the password"):
        on_proftpd.open(**both).waiting()
