"""Text to the plain ASCII that a NACHA file holds."""

from __future__ import annotations

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import of_width, scalar, where
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values.capitals import keeping_capitals


def whole(text: pa.Array, field: str, width: int, faults: Faults) -> pa.Array:
    """A value that identifies something is written unchanged, or not at all."""
    reason = "holds a character that is not plain ASCII, and is never changed"
    faults.reject(_is_foreign(text), field, reason)
    reason = f"is longer than {width} characters, and is never shortened"
    faults.reject(pc.greater(pc.binary_length(text), scalar(width)), field, reason)
    return of_width(text, width)


def _is_foreign(text: pa.Array) -> pa.Array:
    data = np.frombuffer(text.buffers()[2] or b" ", np.uint8)
    if ord(" ") <= data.min() and data.max() <= ord("~"):
        return pa.repeat(scalar(False), len(text))
    return pc.invert(pc.ascii_is_printable(text))


def in_ascii(text: pa.Array, field: str, faults: Faults) -> pa.Array:
    is_foreign = _is_foreign(text)
    if not is_foreign.true_count:
        return text
    at = where(is_foreign)
    encoded = text.take(at).dictionary_encode()
    spelled = [_transliterated(value) for value in encoded.dictionary.to_pylist()]
    converted = pa.array(spelled, pa.string()).take(encoded.indices)
    faults.within(at).reject(converted.is_null(), field, "holds a character with no ASCII spelling")
    return pc.replace_with_mask(text, pc.fill_null(is_foreign, False), converted)


def _transliterated(text: str) -> str | None:
    try:
        return keeping_capitals(lambda part: part.translate(_SPELLINGS), text)
    except _NoSpelling:
        return None


class _NoSpelling(Exception):
    pass


class _Spellings(dict[int, str]):
    def __missing__(self, point: int) -> str:
        from anyascii import anyascii

        character = chr(point)
        category = unicodedata.category(character)
        spelling = " " if category == "Cc" or character.isspace() else anyascii(character)
        # Accents, joiners and silent letters have no spelling of their own, and need none.
        if not spelling and category[0] not in "ML" and category != "Cf":
            raise _NoSpelling
        self[point] = spelling
        return spelling


_SPELLINGS = _Spellings()
