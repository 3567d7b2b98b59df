"""Fitting a load's columns to those of its target. Names match in any letter case."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from uuid import UUID

import pyarrow as pa

from window_pipeline.config.data.data_objects import RowObject
from window_pipeline.config.data.ddl import parse_columns
from window_pipeline.engines.spilling import gathered
from window_pipeline.errors import PipelineError
from window_pipeline.tables.types import fits, name_of, plain, plain_schema, schema_of


def field_named(schema: pa.Schema, name: str) -> pa.Field | None:
    return next((field for field in schema if field.name.lower() == name.lower()), None)


def required(schema: pa.Schema, names: Iterable[str], owner: str, key: str) -> list[str]:
    """The columns that a key of the configuration names, as `schema` spells them."""
    found = []
    for name in names:
        if (field := field_named(schema, name)) is None:
            raise PipelineError(
                f"The rows of {owner!r} have no column {name!r}, which `{key}` names. "
                f"Use one of: {', '.join(schema.names)}."
            )
        found.append(field.name)
    return found


def without(schema: pa.Schema, names: Collection[str | None]) -> pa.Schema:
    unwanted = {name.lower() for name in names if name}
    return pa.schema([field for field in schema if field.name.lower() not in unwanted])


def require_minimum(settings: RowObject, schema: pa.Schema) -> None:
    for field in schema_of(settings.schema_min) if settings.schema_min else ():
        (name,) = required(schema, [field.name], settings.id, "schemaMin")
        _require_fit(settings.id, schema.field(name), field)


def evolved(
    owner: str, stored: pa.Schema | None, given: pa.Schema, refusal: str | None
) -> pa.Schema:
    """The columns after a load. With `refusal`, which is a remedy, they must stay as they are."""
    if len({name.lower() for name in given.names}) < len(given):
        raise PipelineError(f"Two columns for {owner!r} have one name. Rename one of them.")
    if stored is None:
        return plain_schema(given, pa.string())
    added, gone = without(given, stored.names), without(stored, given.names)
    if refusal and (added or gone):
        differences = [f"{name!r} is new" for name in added.names]
        differences += [f"{name!r} is missing" for name in gone.names]
        raise PipelineError(
            f"The columns differ from those of {owner!r}: {', '.join(differences)}. {refusal}."
        )
    for field in given:
        if wanted := field_named(stored, field.name):
            _require_fit(owner, field, wanted)
    return pa.schema([*stored, *plain_schema(added, pa.string())])


def _require_fit(owner: str, given: pa.Field, wanted: pa.Field) -> None:
    if not fits(plain(given.type), wanted.type):
        raise PipelineError(
            f"Column {wanted.name!r} of {owner!r} must be {name_of(wanted.type)}, but the rows "
            f"have {name_of(plain(given.type))}. Cast it, or declare the input's `schema`."
        )


def conformed(owner: str, batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Exactly these columns, null where the batch lacks one. No value is rounded or cut."""
    given = dict(zip(map(str.lower, batch.schema.names), batch.columns, strict=True))
    columns = []
    for field in schema:
        values = given.get(field.name.lower())
        try:
            columns.append(
                pa.nulls(len(batch), field.type) if values is None else cast(values, field.type)
            )
        except pa.ArrowException:
            raise PipelineError(
                f"A value does not fit column {field.name!r} of {owner!r}, which is "
                f"{name_of(field.type)}. Round or cast it. To widen a table's column, set "
                "`allowSchemaEvolution`, or rebuild the table with `run FEED --full-refresh`."
            ) from None
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type == kind:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    if values.type == pa.uuid():
        keys = values.storage.to_pylist()
        values = pa.array([key and str(UUID(bytes=key)) for key in keys], pa.string())
    if pa.types.is_integer(values.type) and pa.types.is_decimal(kind):
        # Arrow goes by the integer's type, not by its value.
        values = values.cast(pa.decimal128(38, 0))
    return values.cast(kind)


def require_values(settings: RowObject, rows: pa.Table | pa.RecordBatch) -> None:
    for column in parse_columns(settings.ddl) if settings.ddl else ():
        field = field_named(rows.schema, column.name)
        if column.is_required and field and rows[field.name].null_count:
            raise PipelineError(
                f"Column {column.name!r} of {settings.id!r} is NOT NULL, but a row has no value "
                "there. Fill it in, or filter the row out."
            )


def held(owner: str, batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """All rows, conformed before anything is written."""
    return gathered(schema, (conformed(owner, batch, schema) for batch in batches))
