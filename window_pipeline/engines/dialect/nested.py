"""Arrays, maps and structs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from window_pipeline.config.problems import choose_from
from window_pipeline.engines import sql
from window_pipeline.engines.dialect.casts import cast, unified
from window_pipeline.engines.dialect.values import (
    BINARY,
    BOOLEAN,
    DATE,
    INT,
    LONG,
    NULL,
    STRING,
    Value,
    bound,
    common,
    failing,
    filled,
    joined,
    map_type,
    plain,
    text,
    typed,
    unsupported,
)
from window_pipeline.engines.query_errors import QueryError

_NO_INDEX_0 = failing("This index starts at 1, not at 0.")
_NO_SUCH_INDEX = failing("An index is beyond the end of its array. Use get or try_element_at.")


def element_type(value: Value) -> pa.DataType:
    if not pa.types.is_list(value.type):
        raise QueryError(f"The SQL needs an array here, not a {value.type}.")
    return value.type.value_type


def member(value: Value, name: str) -> Value:
    """`value.name`: a struct's field, a map's entry, or that of every element of an array."""
    if pa.types.is_list(value.type):
        each = member(Value("element", element_type(value)), name)
        return Value(f"list_transform({value}, lambda element: {each})", pa.list_(each.type))
    if pa.types.is_map(value.type):
        return item(value, text(name))
    fields = list(value.type) if pa.types.is_struct(value.type) else []
    for field in fields:
        if field.name.lower() == name.lower():
            return Value(f"({value}).{sql.identifier(field.name)}", plain(field.type))
    remedy = choose_from(name, [field.name for field in fields], f"It is a {value.type}")
    raise QueryError(f"The SQL asks for a field {name!r} that is not there", remedy)


def item(value: Value, key: Value, *, first: int = 0, lenient: bool = False) -> Value:
    """`value[key]`. `first` is the index of an array's first element."""
    if pa.types.is_map(value.type):
        entry = f"map_extract_value({value}, {cast(key, plain(value.type.key_type))})"
        return Value(entry, plain(value.type.item_type))
    if isinstance(key.constant, str):
        return member(value, key.constant)
    kind, index = element_type(value), f"({cast(key, LONG)} + {1 - first})"
    outside = "NULL" if lenient else _NO_SUCH_INDEX
    if first:
        test = f"{{1}} = 0 THEN {_NO_INDEX_0} WHEN abs({{1}}) > len({{0}})"
    else:
        test = "{1} <= 0 OR {1} > len({0})"
    code = f"CASE WHEN {{0}} IS NULL THEN NULL WHEN {test} THEN {outside} ELSE ({{0}})[{{1}}] END"
    return Value(filled(code, value, index), kind)


def entries(value: Value) -> Value:
    keys, values = (element_type(_of_map(name, value)) for name in ("map_keys", "map_values"))
    return Value(f"map_entries({value})", pa.list_(pa.struct([("key", keys), ("value", values)])))


def named_struct(*pairs: Value) -> Value:
    fields = {
        str(name.constant): value for name, value in zip(pairs[::2], pairs[1::2], strict=False)
    }
    code = ", ".join(f"{sql.identifier(name)} := {value}" for name, value in fields.items())
    kind = pa.struct([(name, value.type) for name, value in fields.items()])
    return Value(f"struct_pack({code})", kind)


def _slice(array: Value, start: Value, length: Value) -> Value:
    element_type(array)
    first = f"(CASE WHEN {start} < 0 THEN len({array}) + {start} + 1 ELSE {start} END)"
    wrong = failing("slice takes a start other than 0, and a length of 0 or more.")
    last = f"CASE WHEN {first} > 0 THEN {first} + {length} - 1 ELSE 0 END"
    taken = f"list_slice({array}, {first}, {last})"
    is_null = f"{array} IS NULL OR {start} + {length} IS NULL"
    is_wrong = f"{start} = 0 OR {length} < 0"
    code = f"CASE WHEN {is_null} THEN NULL WHEN {is_wrong} THEN {wrong} ELSE {taken} END"
    return Value(code, array.type)


def _array(*values: Value) -> Value:
    kind = pa.list_(common(value.type for value in values))
    return typed(f"[{', '.join(map(str, unified(values)))}]", kind)


def _map(*pairs: Value) -> Value:
    keys, values = _array(*pairs[::2]), _array(*pairs[1::2])
    if not pairs:
        keys = values = cast(Value("[]", NULL), pa.list_(STRING))
    return Value(f"map({keys}, {values})", map_type(element_type(keys), element_type(values)))


def _contains(array: Value, value: Value) -> Value:
    kind = common([element_type(array), value.type])
    found = f"list_contains({cast(array, pa.list_(kind))}, {cast(value, kind)})"
    is_known = f"list_count({array}) = len({array})"
    return Value(
        f"CASE WHEN {found} OR {is_known} AND {value} IS NOT NULL THEN {found} END", BOOLEAN
    )


def _size(value: Value) -> Value:
    return typed(f"{'cardinality' if pa.types.is_map(value.type) else 'len'}({value})", INT)


def _of_map(name: str, value: Value) -> Value:
    if not pa.types.is_map(value.type):
        raise QueryError(f"The SQL needs a map here, not a {value.type}.")
    kind = value.type.key_type if name == "map_keys" else value.type.item_type
    return Value(f"{name}({value})", pa.list_(plain(kind)))


def _without_nulls(array: Value) -> Value:
    return Value(f"list_filter({array}, lambda element: element IS NOT NULL)", array.type)


def or_one_null(array: Value) -> str:
    return f"CASE WHEN len({array}) > 0 THEN {array} ELSE [NULL] END"


def _distinct(array: Value) -> Value:
    """Each keeps its first place, null too."""
    element_type(array)
    code = "list_filter(v.a, lambda element, place: list_position(v.a, element) = place)"
    return Value(bound(code, a=array), array.type)


def _with_element(
    code: str, array: Value, value: Value, result: pa.DataType | None = None
) -> Value:
    kind = pa.list_(common([element_type(array), value.type]))
    given = bound(code, a=cast(array, kind), x=cast(value, kind.value_type))
    return typed(given, result or kind)


def _of_two(code: str, left: Value, right: Value) -> Value:
    element_type(left)
    left, right = unified([left, right])
    both = bound(f"CASE WHEN v.a IS NOT NULL AND v.b IS NOT NULL THEN {code} END", a=left, b=right)
    return _distinct(Value(both, left.type))


def _reverse(value: Value) -> Value:
    if pa.types.is_list(value.type):
        return Value(f"({value})[:-:-1]", value.type)
    if value.type == BINARY:
        raise unsupported("reverse() of bytes", "Cast them to text")
    return Value(f"array_to_string(string_split({cast(value, STRING)}, '')[:-:-1], '')", STRING)


def _sequence(first: Value, last: Value, step: Value | None = None) -> Value:
    kind = common(value.type for value in (first, last, step or first))
    if kind == DATE and step is None:
        days = "INTERVAL 1 DAY * CASE WHEN v.a <= v.b THEN 1 ELSE -1 END"
        return typed(
            bound(f"generate_series(v.a, v.b, {days})", a=cast(first, kind), b=cast(last, kind)),
            pa.list_(kind),
        )
    if not (pa.types.is_integer(kind) or kind == NULL):
        raise unsupported("this sequence", "Count in whole numbers, or in dates with no step")
    wrong = failing("A sequence's step leads away from its end.")
    counted = "generate_series(v.a, v.b, v.s + (v.s = 0)::INTEGER)"
    is_wrong = "v.a <> v.b AND sign(v.b - v.a) <> sign(v.s)"
    code = f"CASE WHEN {is_wrong} THEN {wrong} ELSE {counted} END"
    by = step or f"CASE WHEN {first} <= {last} THEN 1 ELSE -1 END"
    return typed(bound(code, a=cast(first, LONG), b=cast(last, LONG), s=by), pa.list_(kind))


def _joined(array: Value, separator: Value, for_null: Value | None = None) -> Value:
    element_type(array)
    parts = "list_transform(v.a, lambda element: coalesce(element, v.n))" if for_null else "v.a"
    code = _IF_GIVEN.format(joined(parts, "v.x"))
    if for_null:
        code = f"CASE WHEN v.n IS NOT NULL THEN {code} END"
    texts, between = cast(array, pa.list_(STRING)), cast(separator, STRING)
    return typed(bound(code, a=texts, x=between, n=for_null or "''"), STRING)


def _sorted(array: Value, ascends: Value | None = None) -> Value:
    if ascends and not isinstance(ascends.constant, bool):
        raise unsupported("an order that is computed", "Write true or false")
    order = "'DESC', 'NULLS LAST'" if ascends and not ascends.constant else "'ASC', 'NULLS FIRST'"
    return Value(f"list_sort({array}, {order})", array.type)


def _map_of(keys: Value, values: Value) -> Value:
    return Value(f"map({keys}, {values})", map_type(element_type(keys), element_type(values)))


def _map_of_entries(pairs: Value) -> Value:
    kind = element_type(pairs)
    if not (pa.types.is_struct(kind) and len(kind) == 2):
        raise QueryError(f"The SQL needs pairs here, not {kind}.")
    code = "CASE WHEN list_count(v.a) = len(v.a) THEN map_from_entries(v.a) END"
    return Value(bound(code, a=pairs), map_type(kind[0].type, kind[1].type))


def _flattened(arrays: Value) -> Value:
    element_type(Value("", element_type(arrays)))
    code = "CASE WHEN list_count(v.a) = len(v.a) THEN flatten(v.a) END"
    return Value(bound(code, a=arrays), element_type(arrays))


def _inserted(array: Value, place: Value, value: Value) -> Value:
    """A place beyond either end is reached with nulls."""
    kind = pa.list_(common([element_type(array), value.type]))
    code = (
        f"CASE WHEN v.a IS NULL THEN NULL WHEN v.n = 0 THEN {_NO_INDEX_0} "
        "WHEN v.n > 0 THEN list_resize(v.a, v.n - 1) || [v.x] || v.a[v.n:] WHEN v.n < 0 THEN "
        "(list_resize(v.a[:-:-1], -v.n - 1) || [v.x] || (v.a[:-:-1])[-v.n:])[:-:-1] END"
    )
    given = {"a": cast(array, kind), "n": cast(place, INT), "x": cast(value, kind.value_type)}
    return Value(bound(code, **given), kind)


def _overlap(left: Value, right: Value) -> Value:
    element_type(left)
    left, right = unified([left, right])
    code = (
        "CASE WHEN v.a IS NULL OR v.b IS NULL THEN NULL WHEN list_has_any(v.a, v.b) THEN true "
        "WHEN least(len(v.a), len(v.b)) = 0 OR list_count(v.a || v.b) = len(v.a || v.b) "
        "THEN false END"
    )
    return Value(bound(code, a=left, b=right), BOOLEAN)


_IF_GIVEN = "CASE WHEN v.a IS NOT NULL AND v.x IS NOT NULL THEN {} END"
_IN_BOTH = "list_filter(v.a, lambda element: list_position(v.b, element) IS {} NULL)"

NESTED_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "array": _array,
    "slice": _slice,
    "map": _map,
    "named_struct": named_struct,
    "array_contains": _contains,
    **dict.fromkeys(("size", "cardinality", "array_size"), _size),
    "get": lambda array, index: item(array, index, lenient=True),
    "element_at": lambda value, key: item(value, key, first=1),
    "try_element_at": lambda value, key: item(value, key, first=1, lenient=True),
    "array_join": _joined,
    "array_compact": _without_nulls,
    "array_max": lambda array: typed(f"list_max({array})", element_type(array)),
    "array_min": lambda array: typed(f"list_min({array})", element_type(array)),
    "sort_array": _sorted,
    "array_sort": lambda array: Value(f"list_sort({array}, 'ASC', 'NULLS LAST')", array.type),
    "map_keys": lambda value: _of_map("map_keys", value),
    "map_values": lambda value: _of_map("map_values", value),
    "map_entries": entries,
    "map_from_arrays": _map_of,
    "map_from_entries": _map_of_entries,
    "map_concat": lambda first, *rest: _map_of_entries(
        Value(
            " || ".join(str(entries(one)) for one in unified([first, *rest])), entries(first).type
        )
    ),
    "flatten": _flattened,
    "array_insert": _inserted,
    "array_repeat": lambda value, count: Value(
        bound("list_transform(range(v.n), lambda place: v.x)", x=value, n=cast(count, INT)),
        pa.list_(value.type),
    ),
    "arrays_overlap": _overlap,
    "array_distinct": _distinct,
    "array_union": partial(_of_two, "list_concat(v.a, v.b)"),
    "array_intersect": partial(_of_two, _IN_BOTH.format("NOT")),
    "array_except": partial(_of_two, _IN_BOTH.format("")),
    "array_append": lambda array, value: _with_element("v.a || [v.x]", array, value),
    "array_prepend": lambda array, value: _with_element("[v.x] || v.a", array, value),
    "array_position": lambda array, value: _with_element(
        _IF_GIVEN.format("coalesce(list_position(v.a, v.x), 0)"), array, value, LONG
    ),
    "array_remove": lambda array, value: _with_element(
        _IF_GIVEN.format("list_filter(v.a, lambda element: element IS DISTINCT FROM v.x)"),
        array,
        value,
    ),
    "map_contains_key": lambda value, key: _contains(_of_map("map_keys", value), key),
    "reverse": _reverse,
    "sequence": _sequence,
    "explode_outer": lambda array: Value(f"unnest({or_one_null(array)})", element_type(array)),
    "explode": lambda array: Value(f"unnest({array})", element_type(array)),
}
