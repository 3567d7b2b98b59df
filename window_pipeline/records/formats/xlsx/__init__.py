"""Excel workbooks.

Start at `reader.py` or `writer.py`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from window_pipeline.config.base import Finding
from window_pipeline.config.spec import FileSpec
from window_pipeline.records.formats.base import Format
from window_pipeline.records.formats.headers import check_column_indices
from window_pipeline.records.rules.rule_checks import is_known

_SHEET_NAME = re.compile(r"(?!')[^][:*?/\\\x00-\x1f]{1,31}(?<!')")


def _check_reading(spec: FileSpec) -> Iterator[Finding]:
    yield from check_column_indices(spec)
    if control := spec.control_record:
        if not (control.header_pattern or control.trailer_pattern):
            cause = "nothing says which row is the control record"
            yield Finding(("controlRecord",), cause, "Add headerPattern or trailerPattern")
        for key, value in (("count", control.count), ("total", control.total)):
            if value and value.column_index is None:
                yield Finding(("controlRecord", key), f"the {key} has no place", "Add columnIndex")
    if spec.sheet and is_known(spec.sheet) and not _SHEET_NAME.fullmatch(spec.sheet):
        remedy = r"Write the name on its tab: up to 31 characters, without [ ] : * ? / \ "
        yield Finding(("sheet",), "no sheet can have this name", remedy.strip())


XLSX = Format(
    extension="xlsx",
    reader=f"{__name__}.reader:read",
    writer=f"{__name__}.writer:XlsxWriter",
    reading_keys=frozenset(
        {"sheet", "hasHeader", "skipLinesCount", "columnIndex", "controlRecord"}
    ),
    writing_keys=frozenset({"hasHeader", "fieldOrder"}),
    check_reading=_check_reading,
)
