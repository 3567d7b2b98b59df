"""Finds where a query sets rows against each other, and by which columns. This loads no engine."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError


class Kind(StrEnum):
    GROUP = "GROUP BY"
    AGGREGATE = "aggregate"
    DISTINCT = "DISTINCT"
    ROW_NUMBER = "row_number()"
    WINDOW = "window function"


class Grouping(NamedTuple):
    kind: Kind
    columns: frozenset[str]
    """Rows that differ in one of these never meet. In lower case; `*` stands for all."""


def groupings(text: str, whole: Collection[str]) -> Iterator[Grouping]:
    """All but those over `whole` views alone. A query that cannot be read has none."""
    try:
        query = sqlglot.parse_one(text, read="spark")
    except (SqlglotError, RecursionError):
        return
    for select in query.find_all(exp.Select):
        tables = {table.name.lower() for table in select.find_all(exp.Table)}
        if not (tables and tables <= set(whole)):
            yield from _of_select(select)
    for union in query.find_all(exp.Union):
        if union.args.get("distinct"):
            yield Grouping(Kind.DISTINCT, _columns(union.selects))


def _of_select(select: exp.Select) -> Iterator[Grouping]:
    if group := select.args.get("group"):
        keys = select.selects if group.args.get("all") else group.expressions
        by_place = {str(place): one for place, one in enumerate(select.selects, 1)}
        named = (by_place.get(key.name, key) if key.is_int else key for key in keys)
        has_totals = group.find(exp.Rollup, exp.Cube, exp.GroupingSets)
        is_plain = not any(one.parent_select is select for one in select.find_all(exp.AggFunc))
        kind = Kind.DISTINCT if is_plain and not select.find(exp.Anonymous) else Kind.GROUP
        yield Grouping(kind, _columns(() if has_totals else named))
    elif any(
        call.parent_select is select
        and not isinstance(call.find_ancestor(exp.Window, exp.Select), exp.Window)
        for call in select.find_all(exp.AggFunc)
    ):
        yield Grouping(Kind.AGGREGATE, frozenset())
    if select.args.get("distinct"):
        yield Grouping(Kind.DISTINCT, _columns(select.selects))
    defined = {one.name.lower(): one for one in select.args.get("windows") or ()}
    for window in select.find_all(exp.Window):
        if window.parent_select is select and window.arg_key != "windows":
            keys = defined.get(window.alias.lower(), window).args.get("partition_by") or ()
            kind = Kind.ROW_NUMBER if isinstance(window.this, exp.RowNumber) else Kind.WINDOW
            yield Grouping(kind, _columns(keys))


def _columns(keys: Iterable[exp.Expr]) -> frozenset[str]:
    plain = (key.unalias() for key in keys)
    return frozenset(key.name.lower() for key in plain if isinstance(key, exp.Column | exp.Star))
