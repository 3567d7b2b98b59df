"""Which part of a JSON or XML document is the record, and which values it has."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.xml.elements import Element, elements
from window_pipeline.records.infer.outline import Column, Keys, Outline
from window_pipeline.records.read.source import Source

Steps = tuple[tuple[str, int | None], ...]
"""Names, each with its place from 0 if it is repeated."""

_MOST_NUMBERED = 4
_SPACE = re.compile(r"\s*")


@dataclass
class _Shape:
    """All that the sample has at one path."""

    children: dict[str, _Shape] = field(default_factory=lambda: defaultdict(_Shape))
    has_value: bool = False
    is_repeated: bool = False
    most: int = 1

    @property
    def has_parts(self) -> bool:
        return any(not name.startswith("@") for name in self.children)

    @property
    def breadth(self) -> int:
        single = (child for child in self.children.values() if not child.is_repeated)
        return self.has_value + sum(child.breadth for child in single)

    def descendants(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], _Shape]]:
        for name, child in self.children.items():
            yield (*path, name), child
            yield from child.descendants((*path, name))


def json_outline(text: str) -> Outline:
    root, documents = _Shape(), 0
    try:
        for document in _json_documents(text):
            documents += 1
            _add_json(root, document, 0)
    except (ValueError, RecursionError):
        raise FileRefusedError(
            "the file is not valid JSON, or is too large. Use a whole sample of a few megabytes"
        ) from None
    keys: Keys = {"format": "JSONL" if documents > 1 and not root.is_repeated else "JSON"}
    lists = {} if documents > 1 or root.is_repeated else _lists(root)
    path = max(lists, key=lambda path: lists[path].breadth, default=())
    outline = Outline(keys)
    if path:
        keys["recordPath"] = _json_path(tuple((name, None) for name in path))
        outline.doubts += _alternatives(len(lists))
    _add_columns(outline, lists.get(path, root), _json_path)
    return outline


def _json_documents(text: str) -> Iterator[object]:
    """Of JSON Lines, a broken line is left to be reported with the other rejects."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    lines = text.strip().split("\n")
    if len(lines) > 1 and lines[0].startswith("{") and lines[0].rstrip().endswith("}"):
        for line in lines:
            with suppress(ValueError):
                yield decoder.decode(line)
        return
    rest = text.strip().rstrip("\x1a")
    at = 0
    while at < len(rest):
        document, end = decoder.raw_decode(rest, at)
        yield document
        at = space.end() if (space := _SPACE.match(rest, end)) else end


def _add_json(shape: _Shape, value: object, depth: int) -> None:
    if depth > limits.NESTING:
        raise RecursionError
    if isinstance(value, list):
        shape.is_repeated, shape.most = True, max(shape.most, len(value))
        for item in value:
            _add_json(shape, item, depth + 1)
    elif isinstance(value, dict):
        for key, member in value.items():
            # A key such as an account number is a value. The dot keeps a key from being "@...".
            is_name = sum(map(str.isdigit, key)) < 6 and "'" not in key and key.isprintable()
            _add_json(shape.children[f".{key}" if is_name else "?"], member, depth + 1)
    elif value is not None:
        shape.has_value = True


def _json_path(steps: Steps) -> str:
    parts = (
        (name if re.fullmatch(r"\.[^.\[\]*$]+", name) else f"['{name[1:]}']")
        + ("" if n is None else f"[{n}]")
        for name, n in steps
    )
    return "".join(parts).removeprefix(".")


def xml_outline(source: Source) -> Outline:
    top = _Shape()

    def note(element: Element) -> bool:
        parent = element.parent
        shape = element.notes[_Shape] = (parent.notes[_Shape] if parent else top).children[
            element.name
        ]
        if parent:
            count = parent.notes[element.name] = parent.notes.get(element.name, 0) + 1
            shape.most = max(shape.most, count)
            shape.is_repeated = shape.most > 1
        for key in element.attributes:
            if not key.startswith("http://www.w3.org/"):
                shape.children["@" + key.rpartition("}")[2]].has_value = True
        return False

    for element in elements(source, None, note):
        element.notes[_Shape].has_value |= bool(element.text.strip())
    shapes, lists = dict(top.descendants()), _lists(top)
    # With one record nothing repeats, so it is the fullest element that has values of its own.
    single = {
        path: shape
        for path, shape in shapes.items()
        if sum(child.has_value for child in shape.children.values()) > (len(path) == 1) * 2
    }
    choices = lists or single or shapes
    path = max(choices, key=lambda path: choices[path].breadth)
    outline = Outline({"format": "XML", "recordPath": "/" + "/".join(path)})
    outline.doubts += _alternatives(len(lists)) if lists else ["Nothing repeats. Check recordPath."]
    if any(shape.has_value and other[: len(path)] != path for other, shape in shapes.items()):
        outline.doubts.append("Values outside the records are left out. ../name reads one.")
    _add_columns(outline, shapes[path], _xml_path)
    return outline


def _xml_path(steps: Steps) -> str:
    return "/".join(name if n is None else f"{name}[{n + 1}]" for name, n in steps)


def _lists(root: _Shape) -> dict[tuple[str, ...], _Shape]:
    found = root.descendants()
    return {path: s for path, s in found if s.is_repeated and s.children and "?" not in path}


def _alternatives(lists: int) -> list[str]:
    return ["Several things repeat. Check that recordPath names the record."] * (lists > 1)


def _add_columns(
    outline: Outline, shape: _Shape, spelled: Callable[[Steps], str], steps: Steps = ()
) -> None:
    if len(outline.columns) > limits.COLUMNS:
        raise FileRefusedError(f"a record has more values than the limit of {limits.COLUMNS:,}")
    if steps and shape.has_value and shape.has_parts:
        outline.doubts.append(f"{spelled(steps)} is a value or a group by turns, and is left out.")
        return
    if (steps and not shape.children) or (shape.has_value and not shape.has_parts):
        label = " ".join(f"{name} {'' if n is None else n + 1}" for name, n in steps)
        if path := spelled(steps) or ("." if spelled is _xml_path else ""):
            outline.columns.append(Column(label, {"path": path}))
    for name, child in shape.children.items():
        if name == "?":
            outline.doubts.append("Keys that look like values are left out.")
        elif child.most > _MOST_NUMBERED:
            outline.doubts.append(f"{spelled((*steps, (name, None)))} repeats, and is left out.")
        else:
            for n in range(child.most) if child.is_repeated else [None]:
                _add_columns(outline, child, spelled, (*steps, (name, n)))
