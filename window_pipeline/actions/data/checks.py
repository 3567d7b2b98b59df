"""What `validate` can tell of one data action and the data objects that it names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from window_pipeline.actions.data.settings import WINDOW_RECORDS, DataActionSettings
from window_pipeline.actions.data.streaming_checks import check_streaming
from window_pipeline.actions.data.user_code import check_expression
from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.data import execution_modes as modes
from window_pipeline.config.data.data_objects import DataObject
from window_pipeline.config.data.streaming import SparkStreaming
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project

_MODE = "executionMode"


def shared_columns(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """The leading partition columns that both have."""
    pairs = zip(first, second, strict=False)
    return [a for a, _ in takewhile(lambda pair: pair[0].lower() == pair[1].lower(), pairs)]


def check_action(
    action: DataActionSettings, profile: Profile, project: Project
) -> Iterator[Finding]:
    faults = list(_references(action, profile, project))
    yield from faults
    yield from _conditions(action)
    if not faults:
        try:
            action.engine(project)
        except Invalid as error:
            # A fault in the project's own engine is reported once, at the settings.
            if not error.finding.path or getattr(action, "engine_connection_id", None):
                yield error.finding
        known = project.data_objects
        own = () if profile.is_feed else WINDOW_RECORDS
        inputs = [known[name] for name in action.reads() if name not in own]
        yield from _mode(action, inputs, [known[name] for name in action.writes()], project)
        if isinstance(action.mode, SparkStreaming):
            yield from check_streaming(action, action.mode, profile, project)


def _references(
    action: DataActionSettings, profile: Profile, project: Project
) -> Iterator[Finding]:
    own = () if profile.is_feed else WINDOW_RECORDS
    for name, path in action.references():
        found, is_output = project.data_objects.get(name), str(path[0]).startswith("output")
        if name in own:
            if not str(path[0]).startswith("input") or action.needs == "files":
                yield Finding(path, f"a window's {name} can only be read, as rows", "Use a COPY")
        elif found is None:
            remedy = choose_from(name, [*project.data_objects, *own], "Add it to `dataObjects`")
            if name in WINDOW_RECORDS:
                remedy = "A feed has no window: have the window's chain copy them to a data object"
            yield Finding(path, f"there is no data object {name!r}", remedy)
        elif action.needs == "rows" and not found.holds_rows:
            remedy = "Copy its files to a CSV, JSON or PARQUET object with FILE_TRANSFER"
            yield Finding(path, f"{name!r} is of type {found.type}, which has no rows", remedy)
        elif action.needs == "rows" and is_output and not found.takes_rows:
            remedy = "Write CSV, JSON, AVRO or PARQUET, or send records with a file spec"
            yield Finding(path, f"{name!r} is of type {found.type}, which is only read", remedy)
        elif action.needs == "files" and not found.holds_files:
            yield Finding(path, f"{name!r} is a table, which has no files", "Use a COPY")
        elif is_output and getattr(action, "merges", False) and not found.primary_key:
            remedy = "Make it a DELTA, ICEBERG or DATABASE table with `table.primaryKey`"
            yield Finding(path, f"{name!r} has no key to merge by", remedy)


def _conditions(action: DataActionSettings) -> Iterator[Finding]:
    if condition := action.execution_condition:
        path = ("executionCondition", "expression")
        yield from check_expression(condition.expression, *path)
        # An id that is not there gives null, which would skip the action for ever.
        for name in re.findall(r"""(?i)inputSubFeeds\[\s*['"](.*?)['"]""", condition.expression):
            if name not in action.reads():
                yield Finding(path, f"{name!r} is not an input", choose_from(name, action.reads()))
    if action.fail_condition:
        yield from check_expression(action.fail_condition, "metricsFailCondition")
        for name in re.findall(r"(?i)dataObjectId\s*==?\s*'(.*?)'", action.fail_condition):
            if name not in action.writes():
                remedy = choose_from(name, action.writes())
                yield Finding(("metricsFailCondition",), f"{name!r} is not an output", remedy)
    if isinstance(mode := action.mode, modes.PartitionDiff):
        for key, expression in (
            ("applyCondition", mode.apply_condition),
            ("failCondition", mode.fail_condition),
            ("selectExpression", mode.select_expression),
            ("selectAdditionalInputExpression", mode.select_additional_input_expression),
            *(("failConditions", one.expression) for one in mode.fail_conditions),
        ):
            yield from check_expression(expression, _MODE, key) if expression else ()


def _mode(
    action: DataActionSettings,
    inputs: list[DataObject],
    outputs: list[DataObject],
    project: Project,
) -> Iterator[Finding]:
    mode, (main_input, main_output) = action.mode, action.main_ids
    mains = [one for one in inputs if main_input in (None, one.id)]
    targets = [one for one in outputs if main_output in (None, one.id)]
    if other := getattr(mode, "alternative_output_id", None):
        if other not in project.data_objects:
            remedy = choose_from(other, project.data_objects)
            yield Finding((_MODE, "alternativeOutputId"), f"there is no {other!r}", remedy)
            return
        targets = [project.data_objects[other]]
    if action.removes_input and not any(one.holds_files for one in mains):
        yield Finding(("deleteDataAfterRead",), "its input has no files", "Remove it")
    match mode:
        case modes.PartitionDiff() if mains and targets:
            source, target = (max(s, key=lambda o: len(o.partitions)) for s in (mains, targets))
            shared = shared_columns(source.partitions, target.partitions)
            if len(shared) < (mode.partition_col_nb or 1):
                cause = f"{source.id!r} and {target.id!r} share too few leading partition columns"
                yield Finding((_MODE,), cause, "Begin the `partitions` of both alike")
        case modes.PartitionDiff():
            yield Finding((_MODE,), "a window's records have no partitions", "Remove the mode")
        case modes.DataFrameIncremental() if action.needs != "rows":
            yield Finding((_MODE,), "this mode compares rows", "Use FILE_INCREMENTAL_MOVE")
        case modes.StateIncremental() if not any(one.has_watermark for one in inputs):
            remedy = "Read files, DELTA, ICEBERG, or DATABASE with `incrementalOutputExpr`"
            yield Finding((_MODE,), "no input can tell what is new", remedy)
        case modes.FileIncrementalMove() if not (mains and all(o.holds_files for o in mains)):
            yield Finding(
                (_MODE,), "the main input has no files", "Set `mainInputId` to one that has"
            )
