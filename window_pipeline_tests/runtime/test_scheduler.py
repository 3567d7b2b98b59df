import pytest

from window_pipeline.errors import WrongStateError
from window_pipeline.operations import windows
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, payments


def states(site):
    return {w["id"][12:16]: "missed" if w["missed"] else w["state"] for w in site.windows()}


def test_windows_from_before_the_first_start_are_left_for_backfill(site):
    site.set_window(catchUp="ALL")
    assert site.tick("2026-03-01T12:00Z") == []
    site.tick(MORNING)
    assert states(site) == {"0302": "OPEN"}


@pytest.mark.parametrize(
    ("policy", "now", "expected"),
    [
        ("LATEST", "20:00", ["missed", "missed", "CLOSED"]),
        ("LATEST", "12:00", ["missed", "missed", "OPEN"]),
        ("ALL", "12:00", ["CLOSED", "CLOSED", "OPEN"]),
        ("NONE", "20:00", ["missed", "missed", "missed"]),
    ],
)
def test_catch_up(site, policy, now, expected):
    site.set_window(catchUp=policy)
    site.tick(MORNING)
    site.tick(f"2026-03-05T{now}-05:00")
    assert list(states(site).values()) == ["CLOSED", *expected]


def test_windows_that_are_caught_up_each_take_the_files_of_their_time(site):
    site.set_window(catchUp="ALL")
    site.tick("2026-03-01T12:00Z")
    site.drop("a.csv", payments(1), "2026-03-02T12:00-05:00")
    site.drop("b.csv", payments(2, first=2), "2026-03-02T20:00-05:00")
    site.tick("2026-03-03T20:00-05:00")
    assert [window["counts"]["accepted"] for window in site.windows()] == [1, 2]


def test_missed_recurring_firings_collapse_into_one(site):
    for time in ("08:14", "08:15", "08:29", "12:00", "12:00"):
        site.tick(f"2026-03-02T{time}-05:00")
    assert len(site.results("collect")) == 2


def test_a_backfill_polls_a_source_that_only_the_recurring_chain_reads(site):
    site.set_action("final-sweep", enabled=False)
    opened = site.add_marker_chain("ON_OPEN")
    site.drop("a.csv", payments(1), MORNING)
    site.operate(reprocess, WINDOW)
    assert (site.paid(), len(site.files(opened))) == (["P1"], 1)


def test_a_failed_window_does_not_hold_up_the_next(site):
    site.tick(MORNING)
    site.drop("bad.csv", "wrong,columns\n1,2\n")
    site.tick(CUT_OFF)
    site.drop("good.csv", payments(1))
    site.tick("2026-03-03T17:00-05:00")
    assert (states(site), site.paid()) == ({"0302": "ERROR", "0303": "CLOSED"}, ["P1"])


def test_a_window_keeps_the_actions_that_it_opened_with(site):
    site.drop("a.csv", payments(3))
    site.tick(MORNING)
    site.set_action("send-to-bank", {"batchSize": 1}, id="renamed")
    site.set_integration("bank", outboundDirectory="data/bank/new")
    site.tick_on_dagster(CUT_OFF)
    assert site.files() == [site.bank / "new" / "ACH_20260302_1.ach"]


def test_an_edited_cron_opens_no_window_over_an_existing_one(site):
    site.tick(MORNING)
    frequency = {"startCronExpression": "0 9 * * *", "endCronExpression": "0 18 * * *"}
    site.set_window(frequency=frequency | {"recurringInterval": "PT1H"})
    for now in ("2026-03-02T12:00", "2026-03-02T19:00", "2026-03-03T09:00"):
        site.tick(f"{now}-05:00")
    assert [window["id"] for window in site.windows()] == [WINDOW, "payroll_20260303T140000Z"]


def test_run_closes_the_open_window_or_makes_an_extra_one(site):
    profile = site.pipeline().project.profile("payroll")
    for number in (1, 2, 3):
        site.drop(f"{number}.csv", payments(1, first=number))
        site.operate(windows.run, profile, None, now=MORNING)
    assert site.paid() == ["P1", "P2", "P3"]
    assert site.windows()[0]["closesAt"] == "2026-03-02T13:20:00Z"
    assert site.tick(CUT_OFF) == []


def test_a_missed_deadline_fires_on_error_once(site):
    alarms = site.add_marker_chain("ON_ERROR")
    site.set_window(deadline="PT30M")
    site.tick(MORNING)
    site.drop("bad.csv", "wrong,columns\n1,2\n")
    seen = []
    for time in ("17:00", "17:29", "17:30", "18:00"):
        site.tick(f"2026-03-02T{time}-05:00")
        seen.append(len(site.files(alarms)))
    assert seen == [1, 1, 2, 2]


def test_a_deadline_that_is_met_fires_nothing_and_a_missed_window_does(site):
    alarms = site.add_marker_chain("ON_ERROR")
    site.set_window(deadline="PT30M", catchUp="NONE")
    for now in (MORNING, CUT_OFF, "2026-03-02T18:00-05:00"):
        site.tick(now)
    assert site.files(alarms) == []
    site.tick("2026-03-05T18:00-05:00")
    assert len(site.files(alarms)) == 1


def set_status(site, status):
    with site.editing("profiles/payroll.yaml") as profile:
        profile["status"] = status


def test_a_disabled_profile_schedules_nothing_but_can_be_triggered(site):
    triggered = site.add_marker_chain("ON_MANUAL_TRIGGER")
    set_status(site, "DISABLED")
    assert site.tick(MORNING) == []
    site.operate(windows.trigger, WINDOW, now=MORNING)
    assert len(site.files(triggered)) == 1
    assert site.tick(CUT_OFF) == []


@pytest.mark.parametrize("status", ["DRAFT", "ARCHIVED"])
def test_a_draft_or_archived_profile_runs_nothing(site, status):
    set_status(site, status)
    assert site.tick(MORNING) == []
    with pytest.raises(WrongStateError, match=status):
        site.operate(windows.close, WINDOW, now=MORNING)
