from itertools import islice

import pytest

from window_pipeline import build_definitions
from window_pipeline.windows.schedule import Schedule
from window_pipeline_tests.harness import at
from window_pipeline_tests.single_payments import allow_undated, findings, rows, take

CUTOFFS = [{"at": "10:30", "sameDay": True}, {"at": "14:45", "sameDay": True}, {"at": "20:00"}]


@pytest.fixture
def site(site):
    allow_undated(site)
    site.set_window(cutoffs=CUTOFFS, frequency={"recurringInterval": "PT15M"})
    return site


def dated(site):
    """The effective date of each payment that the bank has."""
    found = {}
    for line in (line for path in site.files() for line in path.read_text().splitlines()):
        if line[0] == "5":
            day = line[69:75]
        elif line[0] == "6":
            found[line[39:54].strip()] = day
    return found


@pytest.mark.parametrize(
    ("start", "closes"),
    [
        ("2026-03-06T15:00-05:00", ["03-06 20:00", "03-09 10:30", "03-09 14:45"]),
        ("2026-05-22T20:00-04:00", ["05-26 10:30", "05-26 14:45", "05-26 20:00"]),
    ],
)
def test_each_closes_a_window_and_opens_the_next_on_banking_days(site, start, closes):
    window = site.pipeline().project.profile("payroll").window
    schedule = Schedule(window)
    spans = [schedule.containing(at(start)), *islice(schedule.opening_after(at(start)), 2)]
    assert [f"{one.closes_at.astimezone(window.zone):%m-%d %H:%M}" for one in spans] == closes
    assert [one.closes_at for one in spans[:-1]] == [one.opens_at for one in spans[1:]]


def test_a_same_day_cutoff_dates_today_and_leaves_what_is_over_its_limit(site):
    site.tick("2026-03-02T09:00-05:00")
    handed_in = rows(("small", 10, None), ("large", "1000000.01", None), ("dated", 10, 4))
    take(site, "a.csv", handed_in, "2026-03-02T10:30-05:00")
    site.tick("2026-03-02T14:45-05:00")
    assert dated(site) == {"small": "260302", "dated": "260304"}
    take(site, "b.csv", rows(("late", 10, None)), "2026-03-02T20:00-05:00")
    assert dated(site) == {
        "small": "260302",
        "dated": "260304",
        "large": "260303",
        "late": "260303",
    }
    assert (len(site.paid()), site.kinds(), findings(site)) == (4, [], [])


def test_the_limit_is_a_setting(site):
    site.set_window(cutoffs=[CUTOFFS[0] | {"sameDayLimit": 50}, CUTOFFS[2]])
    site.tick("2026-03-02T09:00-05:00")
    take(site, "a.csv", rows(("P1", 50, None), ("P2", "50.01", None)), "2026-03-02T10:30-05:00")
    assert site.paid() == ["P1"]


def test_a_close_that_runs_a_day_late_dates_nothing_in_the_past(site):
    take(site, "a.csv", rows(("P1", 10, None)), "2026-03-02T09:00-05:00")
    site.tick("2026-03-03T09:00-05:00")
    assert dated(site)["P1"] >= "260303"


def test_they_compile_to_one_dagster_schedule(site):
    schedule = build_definitions(site.root).resolve_schedule_def("payroll_close")
    assert schedule.cron_schedule == ["30 10 * * 1-5", "45 14 * * 1-5", "0 20 * * 1-5"]
    assert schedule.execution_timezone == "America/New_York"


def test_a_time_without_quotes_is_not_read_as_a_number(site):
    text = (site.root / "profiles/payroll.yaml").read_text()
    site.write("profiles/payroll.yaml", text.replace("'10:30'", "10:30"))
    assert str(site.pipeline().project.profile("payroll").window.cutoffs[0].at) == "10:30:00"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"cutoffs": [{"at": "25:00"}]}, "'25:00' is not a time of day"),
        ({"cutoffs": [{"at": "9:00"}, {"at": "09:00"}]}, "09:00 is listed twice"),
        ({"cutoffs": [{"at": "9:00", "sameDayLimit": 5}]}, "this goes with `sameDay`"),
        ({"frequency": {"endCronExpression": "0 17 * * *"}}, "take the place of both crons"),
        ({"cutoffs": []}, "Add it, or list `cutoffs`"),
    ],
)
def test_faults(site, keys, said):
    site.set_window(**keys)
    assert said in site.problems()[0]
