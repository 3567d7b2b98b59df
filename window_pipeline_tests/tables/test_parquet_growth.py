"""A table's Parquet files have the limits of a file spec's."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from window_pipeline.config.data.file_options import ParquetOptions
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.tables.files.codecs.parquet import ParquetCodec

CODEC = ParquetCodec(ParquetOptions())
LONG = pa.array(["x" * 1000] * 200)


def read(path, table, **options):
    pq.write_table(table, path, **options)
    return pa.Table.from_batches(CODEC.read(path, CODEC.columns(path), is_declared=False))


@pytest.mark.parametrize(
    "column",
    [
        LONG,
        LONG.cast(pa.string_view()),
        pa.array(LONG.to_pylist(), pa.json_()),
        pa.ListArray.from_arrays([0, 200], LONG),
        pa.StructArray.from_arrays([LONG], ["a.b"]),
        pa.MapArray.from_arrays([0, 200], pa.arange(0, 200), LONG),
        pa.array([[0] * 20_000]),
    ],
    ids=["text", "view", "json", "list", "struct", "map", "items"],
)
def test_what_repeats_is_measured(tmp_path, monkeypatch, column):
    table = pa.table({"value": column})
    assert read(tmp_path / "export", table).to_pylist() == table.to_pylist()
    monkeypatch.setattr(limits, "unpacked_bytes", lambda _: 100_000)
    with pytest.raises(FileRefusedError, match="unpacks to more"):
        read(tmp_path / "export", table)


def test_rows_are_counted_unless_a_load_wrote_them(tmp_path):
    table = pa.table({"value": pa.repeat(True, limits.SHEET_ROWS + 1)})
    with pytest.raises(FileRefusedError, match="more than 1,048,576 records"):
        read(tmp_path / "part-00000-0.parquet", table)
    assert read(tmp_path / f"part-{'0a' * 10}-0.parquet", table) == table


@pytest.mark.parametrize("store_schema", [True, False])
def test_values_keep_their_types(tmp_path, store_schema):
    columns = {
        "large": pa.array(["a", None], pa.large_string()),
        "view": pa.array(["a", None], pa.string_view()),
        "coded": pa.array(["a", None]).dictionary_encode(),
        "json": pa.array(["{}", None], pa.json_()),
        "id": pa.array([b"0" * 16, None], pa.uuid()),
        "amount": [Decimal("1.50"), None],
        "deep": [[{"a": [b"x", None], "b": "y"}, None], None],
        "pairs": pa.array([[("k", "v")], None], pa.map_(pa.string(), pa.string())),
        "nothing": [None, None],
    }
    path = tmp_path / "export"
    assert read(path, pa.table(columns), store_schema=store_schema) == pq.read_table(path)


def test_text_that_is_damaged_is_refused(tmp_path):
    damaged = pa.array([b"Ann\xff"]).view(pa.string())
    with pytest.raises(FileRefusedError, match="damaged"):
        read(tmp_path / "export", pa.table({"name": damaged}))
