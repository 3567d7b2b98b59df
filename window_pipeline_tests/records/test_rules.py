from datetime import date
from decimal import Decimal

import pytest

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import ERROR, WARNING
from window_pipeline_tests.records.support import column, read, rejected, spec_of

OPTIONAL = {"nullable": True}


@pytest.mark.parametrize(
    ("kind", "value", "field", "text", "expected"),
    [
        ("TRIM", None, {}, " a ", "a"),
        ("TRIM_LEADING", None, {}, " a ", "a "),
        ("TRIM_TRAILING", None, {}, " a ", " a"),
        ("UPPERCASE", None, {}, "é", "É"),
        ("UPPERCASE", None, {}, "Straße", "STRAẞE"),
        ("LOWERCASE", None, {}, "É", "é"),
        ("TITLE_CASE", None, {}, "jo DOE", "Jo Doe"),
        ("DATE_FORMAT_COERCE", "dd/MM/yyyy", {"type": "DATE"}, "03/04/2026", date(2026, 4, 3)),
        ("DATE_FORMAT_COERCE", "dd/MM/yyyy", {}, "03/04/2026", "2026-04-03"),
        ("DATE_FORMAT_COERCE", None, {}, "03/04/2026", "03/04/2026"),
        ("NUMBER_FORMAT_COERCE", "#.##0,00", {"type": "AMOUNT"}, "1.234", Decimal(1234)),
        ("NUMBER_FORMAT_COERCE", None, {}, "$1,200.50", "1200.5"),
        ("DEFAULT_IF_NULL", "x", {}, "", "x"),
        ("DEFAULT_IF_EMPTY", "x", {}, " ", "x"),
        ("DEFAULT_IF_EMPTY", "7", {"type": "LONG"}, "", 7),
        ("PAD_LEFT", "9", {"type": "ABA"}, "11000015", "011000015"),
        ("PAD_LEFT", "9", {}, "", "!is empty"),
        ("PAD_LEFT", "2", {}, "123", "123"),
        ("PAD_RIGHT", "3", {}, "a", "a  "),
        ("REMOVE_SPECIAL_CHARS", None, {}, "é-1 #b", "é1 b"),
        ("REMOVE_SPECIAL_CHARS", "-]", {}, "a-]#", "a-]"),
        ("REMOVE_SPECIAL_CHARS", None, {"type": "AMOUNT"}, "*-12.50", Decimal("-12.5")),
        ("REGEX_REPLACE", r"(\d)-(\d)->$2\$$1", {}, "1-2", "2$1"),
    ],
)
def test_corrections(kind, value, field, text, expected):
    rule = {"field": "v", "correctionType": kind, "value": value}
    assert column([text], field, correctionRules=[rule]) == [expected]


def test_corrections_run_in_apply_order():
    rules = [
        {"field": "v", "correctionType": "PAD_LEFT", "value": "3", "applyOrder": 2},
        {"field": "v", "correctionType": "TRIM", "applyOrder": 1},
    ]
    assert column([" 1 "], {}, correctionRules=rules) == ["001"]


@pytest.mark.parametrize(
    ("kind", "values", "field", "good", "bad"),
    [
        ("NOT_NULL", [], {}, "a", ""),
        ("NOT_EMPTY", [], OPTIONAL, "a", " "),
        ("MIN_LENGTH", ["2"], OPTIONAL, "", "a"),
        ("MAX_LENGTH", ["2"], {}, "éé", "abc"),
        ("EXACT_LENGTH", ["2"], {"type": "LONG"}, "01", "1"),
        ("REGEX", ["[0-9]'"], {}, "1'", "1'2"),
        ("MIN_VALUE", ["0.01"], {"type": "AMOUNT"}, "0.01", "0"),
        ("MAX_VALUE", ["2026-03-04"], {"type": "DATE"}, "2026-03-04", "2026-03-05"),
        ("BETWEEN", ["2", "10"], {"type": "INTEGER"}, "10", "11"),
        ("ALLOWED_VALUES", ["a, b"], {}, "b", "c"),
        ("ALLOWED_VALUES", [["a, b"]], {}, "a, b", "a"),
        ("CUSTOM_EXPRESSION", ["value * 2 < 5"], {"type": "AMOUNT"}, "2.49", "2.50"),
        ("CROSS_FIELD", ["v != n"], {}, "y", "x"),
    ],
)
def test_validations(kind, values, field, good, bad):
    rule = {"field": "v", "ruleType": kind, "message": "No"}
    rule |= dict(zip(("value", "secondaryValue"), values, strict=False))
    passed, failed = column([good, bad], field, validationRules=[rule])
    assert not str(passed).startswith("!")
    assert failed == "!No"


def with_rules(*rules):
    fields = [{"name": "id"}, {"name": "v", "type": "LONG"}]
    return spec_of(fields, validationRules=[{"field": "v", **rule} for rule in rules])


def test_info_and_warning_keep_the_record():
    spec = with_rules(
        {"ruleType": "MAX_VALUE", "value": "5", "severity": "INFO", "ruleId": "small"},
        {"ruleType": "MAX_VALUE", "value": "7", "severity": "WARNING", "message": "Large"},
    )
    assert [(r[ERROR], r[WARNING]) for r in read(spec, "id,v\na,1\na,6\na,8\n")] == [
        (None, None),
        (None, "v: is above 5 (rule small)"),
        (None, "v: is above 5 (rule small); v: Large"),
    ]


def test_fatal_refuses_the_file_but_not_for_what_could_not_be_read():
    spec = with_rules(
        {"ruleType": "CUSTOM_EXPRESSION", "value": "v > 0", "severity": "FATAL"},
        {"ruleType": "NOT_NULL", "severity": "FATAL"},
    )
    assert list(rejected(read(spec, "id,v\na,1\nbroken\na,x\n"))) == [3, 4]
    with pytest.raises(FileRefusedError, match="line 3: v: does not satisfy v > 0"):
        read(spec, "id,v\na,1\na,0\n")


def test_the_first_fault_is_the_one_reported_and_quotes_no_value():
    records = read(spec_of(), "payment_id,name,account,amount,day\nP1,,98765!,98765x,98765\n")
    field, reason = rejected(records)[2]
    assert field == "account"
    assert "98765" not in reason
