"""Capitals, where one letter becomes several."""

from __future__ import annotations

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

_BETWEEN_WORDS = re.compile(r"([\s,./-]+)")


def upper(text: pa.Array) -> pa.Array:
    """Arrow gives one letter for one, and so makes ẞ of ß, which few encodings have."""
    capitals = pc.ascii_upper(text)
    is_foreign = pc.invert(pc.string_is_ascii(text))
    if not is_foreign.true_count:
        return capitals
    foreign = [value.upper() for value in text.filter(is_foreign).to_pylist()]
    return pc.replace_with_mask(capitals, is_foreign, pa.array(foreign, pa.string()))


def keeping_capitals(spell: Callable[[str], str], text: str) -> str:
    """`spell` sees one letter at a time, so by itself it makes ZhUKOV of ЖУКОВ."""
    if _is_in_capitals(text):
        return spell(text).upper()
    words = _BETWEEN_WORDS.split(text)
    return "".join(spell(word).upper() if _is_in_capitals(word) else spell(word) for word in words)


def _is_in_capitals(text: str) -> bool:
    # People leave ß as it is among capitals.
    return text.replace("ß", "").isupper() and sum(map(str.isupper, text)) > 1
