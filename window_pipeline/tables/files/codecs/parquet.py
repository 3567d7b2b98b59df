"""Parquet files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from window_pipeline.config.data.file_options import ParquetOptions
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.read.source import Source
from window_pipeline.tables.files.codecs.parquet_growth import limited_batches
from window_pipeline.tables.lake.location import BATCH_ROWS
from window_pipeline.tables.types import fits, name_of, plain_schema, widest
from window_pipeline.tables.write.fit_columns import field_named

# Whatever a load could write must be read again, however well it packs.
_WRITTEN_BY_A_LOAD = re.compile(r"part-[0-9a-f]{8,}-[0-9]+\.")


class ParquetCodec:
    suffix = ".parquet"
    mixes_as_text = False

    def __init__(self, options: ParquetOptions) -> None:
        self._options = options

    def columns(self, path: Path) -> pa.Schema:
        with _opening(path) as (_, opened):
            return plain_schema(opened().schema_arrow)

    def read(self, path: Path, schema: pa.Schema, *, is_declared: bool) -> Iterator[pa.RecordBatch]:
        with _opening(path) as (content, opened):
            file = opened()
            names = stored_names(plain_schema(file.schema_arrow), schema, is_declared=is_declared)
            if _WRITTEN_BY_A_LOAD.search(path.name):
                yield from file.iter_batches(BATCH_ROWS, columns=names)
            else:
                yield from limited_batches(content, opened, names, path.stat().st_size)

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
def _opening(path: Path) -> Iterator[tuple[IO[bytes], Callable[..., pq.ParquetFile]]]:
    """The file's bytes, and what opens it with Arrow's options."""
    with Source(path).seekable() as content, ExitStack() as stack:
        is_plain = getattr(content, "name", None) == str(path)

        def opened(**options: Any) -> pq.ParquetFile:
            file = pq.ParquetFile(
                path if is_plain else content,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
                **options,
            )
            names = stack.enter_context(file).schema_arrow.names
            if len({name.lower() for name in names}) < len(names):
                raise FileRefusedError("two columns have one name. Ask for it again")
            return file

        try:
            yield content, opened
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if getattr(error, "errno", None):
                raise
            raise FileRefusedError(
                "this is not Parquet, or it is damaged or cut short. "
                "Ask for it again, or leave it out with `fileName`"
            ) from None
