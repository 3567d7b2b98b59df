"""Parquet files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from window_pipeline.config.data.file_options import ParquetOptions
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.read.source import Source
from window_pipeline.tables.lake.location import BATCH_ROWS
from window_pipeline.tables.types import fits, name_of, plain_schema, widest
from window_pipeline.tables.write.fit_columns import field_named


class ParquetCodec:
    suffix = ".parquet"
    mixes_as_text = False

    def __init__(self, options: ParquetOptions) -> None:
        self._options = options

    def columns(self, path: Path) -> pa.Schema:
        with _opened(path) as file:
            return plain_schema(file.schema_arrow)

    def read(self, path: Path, schema: pa.Schema, *, is_declared: bool) -> Iterator[pa.RecordBatch]:
        with _opened(path) as file:
            names = stored_names(plain_schema(file.schema_arrow), schema, is_declared=is_declared)
            yield from file.iter_batches(BATCH_ROWS, columns=names)

    def write(self, rows: pa.Table, path: Path) -> None:
        compression = self._options.compression.replace("uncompressed", "none")
        pq.write_table(rows, path, compression=compression, write_page_checksum=True)


def stored_names(stored: pa.Schema, schema: pa.Schema, *, is_declared: bool) -> list[str]:
    """The columns to read of a file that has types of its own."""
    names = []
    for wanted in schema:
        if (field := field_named(stored, wanted.name)) is None:
            if is_declared:
                raise FileRefusedError(f"there is no column {wanted.name!r}. Check `schema`")
            continue
        if not fits(field.type, wanted.type) and widest(field.type, wanted.type) != wanted.type:
            raise FileRefusedError(
                f"column {field.name!r} is {name_of(field.type)}, not "
                f"{name_of(wanted.type)}. Correct `schema`, and cast it in a transformer"
            )
        names.append(field.name)
    return names


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with Source(path).seekable() as content:
        is_plain = getattr(content, "name", None) == str(path)
        try:
            with pq.ParquetFile(
                path if is_plain else content,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            ) as file:
                names = file.schema_arrow.names
                if len({name.lower() for name in names}) < len(names):
                    raise FileRefusedError("two columns have one name. Ask for it again")
                yield file
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if getattr(error, "errno", None):
                raise
            raise FileRefusedError(
                "this is not Parquet, or it is damaged or cut short. "
                "Ask for it again, or leave it out with `fileName`"
            ) from None
