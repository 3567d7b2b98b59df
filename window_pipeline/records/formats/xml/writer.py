"""Records to XML, one on each line."""

from __future__ import annotations

import codecs
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.base import Invalid
from window_pipeline.errors import UsageError
from window_pipeline.records.arrays import joined, scalar, text_bytes, unless
from window_pipeline.records.contract import POSITION, Totals
from window_pipeline.records.formats.base import Manifest, Output
from window_pipeline.records.formats.text_file import TEXT
from window_pipeline.records.formats.xml import WRITTEN_ENCODINGS
from window_pipeline.records.formats.xml.markup import (
    escaped,
    escaped_text,
    reject_forbidden,
    together,
)
from window_pipeline.records.formats.xml.paths import (
    Node,
    Step,
    parse_path,
    parse_record_path,
    path_of,
    tree_of,
)
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values.writing import to_text
from window_pipeline.records.write.targets import outbound_of

_XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"


class XmlWriter:
    def __init__(self, output: Output) -> None:
        spec, outbound = output.spec, outbound_of(output.spec)
        self._fields = output.fields
        try:
            self._tree = tree_of(
                (f.name, parse_path(f.name) if outbound.field_mappings else path_of(f))
                for f in output.fields
            )
        except Invalid as error:
            raise UsageError(f"Spec {spec.id}: {error} in outbound.fieldMappings") from None
        own_path = spec.record_path if spec.format == "XML" else None
        path = parse_record_path(outbound.record_path or own_path or "record")
        *outer, self._record = path.steps
        self._outer = outer or [Step("records")]
        self._encoding = codecs.lookup(outbound.encoding or "utf-8").name
        names = "".join(step.name for step in path.steps) + _names(self._tree)
        if not self._encoding.startswith("utf") and not names.isascii():
            raise UsageError(
                f"Spec {spec.id}: element names outside ASCII are written only in UTF-8 or "
                "UTF-16. Rename them, or remove outbound.encoding"
            )

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        values = {field.name: to_text(columns[field.name], field) for field in self._fields}
        for name, text in values.items():
            reject_forbidden(text, name, faults)
        # An index keeps an element that is empty.
        record = _element(self._record._replace(number=1), self._tree, values)
        return {TEXT: joined(record, "\n")}

    def open(self, path: Path, manifest: Manifest) -> _File:
        declaration = f'<?xml version="1.0" encoding="{WRITTEN_ENCODINGS[self._encoding]}"?>'
        opening = "".join(f"{_opening(step)}>" for step in self._outer)
        closing = "".join(f"</{step.name}>" for step in reversed(self._outer))
        return _File(path, manifest, self._encoding, f"{declaration}\n{opening}\n", f"{closing}\n")


class _File:
    def __init__(
        self, path: Path, manifest: Manifest, encoding: str, opening: str, closing: str
    ) -> None:
        # Character references mean the same to a receiver who is wrong about the code page.
        name = encoding if encoding.startswith("utf") else "ascii"
        self._file = path.open("w", encoding=name, errors="xmlcharrefreplace", newline="")
        self._file.write(opening)
        self._closing = closing
        self._manifest = manifest
        self._line = 1 + opening.count("\n")

    def room(self, staged: pa.RecordBatch) -> int:
        return len(staged)

    def write(self, staged: pa.RecordBatch) -> None:
        self._file.write(str(text_bytes(staged[TEXT]), "utf-8"))
        self._manifest(staged[POSITION], pa.arange(self._line, self._line + len(staged)), None)
        self._line += len(staged)

    def finish(self, totals: Totals, *, trailer_only: bool) -> None:
        self._file.write(self._closing)

    def close(self) -> None:
        self._file.close()


def _names(node: Node) -> str:
    own = "".join(step.name for step in (*node.attributes, *node.children))
    return own + "".join(map(_names, node.children.values()))


def _opening(step: Step) -> str:
    namespace = f' xmlns="{escaped_text(step.namespace)}"' if step.namespace else ""
    return f"<{step.name}{namespace}"


def _attribute_name(step: Step, number: int) -> str:
    if step.namespace is None:
        return step.name
    if step.namespace == _XML_NAMESPACE:
        return f"xml:{step.name}"
    return f'xmlns:a{number}="{escaped_text(step.namespace)}" a{number}:{step.name}'


def _element(step: Step, node: Node, values: Mapping[str, pa.Array]) -> pa.Array:
    nothing = pa.nulls(len(next(iter(values.values()))), pa.string())
    own = [
        joined(f' {_attribute_name(attribute, n)}="', escaped(values[name]), '"')
        for n, (attribute, name) in enumerate(node.attributes.items())
    ]
    inner = [_element(*child, values) for child in node.children.items()]
    attributes = together(*own or [nothing])
    content = escaped(values[node.text]) if node.text else together(*inner or [nothing])
    filled = [pc.coalesce(part, scalar("")) for part in (attributes, content)]
    text = joined(_opening(step), filled[0], ">", filled[1], f"</{step.name}>")
    return text if step.number else unless(pc.and_(attributes.is_null(), content.is_null()), text)
