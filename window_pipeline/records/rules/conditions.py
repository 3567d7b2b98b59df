"""Expressions over a record's fields."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from window_pipeline.config.base import Invalid
from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.records.rules.literals import digits_of

if TYPE_CHECKING:
    from window_pipeline.records.expressions import Column, Compiled

OWN_VALUE = "value"
CLOSING_DAY = "closingDay"
"""Any expression can use it, unless a field has that name."""


def compiled(
    text: str, fields: Iterable[FieldSpec], own: str | None, *, is_condition: bool
) -> Compiled:
    """Compile `text`, in which `value` stands for the field `own` unless a field has that name.

    The result's `fields` are the columns that its SQL reads.
    """
    from window_pipeline.records import expressions

    columns = {
        field.name: expressions.Column.of_field(field.name, field.type, _places(field))
        for field in fields
    }
    aliases = {OWN_VALUE: own} if own in columns and OWN_VALUE not in columns else {}
    columns |= {alias: columns[name] for alias, name in aliases.items() if name}
    constants = {} if CLOSING_DAY in columns else _constants()
    compile_text = expressions.compile_condition if is_condition else expressions.compile_expression
    try:
        result = compile_text(text, columns | constants)
    except expressions.ExpressionError as error:
        raise Invalid(error.cause, error.remedy) from None
    used = dict.fromkeys(
        aliases.get(name) or name for name in result.fields if name not in constants
    )
    return expressions.Compiled(result.sql, result.kind, tuple(used))


def compile_filter(text: str, fields: Iterable[FieldSpec]) -> str:
    """A destination's filter, as SQL over the events."""
    from window_pipeline.records.expressions import Column, compile_condition

    columns = {field.name: Column.of_field(field.name, field.type, field.scale) for field in fields}
    return compile_condition(text, _constants() | columns).sql


def _constants() -> dict[str, Column]:
    from window_pipeline.records.expressions import Column

    return {CLOSING_DAY: Column.of_field(CLOSING_DAY, FieldType.DATE, None)}


def _places(field: FieldSpec) -> int | None:
    return digits_of(field)[1] if field.type.is_number else None
