"""JSON Lines without a loop over records.

A program writes most lines alike: the same keys, order and spacing. One such line gives a
regular expression that admits only valid JSON of that shape, and each value then stands after a
known number of quotes.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec
from window_pipeline.records.arrays import scalar, split_columns, text_bytes, unless
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.json.picking import Picker
from window_pipeline.records.rules.java_patterns import escape

_HEX = "[0-9a-fA-F]"
# Escaped quotes, NUL and surrogates are left to the decoder, and so are exponents.
_STRING = (
    r'(?:[^"\\\x00-\x1f]|\\[\\/bfnrt]|\\u(?:'
    rf"00[1-9a-fA-F]{_HEX}|0[1-9a-fA-F]{_HEX}{{2}}|[1-9a-cefA-CEF]{_HEX}{{3}}))*"
)
_BARE = r"(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|true|false|null)"
_BARE_VALUE = re.compile(r"([^\s,:\[\]{}]+)")
_MOST_QUOTES = 1_000


@dataclass(frozen=True)
class _Place:
    piece: int
    """The number of quotes before the value."""
    margins: tuple[int, int] | None = None
    """For a value without quotes, the characters of its piece before and after it."""


@dataclass(frozen=True)
class Shape:
    regex: str
    pieces: int
    places: Sequence[tuple[FieldSpec, _Place | None]]

    def fits(self, text: pa.Array) -> pa.Array:
        return pc.match_substring_regex(text.view(pa.binary()), self.regex)

    def batch(self, lines: pa.Array, text: pa.Array) -> TextBatch:
        wanted = {place.piece for _, place in self.places if place}
        pieces = split_columns(text, '"', self.pieces, wanted, is_quoted=False)
        columns, plain = {}, {}
        for field, place in self.places:
            if place is None:
                columns[field.name] = pa.nulls(len(text), pa.string())
            elif place.margins:
                columns[field.name] = _bare(pieces[place.piece], *place.margins)
            else:
                columns[field.name] = _unescaped(pieces[place.piece])
            if field.type.is_number or field.type.is_temporal:
                is_number = bool(place and place.margins) and field.type.is_number
                plain[field.name] = pa.repeat(scalar(is_number), len(text))
        return TextBatch(lines, columns, text, None, plain)


def shape_of(line: str, picker: Picker) -> Shape | None:
    pieces = line.split('"')
    if '\\"' in line or len(pieces) > _MOST_QUOTES or picker.decoded_row(0, line).error:
        return None
    # In `marked`, each value is its own number in `places`, so the picker tells which is whose.
    regex, marked, places = [], [], list[_Place | None]()
    for n, piece in enumerate(pieces):
        if n % 2 and pieces[n + 1].lstrip().startswith(":"):
            regex.append(_literal(piece))
            marked.append(piece)
        elif n % 2:
            regex.append(_STRING)
            marked.append(str(len(places)))
            places.append(_Place(n))
        else:
            parts = _BARE_VALUE.split(piece)
            regex.append(_BARE.join(map(_literal, parts[::2])))
            for at in range(1, len(parts), 2):
                parts[at] = str(len(places))
                is_alone = len(parts) == 3
                places.append(_Place(n, (len(parts[0]), len(parts[2]))) if is_alone else None)
            marked.append("".join(parts))
    row = picker.decoded_row(0, '"'.join(marked))
    if row.error or any(mark and places[int(mark)] is None for mark in row.values):
        return None
    found = [places[int(mark)] if mark else None for mark in row.values]
    whole = '"'.join(regex)
    if not any(found) or len(whole) > 100 * _MOST_QUOTES:
        return None
    return Shape(f"^{whole}$", len(pieces), list(zip(picker.fields, found, strict=True)))


def _literal(text: str) -> str:
    """Lines are matched as bytes."""
    return escape(text) if text.isascii() else "".join(rf"\x{b:02x}" for b in text.encode())


def _bare(pieces: pa.Array, before: int, after: int) -> pa.Array:
    values = pc.binary_slice(pieces.view(pa.binary()), before, -after).view(pa.string())
    return unless(pc.equal(values, scalar("null")), values)


def _unescaped(text: pa.Array) -> pa.Array:
    if b"\\" not in text_bytes(text).to_pybytes():
        return text
    has_escape = pc.match_substring(text, "\\")
    decoded = json.loads('["' + '","'.join(text.filter(has_escape).to_pylist()) + '"]')
    return pc.replace_with_mask(text, has_escape, pa.array(decoded, pa.string()))
