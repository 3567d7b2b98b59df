"""Delta Lake tables, through delta-rs. A load's id is an application transaction."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import deltalake
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import exceptions

from window_pipeline.config.data import data_objects
from window_pipeline.disk import sync
from window_pipeline.engines import sql
from window_pipeline.engines.frames import Native, Part, Source
from window_pipeline.errors import PipelineError
from window_pipeline.tables import partitions
from window_pipeline.tables.base import Metrics, PartitionValues, Selection
from window_pipeline.tables.files.partition_paths import narrowed
from window_pipeline.tables.lake import delta_upkeep
from window_pipeline.tables.lake.location import (
    BATCH_ROWS,
    METRICS_KEY,
    Lake,
    lake_failure,
    require_partitioning,
)
from window_pipeline.tables.lake.versions import SMALL_FILE_BYTES, VersionedTable
from window_pipeline.tables.table import (
    DELETE,
    OPERATION,
    UPDATE,
    Commit,
    Snapshot,
    has_operation,
    old,
)
from window_pipeline.tables.types import plain_schema
from window_pipeline.tables.write.fit_columns import conformed, required

_APPLICATION = "window-pipeline:"
_PLAIN_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}


class Delta(VersionedTable):
    settings: data_objects.DeltaTable

    def __init__(self, settings: data_objects.DeltaTable, lake: Lake) -> None:
        self.settings = settings
        self._lake = lake

    @property
    def location(self) -> str:
        return self._lake.uri

    def probe(self) -> str:
        with self._trying("read"):
            table = self._open()
        return f"{self.location} " + (
            f"is at version {table.version()}" if table else "is not there yet"
        )

    def partitions(self) -> list[PartitionValues]:
        with self._trying("read"):
            if not (self.settings.partitions and (table := self._open())):
                return []
            return partitions.present(self.settings, self._files(table)[1])

    def committed(self, load_id: str) -> Metrics | None:
        with self._trying("read"):
            table = self._open()
            version = table.transaction_version(_APPLICATION + load_id) if table else None
            if table is None or version is None:
                return None
            # The log may have been cleaned since. That keeps the id, but not the figures.
            for entry in table.history(table.version() - version + 1):
                if entry.get("version") == version and METRICS_KEY in entry:
                    return dict(json.loads(entry[METRICS_KEY]))
        return {}

    def snapshot(self, selection: Selection) -> Snapshot:
        wanted = narrowed(selection.partition_values, self.settings.partitions)
        with self._trying("read"):
            if (table := self._open()) is None:
                return Snapshot()
            schema = _schema_of(table)
            parts = list(self._parts(table, wanted, schema).values())
        native = Native(self._lake.for_spark, "delta", {"versionAsOf": str(table.version())})
        is_whole = not wanted and _has_plain_files(table)
        return Snapshot(table.version(), Source(schema, parts, native if is_whole else None))

    def compact(self, *, is_dry_run: bool) -> int:
        with self._trying("compact"):
            if (table := self._open()) is None:
                return 0
            if is_dry_run:
                return delta_upkeep.joinable(table)
            before = table.version()
            joined = table.optimize.compact(target_size=2 * SMALL_FILE_BYTES)["numFilesRemoved"]
            for version in range(before, table.version()) if self._lake.is_local else ():
                self._flush(version + 1)
        return int(joined)

    def expire(self, age: timedelta, now: datetime, needed: str, *, is_dry_run: bool) -> int:
        """delta-rs goes by the real clock."""
        with self._trying("vacuum"):
            if (table := self._open()) is None:
                return 0
            return delta_upkeep.vacuum(table, age, needed, is_dry_run=is_dry_run)

    def _reached(self, previous: Any) -> Any:
        with self._trying("read"):
            table = self._open()
            return f"{table.metadata().id}@{table.version()}" if table else previous

    def _parts_at(
        self, mark: str, wanted: Sequence[PartitionValues], schema: pa.Schema
    ) -> Mapping[str, Part]:
        with self._trying("read"):
            if (table := self._open()) is None:
                raise self._forgotten()
            try:
                table.load_as_version(self._version_in(mark, str(table.metadata().id)))
            except exceptions.DeltaError:
                raise self._forgotten() from None
            return self._parts(table, wanted, schema)

    def _parts(
        self, table: deltalake.DeltaTable, wanted: Sequence[PartitionValues], schema: pa.Schema
    ) -> dict[str, Part]:
        if not _has_plain_files(table):
            whole = partial(self._scan, table.version(), _predicate(wanted, schema), schema)
            return {f"version {table.version()}": whole}
        paths, values = self._files(table)
        is_wanted = partitions.within(values, wanted).to_pylist() if wanted else [True] * len(paths)
        return {
            path: partial(
                self._read, unquote(path), {c: values[c][n] for c in values.schema.names}, schema
            )
            for n, path in enumerate(paths)
            if is_wanted[n]
        }

    def _files(self, table: deltalake.DeltaTable) -> tuple[list[str], pa.Table]:
        """Each file's path, and its partition values."""
        names, schema = table.metadata().partition_columns, _schema_of(table)
        if self.settings.partitions:
            require_partitioning(self.settings, names)
        actions = pa.RecordBatchReader.from_stream(table.get_add_actions(flatten=True)).read_all()
        values = {
            name: actions[f"partition.{name}"].cast(schema.field(name).type)
            if len(actions)
            else pa.nulls(0, schema.field(name).type)
            for name in names
        }
        return actions["path"].to_pylist() if len(actions) else [], pa.Table.from_pydict(values)

    def _read(
        self, path: str, values: Mapping[str, pa.Scalar], schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        import pyarrow.parquet as pq

        with self._trying("read"), self._lake.opened(path) as file:
            for batch in pq.ParquetFile(file, coerce_int96_timestamp_unit="us").iter_batches(
                BATCH_ROWS
            ):
                for name, value in values.items():
                    batch = batch.append_column(name, pa.repeat(value, len(batch)))
                yield conformed(self.settings.id, batch, schema)

    def _scan(self, version: int, where: str | None, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """For deletion vectors and renamed columns, which the files alone do not show."""
        with self._trying("read"):
            table = deltalake.DeltaTable(self.location, version, self._lake.delta_options())
            for batch in pa.RecordBatchReader.from_stream(table.scan(predicate=where)):
                yield conformed(self.settings.id, batch, schema)

    def _commit(self, commit: Commit) -> None:
        names = required(commit.schema, self.settings.partitions, self.settings.id, "partitions")
        self._refuse_empty_text(commit, names)
        version = 0 if commit.version is None else commit.version + 1
        properties = deltalake.CommitProperties(
            custom_metadata={METRICS_KEY: json.dumps(commit.metrics)},
            # A commit on any later version would rest on rows that may have changed.
            max_commit_retries=0,
            app_transactions=[deltalake.Transaction(_APPLICATION + commit.load_id, version)],
        )
        with self._trying("write"):
            table = self._open()
            if (table.version() if table else None) != commit.version:
                raise self.overtaken()
            if table is None:
                self._create(commit, names, properties)
            elif commit.edits is None:
                _write(table, commit, properties)
            else:
                _merge(table, commit, commit.edits, properties)
            if self._lake.is_local:
                self._flush(version)

    def _create(self, commit: Commit, names: list[str], properties: Any) -> None:
        try:
            deltalake.write_deltalake(
                self.location,
                commit.inserts,
                partition_by=names or None,
                name=self.settings.table.name,
                description=self.settings.metadata.description,
                configuration=self.settings.options or None,
                storage_options=self._lake.delta_options(),
                commit_properties=properties,
            )
        except exceptions.DeltaError:
            if self._open():
                raise self.overtaken() from None
            raise

    def _flush(self, version: int) -> None:
        """delta-rs leaves its files in the page cache, where a power cut would lose them."""
        root = Path(self.location)
        log = root / "_delta_log" / f"{version:020}.json"
        added = (json.loads(line).get("add") for line in log.read_text().splitlines())
        files = [*(root / unquote(action["path"]) for action in added if action), log]
        folders = {folder for file in files for folder in file.parents if folder >= root.parent}
        for path in (*files, *folders):
            sync(path)

    def _refuse_empty_text(self, commit: Commit, names: Sequence[str]) -> None:
        for rows in (commit.inserts, *([] if commit.edits is None else [commit.edits])):
            for name in names:
                if rows[name].type == pa.string() and pc.any(pc.equal(rows[name], "")).as_py():
                    raise PipelineError(
                        f"Partition column {name!r} of {self.settings.id!r} has an empty text, "
                        f"which Delta would turn into null. Select nullif({name}, '') instead."
                    )

    def _open(self) -> deltalake.DeltaTable | None:
        if self._lake.is_local and not Path(self.location).exists():
            return None
        try:
            return deltalake.DeltaTable(self.location, storage_options=self._lake.delta_options())
        except exceptions.TableNotFoundError:
            return None

    @contextmanager
    def _trying(self, doing: str) -> Iterator[None]:
        try:
            yield
        except PipelineError:
            raise
        except Exception as error:
            # delta-rs raises plain Exceptions too.
            if isinstance(error, exceptions.CommitFailedError):
                raise self.overtaken() from None
            raise lake_failure(self.settings.id, doing, self.location, error) from None


def _has_plain_files(table: deltalake.DeltaTable) -> bool:
    protocol = table.protocol()
    return (
        protocol.min_reader_version != 2 and set(protocol.reader_features or ()) <= _PLAIN_FEATURES
    )


def _schema_of(table: deltalake.DeltaTable) -> pa.Schema:
    return plain_schema(pa.schema(table.schema().to_arrow()))


def _write(table: deltalake.DeltaTable, commit: Commit, properties: Any) -> None:
    where = _predicate(commit.replaced, commit.schema)
    options: dict[str, Any] = {"mode": "overwrite" if commit.replaced else "append"}
    if commit.schema != _schema_of(table):
        options["schema_mode"] = "overwrite" if commit.replaced and not where else "merge"
    deltalake.write_deltalake(
        table, commit.inserts, predicate=where, commit_properties=properties, **options
    )


def _merge(table: deltalake.DeltaTable, commit: Commit, edits: pa.Table, properties: Any) -> None:
    rows = pa.concat_tables([edits, commit.inserts], promote_options="default")
    tests = [f"s.{OPERATION} IS NOT NULL"]
    for n, name in enumerate(commit.match.columns):
        equals = "IS NOT DISTINCT FROM" if edits[old(n)].null_count else "="
        tests.append(f"(t.{sql.identifier(name)} {equals} s.{old(n)})")
    values = {name: f"s.{name}" for name in map(sql.identifier, commit.schema.names)}
    merger = table.merge(
        rows,
        " AND ".join(tests),
        source_alias="s",
        target_alias="t",
        merge_schema=commit.schema != _schema_of(table),
        streamed_exec=False,
        commit_properties=properties,
    )
    if pc.any(has_operation(edits, DELETE)).as_py():
        merger.when_matched_delete(f"s.{OPERATION} = '{DELETE}'")
    if updated := list(map(sql.identifier, commit.match.updated)):
        merger.when_matched_update({n: values[n] for n in updated}, f"s.{OPERATION} = '{UPDATE}'")
    merger.when_not_matched_insert(values, f"s.{OPERATION} IS NULL").execute()


def _predicate(wanted: Sequence[PartitionValues], schema: pa.Schema) -> str | None:
    def test(name: str, value: pa.Scalar) -> str:
        if not value.is_valid:
            return f"{sql.identifier(name)} IS NULL"
        return f"{sql.identifier(name)} = {sql.literal(value.cast(pa.string()).as_py())}"

    if not (wanted and all(wanted)):
        return None
    return partitions.any_of(
        " AND ".join(test(*pair) for pair in partitions.typed(one, schema).items())
        for one in wanted
    )
