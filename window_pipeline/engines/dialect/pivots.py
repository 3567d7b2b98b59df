"""PIVOT, as the aggregates with a filter that it stands for."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from window_pipeline.engines.dialect.values import unsupported

_ADDED = {"sum", "avg", "mean"}


def check(pivot: exp.Pivot) -> None:
    """Beside an aggregate that gives text, Spark counts a missing value as 0, and not as null."""
    calls = [one.unalias() for one in pivot.expressions]
    names = {one.name.lower() if isinstance(one, exp.Anonymous) else "" for one in calls}
    source, fields = pivot.parent, pivot.fields
    if (
        pivot.unpivot
        or not (names <= {*_ADDED, "count"} or names <= {*_ADDED, "min", "max"})
        or (len(calls) > 1 and not all(one.alias for one in pivot.expressions))
        or not (len(fields) == 1 and isinstance(fields[0].this, exp.Column))
        or not all(
            isinstance(_value(one), exp.Literal | exp.Boolean) for one in fields[0].expressions
        )
        or not (source and isinstance(source.parent, exp.From) and len(source.args["pivots"]) == 1)
    ):
        raise unsupported(
            "this PIVOT or UNPIVOT",
            "Pivot one column on literals, with sum and avg and either count or min and max, "
            "and name each of several",
        )


def expand(query: exp.Query, names_of: Callable[[exp.Query], Sequence[str]]) -> None:
    """`names_of` gives the columns of a query."""
    while found := [one for one in query.find_all(exp.Pivot, bfs=False) if _is_first(one)]:
        check(pivot := found[0])
        source, (field,) = pivot.parent, pivot.fields
        if source is None:
            return
        rows = source.copy()
        rows.set("pivots", None)
        used = {column.name.lower() for column in pivot.find_all(exp.Column)}
        keys = [
            exp.column(name, quoted=True)
            for name in names_of(_alone(rows, source))
            if name.lower() not in used
        ]
        cells = [
            _cell(field.this, value, aggregate, has_suffix=len(pivot.expressions) > 1)
            for value in field.expressions
            for aggregate in pivot.expressions
        ]
        grouped = exp.select(*keys, *cells).from_(rows)
        grouped = grouped.group_by(*(key.copy() for key in keys)) if keys else grouped
        source.replace(grouped.subquery(pivot.alias or "pivoted"))


def _is_first(pivot: exp.Pivot) -> bool:
    """Whether no other stands in its input, or in a WITH query that this may read."""
    source = pivot.parent
    inner = [source, *_visible(source)] if source else []
    return all(
        other is pivot
        for node in inner
        for other in node.find_all(exp.Pivot)
        if other.parent is not source or other is pivot
    )


def _visible(node: exp.Expr) -> list[exp.Expr]:
    """The WITH queries that a place can read, in their order."""
    found: list[exp.Expr] = []
    while parent := node.parent:
        if isinstance(parent, exp.With):
            found[:0] = parent.expressions[: node.index]
        elif isinstance(parent, exp.Query) and not isinstance(node, exp.With):
            found[:0] = parent.ctes
        node = parent
    return found


def _alone(rows: exp.Expr, place: exp.Expr) -> exp.Query:
    query = exp.select("*").from_(rows.copy())
    if visible := _visible(place):
        query.set("with_", exp.With(expressions=[one.copy() for one in visible]))
    return query


def _value(listed: exp.Expr) -> exp.Expr:
    return listed.this if isinstance(listed, exp.Alias) else listed


def _cell(column: exp.Expr, listed: exp.Expr, aggregate: exp.Expr, *, has_suffix: bool) -> exp.Expr:
    value = _value(listed)

    def filtered(call: exp.Expr) -> exp.Expr:
        return exp.Filter(this=call, expression=exp.Where(this=column.copy().eq(value.copy())))

    is_there = filtered(exp.Anonymous(this="count", expressions=[exp.Literal.number(1)])) > 0
    name = listed.alias or (
        str(value.this).lower() if isinstance(value, exp.Boolean) else value.name
    )
    cell = exp.case().when(is_there, filtered(aggregate.unalias().copy()))
    return exp.alias_(cell, f"{name}_{aggregate.alias}" if has_suffix else name, quoted=True)
