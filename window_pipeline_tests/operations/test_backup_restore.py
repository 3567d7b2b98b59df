import os
import shutil
from datetime import timedelta

import pytest

from window_pipeline.channels.files.local import LocalChannel
from window_pipeline.errors import PipelineError, TransientError, UsageError, WrongStateError
from window_pipeline.ledger.leases import hold
from window_pipeline.operations import backup_restore, deliveries, duplicates, windows
from window_pipeline.operations.approvals import approve
from window_pipeline.operations.move_state import move_state
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.project.load import load_project
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, at, entries, payments
from window_pipeline_tests.servers.minio import ACCESS_KEY

FIRST = f"{WINDOW}-1"
NOON, EVENING = "2026-03-02T12:00-05:00", "2026-03-02T18:00-05:00"
TUESDAY, TUESDAY_OPEN = "payroll_20260303T130000Z", "2026-03-03T08:20-05:00"
TUESDAY_CLOSE = "2026-03-03T17:00-05:00"


def back_up(site):
    site.drop("a.csv", payments(2), modified=MORNING)
    site.tick("2026-03-02T09:00-05:00")
    return backup_restore.backup(
        load_project(site.root), site.root.parent / "copy", at(NOON), "tester"
    )


def restore(site, lost=True, **options):
    if lost:
        shutil.rmtree(site.root / ".state")
    project, folder = load_project(site.root), site.root.parent / "copy"
    return backup_restore.restore(project, folder, at(EVENING), "tester", "a dead disk", **options)


def states(site, window=WINDOW):
    return [delivery["state"] for delivery in site.window(window)["deliveries"]]


@pytest.mark.parametrize("was_sent", [True, False])
def test_a_restored_window_sends_nothing_until_it_is_resolved(site, was_sent):
    back_up(site)
    if was_sent:
        site.tick(CUT_OFF)
    restore(site)
    site.tick(EVENING)
    site.operate(reprocess, WINDOW, now=EVENING)
    assert (states(site), len(site.paid())) == (["IN_DOUBT"], 2 * was_sent)
    assert "restored from a copy" in site.window()["problems"][-1]
    site.operate(deliveries.resolve, WINDOW, delivered=was_sent, now=EVENING)
    assert (site.window()["state"], site.paid()) == ("CLOSED", ["P1", "P2"])


def test_later_windows_send_unasked_and_reuse_no_number(site):
    back_up(site)
    site.tick(CUT_OFF)
    restore(site)
    site.tick(EVENING)
    site.operate(deliveries.resolve, FIRST, delivered=True, now=EVENING)
    site.drop("b.csv", payments(1, first=3), modified="2026-03-02T18:30-05:00")
    profile = site.pipeline().project.profile("payroll")
    site.operate(windows.run, profile, None, now="2026-03-02T19:00-05:00")
    assert [
        (file.name, file.read_text()[33], [entry[87:94] for entry in entries(file)])
        for file in site.files()
    ] == [
        ("ACH_20260302_1.ach", "A", ["0000001", "0000002"]),
        ("ACH_20260302_12.ach", "L", ["1000003"]),
    ]


def test_a_file_that_was_put_away_after_the_copy_is_named_and_stays_in_doubt(site):
    back_up(site)
    site.drop("a.csv", payments(2, first=3), modified="2026-03-02T13:00-05:00")
    site.tick(CUT_OFF)
    site.write("data/processed/a.csv.rejects.csv", "our own report")
    (stray,) = restore(site).strays.found
    assert stray["location"] == "data/processed/a_2.csv of inbox"
    site.tick(TUESDAY_OPEN)
    assert "a_2.csv of inbox was taken after the backup" in site.window(TUESDAY)["notices"][0]
    shutil.copyfile(site.root / "data/processed/a_2.csv", site.inbox / "again.csv")
    site.tick(TUESDAY_CLOSE)
    assert (states(site, TUESDAY), site.window(TUESDAY)["notices"]) == (["IN_DOUBT"], [])
    assert site.paid() == ["P1", "P2", "P3", "P4"]


def test_the_rest_of_a_file_that_partly_arrived_is_released(site):
    site.add_action(
        "flush",
        "ON_MANUAL_TRIGGER",
        "EVENTS_TO_FILE",
        1,
        {"specId": "payments", "integrationId": "bank"},
    )
    back_up(site)
    site.operate(windows.trigger, WINDOW, now=NOON)
    site.drop("b.csv", payments(1, first=3), modified=NOON)
    restore(site)
    site.tick(EVENING)
    site.operate(deliveries.resolve, FIRST, delivered=True, now=EVENING)
    site.drop("rest.csv", payments(1, first=3), modified=TUESDAY_OPEN)
    site.tick("2026-03-03T09:00-05:00")
    site.operate(duplicates.release, TUESDAY, "rest.csv", (), now="2026-03-03T09:01-05:00")
    site.tick(TUESDAY_CLOSE)
    assert site.paid() == ["P1", "P2", "P3"]


def test_a_file_that_waited_for_approval_needs_both_answers(site):
    site.set_action("send-to-bank", {"approval": "ALWAYS"})
    site.drop("a.csv", payments(2), modified=MORNING)
    site.tick(MORNING)
    site.tick(CUT_OFF)
    backup_restore.backup(load_project(site.root), site.root.parent / "copy", at(CUT_OFF), "tester")
    assert restore(site).in_doubt == [FIRST]
    with pytest.raises(WrongStateError, match="does not wait"):
        site.operate(approve, FIRST)
    site.operate(deliveries.resolve, FIRST, delivered=False)
    assert site.files() == []
    site.operate(approve, FIRST)
    assert site.paid() == ["P1", "P2"]


def test_a_backup_that_is_put_in_place_by_hand_sends_nothing(site):
    back_up(site)
    shutil.rmtree(site.root / ".state")
    shutil.copytree(site.root.parent / "copy", site.root / ".state")
    site.tick(CUT_OFF)
    assert (states(site), site.files()) == (["IN_DOUBT"], [])


def test_a_ledger_in_use_is_replaced_only_on_request_and_is_kept(site):
    back_up(site)
    site.tick(CUT_OFF)
    with pytest.raises(WrongStateError, match="--replace"):
        restore(site, lost=False)
    with (
        hold(site.pipeline().ledger, "window w"),
        pytest.raises(WrongStateError, match="under way"),
    ):
        restore(site, lost=False, replace=True)
    assert states(site) == ["DELIVERED"]
    kept = restore(site, lost=False, replace=True).replaced
    assert (states(site), (kept / "ledger.sqlite").is_file()) == ([], True)


def test_a_damaged_ledger_is_set_aside(site):
    back_up(site)
    (site.root / ".state/ledger.sqlite").write_bytes(b"rubbish" * 1000)
    kept = restore(site, lost=False).replaced
    assert (kept / "ledger.sqlite").read_bytes()[:7] == b"rubbish"
    assert site.counts() == (2, 2, 0, 0)


@pytest.mark.parametrize("damaged", ["ledger.sqlite", "segments/*/*"])
def test_a_damaged_backup_changes_nothing(site, damaged):
    back_up(site)
    site.tick(CUT_OFF)
    (file,) = (site.root.parent / "copy").glob(damaged)
    file.write_bytes(file.read_bytes()[:500])
    shutil.rmtree(site.root / ".state/segments")
    with pytest.raises(PipelineError, match=r"not a whole backup|has changed"):
        restore(site, lost=False, replace=True)
    assert states(site) == ["DELIVERED"]


def test_a_backup_overwrites_nothing_and_is_not_kept_in_the_state(site):
    back_up(site)
    project = load_project(site.root)
    for folder in (site.root.parent / "copy", site.root / ".state" / "copy"):
        with pytest.raises(UsageError, match="Name a"):
            backup_restore.backup(project, folder, at(NOON) + timedelta(hours=1), "tester")


def test_the_commands_restore_a_shared_state(site, postgres_server, minio_server, monkeypatch):
    monkeypatch.setenv("DATABASE", postgres_server.password)
    monkeypatch.setenv("BUCKET", f"{ACCESS_KEY}:{minio_server.secret}")

    def name_new_places():
        ledger = {"url": postgres_server.url(postgres_server.new_database())}
        files = {"bucketName": minio_server.new_bucket(), "region": "us-east-1"}
        files |= {
            "endpoint": f"http://127.0.0.1:{minio_server.port}",
            "credentialRef": "env:BUCKET",
        }
        state = {"ledger": ledger | {"credentialRef": "env:DATABASE"}, "files": files}
        site.write("settings.yaml", {"state": state})

    name_new_places()
    move_state(load_project(site.root), lambda: None)
    site.drop("a.csv", payments(2), modified=MORNING)
    site.tick("2026-03-02T09:00-05:00")
    made = site.cli("backup", "../copy")
    assert made.returncode == 0, made.stderr
    site.tick(CUT_OFF)
    name_new_places()
    assert site.cli("restore", "../copy").returncode == 2
    restored = site.cli("restore", "../copy", "--reason", "a lost region")
    assert restored.returncode == 0, restored.stderr
    site.tick(CUT_OFF)
    assert (site.counts(), states(site), len(site.paid())) == ((2, 2, 0, 0), ["IN_DOUBT"], 2)


def test_an_answer_that_is_older_than_the_doubt_sends_nothing_again(site, monkeypatch):
    publish = LocalChannel.publish

    def collected_and_cut(channel, name, token):
        publish(channel, name, token)
        (site.bank / name).unlink()
        patch.setattr(LocalChannel, "withdraw", cut)
        cut()

    def cut(*_):
        raise TransientError("The line was cut.")

    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    with monkeypatch.context() as patch:
        patch.setattr(LocalChannel, "publish", collected_and_cut)
        site.tick(CUT_OFF)
    assert states(site) == ["PENDING"]
    with pytest.raises(WrongStateError, match="Ask the receiver again"):
        site.operate(deliveries.resolve, FIRST, delivered=False)
    assert (states(site), site.files()) == (["IN_DOUBT"], [])


@pytest.mark.parametrize("seconds_ahead", [0, 60])
def test_a_file_as_new_as_the_backup_that_knows_it_is_not_put_back(site, tmp_path, seconds_ahead):
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    (archived,) = (site.root / "data").rglob("a.csv")
    os.utime(archived, (at(MORNING).timestamp() + seconds_ahead,) * 2)
    project, folder = site.pipeline().project, tmp_path / "backup"
    backup_restore.backup(project, folder, at(MORNING), "tester")
    restored = backup_restore.restore(
        project, folder, at(CUT_OFF), "tester", "a reason", replace=True
    )
    assert restored.strays.found == []


def test_a_backup_from_before_the_first_window_can_be_restored(site, tmp_path):
    project, folder = site.pipeline().project, tmp_path / "backup"
    backup_restore.backup(project, folder, at("2026-03-02T07:00-05:00"), "tester")
    site.drop("a.csv", payments(2), modified=MORNING)
    site.tick(MORNING)
    backup_restore.restore(project, folder, at(NOON), "tester", "a reason", replace=True)
    assert site.kinds() == ["AWAITED_FILE"]
