"""Finds SQL that the engine would refuse, and Scala that does not compile, before any write."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

import pyarrow as pa

from window_pipeline.actions.data import user_code
from window_pipeline.actions.data.scala_code import compile_errors
from window_pipeline.actions.data.settings import DataActionSettings
from window_pipeline.config.base import Finding, KeyPath
from window_pipeline.config.data import transformers as kinds
from window_pipeline.config.data.connections import EmbeddedConnection
from window_pipeline.config.data.data_objects import RowFile
from window_pipeline.config.environment import has_variable
from window_pipeline.config.project import Project
from window_pipeline.engines.dialect.support import check_supported
from window_pipeline.engines.query_errors import QueryError
from window_pipeline.tables.schemas import declared_columns
from window_pipeline.tables.types import schema_of

Frames = dict[str, pa.Schema | None]
"""By name. None where the columns are not known before the run."""

_EXPRESSION_KEYS = re.compile(
    r"(?i).*(condition|expression|predicate|clause)|additional(Derived)?Columns"
    r"|insertValuesOverride|runtimeOptions"
)
_OF_THE_RUN = {
    "executionCondition",
    "executionMode",
    "metricsFailCondition",
    "additionalColumns",
    "runtimeOptions",
}
"""These are worked out on the embedded engine, whichever the action has."""


def unsupported_sql(
    action: DataActionSettings, project: Project, files: Mapping[str, str]
) -> Iterator[Finding]:
    """Paths start at the action's `config`. `files` has the text of each that it names."""
    is_embedded = isinstance(action.engine(project), EmbeddedConnection)
    for path, expression in _expressions(action.model_dump(mode="json", by_alias=True)):
        if is_embedded or _OF_THE_RUN.intersection(path):
            yield from _check(f"SELECT ({expression}\n)", None, path)[1]
    if not is_embedded:
        yield from compile_errors(action, project, files)
        return
    for name in filter(project.data_objects.__contains__, action.writes()):
        checks = project.data_objects[name].model_dump(
            mode="json",
            by_alias=True,
            include={"constraints", "expectations"},
            serialize_as_any=True,
        )
        for _, expression in _expressions(checks):
            for found in _check(f"SELECT ({expression}\n)", None, ())[1]:
                yield Finding((), f"in a check of {name!r}, {found.cause}", found.remedy)
    inputs = (*action.reads(), *getattr(action, "own_inputs", ()))
    frames = {name: _declared(project, name) for name in inputs}
    for index, transformer in enumerate(getattr(action, "steps", ())):
        for finding in _follow(transformer, frames, files):
            yield finding.under("transformers", index)


def _follow(transformer: object, frames: Frames, files: Mapping[str, str]) -> Iterator[Finding]:
    """Check the transformer's queries, and bring `frames` to what it leaves."""
    if isinstance(transformer, kinds.Wrapper):
        for name in transformer.sub_feeds_to_apply:
            own = {name: frames.get(name)}
            yield from (
                f.under("transformer") for f in _follow(transformer.transformer, own, files)
            )
            frames |= own
    elif isinstance(transformer, kinds.Sql | kinds.ManySql):
        computed = dict.fromkeys(transformer.runtime_options, "0")
        for path, text in user_code.queries_of(transformer, files).items():
            try:
                query = user_code.filled(text, list(frames), transformer.options, computed)
            except QueryError:
                query = ""
            columns, found = _check(query, _views(frames), path)
            # A value that only the run knows may be a pattern or a unit.
            yield from (one for one in found if not computed or "the function" in one.cause)
            frames[str(path[1]) if path[1:] else next(iter(frames))] = None if computed else columns
    elif not isinstance(transformer, kinds.Filter | kinds.Deduplicate):
        frames |= dict.fromkeys(frames)


def _check(
    query: str, views: Mapping[str, pa.Schema] | None, path: KeyPath
) -> tuple[pa.Schema | None, list[Finding]]:
    try:
        return (None if has_variable(query) else check_supported(query, views)), []
    except QueryError as error:
        return None, [user_code.as_finding(path, error)]


def _views(frames: Frames) -> dict[str, pa.Schema]:
    known = {name: schema for name, schema in frames.items() if schema is not None}
    return {view: schema for name, schema in known.items() for view in user_code.views_of(name)}


def _declared(project: Project, name: str) -> pa.Schema | None:
    """Only files are read as their `schema` says. A table has the columns that it has."""
    settings = project.data_objects.get(name)
    if not (isinstance(settings, RowFile) and settings.ddl):
        return None
    declared = schema_of(settings.ddl)
    return pa.schema(
        [*declared, *((n, pa.string()) for n, _ in declared_columns(settings)[len(declared) :])]
    )


def _expressions(
    node: object, path: KeyPath = (), is_sql: bool = False
) -> Iterator[tuple[KeyPath, str]]:
    """Each text under a key that holds SQL expressions."""
    if isinstance(node, str) and is_sql and path[-1] != "description":
        yield path, re.sub(r"(?i)\s+desc\s*$", "", node)
    elif isinstance(node, list):
        for index, item in enumerate(node):
            yield from _expressions(item, (*path, index), is_sql)
    elif isinstance(node, dict) and path[-1:] not in [("options",), ("code",), ("files",)]:
        for key, item in node.items():
            yield from _expressions(
                item, (*path, key), is_sql or bool(_EXPRESSION_KEYS.fullmatch(key))
            )
