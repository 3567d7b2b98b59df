from datetime import date, timedelta
from itertools import islice, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from window_pipeline.config.window import Window
from window_pipeline.windows import naming
from window_pipeline.windows.calendars import banking_day_after
from window_pipeline.windows.schedule import Schedule, check
from window_pipeline_tests.harness import at


def window(start, end, **keys):
    frequency = {"startCronExpression": start, "endCronExpression": end}
    return Window.model_validate({"frequency": frequency, "timezone": "America/New_York", **keys})


def local(definition, after, count):
    spans = islice(Schedule(definition).opening_after(at(after)), count)
    return [
        tuple(f"{t.astimezone(definition.zone):%m-%d %H:%M%z}" for t in (s.opens_at, s.closes_at))
        for s in spans
    ]


def openings(*arguments):
    return [opens for opens, _ in local(*arguments)]


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * ?", "0 30 2 ? * * *"])
def test_a_skipped_time_moves_forward(cron):
    found = openings(window(cron, "0 17 * * *"), "2026-03-07T00:00-05:00", 3)
    assert found == ["03-07 02:30-0500", "03-08 03:00-0400", "03-09 02:30-0400"]


@pytest.mark.parametrize("cron", ["30 1 * * *", "0 30 1 * * *"])
def test_a_repeated_time_fires_once_for_a_daily_cron(cron):
    found = openings(window(cron, "0 17 * * *"), "2026-11-01T00:00-04:00", 2)
    assert found == ["11-01 01:30-0400", "11-02 01:30-0500"]


@pytest.mark.parametrize("cron", ["0 * * * *", "0 0 0-23 * * *"])
def test_a_repeated_time_fires_twice_for_an_hourly_cron(cron):
    found = openings(window(cron, cron), "2026-11-01T00:30-04:00", 3)
    assert found == ["11-01 01:00-0400", "11-01 01:00-0500", "11-01 02:00-0500"]


def test_a_window_that_dst_skips_whole_keeps_its_length():
    definition = window("0 2 * * *", "30 2 * * *")
    assert local(definition, "2026-03-08T00:00-05:00", 1) == [
        ("03-08 03:00-0400", "03-08 03:30-0400")
    ]
    assert check(definition) == []


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 0 8 L * ?", ["03-31 08:00-0400", "04-30 08:00-0400"]),
        ("0 0 8 ? * FRI#3", ["03-20 08:00-0400", "04-17 08:00-0400"]),
        ("0 29/30 8 * * *", ["03-02 08:29-0500", "03-02 08:59-0500"]),
        ("0 8 * * 0", ["03-08 08:00-0400", "03-15 08:00-0400"]),
        ("0 8 * * 7", ["03-08 08:00-0400", "03-15 08:00-0400"]),
        ("0 8 1 apr,jun *", ["04-01 08:00-0400", "06-01 08:00-0400"]),
    ],
)
def test_cron_dialect(cron, expected):
    assert openings(window(cron, cron), "2026-03-02T00:00-05:00", 2) == expected


@pytest.mark.parametrize(
    ("calendar", "next_day"),
    [("US_FED", "04-03"), ("target2", "04-07"), (["2026-04-03", "2026-04-04"], "04-05")],
)
def test_no_window_opens_on_a_closed_day(calendar, next_day):
    definition = window("0 8 * * *", "0 17 * * *", calendar=calendar)
    assert openings(definition, "2026-04-02T12:00-04:00", 1) == [f"{next_day} 08:00-0400"]


def test_scenario_g_the_fed_works_the_friday_before_a_saturday_holiday():
    assert banking_day_after("US_FED", date(2026, 7, 2)) == date(2026, 7, 3)
    assert banking_day_after("US_FED", date(2027, 7, 2)) == date(2027, 7, 6)


def test_a_window_holds_its_opening_but_not_its_close_or_the_gap():
    schedule = Schedule(window("0 8 * * MON-FRI", "0 17 * * MON-FRI"))
    times = ("07:59:59", "08:00:00", "16:59:59.999", "17:00:00")
    held = [schedule.containing(at(f"2026-03-02T{time}-05:00")) is not None for time in times]
    assert held == [False, True, True, False]


def test_a_window_stays_open_through_days_on_which_none_opens():
    schedule = Schedule(window("0 8 * * *", "0 7 * * MON-FRI", calendar="US_FED"))
    assert schedule.containing(at("2026-03-08T12:00-04:00")).opens_at == at(
        "2026-03-06T08:00-05:00"
    )


def test_start_date_and_max_duration():
    definition = window("0 8 * * *", "0 8 * * *", startDate="2026-03-04", maxDurationMinutes=90)
    assert local(definition, "2026-01-01T00:00Z", 1) == [("03-04 08:00-0500", "03-04 09:30-0500")]
    assert Schedule(definition).containing(at("2026-03-03T08:30-05:00")) is None


@pytest.mark.parametrize(
    ("start", "end", "complaint"),
    [
        ("0 * * * *", "0 17 * * *", "overlap"),
        ("0 8 * * *", "0 17 * * MON-FRI", "opens Sat 08:00 is still open Sun 08:00"),
        ("0 8 * *", "0 17 * * *", "not a cron expression"),
        ("0 8 * * *", "0 0 17 * * * 2026", "not a cron expression"),
        ("0 8 31 2 *", "0 17 * * *", "not a cron expression"),
    ],
)
def test_faulty_crons(start, end, complaint):
    (finding,) = check(window(start, end))
    assert complaint in finding.cause


CRONS = ["0 8 * * *", "30 2 * * *", "30 1 * * SUN", "0 * * * *", "*/20 0-3 * * *", "15 0 */2 * * *"]


@given(
    st.sampled_from(CRONS),
    st.sampled_from(CRONS),
    st.sampled_from(
        ["America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago"]
    ),
    st.sampled_from(["03-07", "03-28", "04-04", "09-05", "10-03", "10-24", "10-31"]),
)
def test_windows_never_overlap_and_are_found_again(start, end, zone, day):
    definition = window(start, end, timezone=zone)
    schedule = Schedule(definition)
    spans = list(islice(schedule.opening_after(at(f"2026-{day}T12:00Z")), 24))
    for span, following in pairwise(spans):
        assert span.opens_at < span.closes_at <= following.opens_at
        assert schedule.containing(span.opens_at) == span
        assert schedule.containing(span.closes_at - timedelta(seconds=1)) == span
        key = naming.partition_key(span.opens_at, definition.zone)
        assert naming.opening_of(key) == span.opens_at


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "America/Havana"])
@pytest.mark.parametrize(
    ("start", "end", "is_plain"),
    [
        ("0 8 * * MON-FRI", "0 17 * * MON-FRI", True),
        ("15 2 * * *", "45 2 * * *", True),
        ("0 0 * * SUN", "59 23 * * SUN", True),
        ("10 * * * SUN", "40 * * * SUN", True),
        ("0 17 * * MON-FRI", "0 8 * * MON-FRI", False),
        ("0 8 * * *", "0 17 * * MON-FRI", False),
        ("0 8,9 * * *", "0 17 * * *", False),
        ("10 1-4 * * *", "50 1-4 * * *", False),
        ("10,20 * * * *", "40 * * * *", False),
    ],
)
def test_only_crons_that_cannot_overlap_are_spared_the_search(zone, start, end, is_plain):
    frequency = {"startCronExpression": start, "endCronExpression": end}
    crons = Schedule(Window.model_validate({"timezone": zone, "frequency": frequency}))
    assert crons.end.answers(crons.start) == is_plain
    assert not is_plain or crons._search_for_overlap() is None


@pytest.mark.parametrize(
    ("start", "end", "calendar", "example"),
    [
        (
            "30 10,14,16,20 * * MON-FRI",
            "30 10,14,16,20 * * MON-FRI",
            "US_FED",
            "Fri 20:30 closes Mon",
        ),
        ("0 22 * * *", "0 6 * * *", "TARGET2", "Fri 22:00 closes Sat 06:00"),
        ("0 22 * * *", "0 6 * * *", ["2026-11-26"], "Wed 22:00 closes Thu 06:00"),
        # What the warning advises.
        ("30 0,10,14,16 * * MON-FRI", "30 10,14,16,20 * * MON-FRI", "US_FED", None),
        ("0 22 * * *", "0 6 * * *", [], None),
    ],
)
def test_validate_warns_of_a_close_on_a_closed_day(site, start, end, calendar, example):
    crons = {"startCronExpression": start, "endCronExpression": end, "recurringInterval": "PT1H"}
    site.set_window(frequency=crons, calendar=calendar)
    if example:
        (warning,) = site.problems()
        assert warning.startswith("profiles/payroll.yaml:") and "warning: a window can" in warning
        assert example in warning
    else:
        assert site.problems() == []


def test_the_advised_crons_skip_thanksgiving_and_keep_every_cut_off_of_friday(site):
    start, end = "30 0,10,14,16 * * MON-FRI", "30 10,14,16,20 * * MON-FRI"
    crons = {"startCronExpression": start, "endCronExpression": end, "recurringInterval": "PT1H"}
    site.set_window(frequency=crons)
    window = site.pipeline().project.profile("payroll").window
    spans = islice(Schedule(window).opening_after(at("2026-11-25T16:00-05:00")), 5)
    assert [f"{span.closes_at.astimezone(window.zone):%a %H:%M}" for span in spans] == [
        *("Wed 20:30", "Fri 10:30", "Fri 14:30", "Fri 16:30", "Fri 20:30")
    ]
