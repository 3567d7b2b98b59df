"""Which input columns each column of a query's result is made from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage
from sqlglot.optimizer.scope import build_scope

from window_pipeline.engines.dialect.parsing import parse_query, resolved
from window_pipeline.engines.query_errors import QueryError


def origins(text: str, views: Mapping[str, Sequence[str]]) -> dict[str, set[tuple[str, str]]]:
    """Result column to (view, column), all in lower case. Empty for SQL that only Spark reads."""
    try:
        query, _ = resolved(parse_query(text, views), views)
        scope = build_scope(query)
        return {
            name: {
                (node.expression.name, exp.to_column(node.name, dialect="spark").name)
                for node in lineage(
                    exp.column(name, quoted=True),
                    query,
                    schema={},
                    dialect="spark",
                    scope=scope,
                    trim_selects=False,
                    copy=False,
                ).walk()
                if isinstance(node.expression, exp.Table)
            }
            for name in query.named_selects
        }
    except (QueryError, SqlglotError):
        return {}
