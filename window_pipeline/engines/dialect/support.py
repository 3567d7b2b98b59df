"""What the embedded engine would refuse in a query, found without running it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa
from sqlglot import exp

from window_pipeline.engines.dialect.expressions import Translator
from window_pipeline.engines.dialect.parsing import parse_query
from window_pipeline.engines.dialect.queries import refuse_clauses, translated
from window_pipeline.engines.dialect.values import NULL, UnsupportedError, Value
from window_pipeline.engines.query_errors import QueryError

_UNKNOWN = Value("NULL", NULL)


def check_supported(text: str, views: Mapping[str, pa.Schema] | None) -> pa.Schema | None:
    """Raise UnsupportedError, and nothing else. Return the result's columns, if they are known.

    Without `views`, what is refused only for some types of column is not found.
    """
    try:
        if views is not None:
            return pa.schema(translated(text, views)[1])
    except UnsupportedError:
        raise
    except QueryError:
        # A table may have more columns than its `schema` declares.
        pass
    with _only_refusals():
        query = parse_query(text, None)
        refuse_clauses(query)
        translate = _Untyped(lambda _: NULL, lambda _: _UNKNOWN)
        for node in _expressions(query):
            translate(node)
    return None


class _Untyped(Translator):
    """An expression with a column in it is of no known type, whatever stands beside that."""

    def __call__(self, node: exp.Expr) -> Value:
        value = _UNKNOWN
        with _only_refusals():
            if not isinstance(node, exp.Identifier):
                value = super().__call__(node)
        return _UNKNOWN if node.find(exp.Identifier, exp.Select, exp.Star) else value


def _expressions(query: exp.Query) -> Iterator[exp.Expr]:
    for node in query.walk():
        if isinstance(node, exp.Select):
            yield from (one.unalias() for one in node.selects if not one.is_star)
        elif isinstance(node, exp.Where | exp.Having | exp.Qualify | exp.Ordered | exp.Lambda):
            yield node.this
        elif isinstance(node, exp.Join) and node.args.get("on"):
            yield node.args["on"]
        elif isinstance(node, exp.Group):
            sets = exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple
            yield from (key for key in node.expressions if not isinstance(key, sets))
        elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Anonymous):
            yield node.this


@contextmanager
def _only_refusals() -> Iterator[None]:
    try:
        yield
    except UnsupportedError:
        raise
    except QueryError:
        pass
