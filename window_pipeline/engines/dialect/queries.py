"""A whole query to DuckDB: each SELECT in turn, from the innermost out."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import pyarrow as pa
from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from window_pipeline.engines import sql
from window_pipeline.engines.dialect import pivots
from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.expressions import Translator
from window_pipeline.engines.dialect.nested import element_type, or_one_null
from window_pipeline.engines.dialect.parsing import parse_query, require_distinct, resolved
from window_pipeline.engines.dialect.values import Value, common, plain, unsupported
from window_pipeline.engines.query_errors import QueryError

Columns = list[tuple[str, pa.DataType]]

_REFUSED = {
    exp.TableSample: "TABLESAMPLE",
    exp.Version: "time travel",
    exp.Collate: "COLLATE",
}
# They arrange rows among Spark's workers, and change none.
_LAYOUT_CLAUSES = ("hint", "cluster", "distribute", "sort")


def to_duckdb(text: str, views: Mapping[str, pa.Schema], *, lenient: bool = False) -> str:
    return translated(text, views, lenient=lenient)[0]


def refuse_clauses(query: exp.Query) -> None:
    if node := query.find(*_REFUSED):
        raise unsupported(_REFUSED[type(node)])
    for pivot in query.find_all(exp.Pivot):
        pivots.check(pivot)
    if any(clause.recursive for clause in query.find_all(exp.With)):
        raise unsupported("WITH RECURSIVE")


def translated(
    text: str, views: Mapping[str, pa.Schema], *, lenient: bool = False
) -> tuple[str, Columns]:
    """The query for DuckDB, and the columns of its result."""
    query = parse_query(text, views)
    refuse_clauses(query)
    query, names = resolved(query, {name: schema.names for name, schema in views.items()})
    require_distinct(names)
    translation = _Translation(views, lenient)
    try:
        for scope in traverse_scope(query):
            translation.rewrite(scope)
        body = _written(query)
    except SqlglotError as error:
        raise unsupported(f"this query ({error})") from None
    columns = [(name, kind) for name, (_, kind) in zip(names, _columns_of(query), strict=True)]
    return f"SELECT * FROM ({body}) AS result({', '.join(map(sql.identifier, names))})", columns


def _written(node: exp.Expr) -> str:
    return node.sql("duckdb", unsupported_level=ErrorLevel.RAISE, comments=False)


class _Translation:
    def __init__(self, views: Mapping[str, pa.Schema], lenient: bool) -> None:
        self._lenient = lenient
        self._views = {
            name.lower(): [(field.name.lower(), plain(field.type)) for field in schema]
            for name, schema in views.items()
        }

    def rewrite(self, scope: Scope) -> None:
        node = scope.expression
        if isinstance(node, exp.Select):
            self._select(node, self._translator(scope))
        elif isinstance(node, exp.SetOperation):
            self._set_operation(node)
        if isinstance(node, exp.Select | exp.SetOperation):
            self._order(node, self._translator(scope))

    def _translator(self, scope: Scope) -> Translator:
        def subquery(node: exp.Expr) -> Value:
            return Value(f"({_written(node.unnest())})", _columns_of(node)[0][1])

        return Translator(partial(self._column_type, scope), subquery, self._lenient)

    def _column_type(self, scope: Scope, column: exp.Column) -> pa.DataType:
        if not column.table:
            columns = scope.expression.meta.get("columns", [])
        else:
            outer: Scope | None = scope
            while outer and column.table not in outer.sources:
                outer = outer.parent
            columns = self._source_columns(outer, column.table) if outer else []
        if column.name not in dict(columns):
            raise QueryError(f"The SQL's column {column.name!r} is unknown", "Check its name.")
        return dict(columns)[column.name]

    def _source_columns(self, scope: Scope, name: str) -> Columns:
        source = scope.sources[name]
        if isinstance(source, exp.Table):
            return self._views[source.name]
        node = source.expression
        if "columns" not in node.meta:
            self._generated_rows(node, self._translator(scope))
        return _columns_of(node)

    def _generated_rows(self, node: exp.Expr, translate: Translator) -> None:
        """VALUES, and LATERAL VIEW explode."""
        call = node.this
        if isinstance(node, exp.Values):
            rows = [[translate(cell) for cell in row.expressions] for row in node.expressions]
            kinds = [common(cell.type for cell in column) for column in zip(*rows, strict=False)]
            for row, cells in zip(node.expressions, rows, strict=True):
                cast_cells = (cast(cell, kind) for cell, kind in zip(cells, kinds, strict=False))
                row.set("expressions", [exp.Var(this=cell.sql) for cell in cast_cells])
        elif isinstance(call, exp.Anonymous) and call.name.lower() in ("explode", "explode_outer"):
            array = translate(call.expressions[0])
            kinds, code = [element_type(array)], array.sql
            if node.args.get("outer") or call.name.lower() == "explode_outer":
                code = or_one_null(array)
            node.set("this", exp.Var(this=f"unnest({code})"))
        else:
            raise unsupported(f"`{node.sql('spark')}`")
        node.meta["columns"] = list(zip(node.alias_column_names, kinds, strict=False))

    def _select(self, node: exp.Select, translate: Translator) -> None:
        for generator in (*node.args.get("laterals", ()), *_joined(node)):
            if isinstance(generator, exp.UDTF) and "columns" not in generator.meta:
                self._generated_rows(generator, translate)
        values = [translate(select.unalias()) for select in node.selects]
        names = [select.alias_or_name for select in node.selects]
        node.meta["columns"] = [(name, v.type) for name, v in zip(names, values, strict=True)]
        for clause in filter(None, map(node.args.get, ("where", "having", "qualify"))):
            clause.set("this", exp.Var(this=translate.test(clause.this).sql))
        for join in node.args.get("joins") or ():
            if join.args.get("on"):
                join.set("on", exp.Var(this=translate.test(join.args["on"]).sql))
        for window in node.args.get("windows") or ():
            translate.rewrite_window(window, node)
        if group := node.args.get("group"):
            _group_keys(group, translate)
        node.set("expressions", [_aliased(v, name) for name, v in zip(names, values, strict=True)])
        for lateral in node.args.pop("laterals", None) or ():
            table = f"{lateral.this.name} AS {_written(lateral.args['alias'])}"
            node.append("joins", exp.Join(this=exp.Var(this=table), kind="CROSS"))

    def _set_operation(self, node: exp.SetOperation) -> None:
        sides = [_columns_of(side) for side in (node.this, node.expression)]
        if len(sides[0]) != len(sides[1]) or node.args.get("by_name"):
            raise QueryError(f"Both sides of {node.key.upper()} must list the same columns.")
        wanted = [(a[0], common([a[1], b[1]])) for a, b in zip(*sides, strict=True)]
        for side, columns in zip((node.this, node.expression), sides, strict=True):
            if [kind for _, kind in columns] != [kind for _, kind in wanted]:
                cells = (
                    _aliased(cast(Value(f"#{index + 1}", columns[index][1]), kind), name)
                    for index, (name, kind) in enumerate(wanted)
                )
                side.replace(exp.select(*cells).from_(exp.Subquery(this=side.copy())))
        node.meta["columns"] = wanted

    def _order(self, node: exp.Expr, translate: Translator) -> None:
        for ordered in node.args["order"].expressions if node.args.get("order") else ():
            if not ordered.this.is_int:
                ordered.set("this", translate.written(ordered.this))
        for clause in _LAYOUT_CLAUSES:
            node.set(clause, None)


def _joined(node: exp.Select) -> list[exp.Expr]:
    return [part.this for part in (node.args.get("from_"), *node.args.get("joins", ())) if part]


def _columns_of(node: exp.Expr) -> Columns:
    inner = node if "columns" in node.meta else node.unnest()
    if "columns" not in inner.meta:
        raise unsupported(f"`{node.sql('spark')}`")
    return list(inner.meta["columns"])


def _aliased(value: Value, name: str) -> exp.Expr:
    return exp.Alias(this=exp.Var(this=value.sql), alias=exp.to_identifier(name, quoted=True))


def _group_keys(node: exp.Expr, translate: Translator) -> None:
    for key in list(node.iter_expressions()):
        if isinstance(key, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            _group_keys(key, translate)
        elif not key.is_int:
            key.replace(translate.written(key))
