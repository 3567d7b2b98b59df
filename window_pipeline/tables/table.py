"""What Delta, Iceberg and database tables share: a load becomes one commit on one version."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.data.data_objects import SaveMode, TableObject
from window_pipeline.engines.frames import Frame, Frames, Source
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.tables import partitions, segments
from window_pipeline.tables.base import (
    ChangedPartition,
    Load,
    Metrics,
    PartitionValues,
    Rows,
    Selection,
    has_rows,
)
from window_pipeline.tables.files.partition_paths import narrowed
from window_pipeline.tables.types import plain_schema, schema_of
from window_pipeline.tables.write.fit_columns import (
    evolved,
    held,
    require_minimum,
    require_values,
    required,
    without,
)

OPERATION = "_wp_operation"
INSERT, UPDATE, DELETE = "insert", "update", "delete"

Version = int | None
"""None while the table does not exist."""


def old(index: int) -> str:
    """The column in which a change has the stored value of one of `Match.columns`."""
    return f"_wp_old_{index}"


def has_operation(changes: pa.Table, operation: str) -> pa.ChunkedArray:
    # Comparing with a Python value would have Arrow import pandas, which takes half a second.
    return pc.starts_with(changes[OPERATION], operation)


@dataclass(frozen=True)
class Snapshot:
    version: Version = None
    source: Source | None = None


@dataclass(frozen=True)
class Match:
    """How an update or a deletion finds its stored rows. Null finds null."""

    columns: tuple[str, ...]
    updated: tuple[str, ...]
    """What an update sets."""


@dataclass(frozen=True)
class Changes:
    """Describes rows that have OPERATION, the `old` columns and some of the table's."""

    load_id: str
    version: Version
    """That from which they were worked out."""
    schema: pa.Schema
    match: Match
    metrics: Metrics
    rebuilds: bool = False


@dataclass(frozen=True)
class Commit:
    load_id: str
    version: Version
    schema: pa.Schema
    metrics: Metrics
    inserts: pa.Table
    replaced: Sequence[PartitionValues] = ()
    edits: pa.Table | None = None
    """Updates and deletions, if there are any: OPERATION, the `old` columns, then `schema`."""
    match: Match = Match((), ())


class Table(Rows):
    settings: TableObject
    can_replace_columns = True
    """Whether overwriting all rows may also drop columns and change types."""
    can_widen = True

    @abstractmethod
    def snapshot(self, selection: Selection) -> Snapshot:
        """The table as it is now. Later commits do not change what is read from it."""

    @abstractmethod
    def _commit(self, commit: Commit) -> None:
        """Store the rows and the load's id together, or raise `overtaken` and store nothing."""

    def source(self, selection: Selection) -> Source | None:
        source = self.snapshot(Selection(selection.partition_values)).source
        if source is None:
            return Source(schema_of(self.settings.ddl)) if self.settings.ddl else None
        require_minimum(self.settings, source.schema)
        if selection.state is None:
            return source
        new = [
            segment.of(self._between(segment.reached, high, wanted, source.schema))
            for segment, high, wanted in self._unread(selection, source.schema)
        ]
        native = new[0].native if len(new) == 1 else None
        return Source(source.schema, [part for one in new for part in one.parts], native)

    def exists(self) -> bool:
        return self.snapshot(Selection()).source is not None

    def before(self, load: Load) -> Snapshot:
        """The table that a load builds on. To one that rebuilds it, it is not there yet."""
        now = self.snapshot(Selection())
        return Snapshot(now.version) if load.rebuilds else now

    def watermark(self, previous: Any, within: Sequence[PartitionValues] = ()) -> Any:
        if (source := self.snapshot(Selection()).source) is None:
            return previous
        reached, wanted = self._reached(segments.newest(previous)), self._narrowed(within)
        return segments.moved(previous, wanted, reached, source.schema)

    def rewound(self, state: Any, within: Sequence[PartitionValues]) -> Any:
        if (source := self.snapshot(Selection()).source) is None:
            return None
        return segments.moved(state, self._narrowed(within), None, source.schema)

    def changes(self, selection: Selection) -> list[ChangedPartition]:
        if (source := self.snapshot(Selection()).source) is None:
            return []
        schema = source.schema
        new, gone = [], []
        for segment, high, wanted in self._unread(selection, schema):
            new += self._present(segment.of(self._between(segment.reached, high, wanted, schema)))
            lost = self._gone_between(segment.reached, high, wanted, schema)
            gone += self._present(segment.of(lost))
        return [ChangedPartition(values, values in gone) for values in new]

    def widen(self, kinds: Mapping[str, pa.DataType], load_id: str) -> None:
        """Give these columns wider types, by writing every row anew."""
        now = self.snapshot(Selection())
        if now.source is not None:
            schema = pa.schema((f.name, kinds.get(f.name, f.type)) for f in now.source.schema)
            batches = (batch for part in now.source.parts for batch in part())
            rows = held(self.settings.id, batches, schema)
            self._once(Commit(load_id, now.version, schema, {}, rows, partitions.EVERYTHING))

    def drop_partitions(self, chosen: Sequence[PartitionValues]) -> None:
        now = self.snapshot(Selection())
        if now.source is not None:
            schema = now.source.schema
            self._once(Commit(uuid4().hex, now.version, schema, {}, schema.empty_table(), chosen))

    def _reached(self, previous: Any) -> Any:
        """How far the whole table reaches now."""
        raise TypeError(f"{self.settings.type} has no watermark")

    def _between(
        self, low: Any, high: Any, wanted: Sequence[PartitionValues], schema: pa.Schema
    ) -> Source:
        """The rows that came after one answer of `_reached` (None: ever), up to another."""
        raise TypeError(f"{self.settings.type} has no watermark")

    def _gone_between(
        self, low: Any, high: Any, wanted: Sequence[PartitionValues], schema: pa.Schema
    ) -> Source:
        """The rows that were changed or deleted meanwhile, as far as the table can tell."""
        return Source(schema)

    def _unread(
        self, selection: Selection, schema: pa.Schema
    ) -> list[tuple[segments.Segment, Any, list[dict[str, str]]]]:
        """Each segment that is behind, how far to read it, and the partitions to look in."""
        before, after = selection.state or (None, None)
        high = segments.newest(after)
        return [
            (segment, high, self._narrowed(segment.partitions))
            for segment in segments.segments(
                before, self._narrowed(selection.partition_values), schema
            )
            if before != after and segment.reached != high
        ]

    def _narrowed(self, wanted: Sequence[PartitionValues]) -> list[dict[str, str]]:
        return narrowed(wanted, self.settings.partitions)

    def _present(self, source: Source) -> list[PartitionValues]:
        found = {
            tuple(values.items()): values
            for part in source.parts
            for batch in part()
            for values in partitions.present(self.settings, pa.Table.from_batches([batch]))
        }
        return list(found.values())

    def write(self, rows: pa.RecordBatchReader, load: Load) -> Metrics:
        if load.mode is SaveMode.MERGE:
            raise ValueError("A merge goes through saving.save")
        settings, now = self.settings, self.snapshot(Selection(load.partition_values))
        if (done := self.committed(load.id)) is not None:
            return done
        if load.rebuilds:
            now = Snapshot(now.version)
        if load.mode in (SaveMode.ERROR, SaveMode.IGNORE) and has_rows(now.source):
            return declined(settings.id, load)
        replaces_all = load.mode.overwrites and not settings.partitions
        is_free = replaces_all and settings.allow_schema_evolution and self.can_replace_columns
        schema = self.schema_after(None if is_free else now.source, rows.schema)
        inserts = held(settings.id, rows, schema)
        require_values(settings, inserts)
        replaced = partitions.replaced_by(settings, inserts, load)
        metrics = {"records_written": len(inserts), "rows_inserted": len(inserts)}
        return self._once(Commit(load.id, now.version, schema, metrics, inserts, replaced))

    def receive_changes(self, frames: Frames, rows: Frame, changes: Changes) -> Metrics:
        """`apply`, where the rows are."""
        return frames.drain(rows, partial(self.apply, changes=changes))

    def apply(self, rows: pa.RecordBatchReader, changes: Changes) -> Metrics:
        if (done := self.committed(changes.load_id)) is not None:
            return done
        schema, match = changes.schema, changes.match
        names = required(schema, match.columns, self.settings.id, "primaryKey")
        olds = [(old(n), schema.field(name).type) for n, name in enumerate(names)]
        table = held(self.settings.id, rows, pa.schema([(OPERATION, pa.string()), *olds, *schema]))
        is_insert = has_operation(table, INSERT)
        edits = table.filter(pc.invert(is_insert))
        inserts = (table.filter(is_insert) if len(edits) else table).select(schema.names)
        updated = required(schema, match.updated, self.settings.id, "updateColumns")
        require_values(self.settings, inserts)
        require_values(self.settings, edits.filter(has_operation(edits, UPDATE)).select(updated))
        commit = Commit(
            *(changes.load_id, changes.version, schema, changes.metrics, inserts),
            replaced=partitions.EVERYTHING if changes.rebuilds else (),
            edits=edits if len(edits) else None,
            match=Match(tuple(names), tuple(updated)),
        )
        return self._once(commit)

    def schema_after(
        self, stored: Source | None, given: pa.Schema, ours: Sequence[pa.Field] = ()
    ) -> pa.Schema:
        """`ours` are the columns that an upsert or a history keeps beside those `given`."""
        settings, names = self.settings, [field.name for field in ours]
        before = stored.schema if stored else schema_of(settings.ddl) if settings.ddl else None
        require_minimum(settings, pa.schema([*plain_schema(given), *ours]))
        required(pa.schema([*given, *ours]), settings.partitions, settings.id, "partitions")
        refusal = "Select the table's columns, or set `allowSchemaEvolution`"
        after = evolved(
            settings.id,
            None if before is None else without(before, names),
            given,
            None if settings.allow_schema_evolution else refusal,
        )
        if before is None:
            return pa.schema([*after, *ours])
        return pa.schema([*before, *without(pa.schema([*after, *ours]), before.names)])

    def overtaken(self) -> TransientError:
        return TransientError(
            f"{self.settings.id!r} was changed by someone else during this load, so nothing was "
            "written. Run it again."
        )

    def _once(self, commit: Commit) -> Metrics:
        try:
            self._commit(commit)
        except TransientError:
            # Another try of the same load may have won, or only the answer was lost.
            if self.committed(commit.load_id) is None:
                raise
        return commit.metrics


def declined(owner: str, load: Load) -> Metrics:
    """The answer of ERROR and IGNORE where there is data already."""
    if load.mode is SaveMode.ERROR:
        raise PipelineError(
            f"{owner!r} already holds data, and `saveMode` is ERROR. Empty it, or use another mode."
        )
    return {"records_written": 0}
