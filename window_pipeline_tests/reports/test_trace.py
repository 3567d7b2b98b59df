import pytest

from window_pipeline.errors import UsageError
from window_pipeline.operations import duplicates
from window_pipeline_tests.answering import (
    ANSWERS,
    WEDNESDAY_CLOSE,
    answer,
    read_answers,
    returned,
    sent_entries,
)
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, payments
from window_pipeline_tests.ledger.test_released_state import install_released_state
from window_pipeline_tests.reports.test_audit import run_a_busy_day


@pytest.fixture
def command(site, monkeypatch):
    return Commands(site, monkeypatch)


def traced(command, wanted):
    return command.json("trace", "payroll", wanted)["records"]


def fates(record):
    return [place["fate"] for place in record["destinations"]]


def test_each_fate_is_told(site, command):
    run_a_busy_day(site)
    (paid,) = traced(command, "accountNumber=100002")
    assert (paid["file"], paid["line"], paid["windowId"]) == ("a.csv", 3, WINDOW)
    bank, vault = paid["destinations"]
    line = (site.bank / bank["file"]).read_text().splitlines()[bank["line"] - 1]
    assert (line[39:54].strip(), line[79:]) == ("P2", bank["traceNumber"])
    assert (vault["fate"], vault["line"], bank["returns"][0]["code"]) == ("DELIVERED", None, "R01")
    text = command("trace", "payroll", "accountNumber=100002")
    assert f"RETURN R01 in answer.txt:1 of {ANSWERS}" in text
    assert "100002" not in text + str(paid)

    _, twin = traced(command, "paymentId=P1")
    assert twin["original"] == {"windowId": WINDOW, "file": "a.csv", "line": 2, "isConflict": True}
    (bad,) = traced(command, "amount=0")
    assert (bad["fate"], bad["reason"]) == ("REJECTED", "The amount must be positive")
    assert fates(*traced(command, "amount=0.5")) == ["FILTERED", "DELIVERED"]
    (long,) = traced(command, "name=LONG")
    assert (fates(long)[0], long["destinations"][0]["field"]) == ("WITHHELD", "individualId")
    assert len(traced(command, "effectiveDate=2026-03-03")) == 7
    assert "paymentId=P2" in command("trace", "answers", "returnCode=R01")


def test_a_released_duplicate_shows_on_both_sides(site, command):
    site.drop("a.csv", payments(1) + payments(1).partition("\n")[2] * 2)
    site.tick(MORNING)
    site.operate(duplicates.release, WINDOW, None, [4], now=MORNING)
    found = traced(command, "paymentId=P1")
    assert [(one["line"], one["fate"], one["releasedInto"], fates(one)) for one in found] == [
        (2, "ACCEPTED", None, ["PENDING"]),
        (3, "DUPLICATE", None, []),
        (4, "DUPLICATE", WINDOW, []),
        (4, "RELEASED", None, ["PENDING"]),
    ]


def test_released_state_is_traced_without_its_corrections(site, command):
    install_released_state(site)
    text = command("trace", "payroll", "paymentId=P001")
    assert "Corrections: not recorded" in text
    assert "trace 011000010000001" in text


def test_no_match_many_matches_and_a_wrong_field(site, command):
    command("trace", "payroll", "paymentId=P1", exits=1)
    site.drop("a.csv", payments(101))
    site.tick(MORNING)
    for wanted in ("amount=ten", "amount=10.001", "effectiveDate=soon", "paymentId=' OR 1=1"):
        assert command.json("trace", "payroll", wanted, exits=1)["records"] == []
    found = command.json("trace", "payroll", "amount=10")
    assert (len(found["records"]), found["hasMore"]) == (100, True)
    assert len(command.json("trace", "payroll", "amount=10", "--all")["records"]) == 101
    with pytest.raises(UsageError, match="Did you mean 'paymentId'"):
        command("trace", "payroll", "paymentid=P1")


def test_corrections_are_told_for_every_fate_and_a_sensitive_value_is_not_kept(site, command):
    with site.editing("specs/payments.yaml") as spec:
        spec["correctionRules"] += [
            {"field": "accountNumber", "correctionType": "REMOVE_SPECIAL_CHARS"},
            {"field": "amount", "correctionType": "DEFAULT_IF_EMPTY", "value": "5"},
        ]
    rows = ("P1,ann,011000015,55#6677,", "P1,Bob,011000015,1234,1", "P2,eve,011000015,1234,0")
    rows += ("P3,CLEAN,011000015,1234,1",)
    site.drop("a.csv", payments(0) + "".join(f"{row},2026-03-03\n" for row in rows))
    site.tick(MORNING)
    site.operate(duplicates.release, WINDOW, None, [3], now=MORNING)
    changes = {
        (one["line"], one["fate"]): [tuple(change.values()) for change in one["corrections"]]
        for one in traced(command, "routingNumber=011000015")
    }
    assert changes == {
        (2, "ACCEPTED"): [
            ("name", "ann", "ANN"),
            ("accountNumber", "****", "****"),
            ("amount", "", "5.00"),
        ],
        (3, "DUPLICATE"): [("name", "Bob", "BOB")],
        (3, "RELEASED"): [("name", "Bob", "BOB")],
        (4, "REJECTED"): [("name", "eve", "EVE")],
        (5, "ACCEPTED"): [],
    }
    assert "Corrected name: 'ann' to 'ANN'" in command("trace", "payroll", "name=ann")
    command("trace", "payroll", "accountNumber=55#6677", exits=1)
    command("audit")


def test_a_released_return_is_matched(site):
    read_answers(site)
    with site.editing("profiles/answers.yaml") as profile:
        profile["window"]["deduplication"] = {"strategy": "FIELD_BASED", "fields": ["returnCode"]}
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert len(answer(site, "".join(map(returned, sent_entries(site))))) == 1
    window, _ = site.operate(duplicates.release, ANSWERS, None, [3], now=WEDNESDAY_CLOSE)
    assert site.window(window.id)["returns"][0]["payment"]["key"] == "paymentId=P2"


def test_a_file_with_a_reject_is_put_in_again_for_its_withheld_record(site, command):
    odd = "P7,Bad,011000015,100007,0,2026-03-03\nP8,Big,011000015,100008,1000000000,2026-03-03\n"
    site.tick(MORNING)
    for now in (CUT_OFF, "2026-03-03T17:00-05:00"):
        site.drop("a.csv", payments(1) + odd)
        site.tick(now)
    assert site.counts("payroll_20260303T130000Z") == (3, 1, 0, 2)
    assert [one["fate"] for one in traced(command, "paymentId=P7")] == ["DUPLICATE", "REJECTED"]
    command("audit")
