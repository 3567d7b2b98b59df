"""An amount is not paid if its currency, its decimal mark or its end is in doubt."""

import io
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from window_pipeline.config.data.file_options import CsvOptions
from window_pipeline.tables.files.codecs import texts
from window_pipeline_tests.harness import CUT_OFF, MORNING, payments
from window_pipeline_tests.records.formats.test_xlsx import book, one
from window_pipeline_tests.records.support import Outbox, column, read, spec_of, withheld
from window_pipeline_tests.records.test_directions import event, to_nacha, to_pain001

AMOUNT = {"type": "AMOUNT"}
FIELDS = [{"name": "account", "type": "ACCOUNT_NUMBER"}, {"name": "amount", **AMOUNT}]


def amounts(text, fields=FIELDS, **keys):
    return [None if r["_error"] else r["amount"] for r in read(spec_of(fields, **keys), text)]


@pytest.mark.parametrize("cut", ["1,250.00", "$1,250", "12,50", "1.250,00 €", "(1,250.00)"])
@pytest.mark.parametrize("count", [1, 3, 50])
def test_a_comma_in_an_amount_does_not_fill_an_unnamed_column(cut, count):
    text = "account,amount,\n" + f"11,{cut}\n" * count + "12,950.00,\n"
    assert amounts(text) == [None] * count + [950]


MEMO = {"name": "memo", "required": False}


@pytest.mark.parametrize("fields", [FIELDS, [*FIELDS, MEMO]])
@pytest.mark.parametrize("count", [1, 50])
def test_a_comma_in_an_amount_does_not_fill_an_optional_column(fields, count):
    text = "account,amount,memo\n" + "11,1,250.00\n" * count + '12,9,rent\n13,"1","250.00"\n'
    assert amounts(text, fields) == [None] * count + [9, 1]
    assert "Put quotes around the amount" in read(spec_of(fields), text)[0]["_error"]


def test_nor_does_it_shift_the_columns_before_an_optional_one():
    fields = [*FIELDS, {"name": "name"}, MEMO]
    text = "11,$1,250.00,Ann\n12,9.00,Bo,rent\n"
    assert amounts(text, fields, hasHeader=False) == [None, 9]


@pytest.mark.parametrize("memo", [[], [MEMO], [MEMO | AMOUNT]])
@pytest.mark.parametrize("cut", ["1,250.00", "12,500", "1.250,50", "1250,50"])
def test_where_amounts_are_padded_any_cut_is_seen(memo, cut):
    text = f"account,amount,memo\n11,{cut}\n12,2.50,7.25\n"
    assert amounts(text, [*FIELDS, *memo]) == [None, 2.5]


def test_a_cut_into_three_is_seen_and_a_quoted_amount_is_whole():
    text = 'account,amount,memo,dept\n11,1,250,000.00\n12,"1,250,000.00",,\n'
    assert amounts(text) == [None, 1_250_000]


@pytest.mark.parametrize("memo", [[], [MEMO], [MEMO | AMOUNT]])
def test_a_column_of_numbers_may_follow_a_whole_amount(memo):
    text = "account,amount,memo\n11,100,40\n12,1,250.25\n13,2.5,40.25\n"
    assert amounts(text, [*FIELDS, *memo]) == [100, 1, 2.5]


IN_DOLLARS = [FIELDS[0], FIELDS[1] | {"currency": "USD"}]


def saved_as(kind, rows):
    if kind == "JSONL":
        return "".join(f"{json.dumps(row)}\n" for row in rows)
    if kind == "PARQUET":
        pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO())
        return buffer.getvalue()
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    if kind == "XLSX":
        return book(Data=table)
    return "".join(",".join(cell or "" for cell in row) + "\n" for row in table)


@pytest.mark.parametrize("kind", ["CSV", "XLSX", "JSONL", "PARQUET"])
@pytest.mark.parametrize("name", ["CCY", "currency_code", "Payment Currency", "Währung"])
def test_a_currency_column_counts_though_the_spec_has_no_field_for_it(kind, name):
    ours, others = ["usd", None, "$", "840", "n/a"], ["JPY", "€", "978", "Canadian Dollar"]
    # Enough lines for JSON to be read by their shape.
    times = 30 if kind == "JSONL" else 1
    rows = [{"account": "11", name: code, "amount": "1.5"} for code in ours + others] * times
    assert (
        amounts(saved_as(kind, rows), IN_DOLLARS, format=kind) == ([1.5] * 5 + [None] * 4) * times
    )
    assert amounts(saved_as(kind, rows), format=kind) == [1.5] * len(rows)


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("JSONL", {"currency": {"code": "USD"}}),
        ("PARQUET", {"currency": {"code": "USD"}}),
        ("XLSX", {"currency": "=A1"}),
        ("CSV", {"currency": "USD", "Currency": "EUR"}),
    ],
)
def test_what_cannot_be_read_in_such_a_column_is_no_fault(kind, more):
    content = saved_as(kind, [{"account": "11", "amount": "1", **more}])
    assert amounts(content, IN_DOLLARS, format=kind) == [1]


def test_a_cut_is_seen_beside_a_column_of_whole_numbers():
    text = "account,amount,hours\n11,812.55,40\n12,1,250.00\n13,100,37.5\n"
    assert amounts(text) == [Decimal("812.55"), None, 100]


def test_an_id_that_a_spreadsheet_has_rounded_is_rejected():
    fields = [{"name": "paymentId"}, FIELDS[1], {"name": "mass"}]
    text = "paymentId,amount,mass\n2.02612E+11,1,a\nA+1,2,1.5E+11\n1.2e11,3,a\n1E11,4,a\n"
    assert amounts(text, fields) == [None, 2, None, 4]


def test_an_unnamed_column_may_hold_notes():
    text = "account,amount,\n11,1,rent\n12,2.50,250\n13,5,3 days\n14,1,250.00\n"
    assert amounts(text) == [1, Decimal("2.5"), 5, None]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["1,250", "12,50"], None),
        (["12.345", "12,50", "100"], None),
        (["1,250", "12.50"], None),
        (["1,250", "12.50", "3.75"], 1250),
        (["1.500", "1.234,56"], 1500),
        (["1,500", "1,234.56"], 1500),
    ],
)
def test_one_value_does_not_settle_the_decimal_mark(cells, first):
    value, *others = column(cells, AMOUNT)
    assert value == first if first else "only one other value" in value
    assert all(isinstance(other, Decimal) for other in others)


@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize(
    ("cell", "fitting"),
    [("12", "USD CAD EUR"), ("$12", "USD CAD"), ("C$12", "CAD"), ("12 €", "EUR"), ("CHF 12", "")],
)
def test_a_sign_must_fit_the_currency(cell, fitting, corrected):
    rules = [{"field": "v", "correctionType": "REMOVE_SPECIAL_CHARS"}] * corrected
    for code in ("USD", "CAD", "EUR"):
        [value] = column([cell], {**AMOUNT, "currency": code}, correctionRules=rules)
        if code not in fitting:
            assert f"another currency than {code}" in value
        elif not corrected:
            assert value == 12


@pytest.mark.parametrize(
    ("shown", "fits"),
    [
        ("0.00", True),
        ('"$"#,##0.00', True),
        ('0.00 "US$"', True),
        ("#,##0.00 [$€-407]", False),
        ("[$£-809]#,##0.00", False),
        ("#,##0.00 [$zł-415]", False),
        ('#,##0.00 "kr"', False),
    ],
)
def test_a_cell_format_must_fit_the_currency(shown, fits):
    value = one(12, shown, type="AMOUNT", currency="USD")
    assert value == 12 if fits else "another currency than USD" in value


def test_a_sign_must_fit_the_currency_of_its_record():
    text = "account,amount,currency\n1,€5,eur\n2,€6,USD\n3,7,USD\n"
    assert amounts(text, [*FIELDS, {"name": "currency"}]) == [5, None, 7]


@pytest.mark.parametrize("spec", [to_pain001(), to_nacha(defaultValue="22")])
def test_text_that_is_mapped_to_the_amount_must_fit_too(tmp_path, spec):
    keys = spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
    keys["outbound"]["fieldMappings"][3]["sourceField"] = "text"
    spec, events = spec_of(**keys), [event(text="$5.00"), event(text="€5.00")]
    assert list(withheld(Outbox(tmp_path).render(spec, events[:1]))) == []
    assert "another currency" in withheld(Outbox(tmp_path).render(spec, events[1:]))[0][1]


def test_the_default_is_the_currency_that_the_profile_pays_in(site):
    site.drop("a.csv", payments(1, amount="$10.00"))
    site.drop("b.csv", payments(1, first=2, amount="€12.50"))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert (site.counts()[1:3], len(site.paid())) == ((1, 1), 1)


def test_an_envelope_is_not_paid_for_the_records_in_it():
    inner = [{"account": "1", "amount": 10}, {"account": "2", "amount": 20}]
    envelope = {"account": "9", "amount": 30, "payments": inner}
    assert amounts(json.dumps(envelope), format="JSON") == [None]
    assert amounts(json.dumps(envelope), format="JSON", recordPath="payments") == [10, 20]
    itemised = envelope | {"payments": [{"amount": 30}]}
    assert amounts(json.dumps(itemised), format="JSON") == [30]


def test_a_table_still_takes_one_value_as_evidence():
    field = pa.field("amount", pa.decimal128(18, 2))
    values = texts.parsed(pa.array(["1,250", "12.50"]), field, [2, 3], CsvOptions())
    assert values.to_pylist() == [1250, Decimal("12.5")]
