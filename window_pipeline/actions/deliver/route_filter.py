"""A destination's filter, as SQL over the events."""

from __future__ import annotations

from collections.abc import Iterable

from window_pipeline.config.spec import FieldSpec
from window_pipeline.records.expressions import Column, compile_condition


def compile_filter(text: str, fields: Iterable[FieldSpec]) -> str:
    columns = {field.name: Column.of_field(field.name, field.type, field.scale) for field in fields}
    return compile_condition(text, columns).sql
