"""Merges a HOCON tree's repeated keys and fills in its substitutions."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from window_pipeline.config.document import MAX_DEPTH, MAX_NODES, Items, Keys
from window_pipeline.config.hocon.syntax import Array, Field, Object, Reference, Text, Value
from window_pipeline.config.problems import ConfigError, Problem

Path = tuple[str, ...]

ABSENT: Any = object()
_NULL: Any = object()
_MAX_TEXT = 2**22


class Resolver:
    def __init__(self, root: Object, file: str, elsewhere: Callable[[Path, int], Any]) -> None:
        """`elsewhere` answers for a path that a line needs and this file lacks, or gives ABSENT."""
        self._root = root
        self._file = file
        self._elsewhere = elsewhere
        self._open: list[Field] = []
        self._nodes = 0

    def at(self, path: Path) -> Any:
        """What the file says of a path. A field that is being worked out sees only earlier ones."""
        return self._within(self._root, path, (), ABSENT)[0]

    def _within(self, node: Object, wanted: Path, here: Path, found: Any) -> tuple[Any, bool]:
        for field in node.fields:
            if field.key != wanted[0]:
                continue
            if any(field is other for other in self._open):
                return found, True
            parts, path = field.value.parts, (*here, field.key)
            objects = [part for part in parts if isinstance(part, Object)]
            if wanted[1:] and len(parts) == len(objects) == 1 and not field.appends:
                found, is_last = self._within(objects[0], wanted[1:], path, found)
                if is_last:
                    return found, True
            elif wanted[1:]:
                whole = self._field(field, path, ABSENT)
                replaces = whole is not ABSENT and not isinstance(whole, Keys)
                found = ABSENT if replaces else _merged(found, _child(whole, wanted[1:]))
            else:
                found = self._field(field, path, found)
        return found, False

    def _field(self, field: Field, path: Path, earlier: Any) -> Any:
        is_plain = all(isinstance(part, Object) for part in field.value.parts)
        if is_plain and not field.appends:
            return self._value(field.value, path, earlier)
        self._open.append(field)
        try:
            value = self._value(field.value, path, ABSENT)
        finally:
            self._open.pop()
        if not field.appends:
            return _merged(earlier, value)
        added = _items([value], [field.value.line], field.value.line)
        return added if earlier is ABSENT else self._joined([earlier, added], field.value.line)

    def _value(self, value: Value, path: Path, earlier: Any) -> Any:
        self._nodes += 1
        if self._nodes > MAX_NODES or len(self._open) > MAX_DEPTH:
            raise self._fault(value.line, "its substitutions grow too large", "Use fewer of them")
        if value.parts == (Text("null"),):
            return _NULL
        if len(value.parts) == 1 and isinstance(value.parts[0], Object):
            return self._object(value.parts[0], path, value.line, earlier)
        parts = [self._part(part, path, value.line) for part in value.parts]
        if any(isinstance(part, Keys | Items) for part in parts):
            pairs = zip(parts, value.parts, strict=True)
            parts = [part for part, given in pairs if not (type(given) is Text and given.is_blank)]
        joined = self._joined([part for part in parts if part is not ABSENT], value.line)
        return _merged(earlier, joined)

    def _object(self, node: Object, path: Path, line: int, earlier: Any) -> Keys:
        keys = earlier.copied(earlier.line) if isinstance(earlier, Keys) else Keys(line)
        for field in node.fields:
            value = self._field(field, (*path, field.key), keys.get(field.key, ABSENT))
            if value is not ABSENT:
                keys[field.key], keys.lines[field.key] = value, field.value.line
        return keys

    def _part(self, part: Text | Reference | Object | Array, path: Path, line: int) -> Any:
        if isinstance(part, Text):
            # To HOCON this is plain text, so it must not be taken for one of our variables later.
            return re.sub(r"\$\{(?=[A-Za-z_]\w*\})", "$${", part.value)
        if isinstance(part, Object):
            return self._object(part, path, line, ABSENT)
        if isinstance(part, Array):
            values = [self._value(item, path, ABSENT) for item in part.items]
            return _items(values, [item.line for item in part.items], line)
        found = self.at(part.path)
        if found is ABSENT:
            found = self._elsewhere(part.path, line)
        if found is not ABSENT:
            return found
        name = ".".join(part.path)
        # The value is read at use, so that the ledger never stores it.
        if name in os.environ or (not part.is_optional and re.fullmatch(r"[A-Z_][A-Z\d_]*", name)):
            return f"${{{name}}}"
        if part.is_optional:
            return ABSENT
        remedy = "Define it in a .conf file, and not by way of itself"
        raise self._fault(line, f"${{{name}}} has no value", remedy)

    def _joined(self, parts: list[Any], line: int) -> Any:
        if len(parts) < 2:
            return parts[0] if parts else ABSENT
        parts = ["null" if part is _NULL else part for part in parts]
        if len({type(part) for part in parts}) > 1:
            cause = "text, lists and objects cannot be joined to each other"
            raise self._fault(line, cause, "Check for a missing comma or line break")
        if isinstance(parts[0], Keys):
            return _merged(parts[0], self._joined(parts[1:], line))
        if sum(map(len, parts)) > (_MAX_TEXT if isinstance(parts[0], str) else MAX_NODES):
            raise self._fault(line, "its substitutions grow too large", "Use fewer of them")
        if isinstance(parts[0], str):
            return "".join(parts)
        lines = [line for part in parts for line in part.lines]
        return _items([item for part in parts for item in part], lines, line)

    def _fault(self, line: int, cause: str, remedy: str) -> ConfigError:
        return ConfigError([Problem(self._file, line, cause, remedy)])


def finished(node: Any, line: int | None = None) -> Any:
    """A copy without nulls. With `line` it is for another file: placed there, and nulls stay."""
    if isinstance(node, Items):
        lines = [line or own for own in node.lines]
        return _items([finished(item, line) for item in node], lines, line or node.line)
    if not isinstance(node, Keys):
        return ABSENT if node is _NULL and line is None else node
    keys = Keys(line or node.line)
    for key, value in node.items():
        if value is not _NULL or line is not None:
            keys[key], keys.lines[key] = finished(value, line), line or node.lines[key]
    return keys


def _items(values: list[Any], lines: list[int], line: int) -> Items:
    items = Items(line)
    for value, own in zip(values, lines, strict=True):
        if value is not ABSENT:
            items.append(value)
            items.lines.append(own)
    return items


def _child(node: Any, path: Path) -> Any:
    for key in path:
        node = node.get(key, ABSENT) if isinstance(node, Keys) else ABSENT
    return node


def _merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, Keys) and isinstance(later, Keys)):
        return earlier if later is ABSENT else later
    keys = earlier.copied(later.line)
    for key, value in later.items():
        keys[key], keys.lines[key] = _merged(keys.get(key, ABSENT), value), later.lines[key]
    return keys
