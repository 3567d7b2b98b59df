"""YAML or JSON text to plain data that remembers its lines.

Scalars stay the text that was typed, which disarms `NO`, `0640` and `17:00`.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from window_pipeline.config.base import KeyPath
from window_pipeline.config.problems import ConfigError, Problem
from window_pipeline.decoding import to_text

MAX_NODES = 200_000
MAX_DEPTH = 50

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null")


class Keys(dict[str, Any]):
    def __init__(self, line: int) -> None:
        super().__init__()
        self.line = line
        self.lines: dict[str, int] = {}

    def copied(self, line: int) -> Keys:
        keys = Keys(line)
        keys.update(self)
        keys.lines.update(self.lines)
        return keys


class Items(list[Any]):
    def __init__(self, line: int) -> None:
        super().__init__()
        self.line = line
        self.lines: list[int] = []


def line_at(node: Any, path: KeyPath) -> int:
    """The line of the key at `path`, or of the nearest thing above it that exists."""
    line: int = node.line
    for step in path:
        if not has_child(node, step):
            break
        line, node = node.lines[step], node[step]
    return line


def has_child(node: Any, step: str | int) -> bool:
    if isinstance(node, Items):
        return isinstance(step, int) and step < len(node)
    return isinstance(node, Keys) and step in node


def read_objects(path: Path, shown_as: str) -> tuple[list[Keys], list[Problem]]:
    """Return the objects of a file, which may hold one, a list, or several documents."""
    builder = _Builder(shown_as)
    try:
        text = decode(path.read_bytes())
        builder.check_depth(text)
        documents = [builder.build(node) for node in yaml.compose_all(text, Loader=_LOADER)]
    except OSError as error:
        return [], [Problem(shown_as, 1, f"cannot be read ({error.strerror})", "Check its rights")]
    except UnicodeDecodeError:
        return [], [Problem(shown_as, 1, "is not text", "Save it as UTF-8")]
    except yaml.YAMLError as error:
        return [], [_syntax_problem(error, text, shown_as)]
    except ConfigError as error:
        return [], error.problems
    objects = []
    for document in documents:
        for index, item in enumerate(document if isinstance(document, Items) else [document]):
            if isinstance(item, Keys):
                objects.append(item)
            elif item:
                line = document.lines[index] if isinstance(document, Items) else 1
                builder.report(line, "expected an object here", "Write `key: value` lines")
    return objects, builder.problems


def decode(data: bytes) -> str:
    """A configuration file's text, without what editors and web pages leave in it."""
    # Text pasted from a web page is indented with no-break spaces; DOS ends a file with ^Z.
    text = re.sub(r"\r\n?", "\n", to_text(data)).lstrip("\ufeff").rstrip("\x1a")
    text = re.sub(r"(?m)^[ \t]+$", "", text)
    return re.sub(r"(?m)^[ \xa0-]+|:\xa0", lambda match: match[0].replace("\xa0", " "), text)


def _syntax_problem(error: yaml.YAMLError, text: str, file: str) -> Problem:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        control = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]", text)
        line = text.count("\n", 0, control.start()) + 1 if control else 1
        return Problem(file, line, "holds a control character", "Delete it")
    lines = text.split("\n")
    index = min(error.problem_mark.line, len(lines) - 1)
    cause = f"not valid YAML: {error.problem}"
    if error.context_mark is not None and error.context_mark.line != index:
        cause += f", {error.context} from line {error.context_mark.line + 1}"
    remedy = "Check the indentation, and quote text that starts with *, { or [ or holds ': '"
    if re.match(r" *\t", lines[index]):
        remedy = "Indent with spaces, not tabs"
    elif lines[index].startswith("```"):
        remedy = "Delete the ``` lines, which came with a copy from Markdown"
    elif "escape" in cause or "hexdecimal" in cause:
        remedy = "Put text with backslashes in single quotes"
    return Problem(file, index + 1, cause, remedy)


class _Builder:
    def __init__(self, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self._nodes = 0

    def report(self, line: int, cause: str, remedy: str) -> None:
        self.problems.append(Problem(self.file, line, cause, remedy))

    def check_depth(self, text: str) -> None:
        """Composing recurses in C, so depth is checked on the flat events first."""
        depth = 0
        for event in yaml.parse(text, Loader=_LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            self._check_limits(event.start_mark.line + 1 if event.start_mark else 1, depth)

    def build(self, node: yaml.Node, depth: int = 0) -> Any:
        line = node.start_mark.line + 1
        self._nodes += 1
        self._check_limits(line, depth)
        if isinstance(node, yaml.MappingNode):
            return self._build_keys(node, line, depth)
        if isinstance(node, yaml.SequenceNode):
            items = Items(line)
            for child in node.value:
                items.append(self.build(child, depth + 1))
                items.lines.append(child.start_mark.line + 1)
            return items
        if re.fullmatch(r"[\u201c\u2018].*[\u201d\u2019]", node.value) and not _is_quoted(node):
            self.report(line, "this value stands in curly quotes", "Use straight quotes")
        return node.value

    def _build_keys(self, node: yaml.MappingNode, line: int, depth: int) -> Keys:
        keys, seen, inherited = Keys(line), set(), []
        for key_node, value_node in node.value:
            key, key_line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                self.report(key_line, "a key must be plain text", "Quote text that starts with {")
                continue
            value = self.build(value_node, depth + 1)
            if key == "<<":
                inherited += value if isinstance(value, Items) else [value]
            elif key in seen:
                self.report(key_line, f"{key!r} is given twice", "Keep one of the two")
            elif value not in _NULLS or _is_quoted(value_node):
                keys[key], keys.lines[key] = value, key_line
            seen.add(key)
        for parent in inherited:
            if not isinstance(parent, Keys):
                self.report(line, "'<<' takes an object", "Point it at an anchor of one")
                continue
            for key in [key for key in parent if key not in seen]:
                keys[key], keys.lines[key] = parent[key], parent.lines[key]
                seen.add(key)
        return keys

    def _check_limits(self, line: int, depth: int) -> None:
        if depth > MAX_DEPTH or self._nodes > MAX_NODES:
            cause = f"has over {MAX_DEPTH} levels or {MAX_NODES:,} values, aliases included"
            raise ConfigError([Problem(self.file, line, cause, "Split or flatten it")])


def _is_quoted(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and bool(node.style)
