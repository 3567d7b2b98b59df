"""PARTITION_DIFF: the partitions that the output lacks, and those that have had late data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from window_pipeline.actions.data import late_data, retention, run_expressions
from window_pipeline.actions.data.checks import shared_columns
from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.increments import appends
from window_pipeline.actions.data.loads import Load, NothingToDoError
from window_pipeline.actions.data.user_code import is_row_by_row
from window_pipeline.actions.data.watermarks import Watermarks
from window_pipeline.config.data import execution_modes as modes
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Dataset, Selection
from window_pipeline.tables.files.partition_paths import is_among, narrowed

Partitions = list[dict[str, str]]


def missing_partitions(
    data_step: DataStep, mode: modes.PartitionDiff, load: Load, main: str
) -> None:
    facts = {
        "givenPartitionValues": run_expressions.partitions(load.partition_values),
        "isStartNode": pa.scalar(data_step.upstream[main].is_start),
    }
    applies = not load.partition_values
    if mode.apply_condition:
        applies = data_step.context.holds("applyCondition", mode.apply_condition, **facts)
    target = mode.alternative_output_id or data_step.main_output
    columns = shared_columns(data_step.partition_columns(main), data_step.partition_columns(target))
    columns = columns[: mode.partition_col_nb]
    there, here = (
        narrowed(data_step.dataset(name, Dataset).partitions(), columns) for name in (main, target)
    )
    if data_step.is_refresh:
        here = []
    loaded = _Loaded(data_step, main, [one for one in there if one in here], columns)
    if not applies:
        loaded.take_given(load)
        return
    late = loaded.late()
    missing = sorted((one for one in there if one not in here or one in late), key=_in_order)
    # What `maintain` drops must not come back.
    settings = data_step.project.data_objects[target]
    kept = retention.verdicts(data_step.embedded, settings, missing, data_step.step.firing.fired_at)
    missing = [one for one, is_kept in zip(missing, kept, strict=True) if is_kept is not False]
    chosen = missing if data_step.is_refresh else missing[: mode.nb_of_partition_values_per_run]
    facts["inputPartitionValues"] = run_expressions.partitions(there)
    facts["outputPartitionValues"] = run_expressions.partitions(here)

    def tell(values: Partitions) -> None:
        for side in ("", "Input", "Output"):
            facts[f"selected{side}PartitionValues"] = run_expressions.partitions(values)

    def ask(key: str, expression: str) -> Partitions:
        answer = data_step.context.value(key, expression, **facts)
        if not (pa.types.is_list(answer.type) and pa.types.is_map(answer.type.value_type)):
            raise PipelineError(f"{key} must give a list of maps, as selectedPartitionValues is.")
        return [{name: str(value) for name, value in one} for one in answer.as_py() or ()]

    tell(chosen)
    if mode.select_expression:
        tell(chosen := ask("selectExpression", mode.select_expression))
    if mode.select_additional_input_expression:
        key, expression = "selectAdditionalInputExpression", mode.select_additional_input_expression
        load.also_read = ask(key, expression)
    conditions = {one.expression: one.description for one in mode.fail_conditions}
    for expression, description in ({mode.fail_condition or "": None} | conditions).items():
        if expression and data_step.context.holds("failConditions", expression, **facts):
            raise PipelineError(f"The mode's fail condition is met: {description or expression}")
    if not chosen:
        raise NothingToDoError(f"{target} has every partition of {main}")
    load.partition_values = chosen
    loaded.take(load, is_all=all(one in chosen for one in missing))


class _Loaded:
    """What the output got of the partitions that it has, so that late data shows."""

    def __init__(
        self, data_step: DataStep, main: str, partitions: Partitions, columns: list[str]
    ) -> None:
        self._data_step, self._partitions, self._columns = data_step, partitions, columns
        self._source, self._target = data_step.dataset(main, Dataset), data_step.main_output
        outputs = (data_step.project.data_objects[name] for name in data_step.action.writes())
        self._appends = any(appends(data_step.action, output) for output in outputs)
        self._held: Partitions = []
        self._state: Any = None
        if self._source.settings.has_watermark:
            self._state = self._known_state()

    def late(self) -> Partitions:
        """The loaded partitions with new data that is safe to take. It reports the others."""
        data_step, source, changes = self._data_step, self._source, []
        if source.settings.has_watermark and self._partitions:
            state = (self._state, source.watermark(self._state))
            changes = source.changes(Selection(self._partitions, state=state))
        is_own = data_step.increments.is_overwritten(source.settings.id)
        if self._appends:
            # A total of the late rows alone would stand beside that of the earlier ones.
            is_apart = is_row_by_row(getattr(data_step.action, "steps", ()), data_step.project)
            why, held = (
                late_data.REWRITTEN,
                [c for c in changes if c.is_rewritten or not is_apart],
            )
        elif changes and data_step.increments.would_double(data_step.node):
            why, held = late_data.DOUBLED, changes
        else:
            why, held = (
                late_data.THINNED,
                [c for c in changes if c.has_lost_files and not is_own],
            )
        self._held = narrowed([change.values for change in held], self._columns)
        late_data.report(data_step, source.settings.id, self._target, self._held, [], why)
        changed = narrowed([change.values for change in changes], self._columns)
        return [one for one in changed if one not in self._held]

    def take_given(self, load: Load) -> None:
        """A partition that the run names is loaded again. An Append gets only what it lacks."""
        if self._appends and load.partition_values:
            self.late()
            load.partition_values = [
                one for one in load.partition_values if not is_among(one, self._held)
            ]
            if not load.partition_values:
                raise NothingToDoError(
                    f"{self._target} has those partitions, and cannot replace them"
                )
        self.take(load, is_all=False)

    def take(self, load: Load, *, is_all: bool) -> None:
        source, before = self._source, self._state
        if not source.settings.has_watermark:
            return
        lacking = [
            one
            for one in narrowed(source.partitions(), self._columns)
            if one not in self._partitions
        ]
        if before is not None and lacking:
            before = source.rewound(before, lacking)
        # A table's watermark is simplest when it is one. That of files must keep those that went.
        is_whole = is_all and not (self._held or source.settings.holds_files)
        after = source.watermark(before, [] if is_whole else load.partition_values)
        load.states = {source.settings.id: (before, after)}
        load.reads_whole = not self._appends or bool(load.also_read)

    def _known_state(self) -> Any:
        watermarks, name = Watermarks(self._data_step), self._source.settings.id
        if watermarks.counts(name, self._target):
            return watermarks.of(name, self._target)
        if not self._partitions:
            return None
        # They were loaded before anything was noted of them, so they count as complete.
        assumed = self._source.watermark(None, self._partitions)
        watermarks.assume(name, self._target, assumed)
        return assumed


def _in_order(partition: Mapping[str, str]) -> list[tuple[bool, int, str]]:
    """Month 9 comes before month 10."""
    return [(not v.isdecimal(), int(v) if v.isdecimal() else 0, v) for v in partition.values()]
