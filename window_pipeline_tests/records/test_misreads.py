"""Files that could be read as something that they do not say."""

from datetime import date
from decimal import Decimal

import pytest

from window_pipeline.errors import FileRefusedError
from window_pipeline_tests.records.support import column, read, spec_of

FIELDS = [{"name": "id"}, {"name": "amount", "type": "AMOUNT"}]
CONTROLS = {"headerPattern": "H", "trailerPattern": "T", "required": False}


def amounts(spec, text):
    return ["rejected" if row["_error"] else row["amount"] for row in read(spec, text)]


@pytest.mark.parametrize("kind", ["CSV", "FIXED_WIDTH"])
def test_a_record_is_not_swallowed_as_a_header_or_trailer(kind):
    fixed = [field | {"startPosition": 5 * n, "length": 5} for n, field in enumerate(FIELDS)]
    spec = spec_of(
        FIELDS if kind == "CSV" else fixed, format=kind, hasHeader=False, controlRecord=CONTROLS
    )
    gap = "," if kind == "CSV" else "  "
    assert amounts(spec, f"H\nANN{gap}20.00\nT\n") == [20]
    for text, line in (
        (f"H\nANN{gap}20.00\nTOM{gap}30.00\n", 3),
        (f"HAL{gap}10.00\nANN{gap}20.00\nT\n", 1),
    ):
        with pytest.raises(FileRefusedError, match=f"line {line}: .* also a valid record"):
            read(spec, text)


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_thousands_comma_does_not_slide_into_an_unnamed_column(quote):
    text = f"id,amount,\n{quote}a{quote},10.00,\nb,1,250.00\nc,5.00,\n"
    assert amounts(spec_of(FIELDS), text) == [10, "rejected", 5]
    assert amounts(spec_of(FIELDS), "id,amount,\na,1.00,note\nb,2.00,note\n") == [1, 2]


def test_a_repeated_header_is_passed_over_unless_its_order_differs():
    assert amounts(spec_of(FIELDS), "id,amount\n1,10.00\nID,Amount\n2,20.00\n") == [10, 20]
    with pytest.raises(FileRefusedError, match=r"line 3: .* another order"):
        read(spec_of(FIELDS), "id,amount\n1,10.00\namount,id\n20.00,2\n")


def test_removing_special_characters_makes_no_other_number_or_account():
    rules = [{"field": "amount", "correctionType": "REMOVE_SPECIAL_CHARS"}]
    text = "id,amount\na,–12.50\nb,<5.00>\nc,1/2\nd,15%\ne,*7.50\n"
    assert amounts(spec_of(FIELDS, correctionRules=rules), text) == ["rejected"] * 4 + [
        Decimal("7.5")
    ]
    account = spec_of([{"name": "amount", "type": "ACCOUNT_NUMBER"}], correctionRules=rules)
    assert amounts(account, "amount\n12.345-6\n") == ["123456"]
    with pytest.raises(FileRefusedError, match="spreadsheet"):
        read(account, "amount\n1.23E+11\n")


@pytest.mark.parametrize(
    ("clear", "unclear"), [("13/03/2026", "26-03-04"), ("13.03.2026", "03/04/2026")]
)
def test_a_date_settles_only_those_spelled_like_it(clear, unclear):
    spec = spec_of([{"name": "amount", "type": "DATE"}])
    assert amounts(spec, "amount\n13/03/2026\n03/04/2026\n")[1] == date(2026, 4, 3)
    with pytest.raises(FileRefusedError, match="order of day and month"):
        read(spec, f"amount\n{clear}\n{unclear}\n")


@pytest.mark.parametrize(
    ("account", "cause"), [("ABCDEF", "no digit"), ("XXXX1234", "masked"), ("12#4", "hyphens")]
)
def test_what_is_wrong_with_an_account_is_named(account, cause):
    assert cause in column([account], {"type": "ACCOUNT_NUMBER"})[0]
