"""Java's date patterns and regular expressions, which specs, expressions and SQL all use."""

from __future__ import annotations

import re
from typing import NamedTuple

from window_pipeline.config.base import Invalid

DATE_REMEDY = "Write a Java pattern such as MM/dd/yyyy or yyyy-MM-dd'T'HH:mm:ssXXX"

_DATE_PIECE = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|[^A-Za-z']")
_QUOTED_OR_ESCAPED = re.compile(r"\\Q.*?(?:\\E|\Z)|\\.", re.DOTALL)
_POSIX_CLASS = re.compile(r"\[:\^?[a-z]+:\]")
_CLASS = re.compile(r"\[\^?\]?([^\]]*)")


class DatePiece(NamedTuple):
    written: str
    literal: str | None
    """The text that it stands for, or None for a run of one letter such as `yyyy`."""


def date_pieces(pattern: str) -> list[DatePiece]:
    pieces = []
    for match in _DATE_PIECE.finditer(pattern):
        text = match[0] if match[1] is None else match[1].replace("''", "'") or "'"
        pieces.append(DatePiece(match[0], None if match[2] else text))
    if "".join(piece.written for piece in pieces) != pattern:
        raise Invalid(f"{pattern!r} opens a quote and does not close it", DATE_REMEDY)
    return pieces


def check_classes(regex: str, *, allow_posix: bool) -> None:
    """Refuses Java's nested and intersected classes, which RE2 would run as plain characters."""
    bare = _QUOTED_OR_ESCAPED.sub("x", regex)
    if allow_posix:
        bare = _POSIX_CLASS.sub("x", bare)
    if any("[" in members or "&&" in members for members in _CLASS.findall(bare)):
        remedy = r"List the characters in one class, and write a bracket in it as \["
        raise Invalid("the pattern nests or intersects character classes", remedy)


def re2_replacement(replacement: str) -> str:
    """Java's `$1` as RE2's `\\1`."""

    def translated(match: re.Match[str]) -> str:
        return f"\\{match[1]}" if match[1] else (match[2] or "\\").replace("\\", "\\\\")

    return re.sub(r"\$([0-9])|\\(.?)", translated, replacement, flags=re.DOTALL)
