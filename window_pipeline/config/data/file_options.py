"""The options of each file format, by Spark's and SDLB's names."""

from __future__ import annotations

import codecs
from enum import auto
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt

from window_pipeline.config.base import Choice, Invalid, Model


def _check_character(text: str) -> str:
    text = "\t" if text == r"\t" else text
    if len(text) != 1 or text in "\r\n":
        raise Invalid(f"{text!r} is not one character", "Write one, in quotes")
    return text


def _check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise Invalid(f"{name!r} is not an encoding", "Write one such as UTF-8") from None
    return codecs.lookup(name).name


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Character = Annotated[str, AfterValidator(_check_character)]
Encoding = Annotated[str, AfterValidator(_check_encoding)]


class ParseMode(Choice):
    FAILFAST = auto()


class TextOptions(Model):
    encoding: Encoding | None = None
    charset: Encoding | None = None
    date_format: str | None = None
    timestamp_format: str | None = None
    mode: ParseMode = ParseMode.FAILFAST
    prefers_decimal: bool = True
    """Spark's default is false, which makes floats of amounts."""
    reject_totals_rows: bool = True
    """Whether a last row that is labelled as a total, and sums a column, fails the load."""


class CsvOptions(TextOptions):
    header: bool = True
    delimiter: Character | None = None
    sep: Character | None = None
    quote: Character = '"'
    escape: Character | None = None
    comment: Character | None = None
    null_value: str = ""
    infer_schema: bool = False
    ignore_leading_white_space: bool = False
    ignore_trailing_white_space: bool = False
    quote_all: bool = False
    line_sep: Literal["\n", "\r\n"] = "\n"
    multi_line: bool = True
    """Accepted for Spark's sake. A quoted value may always span lines."""


class JsonOptions(TextOptions):
    multi_line: bool = True
    """Accepted for Spark's sake. Documents and JSON Lines are both always read."""
    primitives_as_string: bool = False


class ParquetOptions(Model):
    compression: Annotated[
        Literal["snappy", "zstd", "gzip", "lz4", "brotli", "none", "uncompressed"],
        BeforeValidator(_lower),
    ] = "snappy"
    merge_schema: bool = True
    """Accepted for Spark's sake. The columns of all files are always read."""


class AvroOptions(Model):
    compression: Annotated[
        Literal["snappy", "deflate", "zstandard", "uncompressed"], BeforeValidator(_lower)
    ] = "snappy"


class XmlOptions(JsonOptions):
    row_tag: str = "ROW"
    attribute_prefix: str = "_"
    value_tag: str = "_VALUE"
    infer_schema: bool = True


class ExcelOptions(Model):
    sheet_name: str | None = None
    num_lines_to_skip: NonNegativeInt = 0
    use_header: bool = True
    infer_schema: bool = True
    reject_totals_rows: bool = True
    max_rows_in_memory: int | None = None
    """Accepted for SDLB's sake. A sheet is always streamed."""
    excerpt_size: int | None = None
    """Accepted for SDLB's sake. Types are inferred from all rows."""


class Repartition(Model):
    """How Spark would spread the rows over its tasks. It changes none of them."""

    number_of_tasks_per_partition: int | None = None
    key_cols: tuple[str, ...] = ()
    sort_cols: tuple[str, ...] = ()
