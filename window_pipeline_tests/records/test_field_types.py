from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from window_pipeline.errors import FileRefusedError
from window_pipeline_tests.records.support import accepted, column, read, spec_of

AMOUNT, DATE, MOMENT = {"type": "AMOUNT"}, {"type": "DATE"}, {"type": "DATETIME"}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(("12", "12"), (" +12.5 ", "12.5"), (".5", "0.5"), ("5.", "5"), ("0012.5000", "12.5")),
        *(("$1,234.50", "1234.5"), ("USD 1,234,567", "1234567"), ("1,23,456.00", "123456")),
        *(("1.234,50 €", "1234.5"), ("1 234,5", "1234.5"), ("CHF 1'234.50", "1234.5")),
        *(("(12.50)", "-12.5"), ("12.50-", "-12.5"), ("-$12.50", "-12.5"), ("−1", "-1")),
        ("9999999999999999.99", "9999999999999999.99"),
    ],
)
def test_amounts(text, value):
    assert column([text], AMOUNT) == [Decimal(value)]


@pytest.mark.parametrize(
    "text",
    [
        *("n/a", "1e3", "12x.50", "1.2.3", "12%", "12 CR", "--1", "(-1)", "1 2", "1,2,3", ".", "-"),
        *("NaN", "$1 €", "12,34.5", "١٢", "n5", "5n"),
    ],
)
def test_what_is_no_number_is_rejected(text):
    assert column([text, "1.50"], AMOUNT) == ["!is not a number", Decimal("1.5")]


def test_nothing_is_rounded_or_wrapped():
    assert column(["1.005"], AMOUNT) == ["!has more than 2 decimals, and is never rounded"]
    assert column(["1" + "0" * 16], AMOUNT) == ["!is too large for the type AMOUNT"]
    assert column(["2147483647", "2147483648", "12.0", "1.5"], {"type": "INTEGER"}) == [
        2147483647,
        "!is too large for the type INTEGER",
        12,
        "!is not a whole number",
    ]
    assert column([str(-(2**63)), str(2**63)], {"type": "LONG"}) == [
        -(2**63),
        "!is too large for the type LONG",
    ]


@pytest.mark.parametrize(
    ("cells", "field"),
    [
        (["1,234", "7"], AMOUNT),
        (["1.000"], AMOUNT),
        (["1.234"], {"type": "DECIMAL"}),
        (["1,234", "1.50", "2,50"], AMOUNT),
        (["1,234", "see 1.5"], AMOUNT),
        (["03/04/2026"], DATE),
        (["03/04/2026", "13/04/2026", "04/13/2026"], DATE),
        (["26-03-04"], DATE),
    ],
)
def test_what_the_file_does_not_settle_is_refused(cells, field):
    with pytest.raises(FileRefusedError, match=r"line 2: v .*Set the field's format"):
        column(cells, field)


@pytest.mark.parametrize(
    ("cells", "field", "first"),
    [
        (["1,234", "0.50", "7.25"], AMOUNT, 1234),
        (["1.234", "0,50", "7,25"], AMOUNT, 1234),
        (["1.085", "0.5"], {"type": "DECIMAL"}, Decimal("1.085")),
        (["1,234"], AMOUNT | {"format": "#,##0.00"}, 1234),
        (["1.234"], AMOUNT | {"format": "#.##0,00"}, 1234),
        (["1,230"], AMOUNT | {"format": "0,00"}, Decimal("1.23")),
        (["1.234"], {"type": "DECIMAL", "scale": 3}, Decimal("1.234")),
        (["0001250-"], AMOUNT | {"impliedDecimal": True}, Decimal("-12.5")),
        (["03/04/2026", "13/04/2026"], DATE, date(2026, 4, 3)),
        (["3/4/26", "3/24/26"], DATE, date(2026, 3, 4)),
        (["3/4/2026"], DATE | {"format": "MM/dd/yyyy"}, date(2026, 3, 4)),
        (["2026-03-04"], DATE | {"format": "dd/MM/yyyy"}, date(2026, 3, 4)),
        (["2026-03-04"], DATE | {"format": "yyyy-dd-MM"}, date(2026, 4, 3)),
        (["260304"], DATE | {"format": "yyMMdd"}, date(2026, 3, 4)),
    ],
)
def test_the_file_or_the_format_settles_it(cells, field, first):
    assert column(cells, field)[0] == first


def test_another_column_settles_it():
    spec = spec_of([{"name": "a", **DATE}, {"name": "b", **DATE}])
    assert accepted(read(spec, "a,b\n03/04/2026,25/04/2026\n"))[0]["a"] == date(2026, 4, 3)


def test_a_value_against_the_format_or_the_column_is_rejected():
    assert "decimal comma" in column(["1,50", "1.50", "2.50"], AMOUNT)[0]
    assert "decimal mark" in column(["1.50"], AMOUNT | {"format": "0,00"})[0]
    assert "last 2 are decimals" in column(["1.50"], AMOUNT | {"impliedDecimal": True})[0]
    assert "MM/dd/yyyy" in column(["25/04/2026"], DATE | {"format": "MM/dd/yyyy"})[0]


def test_mixed_currencies_are_refused():
    with pytest.raises(FileRefusedError, match="line 3: v is in more than one currency"):
        column(["$1.50", "€1.50"], AMOUNT)


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-04", "2026/3/4", "20260304", "4-Mar-26", "04MAR2026", "March 4th, 2026"),
        *("Wed, 4 Mar 2026", "2026-03-04 00:00:00", "2026-03-04T00:00:00.000Z"),
    ],
)
def test_dates(text):
    assert column([text], DATE) == [date(2026, 3, 4)]


@pytest.mark.parametrize("text", ["2026-02-30", "0000-01-01", "46085", "2026-03-04 23:30", "soon"])
def test_what_is_no_date_is_rejected(text):
    assert column([text], DATE)[0].startswith("!is not a date")


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("2026-03-24T17:05:00Z", None),
        ("2026-03-24 17:05", None),
        ("2026-03-24T12:05:00-05:00", None),
        ("3/24/2026 5:05 PM", None),
        ("24.03.2026 22:35:00.000 +0530", None),
        ("20260324170500", "yyyyMMddHHmmss"),
        ("24 March 2026 at 12:05 PM -05:00", "d MMMM yyyy 'at' hh:mm a XXX"),
    ],
)
def test_moments(text, pattern):
    field = MOMENT | ({"format": pattern} if pattern else {})
    good, bad = column([text, "2026-03-24 25:00"], field)
    assert good == datetime(2026, 3, 24, 17, 5, tzinfo=UTC)
    assert bad.startswith("!is not a date and time")
    assert column([text], field) == [good]


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ({"type": "BOOLEAN"}, {"Yes": True, " 0": False}, ["maybe"]),
        ({"type": "ALPHANUMERIC"}, {"Zoë 12": "Zoë 12"}, ["a-b"]),
        ({"type": "ENUM", "allowedValues": ["CR", "DR"]}, {"dr ": "DR"}, ["XX"]),
        ({"type": "ABA"}, {" 011000015": "011000015"}, ["011000016", "11000015", "0" * 9, "x" * 9]),
        ({"type": "ACCOUNT_NUMBER"}, {"007-A": "007-A"}, ["n/a", "12.0", "XXXX1234", "1" * 35]),
        ({"minLength": 2, "maxLength": 3}, {"éé": "éé"}, ["a", "abcd"]),
        ({"validationRegex": "a|b"}, {"b": "b"}, ["ab"]),
        ({"type": "LONG", "allowedValues": ["1"]}, {"01": 1}, ["2"]),
        ({}, {" a ": " a "}, ["", "  "]),
        ({"nullable": True, **AMOUNT}, {" ": None}, ["x"]),
        ({"defaultValue": "1.5", "format": "0,00", **AMOUNT}, {"": Decimal("1.5")}, ["x"]),
    ],
)
def test_other_types_and_constraints(field, good, bad):
    found = column([*good, *bad], field)
    assert found[: len(good)] == list(good.values())
    assert [str(value)[0] for value in found[len(good) :]] == ["!"] * len(bad)


@pytest.mark.parametrize(
    ("text", "hour"),
    [("2026-03-02T17Z", 17), ("2026-03-02 17", 17), ("2026-03-02T17-05:00", 22)],
)
def test_a_moment_reads_the_same_beside_one_that_is_not_iso(text, hour):
    expected = datetime(2026, 3, 2, hour, tzinfo=UTC)
    assert column([text], MOMENT)[0] == column([text, "never"], MOMENT)[0] == expected


def test_a_zone_that_does_not_exist_is_rejected_even_alone():
    text = "2026-03-02T17:00:00+19:00"
    assert column([text], MOMENT)[0] == column([text, "never"], MOMENT)[0]
    assert not isinstance(column([text], MOMENT)[0], datetime)


def test_an_exponent_is_read_only_if_no_digit_can_be_lost():
    whole = ["1.25050E+03", "-7.10e+00", "1.250E+00", "5.0E-01"]
    assert column(whole, AMOUNT) == list(map(Decimal, ("1250.50", "-7.10", "1.25", "0.50")))
    assert column(["1,25050E+03"], AMOUNT) == [Decimal("1250.50")]
    assert all("lost digits" in cell for cell in column(["1.23E+05", "1.251E+03"], AMOUNT))
