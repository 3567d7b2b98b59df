"""Arrow to pandas and back, for Python transformers."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from window_pipeline.engines.dialect.values import plain
from window_pipeline.errors import PipelineError


def to_pandas(table: pa.Table) -> Any:
    """On Arrow's types, so money stays decimal and a whole number with a null stays whole."""
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def from_pandas(value: Any, like: Sequence[pa.Schema]) -> pa.Table:
    if isinstance(value, pd.DataFrame):
        only_counts = not any(value.index.names) and pd.api.types.is_integer_dtype(value.index)
        value = _as_arrow(value.reset_index(drop=only_counts))
    if not isinstance(value, pa.Table):
        raise PipelineError(
            f"The Python transformer gave a {type(value).__name__}. Give a pandas DataFrame."
        )
    before = {field.name: field.type for schema in like for field in schema}
    columns = [_typed(value[name], before.get(name)) for name in value.column_names]
    return pa.table(columns, names=value.column_names)


def _as_arrow(frame: Any) -> pa.Table:
    levels = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
    names = ["_".join(filter(None, map(str, name))) for name in levels]
    if len({name.lower() for name in names}) < len(names):
        raise PipelineError("The Python transformer gave two columns one name. Rename one.")
    columns = []
    for name, (_, series) in zip(names, frame.items(), strict=True):
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            raise PipelineError(
                f"The Python transformer's column {name!r} mixes types. Give it one."
            ) from None
    return pa.table(columns, names=names)


def _typed(column: pa.ChunkedArray, before: pa.DataType | None) -> pa.ChunkedArray:
    """pandas guesses a type from the values, which would change it from one load to the next."""
    kind, types = column.type, pa.types
    if before and (types.is_null(kind) or (types.is_decimal(kind) and types.is_decimal(before))):
        with suppress(pa.ArrowInvalid):
            return column.cast(before)
    if types.is_decimal(kind):
        return column.cast(pa.decimal128(38, kind.scale))
    return column.cast(pa.string() if types.is_null(kind) else plain(kind), safe=False)
