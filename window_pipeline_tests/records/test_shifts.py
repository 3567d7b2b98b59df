"""A sensitive value that slid into another column is not kept there."""

from decimal import Decimal

import pytest

from window_pipeline_tests.harness import MORNING, WINDOW, payments
from window_pipeline_tests.records.support import read, spec_of

SECRET = "9911000003"


def last_of(line, account_type="ACCOUNT_NUMBER", order=range(6)):
    fields = [
        {"name": "id"},
        {"name": "name"},
        {"name": "routing", "type": "ROUTING_NUMBER"},
        {"name": "account", "type": account_type, "sensitive": True},
        {"name": "amount", "type": "AMOUNT"},
        {"name": "memo", "required": False},
    ]
    rules = [{"field": "amount", "correctionType": "TRIM"}]
    spec = spec_of([fields[n] for n in order], correctionRules=rules)
    text = f"id,name,routing,account,amount,memo\nP0001,Ann,021000021,12345678,1.00,\n{line}\n"
    return read(spec, text)[-1]


@pytest.mark.parametrize("order", [range(6), range(5, -1, -1)])
@pytest.mark.parametrize("account_type", ["ACCOUNT_NUMBER", "STRING"])
@pytest.mark.parametrize(
    "line",
    [
        f"P3,Smith, John,021000021,{SECRET},1.00",
        f"P3,Smith,John,021000021,{SECRET},1.00",
        f"P3,Smith,John,Jr,021000021,{SECRET}",
        f"P3,Smith,021000021,,{SECRET},1.00",
        f"P3,021000021,{SECRET},1.00,,",
        f"P3,{SECRET},1.00,,,",
        f"{SECRET},1.00,,,,",
    ],
)
def test_no_other_field_keeps_it(line, account_type, order):
    record = last_of(line, account_type, order)
    assert record.pop("_error")
    assert SECRET in record.pop("_raw")
    assert SECRET not in str(record)


@pytest.mark.parametrize(
    ("line", "amount"),
    [
        (f"P0003,Bo,021000022,{SECRET},2500,", 2500),
        (f"P0003,,021000021,{SECRET},2500,", 2500),
        ("P0003,Bo,021000021,,2500.50,", Decimal("2500.50")),
        (f"P0003,Bo,none,{SECRET},25,", 25),
    ],
)
def test_an_ordinary_reject_keeps_its_values(line, amount):
    record = last_of(line)
    assert (bool(record["_error"]), record["id"], record["amount"]) == (True, "P0003", amount)


def test_it_reaches_no_report_and_no_total(site):
    site.set_action("collect", {"rejectReport": True})
    site.drop("a.csv", payments(1) + f"P3,Smith, John,021000021,{SECRET},1.00\n")
    site.tick(MORNING)
    [report] = site.root.rglob("*.rejects.csv")
    shown = report.read_text() + site.cli("status", WINDOW).stdout.replace(",", "")
    assert "P3" in shown
    assert SECRET[:7] not in shown + str(site.window())


@pytest.mark.parametrize(
    ("account", "amount", "kept"),
    [("1250", "98765407", None), ("98765407", "60000", 60000), ("1250", "60000.00", 60000)],
)
def test_an_account_that_changed_places_with_a_whole_amount(account, amount, kept):
    fields = [
        {"name": "account", "type": "ACCOUNT_NUMBER", "sensitive": True},
        {"name": "amount", "type": "AMOUNT"},
    ]
    rules = [{"field": "amount", "ruleType": "MAX_VALUE", "value": "50000"}]
    [record] = read(spec_of(fields, validationRules=rules), f"account,amount\n{account},{amount}\n")
    assert (record["_error_field"], record["amount"]) == ("amount", kept)
