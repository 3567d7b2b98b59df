"""Whatever a format writes, it reads back, and so does a reader that is not ours."""

import csv
import io
import json
import struct
import tempfile
import unicodedata
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from window_pipeline.records.arrays import arrow_type
from window_pipeline.records.contract import LINE, POSITION
from window_pipeline.records.write.render import render_empty
from window_pipeline_tests.records.support import (
    Outbox,
    accepted,
    engine,
    manifest,
    read,
    spec_of,
)

FIELDS = [
    {"name": "id"},
    {"name": "note", "required": False},
    {"name": "amount", "type": "AMOUNT", "required": False},
    {"name": "rate", "type": "DECIMAL", "scale": 9, "required": False},
    {"name": "count", "type": "LONG", "required": False},
    {"name": "day", "type": "DATE", "required": False},
    {"name": "at", "type": "DATETIME", "required": False},
    {"name": "paid", "type": "BOOLEAN", "required": False},
]
WIDTH = 40
SPECS = {
    name: spec_of(FIELDS, format=name)
    for name in ("CSV", "JSON", "JSONL", "XLSX", "PARQUET", "AVRO")
} | {"FIXED_WIDTH": spec_of([f | {"length": WIDTH} for f in FIELDS], format="FIXED_WIDTH")}
SCHEMA = pa.schema([(field.name, arrow_type(field)) for field in SPECS["CSV"].fields])
RECORD = {
    "id": "007",
    "note": '=Zoë "<&>", 東京',
    "amount": Decimal("-1234.50"),
    "rate": Decimal("0.000000125"),
    "count": 42,
    "day": date(2026, 3, 4),
    "at": datetime(2026, 3, 4, 17, 0, 1, tzinfo=UTC),
    "paid": True,
}
SPARSE = dict.fromkeys(RECORD) | {"id": "x"}

every_format = pytest.mark.parametrize("format", SPECS)


def write(format, records, chunk=7):
    with tempfile.TemporaryDirectory() as root:
        table = pa.Table.from_pylist(records, SCHEMA)
        (file,) = Outbox(root).render(SPECS[format], table, chunk).files
        return file.path.read_bytes(), [row[LINE] for row in manifest(file)]


def records_of(format):
    """Text is as reading leaves it. Lines have no room for control characters or padding."""
    odd = ["_x0041_", "\\u0041", '"', "\\", "<r>", "]]>", "=", ","]
    odd += [] if format == "FIXED_WIDTH" else ["\n", "\t", "\x01", "\u2028"]
    odd += [] if format in ("FIXED_WIDTH", "CSV") else ["\r", "\uffff"]
    letters = st.characters(categories=["L", "N", "P", "S"], exclude_characters="\ufffd")
    parts = st.lists(letters | st.sampled_from([" ", *odd]), max_size=4)
    text = parts.map(lambda p: unicodedata.normalize("NFC", f"a{''.join(p)}z"))

    def decimals(digits, scale):
        whole = st.integers(1 - 10**digits, 10**digits - 1) | st.integers(-9999, 9999)
        return whole.map(lambda n: Decimal(f"{n}e-{scale}"))

    moments = st.datetimes(timezones=st.just(UTC))
    optional = {
        "note": text,
        "amount": decimals(18, 2),
        "rate": decimals(38, 9),
        "count": st.integers(-(2**63), 2**63 - 1),
        "day": st.dates(),
        "at": moments | moments.map(lambda m: m.replace(microsecond=m.microsecond // 1000 * 1000)),
        "paid": st.booleans(),
    }
    record = st.fixed_dictionaries({"id": text} | {k: st.none() | v for k, v in optional.items()})
    return st.lists(record, min_size=1, max_size=10)


@every_format
@settings(max_examples=30)
@given(data=st.data())
def test_what_is_written_is_read_back(format, data):
    records = data.draw(records_of(format))
    content, lines = write(format, records)
    found = read(SPECS[format], content)
    assert accepted(found) == records
    assert [record[LINE] for record in found] == lines


@every_format
def test_the_same_records_give_the_same_bytes(format):
    records = [RECORD, SPARSE] * 5
    assert write(format, records, chunk=3) == write(format, records, chunk=10)


@every_format
def test_an_empty_file_has_no_records(format, tmp_path):
    request, schema = Outbox(tmp_path).request(), SCHEMA.append(pa.field(POSITION, pa.int64()))
    file = render_empty(SPECS[format], request, engine(), trailer_only=False, schema=schema)
    assert read(SPECS[format], file.path.read_bytes()) == []


def by_csv(content):
    return [list(row.values()) for row in csv.DictReader(io.StringIO(content.decode()))]


def by_struct(content):
    cells = struct.Struct(f"{4 * WIDTH}s" * len(FIELDS))
    lines = (line.encode("utf-32-le") for line in content.decode().splitlines())
    return [[cell.decode("utf-32-le").strip() for cell in cells.unpack(line)] for line in lines]


def by_json(content):
    return [list(row.values()) for row in json.loads(content, parse_float=Decimal)]


def by_json_lines(content):
    return [list(json.loads(line, parse_float=Decimal).values()) for line in content.splitlines()]


def by_calamine(content):
    from python_calamine import CalamineWorkbook

    return CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_index(0).to_python()[1:]


def by_polars(content):
    import polars

    return list(map(list, polars.read_parquet(content).rows()))


def by_apache_avro(content):
    from avro.datafile import DataFileReader
    from avro.io import DatumReader

    return [list(row.values()) for row in DataFileReader(io.BytesIO(content), DatumReader())]


TYPED = list(RECORD.values())
MOMENTS = ["2026-03-04", "2026-03-04T17:00:01Z"]
NUMBERS = ["-1234.50", "0.000000125", "42"]


@pytest.mark.parametrize(
    ("format", "reader", "rest", "blank"),
    [
        ("CSV", by_csv, [*NUMBERS, *MOMENTS, "true"], ""),
        ("FIXED_WIDTH", by_struct, [*(n.zfill(WIDTH) for n in NUMBERS), *MOMENTS, "true"], ""),
        ("JSON", by_json, [*TYPED[2:5], *MOMENTS, True], None),
        ("JSONL", by_json_lines, [*TYPED[2:5], *MOMENTS, True], None),
        (
            "XLSX",
            by_calamine,
            [-1234.5, 1.25e-7, 42, TYPED[5], TYPED[6].replace(tzinfo=None), True],
            "",
        ),
        ("PARQUET", by_polars, TYPED[2:], None),
        ("AVRO", by_apache_avro, TYPED[2:], None),
    ],
)
def test_another_reader_finds_the_same_values(format, reader, rest, blank):
    content, _ = write(format, [RECORD, SPARSE])
    assert reader(content) == [[*TYPED[:2], *rest], ["x", *[blank] * 7]]
