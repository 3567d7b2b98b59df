"""Every archive is read back by a library other than the one that wrote it."""

import csv
import gzip
import io
import itertools
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from avro.datafile import DataFileReader
from avro.io import DatumReader

from window_pipeline.engines.embedded import Engine
from window_pipeline.errors import UsageError
from window_pipeline.records.write.archive import archive_extension, json_lines, write_archive

# The avro package leaves a local timestamp as its number, and says so.
pytestmark = pytest.mark.filterwarnings("ignore:Unknown local-timestamp")

FORMATS = ("JSONL", "PARQUET", "AVRO", "CSV")
every_archive = pytest.mark.parametrize(
    ("format", "compression"), list(itertools.product(FORMATS, ("NONE", "GZIP", "ZSTD", "SNAPPY")))
)

MOMENT = datetime(2026, 3, 2, 22, 30, 5, 120)
LARGEST = Decimal("9" * 36 + ".99")
EVENTS = pa.table(
    {
        "name": ['Zoë "Z", \\ 😀\r\n\0', "", None],
        "count": pa.array([-(2**31), 0, None], pa.int32()),
        "big": [2**63 - 1, 0, None],
        "amount": pa.array([LARGEST, Decimal("-0.10"), None], pa.decimal128(38, 2)),
        "rate": pa.array([Decimal("1e-9"), Decimal("-0.5"), None], pa.decimal128(9, 9)),
        "due": [date(9999, 12, 31), date(1969, 12, 31), None],
        "sent": pa.array([MOMENT, datetime(1960, 1, 1), None], pa.timestamp("us", "UTC")),
        "local": [MOMENT, datetime(1960, 1, 1), None],
        "urgent": [True, False, None],
    }
)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    engine = Engine(tmp_path_factory.mktemp("engine"))
    yield engine
    engine.close()


@pytest.fixture
def archive(engine, tmp_path):
    names = itertools.count()

    def write(table, format, compression="NONE", batch_rows=None):
        target = tmp_path / str(next(names))
        rows = write_archive(table.to_reader(batch_rows), target, format, compression, engine)
        assert rows == table.num_rows
        return target.read_bytes()

    return write


def unframe_snappy(data):
    """python-snappy wraps the library that wrote it, so Arrow's codec reads the frames."""
    assert data.startswith(b"\xff\x06\x00\x00sNaPpY")
    stream, text = io.BytesIO(data[10:]), b""
    while header := stream.read(4):
        body = stream.read(int.from_bytes(header[1:], "little"))[4:]
        if header[0] == 0:
            digits = next(index for index, byte in enumerate(body) if byte < 128) + 1
            size = sum((byte & 127) << 7 * index for index, byte in enumerate(body[:digits]))
            body = pa.decompress(body, size, "snappy", asbytes=True)
        text += body
    return text


def unzstd(data):
    stream = zstandard.ZstdDecompressor().decompressobj()
    text = stream.decompress(data)
    assert stream.eof and not stream.unused_data
    return text


DECOMPRESS = {"NONE": bytes, "GZIP": gzip.decompress, "ZSTD": unzstd, "SNAPPY": unframe_snappy}


def typed(value, type):
    if value is None:
        return None
    if pa.types.is_decimal(type):
        return Decimal(value)
    if pa.types.is_date(type):
        return date.fromisoformat(value)
    return datetime.fromisoformat(value) if pa.types.is_timestamp(type) else value


def read(data, format, compression, schema):
    if format == "PARQUET":
        return pl.read_parquet(data).to_dicts()
    if format == "AVRO":
        rows = list(DataFileReader(io.BytesIO(data), DatumReader()))
        for row in rows:
            if row.get("local") is not None:
                row["local"] = datetime(1970, 1, 1) + timedelta(microseconds=row["local"])
        return rows
    text = DECOMPRESS[compression](data)
    if format == "JSONL":
        rows = [json.loads(line) for line in text.splitlines()]
    else:
        plain = {pa.int32(): pl.Int32, pa.int64(): pl.Int64, pa.bool_(): pl.Boolean}
        types = {field.name: plain.get(field.type, pl.String) for field in schema}
        frame = pl.read_csv(text, schema_overrides=types)
        assert frame.columns == schema.names
        rows = frame.to_dicts()
    return [{name: typed(v, schema.field(name).type) for name, v in row.items()} for row in rows]


@every_archive
@pytest.mark.parametrize("events", [EVENTS, EVENTS.slice(0, 0)], ids=["some", "none"])
def test_reads_back(archive, events, format, compression):
    data = archive(events, format, compression)
    assert read(data, format, compression, events.schema) == events.to_pylist()


@every_archive
def test_bytes_do_not_depend_on_the_file_name_or_the_batches(archive, format, compression):
    events = pa.table({"id": [f"payment {number}" for number in range(40_000)]})
    data = archive(events, format, compression)
    assert archive(events, format, compression, batch_rows=999) == data
    assert read(data, format, compression, events.schema) == events.to_pylist()


def test_gzip_header_holds_no_time(archive):
    assert archive(EVENTS, "CSV", "GZIP")[4:8] == bytes(4)


@pytest.mark.parametrize(
    ("compression", "parquet", "avro"),
    [
        ("NONE", "UNCOMPRESSED", "null"),
        ("GZIP", "GZIP", "deflate"),
        ("ZSTD", "ZSTD", "zstandard"),
        ("SNAPPY", "SNAPPY", "snappy"),
    ],
)
def test_containers_use_their_own_codecs(archive, compression, parquet, avro):
    metadata = pq.read_metadata(io.BytesIO(archive(EVENTS, "PARQUET", compression)))
    assert metadata.row_group(0).column(0).compression == parquet
    reader = DataFileReader(io.BytesIO(archive(EVENTS, "AVRO", compression)), DatumReader())
    assert reader.codec == avro


ODD_NAMES = pa.table(
    {name: [n] for n, name in enumerate(["a b", "a_b", "A_B", "a-b", "1st", "é", "", "'\",\n"])}
)


@pytest.mark.parametrize("format", ["JSONL", "PARQUET", "CSV"])
def test_any_column_name_is_kept(archive, format):
    data = archive(ODD_NAMES, format)
    if format == "CSV":
        assert next(csv.reader(io.StringIO(data.decode()))) == ODD_NAMES.column_names
    else:
        assert read(data, format, "NONE", ODD_NAMES.schema) == ODD_NAMES.to_pylist()


def test_avro_respells_names_and_records_the_originals(archive):
    reader = DataFileReader(io.BytesIO(archive(ODD_NAMES, "AVRO")), DatumReader())
    names = ["a_b_2", "a_b", "A_B", "a_b_3", "_1st", "_", "__2", "____"]
    assert list(reader) == [{name: n for n, name in enumerate(names)}]
    assert [field["doc"] for field in json.loads(reader.schema)["fields"]] == ODD_NAMES.column_names


def test_csv_text_stays_text_in_a_spreadsheet(archive):
    events = pa.table({"=name": ["=1+1", "'=1", "@x", "-1+A1", "-12.5", "'tis", None]})
    rows = csv.reader(io.StringIO(archive(events, "CSV").decode()))
    expected = ["'=name", "'=1+1", "''=1", "'@x", "'-1+A1", "-12.5", "'tis", ""]
    assert [cell for (cell,) in rows] == expected


def test_json_lines(engine):
    (batch,) = EVENTS.drop_columns("name").to_batches()
    assert json_lines(batch.slice(1, 1), engine) == (
        b'{"count":0,"big":0,"amount":"-0.10","rate":"-0.500000000","due":"1969-12-31",'
        b'"sent":"1960-01-01T00:00:00Z","local":"1960-01-01T00:00:00","urgent":false}\n'
    )
    assert json_lines(batch.slice(0, 0), engine) == b""


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("unit", ["s", "ms", "us"])
def test_timestamps_keep_their_instant(archive, format, unit):
    moment = datetime(2026, 3, 2, 22, 30, 5, tzinfo=UTC)
    events = pa.table({"sent": pa.array([moment], pa.timestamp(unit, "America/New_York"))})
    assert read(archive(events, format), format, "NONE", events.schema) == [{"sent": moment}]


@pytest.mark.parametrize("format", FORMATS)
def test_writes_as_it_reads_and_leaves_nothing_after_a_failure(engine, tmp_path, format):
    target, sizes = tmp_path / "archive", []

    def batches():
        yield from engine.stream("SELECT range AS id FROM range(140000)")
        sizes.append(target.stat().st_size)
        raise OSError("the segment is gone")

    events = pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches())
    with pytest.raises(OSError, match="segment is gone"):
        write_archive(events, target, format, "NONE", engine)
    assert sizes[0] > 200_000
    assert not target.exists()


def test_extensions():
    assert archive_extension("JSONL", "GZIP") == "jsonl.gz"
    assert archive_extension("JSONL", "SNAPPY") == "jsonl.sz"
    assert archive_extension("CSV", "ZSTD") == "csv.zst"
    assert archive_extension("CSV", "NONE") == "csv"
    assert archive_extension("PARQUET", "GZIP") == "parquet"
    assert archive_extension("AVRO", "SNAPPY") == "avro"


def test_what_cannot_be_written_is_refused(archive):
    with pytest.raises(UsageError, match="cannot be 'ORC'"):
        archive(EVENTS, "ORC")
    with pytest.raises(UsageError, match="cannot be 'LZ4'"):
        archive_extension("CSV", "LZ4")
    with pytest.raises(UsageError, match="'tags' is list"):
        archive(pa.table({"tags": [[1]]}), "AVRO")
