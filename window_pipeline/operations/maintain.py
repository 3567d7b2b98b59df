"""`maintain`: drops partitions past their retention, compacts tables, and expires old versions."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection

from window_pipeline.actions.data import retention
from window_pipeline.actions.data.graph import writers
from window_pipeline.actions.data.watermarks import pair
from window_pipeline.config.data.data_objects import LakeTable
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.engines.arrow_frames import ArrowFrames
from window_pipeline.errors import NotFoundError, PipelineError
from window_pipeline.ledger.cursors import CURSORS
from window_pipeline.ledger.firings import RESULTS
from window_pipeline.ledger.leases import hold
from window_pipeline.operations.operator import Operator
from window_pipeline.runtime.due_profiles import is_running
from window_pipeline.runtime.halts import Halts, require_original
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.tables.base import Dataset, PartitionValues
from window_pipeline.tables.files.partition_paths import as_text
from window_pipeline.tables.lake.versions import VersionedTable
from window_pipeline.tables.opening import open_dataset


@dataclass
class Maintained:
    name: str
    dropped: Sequence[str] = ()
    """Partitions."""
    compacted: int = 0
    """Small files that were joined."""
    removed: int = 0
    """Files of expired versions."""
    left: str | None = None
    """Why it was not touched."""
    error: str | None = None

    def __str__(self) -> str:
        done = [
            *([f"partitions dropped: {', '.join(self.dropped)}"] if self.dropped else ()),
            *([f"small files joined: {self.compacted:,}"] if self.compacted else ()),
            *([f"old files removed: {self.removed:,}"] if self.removed else ()),
            *filter(None, (self.left, self.error)),
        ]
        return f"{self.name}: {'; '.join(done) or 'nothing to do'}"


def maintain(operator: Operator, names: Sequence[str] = ()) -> Iterator[Maintained]:
    """One that fails does not stop the others. On a dry run's pipeline nothing is changed."""
    pipeline, owners = operator.pipeline, _owners(operator.pipeline.project)
    for name in (name for name in names if name not in owners):
        remedy = choose_from(name, owners, "There is none")
        raise NotFoundError(
            f"{name!r} is no DELTA or ICEBERG table that an action writes, and has no "
            f"`housekeepingMode`. {remedy}"
        )
    require_original(pipeline)
    for name in names or owners:
        done, key = Maintained(name), pipeline.key_of(owners[name])
        # The lease of its loads, so that none is under way.
        with hold(pipeline.ledger, f"data {name}"):
            with pipeline.ledger.read() as db:
                done.left = Halts.read(db, pipeline).why(key)
            if not is_running(pipeline, owners[name]):
                done.left = f"its profile is {owners[name].status}"
            try:
                if not done.left:
                    _maintain_one(operator, done)
            except PipelineError as error:
                done.error = str(error)
        if done.dropped or done.compacted or done.removed:
            with pipeline.ledger.write() as db:
                operator.record_on_state(db, key, "maintain", done=str(done))
        yield done


def _owners(project: Project) -> dict[str, Profile]:
    """Another program's table is left to that program, unless it has a `housekeepingMode`."""
    written = writers(project)
    return {
        one.id: written[one.id][0] if one.id in written else profile
        for profile in project.profiles.values()
        for one in profile.data_objects
        if one.housekeeping_mode or (isinstance(one, LakeTable) and one.id in written)
    }


def _maintain_one(operator: Operator, done: Maintained) -> None:
    pipeline, now = operator.pipeline, operator.clock.now()
    with closing(open_dataset(pipeline.project, done.name)) as dataset:
        if expired := _past_retention(operator, dataset):
            if not pipeline.is_dry_run:
                dataset.drop_partitions(expired)
            done.dropped = list(map(as_text, expired))
        settings = dataset.settings
        if isinstance(dataset, VersionedTable) and isinstance(settings, LakeTable):
            done.compacted = dataset.compact(is_dry_run=pipeline.is_dry_run)
            with pipeline.ledger.read() as db:
                needed = _notes_on(db, pipeline, done.name)
            age = timedelta(hours=settings.retention_period)
            done.removed = dataset.expire(age, now, needed, is_dry_run=pipeline.is_dry_run)


def _past_retention(operator: Operator, dataset: Dataset) -> list[PartitionValues]:
    if dataset.settings.housekeeping_mode is None:
        return []
    partitions = dataset.partitions()
    with ExitStack() as resources:
        scratch = resources.enter_context(operator.pipeline.store.scratch())
        frames = resources.enter_context(closing(ArrowFrames(scratch)))
        kept = retention.verdicts(frames, dataset.settings, partitions, operator.clock.now())
    if None in kept:
        raise PipelineError(
            f"retentionCondition is null for {as_text(partitions[kept.index(None)])}, so nothing "
            "was dropped. Check the names in `elements[...]`."
        )
    return [one for one, is_kept in zip(partitions, kept, strict=True) if not is_kept]


def _notes_on(db: Connection, pipeline: Pipeline, name: str) -> str:
    """The ledger's watermarks and unfinished loads that may name a version or a load of it."""
    notes: list[object] = []
    for profile in pipeline.project.profiles.values():
        for action in profile.actions:
            reads, writes = action.config.reads(), action.config.writes()
            if name not in (*reads, *writes):
                continue
            for source in reads:
                for target in writes:
                    if cursor := CURSORS.last(db, id=pair(source, target)):
                        notes.append(cursor.position if source == name else None)
                        notes.append((cursor.receipt or {}).get("load"))
            latest = CURSORS.last(db, id=f"load {pipeline.key_of(profile)} {action.id}")
            result = latest and RESULTS.last(db, id=latest.position)
            if result and result.details.load and not result.details.load.get("is_finished"):
                notes.append(result.details.load)
    return json.dumps(notes)
