"""Files as rows, with no file spec to describe them.

Each format has the module of its name.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from window_pipeline.config.data.data_objects import (
    AvroFile,
    CsvFile,
    ExcelFile,
    JsonFile,
    ParquetFile,
    RowFile,
    XmlFile,
)

if TYPE_CHECKING:
    import pyarrow as pa


class Codec(Protocol):
    """One file format. A fault in a file is a FileRefusedError."""

    suffix: str
    mixes_as_text: bool
    """Whether a column that files disagree on can be read as text."""

    def columns(self, path: Path) -> pa.Schema: ...

    def read(self, path: Path, schema: pa.Schema, *, is_declared: bool) -> Iterator[pa.RecordBatch]:
        """Those of the columns that the file has. If they are declared, it must have all."""

    def write(self, rows: pa.Table, path: Path) -> None: ...


def codec_of(settings: RowFile) -> Codec:
    if isinstance(settings, CsvFile):
        from window_pipeline.tables.files.codecs.csv import CsvCodec

        return CsvCodec(settings.csv_options)
    if isinstance(settings, JsonFile):
        from window_pipeline.tables.files.codecs.json import JsonCodec

        return JsonCodec(settings.json_options)
    if isinstance(settings, ParquetFile):
        from window_pipeline.tables.files.codecs.parquet import ParquetCodec

        return ParquetCodec(settings.parquet_options)
    if isinstance(settings, AvroFile):
        from window_pipeline.tables.files.codecs.avro import AvroCodec

        return AvroCodec(settings.avro_options)
    if isinstance(settings, XmlFile):
        from window_pipeline.tables.files.codecs.xml import XmlCodec

        return XmlCodec(settings.xml_options, settings.row_tag or settings.xml_options.row_tag)
    if isinstance(settings, ExcelFile):
        from window_pipeline.tables.files.codecs.excel import ExcelCodec

        return ExcelCodec(settings.excel_options)
    raise TypeError(f"{settings.type} has no codec")
