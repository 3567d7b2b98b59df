"""Records to JSON, one on each line. Numbers are written with their exact digits."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec
from window_pipeline.records.arrays import joined, scalar, text_bytes
from window_pipeline.records.contract import POSITION, Totals
from window_pipeline.records.formats.base import Manifest, Output
from window_pipeline.records.formats.json.paths import (
    Tree,
    parse_path,
    parse_record_path,
    path_of,
    tree_of,
)
from window_pipeline.records.formats.text_file import TEXT
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values.writing import to_text
from window_pipeline.records.write.targets import outbound_of, output_format

# Some readers end a line at the last three.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_NEEDS_ESCAPE = r'["\\\x00-\x1f\x{85}\x{2028}\x{2029}]'


class JsonWriter:
    def __init__(self, output: Output) -> None:
        spec, outbound = output.spec, outbound_of(output.spec)
        self._fields = output.fields
        self._tree = tree_of(
            (field.name, parse_path(field.name) if outbound.field_mappings else path_of(field))
            for field in output.fields
        )
        self._is_lines = output_format(spec) == "JSONL"
        own_path = spec.record_path if spec.format == "JSON" else None
        self._record_path = parse_record_path(outbound.record_path or own_path)

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        values = {field.name: _values(columns[field.name], field) for field in self._fields}
        parts = list(_parts(self._tree, values))
        return {TEXT: joined(*parts, "\n") if self._is_lines else joined(",\n", *parts)}

    def open(self, path: Path, manifest: Manifest) -> _File:
        if self._is_lines:
            return _File(path, manifest, "", "")
        opening = "".join(f"{{{_string(key)}:" for key in self._record_path) + "["
        return _File(path, manifest, opening, "\n]" + "}" * len(self._record_path) + "\n")


class _File:
    def __init__(self, path: Path, manifest: Manifest, opening: str, closing: str) -> None:
        self._file = path.open("wb")
        self._file.write(opening.encode())
        self._closing = closing
        self._manifest = manifest
        self._next_line = 2 if opening else 1
        self._spare_commas = 1 if opening else 0

    def room(self, staged: pa.RecordBatch) -> int:
        return len(staged)

    def write(self, staged: pa.RecordBatch) -> None:
        self._file.write(text_bytes(staged[TEXT])[self._spare_commas :])
        self._spare_commas = 0
        first, self._next_line = self._next_line, self._next_line + len(staged)
        self._manifest(staged[POSITION], pa.arange(first, self._next_line), None)

    def finish(self, totals: Totals, *, trailer_only: bool) -> None:
        self._file.write(self._closing.encode())

    def close(self) -> None:
        self._file.close()


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).translate(_LINE_BREAKS)


def _parts(node: Tree | str | None, values: Mapping[str, pa.Array]) -> Iterator[pa.Array | str]:
    if node is None or isinstance(node, str):
        yield "null" if node is None else values[node]
    elif indices := [step for step in node if isinstance(step, int)]:
        for index in range(max(indices) + 1):
            yield "," if index else "["
            yield from _parts(node.get(index), values)
        yield "]"
    else:
        for n, (key, member) in enumerate(node.items()):
            yield f"{',' if n else '{'}{_string(str(key))}:"
            yield from _parts(member, values)
        yield "}"


def _values(column: pa.Array, field: FieldSpec) -> pa.Array:
    text = to_text(column, field)
    if pa.types.is_string(column.type) or field.format or field.type.is_temporal:
        is_special = pc.fill_null(pc.match_substring_regex(text, _NEEDS_ESCAPE), False)
        if is_special.true_count:
            escaped = [_string(value)[1:-1] for value in text.filter(is_special).to_pylist()]
            text = pc.replace_with_mask(text, is_special, pa.array(escaped, pa.string()))
        text = joined('"', text, '"')
    return pc.coalesce(text, scalar("null"))
