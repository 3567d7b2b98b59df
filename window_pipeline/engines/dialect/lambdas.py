"""The functions that take a function, such as `transform(prices, x -> x * 2)`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.nested import element_type, entries
from window_pipeline.engines.dialect.values import BOOLEAN, INT, NULL, Value, map_type, unsupported
from window_pipeline.engines.query_errors import QueryError


@dataclass(frozen=True)
class Lambda:
    parameter: str
    """A name for DuckDB's own lambda, which no lambda around this one has."""
    count: int
    body: Callable[[Sequence[Value]], Value]

    def __call__(self, *arguments: Value) -> Value:
        if self.count != len(arguments):
            raise QueryError(f"A lambda takes {self.count} values here, and gets {len(arguments)}.")
        return self.body(arguments)


def _over_elements(array: Value, function: Lambda) -> tuple[str, Value]:
    name = function.parameter
    given = [Value(name, element_type(array)), Value(f"CAST({name}_at - 1 AS INTEGER)", INT)]
    return f"lambda {name}, {name}_at:", function(*given[: function.count])


def _transform(array: Value, function: Lambda) -> Value:
    head, body = _over_elements(array, function)
    return Value(f"list_transform({array}, {head} {body})", pa.list_(body.type))


def _filter(array: Value, function: Lambda) -> Value:
    head, body = _over_elements(array, function)
    return Value(f"list_filter({array}, {head} {body})", array.type)


def _decided(decisive: str, array: Value, function: Lambda) -> Value:
    each = _transform(array, function)
    found, is_known = f"list_contains({each}, {decisive})", f"list_count({each}) = len({array})"
    code = f"CASE WHEN {found} THEN {decisive} WHEN {is_known} THEN NOT {decisive} END"
    return Value(code, BOOLEAN)


def _zip(left: Value, right: Value, function: Lambda) -> Value:
    name = function.parameter
    body = function(*(Value(f"{name}[{n}]", element_type(a)) for n, a in ((1, left), (2, right))))
    code = f"list_transform(list_zip({left}, {right}), lambda {name}: {body})"
    is_given = f"{left} IS NOT NULL AND {right} IS NOT NULL"
    return Value(f"CASE WHEN {is_given} THEN {code} END", pa.list_(body.type))


def _reduce(array: Value, start: Value, step: Lambda, finish: Lambda | None = None) -> Value:
    name = step.parameter
    body = step(Value(f"{name}.total", start.type), Value(f"{name}_next.one", element_type(array)))
    if body.type not in (start.type, NULL) and NULL not in (start.type, element_type(array)):
        raise unsupported("a lambda that changes its total's type", "Cast its result and the start")
    # DuckDB wants the total and the elements to be of one type.
    wrap = f"struct_pack(total := {start}, one := {{}})"
    items = f"list_transform([NULL] || {array}, lambda {name}: {wrap.replace('{}', name)})"
    then = f"struct_pack(total := {body}, one := {name}.one)"
    total = f"list_reduce({items}, lambda {name}, {name}_next: {then}).total"
    result = finish(Value(name, start.type)) if finish else Value(name, start.type)
    code = f"list_transform([{total}], lambda {name}: {result})[1]"
    return Value(f"CASE WHEN {array} IS NOT NULL THEN {code} END", result.type)


def _over_entries(changes: str, mapping: Value, function: Lambda) -> Value:
    name, pairs = function.parameter, entries(mapping)
    parts = {f.name: Value(f"{name}.{f.name}", f.type) for f in element_type(pairs)}
    body = function(*parts.values())
    if changes not in parts:
        kept = f"list_filter({pairs}, lambda {name}: {cast(body, BOOLEAN)})"
        return Value(f"map_from_entries({kept})", mapping.type)
    key, value = (parts | {changes: body}).values()
    changed = f"list_transform({pairs}, lambda {name}: ({key}, {value}))"
    return Value(f"map_from_entries({changed})", map_type(key.type, value.type))


WITH_LAMBDAS: dict[str, tuple[int, Callable[..., Value]]] = {
    # How many values come before the lambdas, and the function.
    "transform": (1, _transform),
    "filter": (1, _filter),
    "exists": (1, partial(_decided, "true")),
    "forall": (1, partial(_decided, "false")),
    "zip_with": (2, _zip),
    **dict.fromkeys(("aggregate", "reduce"), (2, _reduce)),
    "map_filter": (1, partial(_over_entries, "")),
    "transform_keys": (1, partial(_over_entries, "key")),
    "transform_values": (1, partial(_over_entries, "value")),
}
