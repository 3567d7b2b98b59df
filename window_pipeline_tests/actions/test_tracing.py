import pytest

from window_pipeline.actions import releasing
from window_pipeline.errors import UsageError
from window_pipeline_tests.actions.test_auditing import run_a_busy_day
from window_pipeline_tests.answering import ANSWERS
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import MORNING, WINDOW, payments
from window_pipeline_tests.ledger.test_released_state import install_released_state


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
    site.operate(releasing.release, WINDOW, None, [4], now=MORNING)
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
