"""A statement that a file or a zip holds twice. Its entries may have no key to tell it by."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from window_pipeline.errors import FileRefusedError


class Listed(NamedTuple):
    """A statement that has entries."""

    lines: range
    digest: bytes
    is_proven: bool


def repeats_among(statements: Iterable[Listed]) -> tuple[tuple[range, int], ...]:
    """The lines of each proven statement that came before, with the line where it did."""
    first_lines: dict[bytes, int] = {}
    repeats, last, was_repeat = [], range(0), False
    for lines, digest, is_proven in statements:
        is_repeat = is_proven and digest in first_lines
        # Records are set aside by their lines.
        if lines.start in last and is_repeat != was_repeat:
            raise FileRefusedError(
                "a statement comes twice, and without line breaks the copy cannot be set aside. "
                "Ask for each statement once"
            )
        if is_repeat:
            repeats.append((lines, first_lines[digest]))
        first_lines.setdefault(digest, lines.start)
        last, was_repeat = lines, is_repeat
    return tuple(repeats)
