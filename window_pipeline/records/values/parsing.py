"""The parser of each field type."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import pyarrow as pa

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values import codes
from window_pipeline.records.values.dates import DateParser
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.numbers import NumberParser

Parser = Callable[[pa.Array, Faults, Habits], pa.Array]
"""Text to values. Null stays null, and what is rejected becomes null."""

PLAIN_NUMBER = "0.0"

_CODES = {
    FieldType.STRING: codes.string,
    FieldType.BOOLEAN: codes.boolean,
    FieldType.ALPHANUMERIC: codes.alphanumeric,
    FieldType.ENUM: codes.enum,
    FieldType.ROUTING_NUMBER: codes.routing_number,
    FieldType.ABA: codes.routing_number,
    FieldType.ACCOUNT_NUMBER: codes.account_number,
}


def parser_of(field: FieldSpec, patterns: Sequence[str]) -> Parser:
    if field.type.is_number:
        return NumberParser(field, patterns[0] if patterns else None)
    if field.type.is_temporal:
        return DateParser(field, patterns)
    parse = _CODES[field.type]
    return lambda text, faults, habits: parse(field, text, faults)
