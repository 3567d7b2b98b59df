from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from window_pipeline.errors import NotFoundError, UsageError, WrongStateError
from window_pipeline.ledger.journal import ENTRIES
from window_pipeline.operations import backup_restore, deliveries, duplicates, pause
from window_pipeline.operations import cancel as cancelling
from window_pipeline.operations.approvals import approve
from window_pipeline.operations.operator import Operator
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.api.test_api import client, event
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import (
    CUT_OFF,
    NEXT_CUT_OFF,
    NEXT_MORNING,
    WINDOW,
    Crash,
    Site,
    at,
    payments,
)
from window_pipeline_tests.runtime.test_crashes import Fuse, restart
from window_pipeline_tests.single_payments import (
    NOON,
    amounts,
    cancel,
    confirm,
    findings,
    rows,
    take,
    to_bank,
    trace,
)

LATER, EVENING = "2026-03-02T13:00-05:00", "2026-03-02T18:00-05:00"


def test_a_cancelled_record_is_in_no_file_table_or_confirmation(site):
    confirmed = confirm(site)
    with site.editing("profiles/payroll.yaml") as profile:
        profile["dataObjects"] = {"paid": {"type": "CSV", "path": "data/paid"}}
    site.add_action("keep", "ON_CLOSING", "COPY", 4, {"inputId": "events", "outputId": "paid"})
    take(site, "a.csv", payments(3))
    assert list(cancel(site, "paymentId=P2").done()) == [
        f"Cancelled in {WINDOW}, and never sent from there: 1 (amount 10.00)."
    ]
    site.tick(CUT_OFF)
    assert site.paid() == confirmed() == ["P1", "P3"]
    table = "".join(
        path.read_text() for path in site.files(site.root / "data/paid") if path.suffix == ".csv"
    )
    assert "P3" in table and "P2" not in table
    assert to_bank(site, WINDOW) == {"delivered": 2, "cancelled": 1}
    (story,) = trace(site, "P2")
    assert (story["journal"]["who"], story["journal"]["reason"]) == ("tester", "a test")
    assert {place["fate"] for place in story["destinations"]} == {"CANCELLED"}
    assert (site.window()["problems"], site.kinds(), findings(site)) == ([], [], [])


@pytest.mark.parametrize(
    ("arguments", "exits", "said"),
    [
        (["paymentId=P9"], 2, "No accepted record of payroll has paymentId=P9"),
        (["paymentID=P1"], 2, "Did you mean 'paymentId'?"),
        (["P1"], 2, "either FIELD=VALUE"),
        (["amount=10"], 2, "3 records have amount=10, so nothing was cancelled"),
        (["accountNumber=555"], 2, "accountNumber=****"),
        (["--file", "b.cvs"], 2, "Did you mean 'b.csv'?"),
        (["paymentId=P3", "--originator", "acme"], 2, "has no originator 'acme'"),
        (["paymentId=P1"], 1, "Too late for 1: ACH_20260302_1.ach"),
        (["--file", "a.csv"], 1, "Too late for 2: ACH_20260302_1.ach"),
    ],
)
def test_what_cannot_be_cancelled_gets_a_clear_error_and_changes_nothing(
    site, arguments, exits, said
):
    take(site, "a.csv", payments(2), CUT_OFF)
    take(site, "b.csv", payments(1, first=3), NEXT_MORNING)
    before = site.windows()
    ended = site.cli("cancel", "payroll", *arguments, "--now", NEXT_MORNING)
    assert (ended.returncode, ended.stdout) == (exits, "")
    assert said in ended.stderr
    assert site.windows() == before


def test_cancelling_twice_says_so(site):
    take(site, "a.csv", payments(2))
    cancel(site, "paymentId=P2")
    assert list(cancel(site, "paymentId=P2").done()) == ["Cancelled before: 1."]


@pytest.mark.parametrize("now", [LATER, NEXT_MORNING])
@pytest.mark.parametrize("deduplication", [None, {"strategy": "NONE"}])
def test_unchanged_it_stays_cancelled_until_it_is_released(site, now, deduplication):
    if deduplication:
        site.set_window(deduplication=deduplication)
    take(site, "a.csv", rows(("P1", 10, 9), ("P2", 20, 9)))
    cancel(site, "paymentId=P2")
    if now == NEXT_MORNING:
        site.tick(CUT_OFF)
    take(site, "b.csv", rows(("P3", 30, 9), ("P2", "20.00", 9)), now)
    (item,) = site.attention()
    assert item["kind"] == "CANCELLED_AGAIN" and "'b.csv#2' --line 3" in item["message"]
    site.tick(NEXT_CUT_OFF)
    assert site.paid() == ["P1", "P3"]
    site.operate(duplicates.release, item["windowId"], "b.csv", [3], now="2026-03-04T09:00-05:00")
    site.tick("2026-03-04T17:00-05:00")
    assert (site.paid(), site.attention("CANCELLED_AGAIN"), findings(site)) == (
        ["P1", "P3", "P2"],
        [],
        [],
    )


def test_with_other_values_it_is_the_correction_and_is_paid_once(site):
    take(site, "a.csv", rows(("P1", 10, 3)))
    cancel(site, "paymentId=P1")
    take(site, "b.csv", rows(("P1", 11, 3)), LATER)
    take(site, "c.csv", rows(("P1", 12, 3)), "2026-03-02T14:00-05:00")
    site.tick(CUT_OFF)
    assert (amounts(site), site.kinds()) == ([("P1", 1100)], ["CONFLICTS"])


def test_an_account_that_has_got_its_zeros_back_is_a_correction(site):
    take(site, "a.csv", payments(1))
    cancel(site, "paymentId=P1")
    take(site, "b.csv", payments(1).replace(",100001,", ",00100001,"), LATER)
    site.tick(CUT_OFF)
    assert (amounts(site), site.kinds()) == ([("P1", 1000)], [])


@pytest.mark.parametrize("asked", ["0042", "0042.0"])
def test_it_stays_cancelled_when_a_spreadsheet_has_dropped_the_zeros_of_its_key(site, asked):
    take(site, "a.csv", rows(("0042", 10, 3), ("P2", 5, 3)))
    cancel(site, f"paymentId={asked}")
    take(site, "b.csv", rows(("42", 10, 3)), LATER)
    site.tick(CUT_OFF)
    assert (amounts(site), site.kinds()) == ([("P2", 500)], ["CANCELLED_AGAIN"])
    traced = site.cli("trace", "payroll", "paymentId=42").stdout
    assert "a.csv" in traced and "b.csv" in traced


def test_it_stays_cancelled_when_it_comes_in_another_message(site):
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"].append({"name": "messageId"})

    def message(name):
        header, line = payments(1).splitlines()
        return f"{header},messageId\n{line},{name}\n"

    take(site, "a.csv", message("M1"))
    cancel(site, "paymentId=P1")
    take(site, "b.csv", message("M2"), LATER)
    site.tick(CUT_OFF)
    assert (amounts(site), site.kinds()) == ([], ["CANCELLED_AGAIN"])


def test_a_correction_that_came_before_the_cancellation_is_not_forgotten(site):
    take(site, "a.csv", rows(("P1", 10, 3)))
    take(site, "b.csv", rows(("P1", 11, 3)), "2026-03-02T09:00-05:00")
    cancel(site, "paymentId=P1")
    (item,) = site.attention("DUPLICATES_OF_WITHHELD")
    assert "--file 'b.csv#2'" in item["message"]
    site.operate(duplicates.release, WINDOW, "b.csv", [], now=LATER)
    site.tick(CUT_OFF)
    assert amounts(site) == [("P1", 1100)]


def test_a_cancelled_file_frees_its_keys_and_its_bytes_are_never_taken_again(site):
    wrong = rows(("P1", 10, 3), ("P2", 2000, 3))
    take(site, "a.csv", wrong)
    cancel(site, file="a.csv")
    take(site, "again.csv", wrong, LATER)
    take(site, "a.csv", rows(("P1", 10, 3), ("P2", 20, 3)), "2026-03-02T14:00-05:00")
    site.tick(CUT_OFF)
    assert amounts(site) == [("P1", 1000), ("P2", 2000)]
    assert "which was cancelled" in site.attention("REPEATED_FILE")[0]["message"]
    take(site, "much-later.csv", wrong, "2027-06-01T17:00-04:00")
    assert (len(site.paid()), findings(site)) == (2, [])


def test_a_file_that_waits_for_approval_is_made_and_approved_anew(site):
    confirmed = confirm(site)
    site.set_action("send-to-bank", {"approval": True})
    take(site, "a.csv", payments(3), CUT_OFF)
    (old,) = site.window()["deliveries"]
    cancel(site, "paymentId=P2", now=EVENING)
    (new,) = site.window()["deliveries"]
    assert (new["records"], new["approval"], site.paid()) == (2, "WAITING", [])
    for target in (old["id"], WINDOW):
        with pytest.raises((WrongStateError, NotFoundError, UsageError)):
            site.operate(approve, target, [old["sha256"]], now=EVENING)
    site.operate(approve, new["id"], [new["sha256"]], now=EVENING)
    assert site.paid() == confirmed() == ["P1", "P3"]
    assert (site.window()["state"], site.kinds(), findings(site)) == ("CLOSED", [], [])


def test_cancelling_all_of_a_waiting_file_lets_its_window_close(site):
    site.set_action("send-to-bank", {"approval": True})
    take(site, "a.csv", payments(3), CUT_OFF)
    cancel(site, file="a.csv", now=EVENING)
    assert (site.window()["state"], to_bank(site, WINDOW)) == ("CLOSED", {"cancelled": 3})
    assert (site.files(), site.kinds(), findings(site)) == ([], [], [])


def test_part_of_a_file_has_left_and_the_rest_is_cancelled(site):
    site.set_action("send-to-bank", {"holdUntil": {"field": "effectiveDate"}})
    take(site, "a.csv", rows(("P1", 10, 3), ("P2", 20, 9)), CUT_OFF)
    ended = site.cli("cancel", "payroll", "--file", "a.csv", "--now", EVENING)
    assert ended.returncode == 1
    assert "1 (amount 20.00)" in ended.stdout and "Too late for 1" in ended.stderr


@pytest.mark.parametrize("attempt", range(6))
def test_it_races_the_close_and_says_which_won(site, attempt):
    take(site, "a.csv", payments(3))
    pipeline = site.pipeline()
    operator = Operator(pipeline, Clock(at(CUT_OFF)), "tester")
    with ThreadPoolExecutor() as pool:
        closing = pool.submit(site.tick, CUT_OFF)
        with suppress(TimeoutError):
            closing.result(attempt * 0.04)
        outcome = cancelling.cancel(
            operator, pipeline.project.profile("payroll"), "paymentId=P2", None
        )
        closing.result()
    site.tick(EVENING)
    assert bool(outcome.sent) != bool(outcome.cancelled)
    assert site.paid() == (["P1", "P2", "P3"] if outcome.sent else ["P1", "P3"])
    assert findings(site) == []


@pytest.mark.slow
def test_a_crash_at_any_commit_leaves_the_old_file_or_the_new_one(tmp_path, monkeypatch):
    first = Site(tmp_path / "first")
    first.set_action("send-to-bank", {"approval": True})
    take(first, "a.csv", payments(3), CUT_OFF)
    seen = set()
    for point in count():
        site = Site(tmp_path / str(point))
        site.copy_from(first)
        with monkeypatch.context() as patch, suppress(Crash):
            fuse = Fuse(patch, point, lambda: None)
            cancel(site, "paymentId=P2", now=EVENING)
        restart(site)
        site.tick(EVENING)
        (file,) = site.window()["deliveries"]
        site.operate(approve, file["id"], [file["sha256"]], now=EVENING)
        is_cancelled = bool(site.window()["journal"]["counts"]["cancelled"])
        assert (site.paid(), findings(site)) == (
            ["P1", "P3"] if is_cancelled else ["P1", "P2", "P3"],
            [],
        )
        seen.add(is_cancelled)
        if fuse.left >= 0:
            break
    assert seen == {True, False}


def restore_after(site, folder, work):
    project = site.pipeline().project
    backup_restore.backup(project, folder, at(NOON), "tester")
    work()
    return backup_restore.restore(
        project, folder, at("2026-03-02T14:00-05:00"), "tester", "a test", replace=True
    )


def test_a_restore_cancels_again_and_tells_of_what_it_cannot(site, tmp_path):
    def work():
        cancel(site, "paymentId=P2", now=LATER)
        client(site, LATER).post("/profiles/payroll/events", json=event(3))
        cancel(site, "paymentId=P3", now=LATER)

    take(site, "a.csv", payments(2))
    notes = restore_after(site, tmp_path / "copy", work).notes
    assert (notes[0], len(notes)) == ("Cancelled again, as tester had: paymentId=P2.", 3)
    (item,) = site.attention("CANCELS_FORGOTTEN")
    assert "cancelled paymentId=P3" in item["message"]
    assert "and 2026-03-02 18:00 UTC" in site.attention("POSTS_FORGOTTEN")[0]["message"]
    client(site, "2026-03-02T15:00-05:00").post("/profiles/payroll/events", json=event(3))
    cancel(site, "paymentId=P3", now="2026-03-02T15:00-05:00")
    site.tick(CUT_OFF)
    site.operate(deliveries.resolve, WINDOW, delivered=False, now=EVENING)
    assert (site.paid(), site.attention("CANCELS_FORGOTTEN")) == (["P1"], [])


def test_a_record_is_taken_out_of_a_file_in_doubt_as_the_message_says(site, tmp_path):
    take(site, "a.csv", payments(2))
    restore_after(site, tmp_path / "copy", lambda: None)
    site.tick(CUT_OFF)
    assert "`pause`, `resolve --resend`" in next(
        cancel(site, "paymentId=P2", now=EVENING).too_late()
    )
    profile = site.pipeline().project.profile("payroll")
    site.operate(pause.pause, profile, now=EVENING)
    site.operate(deliveries.resolve, WINDOW, delivered=False, now=EVENING)
    assert cancel(site, "paymentId=P2", now=EVENING).cancelled
    site.operate(pause.resume, profile, now=EVENING)
    site.tick(EVENING)
    assert (site.paid(), findings(site)) == (["P1"], [])


@pytest.mark.parametrize("order", [1, -1])
def test_a_record_that_is_cancelled_beside_its_file_stays_so_in_the_replacement(site, order):
    take(site, "a.csv", payments(2))
    for asked in [{"file": "a.csv"}, {"records": "paymentId=P2"}][::order]:
        cancel(site, **asked)
    take(site, "b.csv", payments(3), CUT_OFF)
    assert (site.paid(), site.kinds(), findings(site)) == (["P1", "P3"], ["CANCELLED_AGAIN"], [])


def test_the_correction_is_paid_though_the_cancelled_record_comes_just_before_it(site):
    take(site, "a.csv", rows(("P1", 10, 3)))
    cancel(site, "paymentId=P1")
    take(site, "b.csv", rows(("P1", 10, 3), ("P1", 11, 3), ("P1", 12, 3)), CUT_OFF)
    assert amounts(site) == [("P1", 1100)]
    assert trace(site, "P1")[-1]["original"]["line"] == 3


def test_audit_finds_a_journal_that_was_edited(site):
    take(site, "a.csv", payments(3))
    cancel(site, "paymentId=P2")
    site.tick(CUT_OFF)
    with site.pipeline().ledger.write() as db:
        ENTRIES.set(db, ENTRIES.last(db).id, records=2)
    assert any("of the journal" in one for one in findings(site))


def test_the_api_cancels_and_refuses(site):
    take(site, "a.csv", payments(2))
    api, path = client(site, NOON), "/profiles/payroll/cancel"
    assert api.post(path, json={"records": "paymentId=P2"}).json()["cancelled"] == 1
    assert api.post(path, json={"records": "paymentId=P9"}).status_code == 404
    site.tick(CUT_OFF)
    assert api.post(path, json={"records": "paymentId=P1"}).status_code == 409
    assert site.paid() == ["P1"]


def test_status_and_trace_tell_who_cancelled_and_why(site, monkeypatch):
    take(site, "a.csv", payments(2))
    cancel(site, "paymentId=P2")
    command = Commands(site, monkeypatch, NOON)
    assert "Cancelled\n  a.csv:3: by tester: a test" in command("status", WINDOW)
    assert "tester cancelled it at 2026-03-02T17:00:00Z: a test" in command(
        "trace", "payroll", "paymentId=P2"
    )
