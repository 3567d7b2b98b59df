"""HOCON text to a tree whose substitutions are still open.

Written here since pyhocon keeps no line numbers, turns `0640` into a number and fetches URLs.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from window_pipeline.config.document import MAX_DEPTH
from window_pipeline.config.problems import ConfigError, Problem

_BLANK = re.compile(r"(?:[^\S\n]|\ufeff)*")
_GAP = re.compile(r"(?:[\s\ufeff]+|(?:#|//)[^\n]*)*")
_UNQUOTED = re.compile(r"""(?:(?!//)[^\s$"{}\[\]:=,+#`^?!@*&\\])+""")
_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_TRIPLE_QUOTED = re.compile(r'"""(.*?"*)"""', re.DOTALL)
_INCLUDE = re.compile(r'include\s+(?="|\w+\()')
_INCLUDED = re.compile(r'(required\(\s*)?(file\(\s*)?("[^"\n]*")(?(2)\s*\))(?(1)\s*\))')
_VALUE_END = re.compile(r"[\n,}\]#]|//|\Z")
_QUOTE_IT = "Put the whole value in double quotes"


@dataclass(frozen=True)
class Text:
    value: str
    is_quoted: bool = False

    @property
    def is_blank(self) -> bool:
        return not (self.is_quoted or self.value.strip())


@dataclass(frozen=True)
class Reference:
    path: tuple[str, ...]
    is_optional: bool


@dataclass(frozen=True)
class Value:
    """Parts that stand side by side, and are joined once their references are known."""

    parts: tuple[Text | Reference | Object | Array, ...]
    line: int


@dataclass(frozen=True)
class Array:
    items: tuple[Value, ...]


@dataclass(frozen=True)
class Field:
    key: str
    value: Value
    appends: bool = False


@dataclass(frozen=True)
class Object:
    fields: tuple[Field, ...]


Include = Callable[[str, bool, int], Object]
"""Takes a file's name, whether it is required, and the line that asks for it."""


class Parser:
    def __init__(self, text: str, file: str, include: Include, line: int | None = None) -> None:
        """With `line`, everything is placed there: at the `include` that brought this text in."""
        self._text = text
        self._file = file
        self._include = include
        self._placed_at = line
        self._at = 0
        self._line = 1

    def document(self) -> Object:
        self._take(_GAP)
        root = self._object(0, "}" if self._accept("{") else "")
        self._take(_GAP)
        if self._at < len(self._text):
            raise self._fault("text follows the closing brace", "Check the braces")
        return root

    def _object(self, depth: int, closer: str) -> Object:
        fields: list[Field] = []
        opened = self._line
        while not self._closes(closer, opened):
            if self._take(_INCLUDE):
                fields += self._included().fields
            else:
                fields.append(self._field(depth))
        return Object(tuple(fields))

    def _included(self) -> Object:
        if not (found := self._take(_INCLUDED)):
            raise self._fault("only files can be included", 'Write include "FILE"')
        return self._include(self._unescaped(found[3]), bool(found[1]), self._place())

    def _field(self, depth: int) -> Field:
        line, (*outer, key) = self._place(), self._path()
        self._take(_GAP)
        appends = self._accept("+=")
        if not (appends or self._accept("=") or self._accept(":") or self._next() == "{"):
            raise self._fault(f"{key!r} has no value", "Write `key = value`, or `key { ... }`")
        self._take(_GAP)
        field = Field(key, Value(self._value(depth + len(outer) + 1).parts, line), appends)
        for name in reversed(outer):
            field = Field(name, Value((Object((field,)),), line))
        return field

    def _path(self) -> tuple[str, ...]:
        names, is_empty = [""], True
        while True:
            blank = self._take(_BLANK)
            space = blank[0] if blank and not is_empty else ""
            if found := self._take(_QUOTED):
                names[-1] += space + self._unescaped(found[0])
            elif found := self._take(_UNQUOTED):
                first, *rest = found[0].split(".")
                names[-1] += space + first
                names += rest
            elif is_empty:
                raise self._fault(f"a key was expected, not {self._next()!r}", "Check the braces")
            else:
                return tuple(names)
            is_empty = False

    def _value(self, depth: int) -> Value:
        if depth > MAX_DEPTH:
            raise self._fault(f"has over {MAX_DEPTH} levels", "Flatten it")
        line = self._place()
        parts: list[Text | Reference | Object | Array] = []
        while True:
            blank = self._take(_BLANK)
            if _VALUE_END.match(self._text, self._at):
                break
            if parts and blank and blank[0]:
                parts.append(Text(blank[0]))
            parts.append(self._part(depth))
        if not parts:
            raise self._fault("a value is missing", 'Write one, or "" for empty text')
        return Value(tuple(parts), line)

    def _part(self, depth: int) -> Text | Reference | Object | Array:
        if self._accept("{"):
            return self._object(depth, "}")
        if self._accept("["):
            items, opened = [], self._line
            while not self._closes("]", opened):
                items.append(self._value(depth + 1))
            return Array(tuple(items))
        if self._accept("${"):
            is_optional, path = self._accept("?"), self._path()
            if not self._accept("}"):
                raise self._fault("a substitution is not closed", "End it with }")
            return Reference(path, is_optional)
        if found := self._take(_TRIPLE_QUOTED):
            return Text(found[1], True)
        if not self._text.startswith('"""', self._at) and (found := self._take(_QUOTED)):
            return Text(self._unescaped(found[0]), True)
        if self._next() == '"':
            raise self._fault("a quote is not closed", 'Close it; text of many lines takes """')
        if self._next() in "\u201c\u2018":
            raise self._fault("this value stands in curly quotes", "Use straight quotes")
        if found := self._take(_UNQUOTED):
            return Text(found[0])
        raise self._fault(f"{self._next()!r} cannot stand in an unquoted value", _QUOTE_IT)

    def _closes(self, closer: str, opened: int) -> bool:
        """Move on to the next member, or past the closing bracket."""
        self._take(_GAP)
        if self._accept(","):
            self._take(_GAP)
        if self._at < len(self._text):
            return bool(closer) and self._accept(closer)
        if closer:
            self._line = opened
            raise self._fault("a bracket on this line is never closed", f"Add its {closer}")
        return True

    def _unescaped(self, quoted: str) -> str:
        try:
            return str(json.loads(quoted, strict=False))
        except ValueError:
            remedy = 'Double each backslash, or put the text in """'
            raise self._fault("a backslash starts no known escape", remedy) from None

    def _next(self) -> str:
        return self._text[self._at : self._at + 1]

    def _accept(self, token: str) -> bool:
        is_there = self._text.startswith(token, self._at)
        self._at += len(token) * is_there
        return is_there

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
            self._line += found[0].count("\n")
        return found

    def _place(self) -> int:
        return self._placed_at or self._line

    def _fault(self, cause: str, remedy: str) -> ConfigError:
        return ConfigError([Problem(self._file, self._line, f"not valid HOCON: {cause}", remedy)])
