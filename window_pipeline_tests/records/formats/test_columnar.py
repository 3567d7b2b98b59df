import gzip
import io
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.contract import LINE
from window_pipeline_tests.records.support import Outbox, accepted, read, spec_of

FIELDS = [{"name": "id", "columnName": "Id (ours)"}, {"name": "amount", "type": "AMOUNT"}]
RECORDS = [{"id": f"p{n}", "amount": Decimal(f"{n}.50")} for n in range(50)]
MOMENT = datetime(2026, 3, 4, 17, 0, 0, 10, tzinfo=UTC)
DAY, MIDNIGHT = date(2026, 3, 4), datetime(2026, 3, 4, tzinfo=UTC)
MICROS = {"type": "long", "logicalType": "timestamp-micros"}
FINE = {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 10}
AMOUNT = {"type": "AMOUNT"}

either = pytest.mark.parametrize("format", ["PARQUET", "AVRO"])


def parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


def avro(kind, value):
    schema = {"type": "record", "name": "R", "fields": [{"name": "V", "type": ["null", kind]}]}
    fastavro.writer(buffer := io.BytesIO(), schema, [{"V": value}])
    return buffer.getvalue()


def sample(tmp_path, format):
    spec = spec_of(FIELDS, format=format)
    return spec, Outbox(tmp_path).render(spec, RECORDS).files[0].path.read_bytes()


@either
@pytest.mark.parametrize(
    ("value", "arrow_type", "avro_type", "field", "expected"),
    [
        (0.1 + 0.2, pa.float64(), "double", AMOUNT, Decimal("0.30")),
        (1234.56, pa.float32(), "float", AMOUNT, Decimal("1234.56")),
        (1234567.89, pa.float32(), "float", AMOUNT, "only 7 digits"),
        (float("nan"), pa.float64(), "double", {}, "NaN"),
        (1.005, pa.float64(), "double", AMOUNT, "never rounded"),
        (123456789012.0, pa.float64(), "double", {"type": "ACCOUNT_NUMBER"}, ["123456789012"]),
        (2.0**60, pa.float64(), "double", {"type": "ACCOUNT_NUMBER"}, "only 15 digits"),
        (2**60 + 1, pa.int64(), "long", {"type": "LONG"}, 2**60 + 1),
        (Decimal("1e-9"), pa.decimal128(20, 10), FINE, {"type": "DECIMAL"}, Decimal("1e-9")),
        (Decimal("1.5"), pa.decimal256(76, 38), FINE, AMOUNT | {"format": "0,00"}, 1.5),
        ("1.234,50", pa.large_string(), "string", AMOUNT, Decimal("1234.50")),
        (b"caf\xc3\xa9", pa.binary(), "bytes", {}, ["café"]),
        ("a\0", pa.string(), "string", {}, "NUL"),
        (MOMENT, pa.timestamp("ns", "Asia/Tokyo"), MICROS, {"type": "DATETIME"}, MOMENT),
        (MIDNIGHT, pa.timestamp("ms"), MICROS, {"type": "DATE", "format": "yyyy-dd-MM"}, DAY),
        (MOMENT, pa.timestamp("us"), MICROS, {"type": "DATE"}, "not a date"),
        (False, pa.bool_(), "boolean", {"type": "BOOLEAN"}, False),
        (None, pa.null(), "long", AMOUNT | {"required": False}, None),
    ],
)
def test_typed_values(format, value, arrow_type, avro_type, field, expected):
    """A text is part of the reason for a reject, and a list holds an accepted text."""
    is_avro = format == "AVRO"
    content = avro(avro_type, value) if is_avro else parquet(V=pa.array([value], arrow_type))
    (record,) = read(spec_of([{"name": "v", **field}], format=format), content)
    if isinstance(expected, str):
        assert expected in record["_error"]
    else:
        assert accepted([record]) == [{"v": expected[0] if type(expected) is list else expected}]


def test_a_list_is_no_value():
    with pytest.raises(FileRefusedError, match="lists or groups"):
        read(spec_of([{"name": "v"}], format="PARQUET"), parquet(v=[[1]]))
    content = avro({"type": "array", "items": "long"}, [1])
    assert (
        "not a single value" in read(spec_of([{"name": "v"}], format="AVRO"), content)[0]["_error"]
    )


@either
def test_gzip_opens_by_itself_and_lines_count_records(tmp_path, format):
    spec, content = sample(tmp_path, format)
    records = read(spec, gzip.compress(content))
    assert accepted(records) == RECORDS
    assert [record[LINE] for record in records] == list(range(1, 51))


@either
def test_a_cut_or_foreign_file_is_refused(tmp_path, format):
    spec, content = sample(tmp_path, format)
    for broken in (b"", b"id,amount\n", *(content[:-n] for n in (1, 16, 17, 100))):
        with pytest.raises(FileRefusedError, match="damaged"):
            read(spec, broken)


@either
def test_a_missing_column_is_named(tmp_path, format):
    with pytest.raises(FileRefusedError, match="no column day"):
        read(spec_of([*FIELDS, {"name": "day"}], format=format), sample(tmp_path, format)[1])


@either
def test_the_unpacked_size_is_limited(tmp_path, format, monkeypatch):
    monkeypatch.setattr(limits, "unpacked_bytes", lambda packed: 100)
    with pytest.raises(FileRefusedError, match="unpacks to more"):
        read(*sample(tmp_path, format))


def test_a_corrected_value_is_written_as_text(tmp_path):
    rule = {"field": "amount", "correctionType": "PAD_LEFT", "value": 6}
    spec = spec_of([], outbound={"format": "PARQUET", "correctionRules": [rule]})
    (file,) = Outbox(tmp_path).render(spec, RECORDS[:1]).files
    assert pq.read_table(file.path).to_pylist() == [{"id": "p0", "amount": "000.50"}]
    assert not list(file.path.parent.glob("*.spool"))
