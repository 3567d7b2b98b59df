"""Whether a name in HAVING or ORDER BY is an input's column or an alias, by Spark's rules.

SQLGlot decides otherwise. So those clauses wait in WHERE, where a column comes first, while it ties
columns to their tables, and a name that means an alias is marked as one.
"""

from __future__ import annotations

from sqlglot import exp

from window_pipeline.engines.dialect.aggregates import AGGREGATES

_ALIAS, _PARKED = "_wp_alias", "_wp_parked"


def park(query: exp.Query) -> None:
    for select in list(query.find_all(exp.Select)):
        aliases = {one.alias.lower() for one in select.selects if isinstance(one, exp.Alias)}
        if not aliases or not (clauses := _clauses(select)):
            continue
        group = select.args.get("group")
        keys = (
            {one.name.lower() for one in group.expressions if isinstance(one, exp.Column)}
            if group
            else set()
        )
        for clause in clauses:
            names = aliases - keys if isinstance(clause, exp.Having) else aliases
            for column in list(clause.find_all(exp.Column)):
                is_own = column.parent_select is select and not column.table
                if is_own and column.name.lower() in names and not _is_aggregated(column, clause):
                    column.replace(
                        exp.Anonymous(
                            this=_ALIAS, expressions=[exp.Literal.string(column.name.lower())]
                        )
                    )
        where = select.args.get("where")
        parts = [where.this if where else exp.Null(), *(clause.this for clause in clauses)]
        for number, clause in enumerate(clauses):
            clause.set("this", exp.Var(this=f"{_PARKED}{number}"))
        select.set("where", exp.Where(this=exp.Anonymous(this=_PARKED, expressions=parts)))
        select.meta[_PARKED] = where is not None


def unpark(query: exp.Query) -> None:
    # Inner queries first, since an alias's expression is copied.
    for select in reversed([one for one in query.find_all(exp.Select) if _PARKED in one.meta]):
        where, *parts = select.args["where"].this.expressions
        select.set("where", exp.Where(this=where) if select.meta.pop(_PARKED) else None)
        meanings = {one.alias_or_name.lower(): one.unalias() for one in select.selects}
        for clause, part in zip(_clauses(select), parts, strict=True):
            clause.set("this", part)
            for call in [one for one in clause.find_all(exp.Anonymous) if one.name == _ALIAS]:
                call.replace(exp.Paren(this=meanings[call.expressions[0].name].copy()))


def _clauses(select: exp.Select) -> list[exp.Expr]:
    """HAVING, and the keys of ORDER BY that are more than a name or a position."""
    order = select.args["order"].expressions if select.args.get("order") else []
    computed = [key for key in order if not isinstance(key.this, exp.Column | exp.Literal)]
    return [*filter(None, [select.args.get("having")]), *computed]


def _is_aggregated(node: exp.Expr, clause: exp.Expr) -> bool:
    while node.parent and node is not clause:
        node = node.parent
        is_call = isinstance(node, exp.Anonymous) and node.name.lower() in AGGREGATES
        if is_call or isinstance(node, exp.Filter):
            return True
    return False
