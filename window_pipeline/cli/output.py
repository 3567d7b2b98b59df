"""Printing. Text is never taken for markup, and never wrapped, so paths can be copied."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = {
    **dict.fromkeys(("CLOSED", "DELIVERED", "SUCCESS"), "green"),
    **dict.fromkeys(("CLOSING", "PENDING", "PENDING (held)", "RUNNING"), "yellow"),
    **dict.fromkeys(("ERROR", "FAILED", "TIMEOUT", "IN_DOUBT", "REFUSED", "REJECTED"), "bold red"),
}


def say(text: str = "") -> None:
    print(_harmless(text), flush=True)


def warn(text: str) -> None:
    print(_harmless(text), file=sys.stderr, flush=True)


def clear_screen() -> None:
    """In a pipe or a log, a blank line."""
    print("\x1b[H\x1b[2J" if sys.stdout.isatty() else "\n", end="", flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False
    )
    for row in rows:
        texts = (f"{cell:,}" if isinstance(cell, int) else _harmless(str(cell)) for cell in row)
        table.add_row(*(Text(text, _COLOURS.get(text, "")) for text in texts))
    is_terminal = sys.stdout.isatty()
    Console(width=None if is_terminal else 1000, force_terminal=is_terminal).print(table)


def _harmless(text: str) -> str:
    """A file's name or content must not be able to steer the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
