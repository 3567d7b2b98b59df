"""Files as banks and people have sent them, each with its spec in `small_inputs/`."""

from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from window_pipeline.config.spec import FileSpec
from window_pipeline_tests.records.support import read

FOLDER = Path(__file__).with_name("small_inputs")


def input_of(name):
    return next((FOLDER / name).glob("in.*"))


@pytest.mark.parametrize(
    ("name", "amounts", "others"),
    [
        ("camt-notprovided", "100 45", {"endToEndId": [None, None]}),
        ("camt-zip-of-days", "100 -30", {"statementId": ["S1", "S2"]}),
        (
            "mt940-30-february",
            "-6.50",
            {"valueDate": [date(2026, 2, 28)], "bookingDate": [date(2026, 3, 2)]},
        ),
        ("mt940-decimal-point", "50", {"currency": ["EUR"]}),
        ("mt940-no-field-20", "250 -40.25", {"messageId": [None, None]}),
        (
            "mt940-no-type-code-nonref",
            "-20",
            {"transactionCode": [None], "customerReference": [None]},
        ),
        (
            "mt940-replacement-char-in-ns",
            "-20",
            {"details": ["01000001\n09Kezel\ufffdsi d\ufffdj"]},
        ),
        ("nacha-odd-filler", "123.45", {"returnCode": ["R68"]}),
        ("xlsx-merged-cells", "100 250.50 49.50", {"currency": ["GBP"] * 3}),
        ("xlsx-table-total-row", "100 250.50 49.50", {}),
    ],
)
def test_every_record_is_read(name, amounts, others):
    records = records_of(name)
    assert [(r["amount"], r["_error"]) for r in records] == [
        (Decimal(amount), None) for amount in amounts.split()
    ]
    assert {field: [record[field] for record in records] for field in others} == others


def records_of(name):
    spec = FileSpec.model_validate(yaml.safe_load((FOLDER / name / "spec.yaml").read_text()))
    return read(spec, input_of(name).read_bytes())


def test_padding_with_nul_is_named():
    padded, clean = records_of("csv-nul-padding")
    assert ("NUL" in padded["_error"], "UTF-8" in padded["_error"]) == (True, False)
    assert (clean["payee"], clean["amount"]) == ("Bo Birch", Decimal("250.50"))
