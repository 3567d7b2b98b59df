"""JSON files: an array of objects, one object, or one on each line. It is written as lines."""

from __future__ import annotations

import json
import math
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from window_pipeline.channels.streams import read_json
from window_pipeline.config.data.file_options import JsonOptions
from window_pipeline.errors import FileRefusedError, PipelineError
from window_pipeline.records.formats.json.document import records_of
from window_pipeline.records.formats.rows import Number
from window_pipeline.records.limits import LINE_BYTES
from window_pipeline.records.read.lines import with_line_feeds
from window_pipeline.records.read.source import Source
from window_pipeline.tables.files.codecs import texts
from window_pipeline.tables.files.codecs.characters import text_chunks
from window_pipeline.tables.files.codecs.totals import Batches, refusing_totals
from window_pipeline.tables.types import name_of, widest

_BATCH_ROWS = 16_384


class JsonCodec:
    suffix = ".json"
    mixes_as_text = True

    def __init__(self, options: JsonOptions) -> None:
        self._options = options

    def columns(self, path: Path) -> pa.Schema:
        kinds = (self._inferred(records) for _, records in self._batches(path))
        return pa.schema(list(reduce(_common, kinds, pa.struct([]))))

    def read(self, path: Path, schema: pa.Schema, *, is_declared: bool) -> Iterator[pa.RecordBatch]:
        return refusing_totals(lambda: self._typed(path, schema, is_declared), path, self._options)

    def _typed(self, path: Path, schema: pa.Schema, is_declared: bool) -> Batches:
        for lines, records in self._batches(path):
            columns = self._members(records, list(schema), lines)
            if is_declared and all(column.null_count == len(column) for column in columns):
                names = {name.lower() for name in schema.names}
                if not any(key.lower() in names for record in records for key in record):
                    raise FileRefusedError("no key here is in `schema`. Check it", lines[0])
            yield lines, pa.record_batch(columns, schema=schema)

    def structs(self, texts: Sequence[str | None], schema: pa.Schema) -> pa.Array:
        """One object from each text. A fault's line is the index of its text."""
        records = [
            None if text is None else _one_record(text, place) for place, text in enumerate(texts)
        ]
        names = {name.lower() for name in schema.names}
        for place, record in enumerate(records):
            if record and names.isdisjoint(map(str.lower, record)):
                raise FileRefusedError("no key is in the schema", place)
        return self._array(records, pa.field("", pa.struct(schema)), list(range(len(texts))))

    def write(self, rows: pa.Table, path: Path) -> None:
        encoding = self._options.encoding or self._options.charset or "utf-8"
        with path.open("w", encoding=encoding, newline="") as file:
            file.write("" if len(rows) else "[]\n")
            for batch in rows.to_batches(_BATCH_ROWS):
                lines = self._encoded(batch.to_struct_array(), not encoding.startswith("utf"))
                if any(len(line) > LINE_BYTES for line in lines):
                    raise PipelineError(
                        f"A row is over {LINE_BYTES >> 20} MiB as JSON, so it could not be read "
                        "again. Write PARQUET."
                    )
                file.writelines(f"{line}\n" for line in lines)

    def _batches(self, path: Path) -> Iterator[tuple[list[int], list[Any]]]:
        found = records_of(with_line_feeds(text_chunks(Source(path), self._options)), ())
        if not path.stat().st_size:
            raise FileRefusedError("the file is empty. Ask for it again; no records is []")
        while some := list(islice(found, _BATCH_ROWS)):
            for line, _, record in some:
                if not isinstance(record, dict):
                    raise FileRefusedError("a record is not an object. Write {...}", line)
            yield [line for line, _, _ in some], [record for _, _, record in some]

    def _inferred(self, values: Sequence[Any]) -> pa.DataType:
        values = [value for value in values if value is not None]
        kinds = set(map(type, values))
        if kinds == {dict}:
            members: dict[str, tuple[str, list[Any]]] = {}
            for value in values:
                for key, member in value.items():
                    members.setdefault(key.lower(), (key, []))[1].append(member)
            fields = [(key, self._inferred(found)) for key, found in members.values()]
            return pa.struct(fields) if fields else pa.null()
        if kinds == {list}:
            return pa.list_(self._inferred([item for value in values for item in value]))
        if kinds == {bool} and not self._options.primitives_as_string:
            return pa.bool_()
        if kinds == {Number} and not self._options.primitives_as_string:
            return texts.number_type(pa.array(map(str, values), pa.string()), self._options)
        return pa.string() if kinds else pa.null()

    def _members(
        self, objects: list[Any], fields: list[pa.Field], lines: list[int]
    ) -> list[pa.Array]:
        folded = []
        for line, members in zip(lines, objects, strict=True):
            folded.append({key.lower(): value for key, value in (members or {}).items()})
            if len(folded[-1]) < len(members or ()):
                raise FileRefusedError("two keys differ only in letter case. Rename one", line)
        return [
            self._array([members.get(name) for members in folded], field, lines)
            for field in fields
            for name in [field.name.lower()]
        ]

    def _array(self, values: list[Any], field: pa.Field, lines: list[int]) -> pa.Array:
        kind = field.type
        if not pa.types.is_nested(kind):
            return self._leaves(values, field, lines)
        shape = list if pa.types.is_list(kind) else dict
        for line, value in zip(lines, values, strict=True):
            if value is not None and not isinstance(value, shape):
                cause = f"the value of {field.name!r} does not fit the type {name_of(kind)}"
                raise FileRefusedError(f"{cause}. Correct it, or `schema`", line)
        mask = pa.array([value is None for value in values], pa.bool_())
        if pa.types.is_struct(kind):
            members = self._members(values, list(kind), lines)
            return pa.StructArray.from_arrays(members, fields=list(kind), mask=mask)
        sizes = [len(value or ()) for value in values]
        offsets = pa.array(accumulate(sizes, initial=0), pa.int32())
        lines = [line for line, size in zip(lines, sizes, strict=True) for _ in range(size)]
        items = [item for value in values for item in value or ()]
        if shape is list:
            inner = self._array(items, field.with_type(kind.value_type), lines)
            return pa.ListArray.from_arrays(offsets, inner, mask=mask)
        keys = self._array(items, field.with_type(kind.key_type), lines)
        items = [item for value in values for item in (value or {}).values()]
        inner = self._array(items, field.with_type(kind.item_type), lines)
        return pa.MapArray.from_arrays(offsets, keys, inner, mask=mask)

    def _leaves(self, values: list[Any], field: pa.Field, lines: list[int]) -> pa.Array:
        found: list[Any] = []
        try:
            for value in values:
                text = value if value is None or isinstance(value, str) else as_json(value)
                if text is not None and not text.isascii():
                    text.encode()
                if text is not None and field.type == pa.binary():
                    found.append(b64decode(text, validate=True))
                else:
                    found.append(text)
        except (TypeError, ValueError):
            raise FileRefusedError(
                f"the value of {field.name!r} is given twice, or is not valid. Correct it",
                lines[len(found)],
            ) from None
        if field.type == pa.binary():
            return pa.array(found, pa.binary())
        return texts.parsed(pa.array(found, pa.string()), field, lines, self._options)

    def _encoded(self, values: pa.Array, is_ascii: bool) -> list[str]:
        kind, dump = values.type, json.JSONEncoder(ensure_ascii=is_ascii).encode
        if pa.types.is_struct(kind):
            keys = [f"{dump(field.name)}:" for field in kind]
            rows = zip(*(self._encoded(child, is_ascii) for child in values.flatten()), strict=True)
            found = ["{" + ",".join(map(str.__add__, keys, row)) + "}" for row in rows]
        elif pa.types.is_nested(kind):
            if is_map := pa.types.is_map(kind):
                keys = [dump(key) for key in texts.written(values.keys, self._options).to_pylist()]
                pairs = zip(keys, self._encoded(values.items, is_ascii), strict=True)
                items = [f"{key}:{item}" for key, item in pairs]
            else:
                items = self._encoded(values.values, is_ascii)
            ends, form = values.offsets.to_pylist(), "{%s}" if is_map else "[%s]"
            found = [form % ",".join(items[ends[n] : ends[n + 1]]) for n in range(len(values))]
        elif pa.types.is_binary(kind):
            found = [dump(b64encode(value or b"").decode()) for value in values.to_pylist()]
        elif pa.types.is_floating(kind):
            numbers = zip(values.to_pylist(), values.cast(pa.string()).to_pylist(), strict=True)
            found = [
                text if math.isfinite(value or 0) else dump(dump(value)) for value, text in numbers
            ]
        else:
            found = texts.written(values, self._options).to_pylist()
            if pa.types.is_string(kind) or pa.types.is_temporal(kind):
                found = list(map(dump, found))
        is_null = values.is_null().to_pylist()
        return ["null" if null else text for null, text in zip(is_null, found, strict=True)]


def _one_record(text: str, place: int) -> dict[str, Any]:
    try:
        read_json(text.encode())
    except ValueError as error:
        raise FileRefusedError(f"the text {error}", place) from None
    if not isinstance(record := json.loads(text, parse_float=Number, parse_int=Number), dict):
        raise FileRefusedError("the text is not a JSON object", place)
    return record


def _common(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    """What is neither of one kind nor of the other is read as its JSON text."""
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        fields = {field.name.lower(): field for field in one}
        for field in other:
            known = fields.setdefault(field.name.lower(), field)
            fields[field.name.lower()] = known.with_type(_common(known.type, field.type))
        return pa.struct(list(fields.values()))
    if pa.types.is_list(one) and pa.types.is_list(other):
        return pa.list_(_common(one.value_type, other.value_type))
    return pa.string() if (kind := widest(one, other)) is None else kind


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(k)}:{as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(as_json, value))}]"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)
