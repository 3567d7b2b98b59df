"""XML files in which each `rowTag` element is a row, with Spark's names for what it holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from window_pipeline.config.data.file_options import XmlOptions
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.formats.xml.elements import Element, elements
from window_pipeline.records.read.source import Source
from window_pipeline.tables.files.codecs import texts
from window_pipeline.tables.files.codecs.json import JsonCodec
from window_pipeline.tables.files.codecs.totals import Batches
from window_pipeline.tables.types import widest

_BATCH_ROWS = 16_384

Node = Element | str
"""An element, or the text of an attribute."""


class XmlCodec(JsonCodec):
    """An element becomes the object that JSON would have for it, and is typed as that."""

    suffix = ".xml"

    def __init__(self, options: XmlOptions, row_tag: str) -> None:
        super().__init__(options)
        self._xml, self._row_tag = options, row_tag.rpartition(":")[2]

    def columns(self, path: Path) -> pa.Schema:
        kinds = (self._struct_of(rows) for rows in self._rows(path))
        return pa.schema(list(reduce(self._common, kinds, pa.struct([]))))

    def write(self, rows: pa.Table, path: Path) -> None:
        raise TypeError("XML is only read")

    def _typed(self, path: Path, schema: pa.Schema, is_declared: bool) -> Batches:
        kind = pa.struct(list(schema))
        for rows in self._rows(path):
            lines, records = (
                [row.line for row in rows],
                [self._value(row, kind, row.line) for row in rows],
            )
            if is_declared and not any(records):
                raise FileRefusedError("nothing in this row is in `schema`. Check it", lines[0])
            yield lines, pa.record_batch(self._members(records, list(schema), lines), schema=schema)

    def _rows(self, path: Path) -> Iterator[list[Element]]:
        encoding, count, others = self._xml.encoding or self._xml.charset, 0, 0

        def found() -> Iterator[Element]:
            nonlocal others
            for one in elements(Source(path), encoding, lambda one: one.name == self._row_tag):
                if one.name == self._row_tag:
                    yield one
                others += one.name != self._row_tag

        rows = found()
        while some := list(islice(rows, _BATCH_ROWS)):
            count += len(some)
            yield some
        # A root with nothing in it is a file of no rows. Anything else is a wrong `rowTag`.
        if not count and others > 1:
            raise FileRefusedError(f"it has no element <{self._row_tag}>. Check `rowTag`")

    def _parts(self, node: Node) -> dict[str, list[Node]]:
        parts: dict[str, list[Node]] = {}
        if isinstance(node, Element):
            for name, text in node.attributes.items():
                if "XMLSchema-instance}" not in name:
                    parts.setdefault(
                        self._xml.attribute_prefix + name.rpartition("}")[2], []
                    ).append(text)
            for child in node.children:
                parts.setdefault(child.name, []).append(child)
        if own := _text_of(node):
            parts[self._xml.value_tag] = [own]
        return parts

    def _kind_of(self, nodes: Sequence[Node]) -> pa.DataType:
        if any(self._parts(node).keys() - {self._xml.value_tag} for node in nodes):
            return self._struct_of(nodes)
        values = pa.array([_text_of(node) for node in nodes], pa.string())
        return texts.inferred(values, self._xml) if self._xml.infer_schema else pa.string()

    def _struct_of(self, nodes: Sequence[Node]) -> pa.DataType:
        members: dict[str, list[Node]] = {}
        repeated = set()
        for node in nodes:
            for name, found in self._parts(node).items():
                members.setdefault(name, []).extend(found)
                repeated |= {name} if len(found) > 1 else set()
        kinds = {name: self._kind_of(found) for name, found in members.items()}
        return pa.struct(
            [(n, pa.list_(kind) if n in repeated else kind) for n, kind in kinds.items()]
        )

    def _common(self, one: pa.DataType, other: pa.DataType) -> pa.DataType:
        """What repeats anywhere is an array, and what has parts anywhere a struct."""
        both = (one, other)
        if pa.null() in both:
            return other if one == pa.null() else one
        if any(map(pa.types.is_list, both)):
            return pa.list_(
                self._common(*(k.value_type if pa.types.is_list(k) else k for k in both))
            )
        if not any(map(pa.types.is_struct, both)):
            return pa.string() if (kind := widest(one, other)) is None else kind
        fields: dict[str, pa.DataType] = {}
        for kind in both:
            for field in (
                kind if pa.types.is_struct(kind) else [pa.field(self._xml.value_tag, kind)]
            ):
                fields[field.name] = self._common(fields.get(field.name, pa.null()), field.type)
        return pa.struct(fields)

    def _value(self, node: Node, kind: pa.DataType, line: int) -> Any:
        if not pa.types.is_struct(kind):
            if isinstance(node, Element) and node.children:
                raise FileRefusedError(
                    f"<{node.name}> holds elements. Make it a struct in `schema`", line
                )
            return _text_of(node)
        parts, value = {name.lower(): found for name, found in self._parts(node).items()}, {}
        for field in (field for field in kind if field.name.lower() in parts):
            first, *more = parts[field.name.lower()]
            if pa.types.is_list(field.type):
                value[field.name] = [
                    self._value(n, field.type.value_type, line) for n in (first, *more)
                ]
            elif more:
                raise FileRefusedError(
                    f"<{field.name}> repeats. Make it an array in `schema`", line
                )
            else:
                value[field.name] = self._value(first, field.type, line)
        return value


def _text_of(node: Node) -> str | None:
    return (node if isinstance(node, str) else node.text).strip(" \t\r\n") or None
