import pytest

from window_pipeline.errors import UsageError, WrongStateError
from window_pipeline.operations import duplicates
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.reports.problem_records import ProblemRecords
from window_pipeline_tests.harness import CUT_OFF, HEADER, MORNING, WINDOW, payments

NEXT_MORNING, NEXT_CUT_OFF = "2026-03-03T08:20-05:00", "2026-03-03T17:00-05:00"
NEXT_WINDOW = "payroll_20260303T130000Z"


def notes(site, kind, window_id=WINDOW):
    pipeline = site.pipeline()
    with pipeline.ledger.read() as db:
        return [str(note) for note in getattr(ProblemRecords(db, pipeline, window_id), kind)()]


def first_day(site, content):
    site.drop("monday.csv", content)
    site.tick(MORNING)
    site.tick(CUT_OFF)


@pytest.mark.parametrize(
    ("rule", "accepted"),
    [
        ({"strategy": "FIELD_BASED", "fields": ["paymentId"]}, 1),
        ({"strategy": "FIELD_BASED", "fields": ["paymentId", "amount"]}, 2),
        ({}, 2),
        ({"strategy": "NONE"}, 3),
        ({"enabled": False}, 3),
    ],
)
def test_strategies(site, rule, accepted):
    site.set_window(deduplication=rule)
    rows = [payments(1), payments(1), payments(1, amount="11.00")]
    site.drop("a.csv", HEADER + "".join(row.removeprefix(HEADER) for row in rows))
    site.tick(MORNING)
    assert site.counts() == (3, accepted, 0, 3 - accepted)


def test_a_repeated_key_with_other_values_is_a_conflict(site):
    first_day(site, payments(2))
    site.drop("tuesday.csv", payments(1) + payments(1, first=2, amount="9.00").removeprefix(HEADER))
    site.tick(NEXT_MORNING)
    assert notes(site, "duplicates", NEXT_WINDOW) == [
        f"tuesday.csv:2: repeats monday.csv:2 of {WINDOW}",
        f"tuesday.csv:3: repeats monday.csv:3 of {WINDOW}, with other values (a conflict)",
    ]


@pytest.mark.parametrize(("lookback", "accepted"), [("P1D", 1), ("PT1H", 2), (None, 2)])
def test_lookback(site, lookback, accepted):
    site.set_window(deduplication={"lookback": lookback})
    first_day(site, payments(1))
    site.drop("tuesday.csv", payments(2))
    site.tick(NEXT_MORNING)
    assert site.counts(NEXT_WINDOW)[1] == accepted


def test_a_backfill_checks_later_windows(site):
    first_day(site, payments(1))
    site.drop("friday.csv", payments(2), "2026-02-27T12:00-05:00")
    site.operate(reprocess, "payroll_20260227T130000Z")
    assert sorted(site.paid()) == ["P1", "P2"]


@pytest.mark.parametrize(
    ("now", "accepted"), [("2026-03-31T08:20-04:00", 0), ("2026-04-02T08:20-04:00", 2)]
)
def test_the_same_bytes_are_duplicates_for_thirty_days_under_any_name(site, now, accepted):
    site.set_window(deduplication={})
    content = payments(2) + "P3,Bad,011000015,1,n/a,2026-03-03\n"
    first_day(site, content)
    site.drop("renamed.csv", content)
    site.tick(now)
    window = site.windows()[-1]
    assert (window["counts"]["received"], window["counts"]["accepted"]) == (3, accepted)
    assert window["problems"] == []


def test_history_counts_after_the_key_or_a_type_changes(site):
    first_day(site, payments(2))
    site.set_window(
        deduplication={
            "strategy": "FIELD_BASED",
            "fields": ["accountNumber", "amount"],
            "lookback": "P5D",
        }
    )
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"][4]["scale"] = 3
    site.drop("tuesday.csv", payments(3).replace("\nP", "\nQ"))
    site.tick(NEXT_MORNING)
    assert site.counts(NEXT_WINDOW) == (3, 1, 0, 2)


def test_records_without_a_key_repeat_nothing(site):
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"][0]["required"] = False
    site.drop("a.csv", payments(2).replace("P1,", ",").replace("P2,", ","))
    site.tick(MORNING)
    assert site.counts() == (2, 2, 0, 0)


def test_a_record_withheld_everywhere_frees_its_key(site):
    first_day(site, payments(1, amount="100000000.00") + payments(1, first=2).removeprefix(HEADER))
    assert site.window()["destinations"][0]["counts"]["withheld"] == 1
    assert notes(site, "withheld")[0].startswith("monday.csv:2: amount:")
    assert site.window()["problems"] == []
    site.drop("corrected.csv", payments(2))
    site.tick(NEXT_MORNING)
    site.tick(NEXT_CUT_OFF)
    assert site.paid() == ["P2", "P1"]


def test_a_record_that_one_destination_took_keeps_its_key(site):
    site.write("specs/copy.yaml", {"id": "copy", "format": "CSV"})
    site.set_integration("books", outboundDirectory="data/books")
    site.add_action(
        "books", "ON_CLOSING", "EVENTS_TO_FILE", 3, {"specId": "copy", "integrationId": "books"}
    )
    first_day(site, payments(1, amount="100000000.00"))
    site.drop("corrected.csv", payments(1))
    site.tick(NEXT_MORNING)
    assert site.counts(NEXT_WINDOW) == (1, 0, 0, 1)


def test_release_admits_a_duplicate_once(site):
    site.drop("a.csv", payments(1) + payments(1, amount="5.00").removeprefix(HEADER))
    site.tick(MORNING)
    with pytest.raises(UsageError, match="reason"):
        site.operate(duplicates.release, WINDOW, None, [3], now=MORNING, reason=None)
    with pytest.raises(WrongStateError, match="line 2"):
        site.operate(duplicates.release, WINDOW, None, [2], now=MORNING)
    site.operate(duplicates.release, WINDOW, None, [3], now=MORNING, reason="a bonus")
    for lines in ([3], []):
        with pytest.raises(WrongStateError, match="unreleased"):
            site.operate(duplicates.release, WINDOW, "a.csv", lines, now=MORNING)
    site.tick(CUT_OFF)
    window = site.window()
    assert (site.paid(), window["problems"]) == (["P1", "P1"], [])
    assert window["totals"]["accepted"] == {"amount": "15.00"}
    assert [(entry["who"], entry["reason"]) for entry in window["operations"]] == [
        ("tester", "a bonus")
    ]


def test_a_duplicate_released_after_the_seal_goes_out_with_the_next_window(site):
    site.drop("copy.csv", payments(2))
    first_day(site, payments(2))
    target, count = site.operate(duplicates.release, WINDOW, "monday.csv", [])
    assert (target.id, target.state, count) == (NEXT_WINDOW, "PENDING", 2)
    site.set_window(catchUp="NONE")
    site.tick("2026-03-05T07:00-05:00")
    assert site.paid() == ["P1", "P2", "P1", "P2"]


def test_a_repeated_file_gives_only_the_records_that_a_faulty_spec_withheld(site):
    site.set_window(deduplication={})
    rule = {"ruleId": "cap", "field": "amount", "ruleType": "MAX_VALUE", "value": "5"}
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"]["validationRules"] = [rule]
    content = payments(1, amount="1.00") + payments(1, first=2).removeprefix(HEADER)
    first_day(site, content)
    assert site.window()["notices"] == ["Withheld from bank: 1 (amount 10.00)."]
    with site.editing("specs/payments.yaml") as spec:
        del spec["outbound"]["validationRules"]
    for day in ("03", "04"):
        for name in ("again.csv", "copy.csv"):
            site.drop(name, content)
        site.tick(f"2026-03-{day}T17:00-05:00")
    assert (site.paid(), site.counts(NEXT_WINDOW)) == (["P1", "P2"], (4, 1, 0, 3))
    assert [window["problems"] for window in site.windows()] == [[], [], []]
