"""Column types: those of Spark, held as Arrow's."""

from __future__ import annotations

import pyarrow as pa

from window_pipeline.config.data.ddl import Type, parse_columns

INSTANT = pa.timestamp("us", "UTC")

_PLAIN = {
    "string": pa.string(),
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": INSTANT,
    "timestamp_ntz": pa.timestamp("us"),
    "binary": pa.binary(),
}
_NAMES = {kind: name for name, kind in _PLAIN.items()}
_STORED_AS = {
    **dict.fromkeys((pa.large_string(), pa.string_view(), pa.uuid()), pa.string()),
    **dict.fromkeys((pa.large_binary(), pa.binary_view()), pa.binary()),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


def schema_of(ddl: str) -> pa.Schema:
    return pa.schema([(column.name, _arrow(column.type)) for column in parse_columns(ddl)])


def _arrow(kind: Type) -> pa.DataType:
    inner = [(child.name, _arrow(child.type)) for child in kind.children]
    match kind.name:
        case "decimal":
            return pa.decimal128(*kind.digits)
        case "array":
            return pa.list_(inner[0][1])
        case "map":
            return pa.map_(inner[0][1], inner[1][1])
        case "struct":
            return pa.struct(inner)
    return _PLAIN[kind.name]


def name_of(kind: pa.DataType) -> str:
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    return _NAMES.get(kind, str(kind))


def plain(kind: pa.DataType, unknown: pa.DataType | None = None) -> pa.DataType:
    """One form for each type. That of a column of nulls becomes `unknown`, if given."""
    if pa.types.is_null(kind):
        return unknown or kind
    if pa.types.is_dictionary(kind):
        return plain(kind.value_type, unknown)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_decimal(kind) and kind.precision <= 38:
        return pa.decimal128(kind.precision, kind.scale)
    if pa.types.is_map(kind):
        return pa.map_(plain(kind.key_type, unknown), plain(kind.item_type, unknown))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, plain(field.type, unknown)) for field in kind])
    if pa.types.is_nested(kind) and hasattr(kind, "value_type"):
        return pa.list_(plain(kind.value_type, unknown))
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    if isinstance(kind, pa.BaseExtensionType) and kind != pa.uuid():
        return plain(kind.storage_type, unknown)
    return _STORED_AS.get(kind, kind)


def plain_schema(schema: pa.Schema, unknown: pa.DataType | None = None) -> pa.Schema:
    return pa.schema([(field.name, plain(field.type, unknown)) for field in schema])


def is_exact(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def fits(given: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether a value of one type is the same value in the other, if it is in range there."""
    if given == wanted or pa.types.is_null(given):
        return True
    if pa.types.is_struct(given) and pa.types.is_struct(wanted):
        fields = {field.name: field.type for field in wanted}
        return all(f.name in fields and fits(f.type, fields[f.name]) for f in given)
    if pa.types.is_map(given) and pa.types.is_map(wanted):
        return fits(given.key_type, wanted.key_type) and fits(given.item_type, wanted.item_type)
    if pa.types.is_list(given) and pa.types.is_list(wanted):
        return fits(given.value_type, wanted.value_type)
    if wanted == pa.float64():
        return bool(pa.types.is_integer(given) or pa.types.is_floating(given))
    are_moments = pa.types.is_timestamp(given) and pa.types.is_timestamp(wanted)
    return bool(are_moments or (is_exact(given) and is_exact(wanted)))


def widest(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """A type for the values of both, if there is one."""
    if pa.types.is_null(one) or pa.types.is_null(other) or one == other:
        return other if pa.types.is_null(one) else one
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        fields = {field.name: field.type for field in one}
        for field in other:
            fields[field.name] = widest(fields.get(field.name, pa.null()), field.type)
        return None if any(kind is None for kind in fields.values()) else pa.struct(fields)
    if pa.types.is_list(one) and pa.types.is_list(other):
        inner = widest(one.value_type, other.value_type)
        return None if inner is None else pa.list_(inner)
    if pa.types.is_integer(one) and pa.types.is_integer(other):
        return max(one, other, key=lambda kind: kind.bit_width)
    if is_exact(one) and is_exact(other):
        return pa.decimal128(38, max(getattr(kind, "scale", 0) for kind in (one, other)))
    if all(is_exact(kind) or pa.types.is_floating(kind) for kind in (one, other)):
        return pa.float64()
    return INSTANT if pa.types.is_timestamp(one) and pa.types.is_timestamp(other) else None
