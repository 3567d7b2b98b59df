"""Java's regular expressions on RE2, which reads some of them otherwise, or not at all."""

from __future__ import annotations

import re
from collections.abc import Sequence

from window_pipeline.config.base import Invalid
from window_pipeline.config.java_syntax import check_classes
from window_pipeline.engines import sql
from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.values import STRING, Value, failing, unsupported

_ESCAPED_OR_CLASS = re.compile(r"\\Q.*?(?:\\E|\Z)|\\[^1-9GZRXhHVvk]|\[(?:\\.|[^\]])*\]", re.DOTALL)
_JAVA_ONLY = re.compile(r"\(\?(?:[=!>]|<[=!]|[a-z]*[xuUd][a-z]*[:)])|\\.|[*+?}]\+")
_NESTED_CLASS = r"(^|[^\\])\[(\\.|[^\]\\])*(\[|&&)"
_REFUSAL = failing("A pattern nests or intersects character classes. Use the Spark engine.")


def with_checked_pattern(name: str, arguments: Sequence[Value]) -> Sequence[Value]:
    if not (name.startswith("regexp") or name in ("rlike", "split")) or len(arguments) < 2:
        return arguments
    value, pattern, *rest = arguments
    if not isinstance(pattern.constant, str):
        text = cast(pattern, STRING)
        is_nested = f"regexp_matches({text}, {sql.literal(_NESTED_CLASS)})"
        return [
            value,
            Value(f"CASE WHEN {is_nested} THEN {_REFUSAL} ELSE {text} END", STRING),
            *rest,
        ]
    try:
        check_classes(pattern.constant, allow_posix=False)
    except Invalid as error:
        raise unsupported("nested or intersected character classes", error.finding.remedy) from None
    if found := _JAVA_ONLY.search(_ESCAPED_OR_CLASS.sub("x", pattern.constant)):
        remedy = "Do without look-around, back references and possessive repeats"
        raise unsupported(f"`{found[0]}` in a regular expression", remedy)
    return arguments
