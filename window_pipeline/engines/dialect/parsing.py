"""Reads a query, and checks that it names nothing but its inputs. This loads no engine."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import sqlglot
from sqlglot import exp
from sqlglot.dialects.spark import Spark
from sqlglot.errors import OptimizeError, ParseError, SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.parsers.spark import SparkParser

from window_pipeline.config.problems import choose_from
from window_pipeline.engines.query_errors import QueryError
from window_pipeline.engines.sql import spark_identifier

logging.getLogger("sqlglot").setLevel(logging.ERROR)

_OWN_SYNTAX = ("CAST", "TRY_CAST", "EXTRACT", "POSITION", "SUBSTRING", "TRIM", "OVERLAY")
# With these a query could run any Java method, or name a table in a string.
_WAYS_OUT = ("reflect", "try_reflect", "java_method", "identifier")
_WITH_A_UNIT = ("datediff", "date_diff", "timestampdiff", "dateadd", "date_add", "timestampadd")
"""Given three arguments, the first is a word such as DAY, and no column."""


class _Parser(SparkParser):
    """Keeps each call under Spark's name for it, with Spark's arguments."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: SparkParser.FUNCTION_PARSERS[name] for name in _OWN_SYNTAX
    } | {"SUBSTR": SparkParser.FUNCTION_PARSERS["SUBSTRING"]}
    NO_PAREN_FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        "CASE": SparkParser.NO_PAREN_FUNCTION_PARSERS["CASE"]
    }
    ARRAY_CONSTRUCTORS: ClassVar[dict[str, Any]] = {}
    STRICT_CAST = True


def parse_query(text: str, views: Collection[str] | None) -> exp.Query:
    """Raise QueryError unless `text` is one query that reads only `views` (None: any name)."""
    dialect = Spark()
    try:
        parsed = _Parser(dialect=dialect).parse(dialect.tokenize(text), text)
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        place = f"line {first.get('line', 1)}, near {first.get('highlight', '')!r}"
        raise QueryError(f"The SQL cannot be read at its {place}", "Check the syntax.") from None
    except (SqlglotError, RecursionError):
        raise QueryError("The SQL cannot be read", "Check its quotes and brackets.") from None
    statements = [s for s in parsed if s is not None and not isinstance(s, exp.Semicolon)]
    query = statements[0] if len(statements) == 1 else None
    if isinstance(query, exp.Values):
        query = exp.select("*").from_(query)
    if not isinstance(query, exp.Query) or query.find(exp.Into, exp.DML, exp.DDL):
        raise QueryError("The SQL must be one SELECT", "A transformer changes no table by itself.")
    for call in query.find_all(exp.Anonymous):
        if call.name.lower() in _WAYS_OUT:
            raise QueryError(
                f"{call.name}() reaches beyond the inputs", "Use a Python transformer."
            )
        is_of_units = call.name.lower() in _WITH_A_UNIT and len(call.expressions) == 3
        if is_of_units and isinstance(unit := call.expressions[0], exp.Column):
            unit.replace(exp.Literal.string(unit.name))
    if query.find(exp.QueryTransform, exp.Placeholder, exp.Parameter):
        raise QueryError("The SQL holds a parameter or a script", "Use %{name} with `options`.")
    for name in tables_of(query):
        if views is not None and name not in {view.lower() for view in views}:
            remedy = choose_from(
                name, (v for v in views if not v.endswith("_sdltemp")), "It has none"
            )
            raise QueryError(f"The SQL reads {name!r}, which is not among its inputs", remedy)
    return query


def looks_across_rows(text: str) -> bool:
    """Whether a query may aggregate, join, rank or limit. True for one that cannot be read."""
    try:
        query = sqlglot.parse_one(text, read="spark")
    except (SqlglotError, RecursionError):
        return True
    across = (exp.AggFunc, exp.Group, exp.Window, exp.Distinct, exp.Limit, exp.Join, exp.Pivot)
    has_one_table = len(list(query.find_all(exp.Table))) <= 1
    return not has_one_table or query.find(*across, exp.Anonymous) is not None


def require_distinct(names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise QueryError(f"The result gives two columns the name {twice[0]!r}", "Rename one.")


def tables_of(query: exp.Query) -> list[str]:
    """In lower case, without the names that the query defines itself."""
    for table in query.find_all(exp.Table):
        if table.db or not isinstance(table.this, exp.Identifier):
            raise QueryError(
                f"The SQL reads {table.sql('spark')}, but it can see only its inputs",
                "Declare that as a data object, and name it as an input.",
            )
    lowered = query.copy()
    for identifier in lowered.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
    try:
        scopes = traverse_scope(lowered)
        sources = [source for scope in scopes for _, source in scope.selected_sources.values()]
    except OptimizeError as error:
        raise QueryError("The SQL is ambiguous", f"{error}.") from None
    return list(dict.fromkeys(item.name for item in sources if isinstance(item, exp.Table)))


def resolved(query: exp.Query, columns: Mapping[str, Sequence[str]]) -> tuple[exp.Query, list[str]]:
    """The query with every column in lower case and tied to its table; and its result's names."""
    from window_pipeline.engines.dialect import aliases, pivots

    pivots.expand(query, lambda rows: resolved(rows, columns)[1])
    spellings = {name.lower(): name for names in columns.values() for name in names}
    for alias in reversed(list(query.find_all(exp.Alias, exp.TableAlias))):
        names = alias.columns if isinstance(alias, exp.TableAlias) else [alias.args["alias"]]
        spellings |= {name.name.lower(): name.name for name in names}
    for select in list(query.selects):
        if not (isinstance(select, exp.Alias | exp.Column | exp.Dot) or select.is_star):
            name = select.sql("spark", normalize_functions="lower").replace("count(*)", "count(1)")
            select.replace(exp.alias_(select.copy(), name, quoted=True))
    spellings |= {name.lower(): name for name in query.named_selects}
    schema: dict[str, object] = {
        spark_identifier(view): {spark_identifier(name): "unknown" for name in names}
        for view, names in columns.items()
    }
    aliases.park(query)
    try:
        query = qualify(query, dialect="spark", schema=schema, sql=None)
    except SqlglotError as error:
        if found := re.search(r"Column '(.*?)' could not|Unknown column: (.*)", str(error)):
            name = (found[1] or found[2]).strip('"`')
            known = [column for names in columns.values() for column in names]
            if any(column.lower() == name for column in known):
                remedy = "Put its table's name before it"
            else:
                remedy = choose_from(name, dict.fromkeys(known))
            raise QueryError(f"The SQL's column {name!r} is unknown or ambiguous", remedy) from None
        raise QueryError("The SQL cannot be resolved", f"{error}.") from None
    aliases.unpark(query)
    return query, [spellings.get(name, name) for name in query.named_selects]
