import os
import time
from contextlib import suppress

import pytest

from window_pipeline.channels.files.local import LocalChannel
from window_pipeline.errors import PipelineError, WrongStateError
from window_pipeline.ledger import schema
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.restores import STRAYS
from window_pipeline.operations import duplicates, prune_windows, windows
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.reports import audit
from window_pipeline.runtime.chain import window_lease
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.actions.data.lake import Lake, csv
from window_pipeline_tests.answering import ANSWERS, answer, read_answers, returned, sent_entries
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, Crash, at, payments
from window_pipeline_tests.runtime.test_crashes import Fuse, restart
from window_pipeline_tests.shared_state import move

JULY, NEXT_DAY = "2026-07-02T17:00-04:00", "2026-07-03T17:00-04:00"


@pytest.fixture
def site(site):
    """Its windows are on the second of each month."""
    frequency = {"startCronExpression": "0 0 8 2 * ?", "endCronExpression": "0 0 17 2 * ?"}
    site.set_window(frequency=frequency | {"recurringInterval": "PT15M"}, calendar=[])
    site.write("settings.yaml", {"retentionDays": 1})
    return site


def pay(site, later=JULY):
    site.drop("a.csv", payments(2))
    for now in filter(None, (MORNING, CUT_OFF, later)):
        site.tick(now)


def operator(site, now):
    return Operator(site.pipeline(), Clock(at(now)), "tester")


def prune(site, now=JULY, dry_run=False):
    return dict(prune_windows.forget_windows(operator(site, now), lambda _: None, dry_run=dry_run))


def age(site):
    """Make every stored file a day old, and return them."""
    stored = site.files(site.root / ".state/segments")
    for path in stored:
        os.utime(path, (time.time() - 86_400,) * 2)
    return stored


def test_a_window_goes_and_its_files_follow_a_day_later(site, monkeypatch):
    command = Commands(site, monkeypatch, JULY)
    pay(site)
    stored, before = age(site), site.windows()
    assert f"Would remove {WINDOW}" in command("prune", "--dry-run")
    site.write("settings.yaml", "")
    assert command("prune") == "Archives removed: 0.\n"
    assert site.windows() == before
    site.write("settings.yaml", {"retentionDays": 1})
    assert f"Removed {WINDOW}" in command("prune")
    assert (site.counts(), site.window()["deliveries"], age(site)) == ((2, 2, 0, 0), [], stored)
    command.now = NEXT_DAY
    assert "Stored files to remove: 3" in command("prune", "--dry-run")
    assert "Stored files removed: 3" in command("prune")
    report = command.json("audit")
    assert (age(site), report["findings"], report["prunedWindows"]) == ([], [], 2)
    assert WINDOW not in command("status")
    assert "pruned it on 2026-07-02" in command("status", WINDOW)


def test_a_pruned_window_never_sends_again(site):
    marker = site.add_marker_chain("ON_MANUAL_TRIGGER")
    site.set_action("send-to-bank", {"emptyFilePolicy": "GENERATE_EMPTY"})
    pay(site)
    assert prune(site)[WINDOW] is None
    sent, profile = site.files(), site.pipeline().project.profile("payroll")
    site.drop("a.csv", payments(2), modified=MORNING)
    for operation, arguments, options in (
        (windows.run, (profile, WINDOW), {}),
        (windows.trigger, (WINDOW,), {}),
        (reprocess, (WINDOW,), {"resend": True}),
        (reprocess, (WINDOW,), {"latest_config": True}),
    ):
        with suppress(WrongStateError):
            site.operate(operation, *arguments, now=JULY, **options)
    assert (site.files(), site.files(marker)) == (sent, [])


def test_a_backfill_that_would_need_a_pruned_window_takes_nothing(site):
    pay(site)
    prune(site)
    february = "payroll_20260202T130000Z"
    site.drop("again.csv", payments(2), modified="2026-02-02T09:00-05:00")
    site.operate(windows.run, site.pipeline().project.profile("payroll"), february, now=JULY)
    assert "could not tell its duplicates" in site.window(february)["problems"][0]
    assert site.paid() == ["P1", "P2"]


def test_time_alone_keeps_files_payments_and_keys(site):
    site.set_window(deduplication={"lookback": "P100D"})
    pay(site, later=None)
    assert prune(site, "2026-03-03T12:00Z") == {}
    assert "remembered for 60 days" in prune(site, "2026-04-30T12:00Z")[WINDOW]
    assert "returned for 90 days" in prune(site, "2026-05-30T12:00Z")[WINDOW]
    # The windows since March have not been caught up yet.
    assert "lookback of the windows to come" in prune(site)[WINDOW]
    site.tick(JULY)
    assert prune(site)[WINDOW] is None


def test_an_unsealed_window_keeps_those_in_its_lookback(site):
    site.set_window(deduplication={"lookback": "P40D"})
    pay(site, later=None)
    site.drop("bad.csv", "no,such,columns\n1,2,3\n")
    site.tick("2026-04-02T17:00-04:00")
    site.tick(JULY)
    april = "payroll_20260402T120000Z"
    assert prune(site) == {WINDOW: f"it is within the lookback of {april}", april: "it is ERROR"}


@pytest.mark.parametrize("state", ["held", "IN_DOUBT"])
def test_an_unsent_delivery_keeps_its_window(site, tmp_path, state):
    if state == "held":
        site.set_action("send-to-bank", {"approval": "ALWAYS"})
    else:
        site.set_action("send-to-bank", continueOnFailure=True, retry={"maxAttempts": 1})
        site.write("data/bank", "a file in place of the folder")
    pay(site)
    if state == "IN_DOUBT":
        with site.pipeline().ledger.write() as db:
            db.execute(schema.deliveries.update().values(state=state))
    assert prune(site)[WINDOW] == "a delivery is pending, held or IN_DOUBT"


def test_a_file_that_was_never_put_away_keeps_its_window(site, monkeypatch):
    def refuse(*_):
        raise PipelineError("no right to move it")

    monkeypatch.setattr(LocalChannel, "put_away", refuse)
    site.set_action("final-sweep", continueOnFailure=True)
    pay(site)
    assert prune(site)[WINDOW] == "its source has yet to let go of a.csv"


def test_an_archive_a_restore_and_work_under_way_each_keep_it(site):
    site.set_integration("vault", outboundDirectory="data/vault")
    site.add_action(
        "keep", "ON_CLOSING", "ARCHIVE", 3, {"integrationId": "vault", "pathTemplate": "{windowId}"}
    )
    pay(site)
    ledger = site.pipeline().ledger
    assert prune(site)[WINDOW] == "its archive is still to be removed"
    with ledger.write() as db:
        db.execute(schema.deliveries.update().values(pruned_at=at(JULY)))
        stray = STRAYS.add(db, profile_key="payroll", location="x", sha256="0", last_input=0)
    assert prune(site)[WINDOW] == "files are still awaited after a restore"
    with ledger.write() as db:
        STRAYS.set(db, stray.id, sha256=site.window()["files"][0]["sha256"])
    with hold(ledger, window_lease(WINDOW)):
        assert prune(site)[WINDOW] == "work on it is under way"
    assert prune(site)[WINDOW] is None
    assert not any("after the backup" in str(window["notices"]) for window in site.windows())


def test_work_that_begins_after_the_choice_keeps_the_window(site):
    site.add_marker_chain("ON_MANUAL_TRIGGER")
    pay(site)

    def meanwhile(_):
        windows.trigger(operator(site, JULY), WINDOW)

    found = dict(prune_windows.forget_windows(operator(site, JULY), meanwhile, dry_run=False))
    assert found[WINDOW] == "work on it is under way"


def test_a_payment_and_its_return_go_together(site):
    read_answers(site)
    pay(site, later=None)
    answer(site, returned(sent_entries(site)[0]))
    assert prune(site, "2026-05-20T12:00Z")[ANSWERS] == f"a return ties it to {WINDOW}"
    site.tick(JULY)
    with hold(site.pipeline().ledger, window_lease(ANSWERS)):
        assert prune(site)[WINDOW] == f"a return ties it to {ANSWERS}"
    assert prune(site).items() >= {(WINDOW, None), (ANSWERS, None)}


def test_a_released_payment_outlives_the_window_that_took_its_file(site, monkeypatch):
    read_answers(site)
    site.drop("twice.csv", payments(1) + payments(1).partition("\n")[2])
    site.tick(MORNING)
    site.tick(CUT_OFF)
    site.tick(later := "2026-06-02T09:00-04:00")
    site.operate(duplicates.release, WINDOW, None, [3], now=later)
    site.tick(JULY)
    assert prune(site)[WINDOW] is None
    site.write("data/mailbox/a.txt", returned(sent_entries(site)[1]))
    site.tick("2026-07-04T17:00-04:00")
    command = Commands(site, monkeypatch, JULY)
    assert "is about twice.csv:3 (paymentId=P1)" in command("status")
    assert "twice.csv:3 in payroll_20260602T120000Z: RELEASED" in command(
        "trace", "payroll", "paymentId=P1"
    )
    command("audit")


def test_a_later_duplicate_outlives_its_original(site, monkeypatch):
    site.set_window(deduplication={"lookback": "P35D"})
    pay(site, later=None)
    site.drop("b.csv", payments(3))
    site.tick("2026-04-02T17:00-04:00")
    site.tick(now := "2026-06-02T17:00-04:00")
    assert [name for name, why in prune(site, now).items() if why is None] == [WINDOW]
    command = Commands(site, monkeypatch, now)
    assert "repeats a pruned record" in command("status", "payroll_20260402T120000Z")
    assert "a record that has been pruned" in command("trace", "payroll", "paymentId=P1")
    command("audit")


def test_a_feed_keeps_its_latest_load_and_its_watermark(site):
    lake, mode = Lake(site), "executionMode { type = DataObjectStateIncrementalMode }"
    copy = f"load {{ type = COPY, inputId = src, outputId = tgt\n{mode} }}"
    lake.define(csv("src") + csv("tgt", "saveMode = Append"), copy)
    runs = []
    for number, now in enumerate((MORNING, CUT_OFF)):
        lake.put(f"src/{number}.csv", f"id\n{number}\n")
        os.utime(lake.data / f"src/{number}.csv", (at(now).timestamp() - 60,) * 2)
        lake.run(now=now)
        runs.append(lake.last)
    assert prune(site) == {runs[0]: None, runs[1]: "it has the latest load of a data action"}
    lake.run(now=JULY)
    assert lake.rows("tgt", "id") == ["0", "1"]


def test_only_old_files_that_nothing_can_come_to_name_are_swept(site):
    pay(site, later=None)
    for folder in (WINDOW, "_exchange/1", "payroll_20200101T000000Z"):
        site.write(f".state/segments/{folder}/left", "by a crash")
    age(site)
    site.write(f".state/segments/{WINDOW}/new", "not yet committed")

    def swept():
        return [file.key for file in prune_windows.sweep(operator(site, JULY), dry_run=False)]

    with hold(site.pipeline().ledger, window_lease(WINDOW)):
        assert swept() == ["_exchange/1/left"]
    assert swept() == [f"{WINDOW}/left"]
    assert audit.audit_state(site.pipeline()).findings == []


def test_a_crash_at_any_commit_leaves_a_whole_state_and_the_next_prune_finishes(site, monkeypatch):
    pay(site)
    age(site)
    for point in range(3):
        with monkeypatch.context() as patch, suppress(Crash):
            Fuse(patch, point, lambda: None)
            prune(site)
        restart(site)
        assert audit.audit_state(site.pipeline()).findings == []
        assert (site.window()["prunedAt"] is not None) == (point == 2)
    list(prune_windows.sweep(operator(site, NEXT_DAY), dry_run=False))
    assert age(site) == []


def test_returns_audit_and_prune_work_on_a_shared_state(site, places):
    site.write("settings.yaml", places.settings | {"retentionDays": 1})
    move(site)
    read_answers(site)
    pay(site, later=None)
    assert answer(site, returned(sent_entries(site)[0]))[0]["state"] == "MATCHED"
    site.tick(JULY)
    assert audit.audit_state(site.pipeline()).files == 4
    assert prune(site).items() >= {(WINDOW, None), (ANSWERS, None)}
    assert audit.audit_state(site.pipeline()).findings == []
