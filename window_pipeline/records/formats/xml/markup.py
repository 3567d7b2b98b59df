"""Columns of text to columns of markup. A null is an element that is left out."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import joined, scalar, unless
from window_pipeline.records.rules.faults import Faults

# White space is escaped too: a parser would change it, and a record keeps to one line.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"} | {
    space: f"&#{ord(space)};" for space in "\t\n\r\x85\u2028"
}
_FORBIDDEN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"


def reject_forbidden(text: pa.Array, field: str, faults: Faults) -> None:
    reason = "holds a control character, which XML cannot hold"
    faults.reject(pc.match_substring_regex(text, _FORBIDDEN), field, reason)


def escaped(text: pa.Array) -> pa.Array:
    if pc.match_substring_regex(text, f"[{''.join(_ESCAPES)}]").true_count:
        for character, escape in _ESCAPES.items():
            text = pc.replace_substring(text, character, escape)
    return text


def escaped_text(text: str) -> str:
    return text.translate(str.maketrans(_ESCAPES))


def together(*parts: pa.Array) -> pa.Array:
    """Those that are not null, end to end. Null where all are."""
    if len(parts) == 1:
        return parts[0]
    text = pc.binary_join_element_wise(*parts, scalar(""), null_handling="replace")
    return unless(pc.equal(text, scalar("")), text)


def branch(path: str, *content: pa.Array) -> pa.Array:
    """Markup inside the elements that `path` names, as in `Acct/Id`."""
    names = path.split("/")
    opening = "".join(f"<{name}>" for name in names)
    return joined(opening, together(*content), "".join(f"</{name}>" for name in reversed(names)))


def leaf(path: str, text: pa.Array) -> pa.Array:
    return branch(path, escaped(text))
