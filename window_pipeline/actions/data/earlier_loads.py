"""Stops an Append that would start from nothing in a table that may have its input already."""

from __future__ import annotations

from collections.abc import Collection

from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.increments import appends
from window_pipeline.actions.data.refresh import rebuild_advice
from window_pipeline.actions.data.settings import WINDOW_RECORDS
from window_pipeline.actions.data.watermarks import Feeding, Rule, Watermarks
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Dataset, Files, Rows, Selection


def require_accounted_for(
    data_step: DataStep, source: str, put_away: Collection[str] | None = None
) -> None:
    """`put_away` has the files to load, for a step that keeps no watermark and removes them."""
    watermarks = Watermarks(data_step)
    for target in data_step.action.writes():
        output = data_step.project.data_objects[target]
        if data_step.is_refresh or not appends(data_step.action, output):
            continue
        rule = watermarks.last_rule(source, target)
        if put_away and rule is Rule.PUT_AWAY:
            continue
        if not put_away and rule is not Rule.OTHER and watermarks.counts(source, target):
            continue
        if not data_step.dataset(target, Rows).has_rows():
            continue
        feedings = watermarks.feedings(target)
        if put_away and any(one[:3] == (source, target, Rule.PUT_AWAY) for one in feedings):
            continue
        for earlier in feedings:
            if earlier.rule is Rule.PUT_AWAY or _is_another(data_step, earlier, source, target):
                continue
            if not put_away or _may_cover(data_step, earlier, source, put_away):
                raise PipelineError(_message(data_step, earlier, source, target, bool(put_away)))


def _is_another(data_step: DataStep, earlier: Feeding, source: str, target: str) -> bool:
    """Whether that load surely came from some other input than `source`."""
    name = earlier.source
    if name == source:
        return False
    if name not in data_step.project.data_objects:
        return name in WINDOW_RECORDS
    if any(name in node.config.reads() for node in data_step.increments.writers(target)):
        return True
    return data_step.dataset(name, Dataset).location != data_step.dataset(source, Dataset).location


def _may_cover(data_step: DataStep, earlier: Feeding, source: str, paths: Collection[str]) -> bool:
    if earlier.rule is not Rule.WATERMARK or not isinstance(earlier.state, list):
        return True
    loaded = Selection(files=list(paths), state=(None, earlier.state))
    return bool(data_step.dataset(source, Files).files(loaded))


def _message(
    data_step: DataStep, earlier: Feeding, source: str, target: str, puts_away: bool
) -> str:
    if earlier.source != source:
        how = f"from {earlier.source}, which may be {source} under another id"
        undo = f"Put the id back, or if they are two inputs keep {earlier.source} declared."
    elif earlier.target != target:
        how, undo = f"from {source} when its id was {earlier.target}", "Put the id back."
    else:
        how, undo = f"from {source} in another `executionMode`", "Put the mode back."
    if puts_away:
        remedy = (
            "Or bring it up to date under DATA_OBJECT_STATE_INCREMENTAL, and move the loaded "
            f"files out of {source} before the change."
        )
    else:
        remedy = rebuild_advice(data_step.node, "Or rebuild") or f"Or give {target} a new `path`."
    return (
        f"{target} has rows that were loaded {how}, so it could get them twice. "
        f"Nothing was written. {undo} {remedy}"
    )
