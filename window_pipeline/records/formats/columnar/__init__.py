"""Parquet and Avro, whose files name and type their own columns.

`parquet.py` and `avro.py` read, and `writer.py` writes both.
"""

from dataclasses import replace

from window_pipeline.records.formats.base import Format

PARQUET = Format(
    extension="parquet",
    reader=f"{__name__}.parquet:read",
    writer=f"{__name__}.writer:ColumnarWriter",
    reading_keys=frozenset({"columnIndex"}),
    writing_keys=frozenset({"fieldOrder"}),
)
AVRO = replace(PARQUET, extension="avro", reader=f"{__name__}.avro:read")
