"""Warns of SQL that looks across rows, in a step that sees only an increment of them."""

from __future__ import annotations

from collections.abc import Iterator

from window_pipeline.actions.data.increments import (
    Increments,
    Node,
    Part,
    Write,
    appends,
    is_history,
    removes,
    write_of,
)
from window_pipeline.actions.data.user_code import filled_queries, views_of
from window_pipeline.config.base import Finding
from window_pipeline.config.data import execution_modes as modes
from window_pipeline.config.data.streaming import SparkStreaming
from window_pipeline.config.project import Project


def partial_totals(increments: Increments, project: Project, node: Node) -> Iterator[Finding]:
    action, followed = node.config, increments.followed(node)
    is_told = action.mode or followed or increments.handed(node) or removes(action)
    part = followed.part if followed else increments.part(node)
    # A stream keeps its totals, and a step that reads its own output can add to them.
    own_inputs = getattr(action, "own_inputs", ())
    remembers = isinstance(action.mode, SparkStreaming) or bool(own_inputs)
    if not (is_told and part) or remembers or is_history(action):
        return
    in_part = [followed.name] if followed else node.filtered
    whole = {v.lower() for name in action.reads() if name not in in_part for v in views_of(name)}
    partitions = _whole_partitions(increments, project, node) if part is Part.PARTITIONS else set()
    for output in increments.outputs(node):
        merges = write_of(action, output) is Write.MERGES
        if not (merges or appends(action, output)):
            continue
        key = {name.lower() for name in getattr(output, "primary_key", ())} if merges else None
        for made, query in filled_queries(getattr(action, "steps", ()), project):
            if made != output.id and made in action.writes():
                continue
            if what := _across_increments(query, whole, partitions, key):
                cause = (
                    f"each load takes only the new {part}, so its {what} sees only those, and "
                    f"{output.id!r} gets a result for each increment"
                )
                remedy = "Set `executionMode: {type: PROCESS_ALL}`" + (
                    "" if merges else " and `saveMode: Overwrite`"
                )
                if partitions:
                    remedy += f", or group by {', '.join(sorted(partitions))} too"
                yield Finding(("config", "transformers"), cause, remedy, True)
                break


def _across_increments(
    query: str, whole: set[str], partitions: set[str], key: set[str] | None
) -> str | None:
    """What in the query would give another result for all rows at once. `key` is a merge's."""
    from window_pipeline.engines.dialect.across_rows import Kind, groupings

    for kind, columns in groupings(query, whole):
        if partitions and ("*" in columns or partitions <= columns):
            continue
        # A merge keeps one row for each key anyway.
        picks_one = kind is Kind.ROW_NUMBER and set(columns) == key
        if key is not None and (kind is Kind.DISTINCT or picks_one):
            continue
        return kind
    return None


def _whole_partitions(increments: Increments, project: Project, node: Node) -> set[str]:
    """The columns by which the partitions that the step gets were chosen."""
    known, mode = project.data_objects, node.config.mode
    inputs = [known[name] for name in node.filtered if name in known]
    columns = [c.lower() for c in max((one.partitions for one in inputs), key=len, default=())]
    if isinstance(mode, modes.PartitionDiff):
        other = known.get(mode.alternative_output_id or "")
        targets = [other] if other else increments.outputs(node)
        shared = {column.lower() for target in targets for column in target.partitions}
        return set([column for column in columns if column in shared][: mode.partition_col_nb])
    for writer in reversed(node.earlier):
        is_read = not set(writer.config.writes()).isdisjoint(node.filtered)
        if is_read and increments.part(writer) is Part.PARTITIONS:
            return set(columns) & _whole_partitions(increments, project, writer)
    return set(columns)
