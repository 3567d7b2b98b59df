"""A guess at the fields of fixed-width text, from what each position holds on all lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from window_pipeline.records.infer.outline import Column, Keys, Outline
from window_pipeline.records.infer.tables import NO_CONTROL_VALUES, is_name
from window_pipeline.records.rules.literals import is_routing_number

_LINES = 2_000
_SHORTEST = 16
_GUESSED = (
    "Positions are guesses: numbers that touch cannot be told apart. "
    "An amount without a point needs type: AMOUNT and impliedDecimal: true."
)


def is_aligned(lines: Sequence[str], delimiter: str | None) -> bool:
    """Whether the lines look padded into columns, though they may hold a comma as text."""
    lines = [line for line in lines[:_LINES] if line.strip()]
    inner = lines[1:-1] if len(lines) > 3 else lines
    is_even = len(set(map(len, inner))) == 1 and len(inner[0]) >= _SHORTEST
    is_padded = 2 * sum("  " in line.strip() for line in inner) >= len(inner)
    if delimiter is None:
        return is_even or is_padded
    places = {tuple(n for n, c in enumerate(line) if c == delimiter) for line in inner}
    return delimiter == "," and is_even and is_padded and len(places) > 1


def fixed_width(lines: Sequence[str], *, is_whole: bool) -> Outline:
    lines = [line for line in lines if line.strip()]
    outline = Outline({"format": "FIXED_WIDTH"}, doubts=[_GUESSED])
    control: Keys = {}
    if len(lines) > 3 and len(marks := {line[0] for line in lines[1:-1]}) == 1:
        if lines[0][0] in set("H01") - marks:
            control["headerPattern"], lines = lines[0][0], lines[1:]
        if is_whole and lines[-1][0] in set("TZ9") - marks:
            control["trailerPattern"], lines = lines[-1][0], lines[:-1]
    if control:
        outline.keys["controlRecord"] = control
        outline.doubts.append(f"The first or last line is of another kind. {NO_CONTROL_VALUES}")
    header = ""
    if all(map(is_name, lines[0].split())) and re.search("[0-9]", "".join(lines[1:2])):
        header, *lines = lines
        outline.keys["hasHeader"] = True
    if not all(map(str.isascii, lines)):
        as_bytes = [line.encode().decode("latin-1") for line in lines]
        counts_bytes = len(set(map(len, as_bytes))) < len(set(map(len, lines)))
        outline.keys["lengthUnit"] = "BYTES" if counts_bytes else "CHARACTERS"
        lines = as_bytes if counts_bytes else lines
    width = max(map(len, lines))
    padded = [line.ljust(width) for line in lines[:: len(lines) // _LINES + 1]]
    for start, end in pairwise([*_starts(padded), width]):
        place: Keys = {"startPosition": start, "length": end - start}
        outline.columns.append(Column(header[start:end].strip(), place))
    return outline


def _starts(lines: list[str]) -> list[int]:
    kinds = [frozenset(map(_kind, position)) for position in zip(*lines, strict=True)]
    starts, gap = {0}, None
    for n, (before, here) in enumerate(pairwise(kinds), 1):
        if here == {" "}:
            gap = gap or n
            continue
        if gap:
            # Blank positions belong to a number that grows to the left, or else to the text before.
            starts.add(gap if here == {" ", "9"} else n)
        elif (here == {"9"} and before <= {"a", " "}) or (before == {"9"} and here == {"a"}):
            starts.add(n)
        gap = None
    n = 0
    while n + 9 <= len(kinds):
        window = {line[n : n + 9] for line in lines}
        if len(window) > 2 and all(map(is_routing_number, window)):
            starts |= {n, n + 9} if kinds[n + 9 : n + 10] not in ([], [{" "}]) else {n}
            n += 8
        n += 1
    return sorted(starts)


def _kind(character: str) -> str:
    if character == " " or character in "-.,/:":
        return character
    return "9" if character.isdigit() else "a"
