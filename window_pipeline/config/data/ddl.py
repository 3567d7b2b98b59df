"""Columns as Spark's DDL writes them: `id BIGINT, amount DECIMAL(12,2)`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from window_pipeline.config.problems import choose_from

_TOKEN = re.compile(r"`(?:[^`]|``)+`|'(?:[^'\\]|\\.)*'|\"[^\"]*\"|\w+|\S")
_PLAIN = (
    *("string", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double"),
    *("date", "timestamp", "timestamp_ntz", "binary"),
)
_SYNONYMS = {
    **dict.fromkeys(("varchar", "char", "text"), "string"),
    **dict.fromkeys(("numeric", "dec"), "decimal"),
    "byte": "tinyint",
    "short": "smallint",
    "integer": "int",
    "long": "bigint",
    "real": "float",
    "bool": "boolean",
    "timestamp_ltz": "timestamp",
}


class DdlError(ValueError):
    def __init__(self, cause: str, remedy: str = "Write NAME TYPE, NAME TYPE and so on") -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy


@dataclass(frozen=True)
class Type:
    name: str
    digits: tuple[int, ...] = ()
    children: tuple[Column, ...] = ()

    def __str__(self) -> str:
        if self.digits:
            return f"{self.name}({','.join(map(str, self.digits))})"
        inner = [f"{c.name}:{c.type}" if c.name else str(c.type) for c in self.children]
        return f"{self.name}<{','.join(inner)}>" if inner else self.name


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    is_required: bool = False


def parse_columns(ddl: str) -> tuple[Column, ...]:
    if found := re.match(r"\s*(\w+)#", ddl):
        if found[1].lower() != "ddl":
            raise DdlError(f"a schema from {found[1]}# cannot be read here")
        ddl = ddl[found.end() :]
    parser = _Parser(_TOKEN.findall(ddl))
    columns = parser.columns()
    parser.expect("")
    return columns


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens[::-1]

    def columns(self) -> tuple[Column, ...]:
        found = [self._column()]
        while self._takes(","):
            found.append(self._column())
            if found[-1].name.lower() in (column.name.lower() for column in found[:-1]):
                raise DdlError(f"{found[-1].name!r} is declared twice", "Keep one")
        return tuple(found)

    def expect(self, wanted: str) -> None:
        if (token := self._next()).lower() != wanted:
            raise DdlError(f"{token!r} is out of place" if token else f"{wanted!r} is missing")

    def _column(self) -> Column:
        name = self._next()
        if not re.fullmatch(r"\w+|`.+`", name):
            raise DdlError("a column's name is missing")
        self._takes(":")
        kind = self._type()
        if is_required := self._takes("not"):
            self.expect("null")
        if self._takes("comment"):
            self._next()
        return Column(name[1:-1].replace("``", "`") if name[0] == "`" else name, kind, is_required)

    def _type(self) -> Type:
        typed = self._next().lower()
        name = _SYNONYMS.get(typed, typed)
        if name in ("array", "map", "struct"):
            self.expect("<")
            children = self.columns() if name == "struct" else (Column("", self._type()),)
            if name == "map":
                self.expect(",")
                children += (Column("", self._type()),)
            self.expect(">")
            return Type(name, children=children)
        if name not in (*_PLAIN, "decimal"):
            cause = f"{typed!r} is not a type" if typed.isalnum() else "a column's type is missing"
            raise DdlError(cause, choose_from(typed, (*_PLAIN, "decimal")))
        digits = self._digits() if name in ("decimal", "string") else []
        if name != "decimal":
            return Type(name)
        precision, scale = (*(digits or [10]), 0)[:2]
        if not (1 <= precision <= 38 and scale <= precision):
            raise DdlError("this decimal cannot exist", "Write DECIMAL(P,S), with S <= P <= 38")
        return Type(name, (precision, scale))

    def _digits(self) -> list[int]:
        if not self._takes("("):
            return []
        tokens = [self._next(), *([self._next()] if self._takes(",") else [])]
        if not all(token.isdecimal() for token in tokens):
            raise DdlError("a type's size is not a number")
        self.expect(")")
        return [int(token) for token in tokens]

    def _next(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def _takes(self, wanted: str) -> bool:
        is_next = bool(self._tokens) and self._tokens[-1].lower() == wanted
        if is_next:
            self._tokens.pop()
        return is_next
