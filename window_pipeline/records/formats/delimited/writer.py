"""Records to delimited text, quoted as RFC 4180 has it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec_outbound import Outbound
from window_pipeline.records.arrays import joined, scalar, text_bytes
from window_pipeline.records.formats.base import Manifest, Output
from window_pipeline.records.formats.headers import slots_of
from window_pipeline.records.formats.text_file import TEXT, TextFile, reject_unwritable
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.java_patterns import escape
from window_pipeline.records.values.writing import to_text
from window_pipeline.records.write.targets import outbound_of, output_format


class DelimitedWriter:
    def __init__(self, output: Output) -> None:
        spec, outbound = output.spec, outbound_of(output.spec)
        # What `outbound` leaves open is as the spec reads it.
        own = spec if output_format(spec) == spec.format else Outbound()
        self._output = output
        self._delimiter = outbound.delimiter or own.delimiter or ","
        self._line_end = outbound.record_separator or own.record_separator or "\n"
        self._encoding = outbound.encoding or own.encoding or "utf-8"
        self._has_header = next(
            choice for choice in (outbound.has_header, own.has_header, True) if choice is not None
        )
        self._special = sorted({'"', "\r", "\n", *self._delimiter, *self._line_end})
        self._slots = slots_of(output)

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        texts = {f.name: to_text(columns[f.name], f) for f in self._output.fields}
        reject_unwritable(texts, self._encoding, faults)
        return {TEXT: joined(self._lines(list(texts.values())), self._line_end)}

    def open(self, path: Path, manifest: Manifest) -> TextFile:
        names = self._lines([pa.array([field.column]) for field in self._output.fields])
        return TextFile(
            self._output,
            path,
            manifest,
            encoding=self._encoding,
            line_end=self._line_end,
            titles=names.to_pylist() if self._has_header else [],
            plain_trailer=f"TRAILER{self._delimiter}0",
        )

    def _lines(self, columns: list[pa.Array]) -> pa.Array:
        cells: list[pa.Array | str] = [""] * (max(self._slots) + 1)
        for slot, text in zip(self._slots, columns, strict=True):
            cells[slot] = self._quoted(pc.coalesce(text, scalar("")))
        lines = joined(*cells, separator=self._delimiter)
        # A record of one empty cell would be a blank line, which readers pass over.
        return pc.if_else(pc.equal(lines, scalar("")), '""', lines) if len(cells) == 1 else lines

    def _quoted(self, text: pa.Array) -> pa.Array:
        data = text_bytes(text).to_pybytes()
        if not any(character.encode() in data for character in self._special):
            return text
        needs_quotes = pc.match_substring_regex(text, f"[{escape(''.join(self._special))}]")
        return pc.if_else(
            needs_quotes, joined('"', pc.replace_substring(text, '"', '""'), '"'), text
        )
