"""Records to fixed-width text. A value that does not fit is withheld, never cut."""

from __future__ import annotations

import codecs
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, LengthUnit
from window_pipeline.config.spec_fields import Sign
from window_pipeline.errors import PipelineError
from window_pipeline.records.arrays import joined, scalar
from window_pipeline.records.formats.base import Manifest, Output
from window_pipeline.records.formats.fixed_width.layout import is_unbroken, spans_of, width_of
from window_pipeline.records.formats.text_file import TEXT, TextFile, reject_unwritable
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.java_patterns import escape, number_pattern
from window_pipeline.records.values.overpunch import overpunched
from window_pipeline.records.values.writing import to_text
from window_pipeline.records.write.targets import outbound_of


class FixedWidthWriter:
    def __init__(self, output: Output) -> None:
        spec, outbound = output.spec, outbound_of(output.spec)
        separator = outbound.record_separator or spec.record_separator or "\n"
        self._output = output
        self._line_end = "" if is_unbroken(separator) else separator
        self._encoding = outbound.encoding or spec.encoding or "utf-8"
        self._has_header = spec.has_header if outbound.has_header is None else outbound.has_header
        self._counts_bytes = spec.length_unit is LengthUnit.BYTES
        self._spans = spans_of(spec)
        self._width = width_of(spec)
        self._fields = sorted(output.fields, key=lambda field: self._spans[field.name])
        self._breaks = rf"[\x00-\x1f\x7f\x{{85}}\x{{2028}}\x{{2029}}{escape(self._line_end)}]"

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        texts = {field.name: _text(columns[field.name], field) for field in self._fields}
        reject_unwritable(texts, self._encoding, faults)
        lines = self._lines(texts, faults)
        reason = "has no value, and a blank line is no record"
        faults.reject(pc.utf8_is_space(lines), None, reason)
        return {TEXT: joined(lines, self._line_end)}

    def open(self, path: Path, manifest: Manifest) -> TextFile:
        return TextFile(
            self._output,
            path,
            manifest,
            encoding=self._encoding,
            line_end=self._line_end,
            titles=[self._titles()] if self._has_header else [],
            plain_trailer="TRAILER0",
            fit=self._padded,
        )

    def _lines(self, texts: Mapping[str, pa.Array], faults: Faults) -> pa.Array:
        parts: list[pa.Array | str] = []
        at = 0
        for field in self._fields:
            (start, end), text = self._spans[field.name], texts[field.name]
            reason = "holds a line break, a tab or another character that would break the record"
            faults.reject(pc.match_substring_regex(text, self._breaks), field.name, reason)
            room = pc.subtract(scalar(end - start), self._lengths(text))
            reason = f"does not fit into its {end - start} positions, and is never cut"
            faults.reject(pc.less(room, scalar(0)), field.name, reason)
            spaces = pc.binary_repeat(scalar(" "), pc.max_element_wise(room, scalar(0)))
            cell = (spaces, text) if field.type.is_number else (text, spaces)
            parts += [" " * (start - at), *cell]
            at = end
        return joined(*parts, " " * (self._width - at))

    def _lengths(self, text: pa.Array) -> pa.Array:
        if not self._counts_bytes:
            return pc.utf8_length(text)
        if codecs.lookup(self._encoding).name == "utf-8":
            return pc.binary_length(text)
        return pa.array(map(self._length, text.to_pylist()), pa.int32())

    def _length(self, text: str) -> int:
        return len(text.encode(self._encoding, "replace") if self._counts_bytes else text)

    def _titles(self) -> str:
        line = ""
        for field in self._fields:
            (start, end), title = self._spans[field.name], field.column
            while self._length(title) > end - start:
                title = title[:-1]
            line += " " * (start - self._length(line)) + title
        return line

    def _padded(self, line: str) -> str:
        room = self._width - self._length(line)
        if room < 0 and not self._line_end:
            raise PipelineError(
                f"The header or footer is longer than a record's {self._width} positions. "
                "Shorten it, or raise recordLength."
            )
        return line + " " * room


def _text(values: pa.Array, field: FieldSpec) -> pa.Array:
    """Numbers are filled with zeros, unless a correction or a thousands separator shapes them."""
    text = to_text(values, field)
    if field.type.is_number and not pa.types.is_string(values.type):
        if field.sign is Sign.OVERPUNCH:
            text = overpunched(text)
        elif field.sign is Sign.TRAILING:
            signs = pc.if_else(pc.starts_with(text, "-"), scalar("-"), scalar("+"))
            text = joined(pc.ascii_ltrim(text, "-"), signs)
        elif field.sign is Sign.LEADING:
            text = pc.if_else(pc.starts_with(text, "-"), text, joined("+", text))
        if not (field.format and number_pattern(field.format).group):
            text = pc.utf8_zero_fill(text, field.length)
    return pc.coalesce(text, scalar(""))
