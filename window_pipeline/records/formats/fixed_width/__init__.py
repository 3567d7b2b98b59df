"""Text in which every field has its own positions.

Start at `reader.py` or `writer.py`.
"""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from window_pipeline.config.base import Finding
from window_pipeline.config.spec import FileSpec, LengthUnit
from window_pipeline.records import limits
from window_pipeline.records.formats.base import Format
from window_pipeline.records.formats.fixed_width.layout import spans_of, width_of
from window_pipeline.records.write.targets import outbound_of


def _check_unit(spec: FileSpec, encoding: str | None) -> Iterator[Finding]:
    # An unknown encoding is reported elsewhere.
    with suppress(LookupError, ValueError):
        name = codecs.lookup(encoding or "utf-8").name
        if spec.length_unit is LengthUnit.BYTES and len("a".encode(name)) > 1:
            yield Finding(("lengthUnit",), f"bytes are not counted in {encoding}", "Use CHARACTERS")


def _check_reading(spec: FileSpec) -> Iterator[Finding]:
    yield from _check_unit(spec, spec.encoding)
    spans, width = spans_of(spec), width_of(spec)
    for n, field in enumerate(spec.fields):
        if field.length is None:
            yield Finding(("fields", n), f"{field.name} has no length", "Add length")
        elif spans[field.name][1] > width:
            cause = f"{field.name} ends after the record's {width} positions"
            yield Finding(("fields", n), cause, "Count startPosition from 0, or raise recordLength")
    if width > limits.LINE_BYTES // 4:
        cause = f"a record has at most {limits.LINE_BYTES // 4:,} positions"
        yield Finding(("fields",), cause, "Check the positions and lengths")
    if control := spec.control_record:
        if not (control.header_pattern or control.trailer_pattern):
            cause = "nothing says which line is the control record"
            yield Finding(("controlRecord",), cause, "Add headerPattern or trailerPattern")
        for key, place in (("count", control.count), ("total", control.total)):
            if place and (
                place.column_index is not None or None in (place.start_position, place.length)
            ):
                remedy = "Give startPosition and length, and no columnIndex"
                yield Finding(("controlRecord", key), f"the {key} has no place", remedy)


def _check_writing(spec: FileSpec) -> Iterator[Finding]:
    if spec.format != "FIXED_WIDTH" or not spec.fields:
        remedy = "Write through a spec whose format is FIXED_WIDTH, and give its fields lengths"
        yield Finding(("outbound",) if spec.outbound else (), "no field has a place", remedy)
        return
    if encoding := outbound_of(spec).encoding:
        yield from _check_unit(spec, encoding)
    in_order = sorted(spans_of(spec).items(), key=lambda item: item[1])
    for (first, (_, end)), (second, (start, _)) in pairwise(in_order):
        if start < end:
            cause = f"{second} would be written over {first}"
            yield Finding(("fields",), cause, "Move one of them; startPosition counts from 0")


_LAYOUT = frozenset({"encoding", "recordSeparator", "hasHeader"})

FIXED_WIDTH = Format(
    extension="txt",
    reader=f"{__name__}.reader:read",
    writer=f"{__name__}.writer:FixedWidthWriter",
    reading_keys=_LAYOUT
    | {"skipLinesCount", "controlRecord", "recordLength", "lengthUnit"}
    | {"startPosition", "length", "sign"},
    writing_keys=_LAYOUT | {"headerTemplate", "footerTemplate"},
    check_reading=_check_reading,
    check_writing=_check_writing,
    writes_declared_fields=True,
)
