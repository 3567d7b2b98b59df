"""An inbox that we may only read. Deduplication is off, unless a test says otherwise."""

import pytest

from window_pipeline.actions.ingest import file_poller
from window_pipeline.actions.ingest.left_in_place import LeftInPlace
from window_pipeline.channels.files.local import LocalChannel
from window_pipeline_tests.channels.files.test_scenarios import LATER
from window_pipeline_tests.harness import CUT_OFF, HEADER, MORNING, WINDOW, Crash, payments
from window_pipeline_tests.operations import test_backup_restore as backups
from window_pipeline_tests.operations.test_prune import JULY, prune
from window_pipeline_tests.runtime.test_crashes import restart


@pytest.fixture
def deduplicating(site):
    site.set_integration(
        "inbox", leaveInPlace=True, archiveDirectory=None, quarantineDirectory=None
    )
    return site


@pytest.fixture
def reader(deduplicating):
    deduplicating.set_window(deduplication={"strategy": "NONE"})
    return deduplicating


def test_a_file_counts_once_and_a_changed_one_is_new(reader):
    for minute, content in enumerate([payments(2), payments(2), payments(1, first=3), payments(2)]):
        reader.drop("a.csv", content)
        reader.tick(f"2026-03-02T1{minute}:00-05:00")
    reader.set_integration("inbox", leaveInPlace=False)
    reader.tick(CUT_OFF)
    assert reader.paid() == ["P1", "P2", "P3"]
    assert list(reader.inbox.iterdir()) == [reader.inbox / "a.csv"]
    assert reader.kinds() == []


def test_next_months_identical_dues_are_an_item_whichever_step_sees_them(reader):
    for day in ("02", "03"):
        reader.drop("a.csv", payments(2))
        reader.drop("b.csv", payments(1, first=3))
        reader.tick(f"2026-03-{day}T08:20-05:00")
        reader.tick(f"2026-03-{day}T17:00-05:00")
    (item,) = reader.attention()
    assert (item["kind"], reader.paid()) == ("REPEATED_FILE", ["P1", "P2", "P3"])
    assert "not taken: 2." in item["message"]
    assert "under a new name" in item["message"]


@pytest.mark.parametrize(("owner", "method"), [(LeftInPlace, "commit"), (file_poller, "ingest")])
def test_a_crash_before_or_after_the_commit_counts_it_once(reader, monkeypatch, owner, method):
    real = getattr(owner, method)

    def crashing(*arguments):
        real(*arguments)
        raise Crash

    reader.drop("a.csv", payments(2))
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(owner, method, crashing)
        reader.tick(MORNING)
    restart(reader)
    reader.tick(LATER)
    assert reader.counts() == (2, 2, 0, 0)


def test_a_file_that_changes_while_it_is_read_waits_for_the_next_poll(reader, monkeypatch):
    fetch = LocalChannel.fetch
    reader.drop("a.csv", payments(2))
    with monkeypatch.context() as patch:
        patch.setattr(
            LocalChannel, "fetch", lambda *given: (fetch(*given), reader.drop("a.csv", payments(3)))
        )
        reader.tick(MORNING)
    reader.tick(LATER)
    assert reader.counts() == (3, 3, 0, 0)


def test_a_file_that_has_only_grown_is_refused(reader):
    for hour, content in enumerate([HEADER, payments(2), payments(3)]):
        reader.drop("a.csv", content)
        reader.tick(f"2026-03-02T1{hour}:00-05:00")
    reader.tick(CUT_OFF)
    assert reader.paid() == ["P1", "P2"]
    assert "has only grown" in reader.cli("status").stdout


def test_deduplication_lets_a_grown_file_bring_its_new_records(deduplicating):
    for now, count in ((MORNING, 2), (LATER, 3)):
        deduplicating.drop("a.csv", payments(count))
        deduplicating.tick(now)
    assert deduplicating.counts() == (5, 3, 0, 2)


def test_an_old_marker_does_not_vouch_for_a_new_file(reader):
    reader.set_integration("inbox", markerSuffix=".done")
    reader.drop("a.csv.done", "", modified=MORNING)
    reader.drop("a.csv", payments(2))
    reader.tick(MORNING)
    assert reader.counts() == (0, 0, 0, 0)
    reader.drop("a.csv.done", "")
    reader.tick(LATER)
    assert reader.counts() == (2, 2, 0, 0)


def test_a_taken_file_is_never_late(reader):
    reader.set_integration("inbox", filePattern="pay_{year}{month}{day}.csv")
    reader.drop("pay_20260302.csv", payments(2))
    reader.tick(MORNING)
    reader.tick(CUT_OFF)
    assert reader.paid() == ["P1", "P2"]
    assert "too late" not in reader.cli("status").stdout


def test_a_dry_run_neither_repeats_a_file_nor_uses_one_up(reader):
    reader.drop("a.csv", payments(2))
    reader.tick(MORNING)
    reader.drop("b.csv", payments(1, first=3))
    shown = reader.cli("tick", "--dry-run", "--now", CUT_OFF).stdout
    assert [
        shown.count(f"PAYEE {number}") + shown.count(f"Payee {number}") for number in (1, 3)
    ] == [1, 1]
    reader.tick(CUT_OFF)
    assert reader.paid() == ["P1", "P2", "P3"]


def test_a_file_is_remembered_after_its_window_is_pruned(reader):
    frequency = {"startCronExpression": "0 0 8 2 * ?", "endCronExpression": "0 0 17 2 * ?"}
    reader.set_window(frequency=frequency | {"recurringInterval": "PT15M"}, calendar=[])
    reader.write("settings.yaml", {"retentionDays": 1})
    reader.drop("a.csv", payments(2))
    for now in (MORNING, CUT_OFF, JULY):
        reader.tick(now)
    assert prune(reader)[WINDOW] is None
    reader.drop("a.csv", payments(2))
    for now in ("2026-08-02T09:00-04:00", "2026-08-02T17:00-04:00"):
        reader.tick(now)
    assert reader.paid() == ["P1", "P2"]


def test_a_file_that_a_restored_ledger_lacks_is_in_doubt_even_if_touched(reader):
    backups.back_up(reader)
    reader.drop("b.csv", payments(1, first=3))
    reader.tick(CUT_OFF)
    assert "left in place" in backups.restore(reader).strays.gaps[0]
    reader.drop("b.csv", payments(1, first=3), modified=backups.TUESDAY_OPEN)
    reader.tick(backups.TUESDAY_OPEN)
    reader.tick(backups.TUESDAY_CLOSE)
    assert reader.counts(backups.TUESDAY) == (1, 1, 0, 0)
    assert backups.states(reader, backups.TUESDAY) == ["IN_DOUBT"]
    assert reader.paid() == ["P1", "P2", "P3"]
