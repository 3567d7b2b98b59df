"""COPY, CUSTOM_DATA_FRAME, UPSERT and HISTORIZE: the actions that work on rows."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, SerializeAsAny, model_validator

from window_pipeline.actions.data.base import ModalAction, OneToOne
from window_pipeline.actions.data.engines import engine_for
from window_pipeline.actions.data.scala_code import scalas_of
from window_pipeline.actions.data.user_code import (
    check_transformers,
    files_of,
    frames_of,
    readable_files,
    unwrapped,
)
from window_pipeline.config.action import Action
from window_pipeline.config.base import Finding, Invalid, KeyPath
from window_pipeline.config.data.connections import EngineConnection
from window_pipeline.config.data.history_rules import HistorizeRules, UpsertRules
from window_pipeline.config.data.save_modes import SaveModeOptions
from window_pipeline.config.data.sdlb_keys import refuse_action_keys
from window_pipeline.config.data.streaming import SparkStreaming
from window_pipeline.config.data.transformers import (
    Ciphering,
    FrameKind,
    FramePython,
    ManyTransformer,
    Names,
    Transformer,
)
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project

if TYPE_CHECKING:
    from window_pipeline.actions.data.data_step import DataStep
    from window_pipeline.actions.data.loads import Load, Written
    from window_pipeline.actions.data.transformers import Traced
    from window_pipeline.engines.frames import Frame
    from window_pipeline.tables import base as tables

Tolerated = Annotated[bool, Field(description="Accepted for SDLB's sake; it changes no result.")]


class FrameAction(ModalAction):
    needs: ClassVar[str | None] = "rows"
    merges: ClassVar[bool] = False

    engine_connection_id: str | None = None
    persist: Tolerated = False
    break_data_frame_lineage: Tolerated = False
    cache_input: Tolerated = False
    cache_output: Tolerated = False

    @model_validator(mode="before")
    @classmethod
    def _has_no_key_of_sdlbs_alone(cls, data: Any) -> Any:
        if isinstance(data, dict) and "transformer" in data:
            remedy = "Write `transformers`, as a list such as [{type: SQL, code: ...}]"
            raise Invalid("`transformer` is an older form", remedy, "transformer")
        refuse_action_keys(data)
        return data

    @property
    @abstractmethod
    def steps(self) -> tuple[Transformer | ManyTransformer, ...]: ...

    @property
    def save_options(self) -> SaveModeOptions | None:
        return None

    @property
    def own_inputs(self) -> tuple[str, ...]:
        """What it reads without depending on it."""
        return ()

    def engine(self, project: Project) -> EngineConnection:
        names = (*self.reads(), *self.own_inputs, *self.writes())
        steps = list(map(unwrapped, self.steps))
        kinds = [
            frames_of(s, readable_files(s, project)) for s in steps if isinstance(s, FramePython)
        ]
        # A cipher is Python too, and so needs an engine that can run that.
        kinds += [FrameKind.PANDAS for step in steps if isinstance(step, Ciphering)]
        needs_driver = "Scala" if scalas_of(self) else None
        if isinstance(self.mode, SparkStreaming):
            needs_driver = self.mode.type
        return engine_for(project, self.engine_connection_id, names, kinds, needs_driver)

    def needs_modules(self) -> tuple[str, ...]:
        merging = ("window_pipeline.tables.lake.delta",) if self.merges else ()
        return "window_pipeline.actions.data.frame_loads", "pandas", *merging

    def captured_files(self, project: Project) -> dict[str, str]:
        return files_of(self.steps, project)

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        yield from super().check(action, profile, project)
        inputs = (*self.reads(), *self.own_inputs)
        yield from check_transformers(self.steps, inputs, self.writes(), project)

    def perform(self, data_step: DataStep, load: Load) -> dict[str, Written]:
        from window_pipeline.actions.data.frame_loads import perform

        return perform(data_step, self, load)

    @abstractmethod
    def transform(
        self, data_step: DataStep, load: Load, inputs: Mapping[str, Traced]
    ) -> dict[str, Traced]: ...

    def save(
        self, data_step: DataStep, target: tables.Rows, frame: Frame, load: tables.Load
    ) -> tables.Metrics:
        from window_pipeline.tables.write.save import save

        return save(data_step.frames, target, frame, load, self.save_options)


class _OneFrame(FrameAction, OneToOne):
    transformers: tuple[SerializeAsAny[Transformer], ...] = ()

    @property
    def steps(self) -> tuple[Transformer, ...]:
        return self.transformers

    def transform(
        self, data_step: DataStep, load: Load, inputs: Mapping[str, Traced]
    ) -> dict[str, Traced]:
        from window_pipeline.actions.data.transformers import Transforming

        work, result = Transforming(data_step, load), inputs[self.input_id]
        for transformer in self.transformers:
            result = work.one(transformer, self.input_id, result)
        return {self.output_id: result}


class Copy(_OneFrame):
    save_mode_options: SaveModeOptions | None = None
    delete_data_after_read: bool = False

    @property
    def save_options(self) -> SaveModeOptions | None:
        return self.save_mode_options

    @property
    def removes_input(self) -> bool:
        return self.delete_data_after_read


class Upsert(_OneFrame, UpsertRules):
    merges: ClassVar[bool] = True

    merge_mode_enable: Tolerated = False

    def save(
        self, data_step: DataStep, target: tables.Rows, frame: Frame, load: tables.Load
    ) -> tables.Metrics:
        from window_pipeline.tables.queries import Sql
        from window_pipeline.tables.write.upsert import upsert

        metrics = upsert(data_step.frames, target, frame, load, self, data_step.reference_time)
        sql, table = Sql(data_step.frames), target.settings
        query = f"SELECT count(*) AS n FROM ({sql.repeated_keys(table.primary_key, 'given')}) AS t"
        if metrics.get("rows_inserted", 0) > 1 and (twice := sql.row(query, given=frame)[0]):
            data_step.step.warn(
                f"{twice:,} new keys came in several rows each, and {table.id} now has all of "
                "those rows. Put a DEDUPLICATE transformer first."
            )
        return metrics


class Historize(_OneFrame, HistorizeRules):
    merges: ClassVar[bool] = True

    merge_mode_enable: Tolerated = False

    def save(
        self, data_step: DataStep, target: tables.Rows, frame: Frame, load: tables.Load
    ) -> tables.Metrics:
        from window_pipeline.tables.write.history import historize

        return historize(data_step.frames, target, frame, load, self, data_step.reference_time)


class CustomDataFrame(FrameAction):
    input_ids: Names
    output_ids: Names
    transformers: Annotated[tuple[SerializeAsAny[ManyTransformer], ...], Field(min_length=1)]
    main_input_id: str | None = None
    main_output_id: str | None = None
    input_ids_to_ignore_filter: tuple[str, ...] = ()
    recursive_input_ids: tuple[str, ...] = ()

    def reads(self) -> tuple[str, ...]:
        return self.input_ids

    def writes(self) -> tuple[str, ...]:
        return self.output_ids

    @property
    def steps(self) -> tuple[ManyTransformer, ...]:
        return self.transformers

    @property
    def own_inputs(self) -> tuple[str, ...]:
        return self.recursive_input_ids

    @property
    def unfiltered(self) -> tuple[str, ...]:
        return self.input_ids_to_ignore_filter

    @property
    def main_ids(self) -> tuple[str | None, str | None]:
        return self.main_input_id, self.main_output_id

    def references(self) -> Iterator[tuple[str, KeyPath]]:
        yield from super().references()
        for index, name in enumerate(self.recursive_input_ids):
            yield name, ("recursiveInputIds", index)

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        yield from super().check(action, profile, project)
        for key, names, among in (
            ("mainInputId", [self.main_input_id], "inputIds"),
            ("mainOutputId", [self.main_output_id], "outputIds"),
            ("inputIdsToIgnoreFilter", self.input_ids_to_ignore_filter, "inputIds"),
        ):
            known = self.input_ids if among == "inputIds" else self.output_ids
            for name in (name for name in names if name and name not in known):
                yield Finding((key,), f"{name!r} is not among `{among}`", "Name one that is")
        exempt = {n for p in project.profiles.values() for n in p.globals.allow_as_recursive_input}
        for index, name in enumerate(self.recursive_input_ids):
            path, table = ("recursiveInputIds", index), project.data_objects.get(name)
            if name in self.input_ids:
                yield Finding(path, f"{name!r} is in `inputIds` too", "Take it out of those")
            elif name not in (*self.output_ids, *exempt):
                remedy = "Add it to `outputIds`, or to `global.allowAsRecursiveInput`"
                yield Finding(path, f"{name!r} is not an output of this action", remedy)
            elif table and not table.can_merge:
                remedy = "Make it a DELTA, ICEBERG or DATABASE table"
                yield Finding(path, f"{name!r} is not transactional", remedy)

    def transform(
        self, data_step: DataStep, load: Load, inputs: Mapping[str, Traced]
    ) -> dict[str, Traced]:
        from window_pipeline.actions.data.transformers import Transforming

        return Transforming(data_step, load).many(self.transformers, inputs, self.output_ids)
