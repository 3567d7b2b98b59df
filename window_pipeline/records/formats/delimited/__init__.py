"""Text with a delimiter between fields and double quotes around those that need them.

Start at `reader.py` or `writer.py`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from window_pipeline.config.base import Finding
from window_pipeline.config.spec import FileSpec
from window_pipeline.records.formats.base import Format
from window_pipeline.records.formats.headers import check_column_indices


def _check_separators(delimiter: str | None, separator: str | None) -> Iterator[Finding]:
    if delimiter and any(character in delimiter for character in '"\r\n'):
        cause = "a delimiter cannot hold a quote or a line break"
        yield Finding(("delimiter",), cause, "Use another, such as ',' or TAB")
    if separator and ('"' in separator or (delimiter or ",") in separator):
        cause = "the record separator holds a quote or the delimiter"
        yield Finding(("recordSeparator",), cause, "Use another, such as LF or CRLF")


def _check_reading(spec: FileSpec) -> Iterator[Finding]:
    yield from _check_separators(spec.delimiter, spec.record_separator)
    yield from check_column_indices(spec)
    if control := spec.control_record:
        if not (control.header_pattern or control.trailer_pattern):
            cause = "nothing says which line is the control record"
            yield Finding(("controlRecord",), cause, "Add headerPattern or trailerPattern")
        for key, value in (("count", control.count), ("total", control.total)):
            if (
                value
                and value.column_index is None
                and None in (value.start_position, value.length)
            ):
                remedy = "Add columnIndex, or startPosition and length"
                yield Finding(("controlRecord", key), f"the {key} has no place", remedy)


def _check_writing(spec: FileSpec) -> Iterator[Finding]:
    if spec.outbound:
        for finding in _check_separators(spec.outbound.delimiter, spec.outbound.record_separator):
            yield finding.under("outbound")


_LAYOUT = frozenset({"encoding", "delimiter", "recordSeparator", "hasHeader"})

CSV = Format(
    extension="csv",
    reader=f"{__name__}.reader:read",
    writer=f"{__name__}.writer:DelimitedWriter",
    reading_keys=_LAYOUT | {"skipLinesCount", "controlRecord", "columnIndex"},
    writing_keys=_LAYOUT | {"headerTemplate", "footerTemplate", "fieldOrder"},
    check_reading=_check_reading,
    check_writing=_check_writing,
)
DELIMITED = replace(CSV, extension="txt")
