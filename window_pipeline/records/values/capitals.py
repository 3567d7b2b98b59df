"""Capitals, where one letter becomes several."""

from __future__ import annotations

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import is_ascii

_BETWEEN_WORDS = re.compile(r"([\s,./-]+)")


def upper(text: pa.Array) -> pa.Array:
    """One letter for one, so ß becomes ẞ. Stored keys are spelt so, and must go on matching."""
    return pc.ascii_upper(text) if is_ascii(text) else pc.utf8_upper(text)


def keeping_capitals(spell: Callable[[str], str], text: str) -> str:
    """`spell` sees one letter at a time, so by itself it makes ZhUKOV of ЖУКОВ."""
    if _is_in_capitals(text):
        return spell(text).upper()
    words = _BETWEEN_WORDS.split(text)
    return "".join(spell(word).upper() if _is_in_capitals(word) else spell(word) for word in words)


def _is_in_capitals(text: str) -> bool:
    # People leave ß as it is among capitals.
    return text.replace("ß", "").isupper() and sum(map(str.isupper, text)) > 1
