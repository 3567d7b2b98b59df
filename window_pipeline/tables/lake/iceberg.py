"""Iceberg tables, through PyIceberg. A load is one snapshot, with its id among the properties."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyiceberg.table
from pyiceberg import exceptions
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.io import load_file_io
from pyiceberg.io.pyarrow import _dataframe_to_data_files, _pyarrow_to_schema_without_ids
from pyiceberg.table.snapshots import ancestors_of

from window_pipeline.config.data.connections import IcebergConnection
from window_pipeline.config.data.data_objects import IcebergTable
from window_pipeline.disk import make_folder, sync
from window_pipeline.engines.frames import Native, Part, Source
from window_pipeline.errors import PipelineError
from window_pipeline.tables import partitions
from window_pipeline.tables.base import Metrics, PartitionValues, Selection
from window_pipeline.tables.clients import Reconnecting, resolved
from window_pipeline.tables.files.partition_paths import narrowed
from window_pipeline.tables.lake import iceberg_upkeep
from window_pipeline.tables.lake.iceberg_files import DataFiles
from window_pipeline.tables.lake.location import METRICS_KEY, Lake, lake_failure
from window_pipeline.tables.lake.versions import VersionedTable
from window_pipeline.tables.table import Commit, Snapshot
from window_pipeline.tables.types import plain_schema
from window_pipeline.tables.write.fit_columns import conformed, held, required

_LOAD_KEY = "window-pipeline.load-id"
_OWN_CATALOG = "_catalog.db"
_BRIEF: dict[str, Any] = {"snapshots": [], "snapshot_log": [], "metadata_log": []}
"""Reading a file needs no catalog, and none of the snapshots."""
_LOST_RACE = (exceptions.CommitFailedException, exceptions.TableAlreadyExistsError)


class Iceberg(Reconnecting, VersionedTable):
    settings: IcebergTable

    def __init__(self, settings: IcebergTable, lake: Lake, connection: IcebergConnection | None):
        self.settings = settings
        self._lake = lake
        self._options = connection.catalog_options if connection else {}
        table = settings.table
        self._catalog_name = table.catalog or (connection and connection.catalog) or "lake"
        namespace = table.db or (connection and connection.db) or "default"
        self._name = (*namespace.split("."), table.name)
        is_given = connection and connection.names_a_catalog
        self._own_catalog = None if is_given else Path(lake.uri, _OWN_CATALOG)

    @property
    def location(self) -> str:
        return self._lake.uri

    def close(self) -> None:
        if catalog := vars(self).pop("_catalog", None):
            catalog.close()

    def probe(self) -> str:
        with self._trying("read"):
            return f"{'.'.join(self._name)} is {'' if self._open() else 'not yet '}in the catalog"

    def partitions(self) -> list[PartitionValues]:
        with self._trying("read"):
            if not (self.settings.partitions and (table := self._open())):
                return []
            files = DataFiles(self.settings.id, table.metadata, table.io)
            names = required(files.schema, self.settings.partitions, self.settings.id, "partitions")
            found = {
                tuple(values.items())
                for task in files.tasks()
                for values in partitions.present(self.settings, files.rows(task, names))
            }
        return [dict(values) for values in sorted(found)]

    def committed(self, load_id: str) -> Metrics | None:
        with self._trying("read"):
            table = self._open()
            for snapshot in ancestors_of(table.current_snapshot(), table.metadata) if table else ():
                summary = snapshot.summary.additional_properties if snapshot.summary else {}
                if summary.get(_LOAD_KEY) == load_id:
                    return dict(json.loads(summary[METRICS_KEY]))
        return None

    def snapshot(self, selection: Selection) -> Snapshot:
        wanted = narrowed(selection.partition_values, self.settings.partitions)
        with self._trying("read"):
            if (table := self._open()) is None:
                return Snapshot()
            files = DataFiles(self.settings.id, table.metadata, table.io)
            required(files.schema, self.settings.partitions, self.settings.id, "partitions")
            metadata = table.metadata.model_copy(update=_BRIEF)
            read = partial(self._read, metadata, table.io.properties, files.schema)
            parts = [partial(read, task, wanted) for task in files.tasks(wanted)]
        native = None if wanted else Native(table.metadata_location, "iceberg")
        return Snapshot(_version_of(table), Source(files.schema, parts, native))

    def compact(self, *, is_dry_run: bool) -> int:
        with self._trying("compact"):
            if (table := self._open()) is None:
                return 0
            files = DataFiles(self.settings.id, table.metadata, table.io)
            if (tasks := iceberg_upkeep.joinable(files.tasks())) and not is_dry_run:
                batches = (batch for task in tasks for batch in files.batches(task))
                rows = held(self.settings.id, batches, files.schema)
                self._commit(Commit(uuid4().hex, _version_of(table), files.schema, {}, rows), tasks)
        return len(tasks)

    def expire(self, age: timedelta, now: datetime, needed: str, *, is_dry_run: bool) -> int:
        with self._trying("expire"):
            if (table := self._open()) is None:
                return 0
            expired = iceberg_upkeep.expired(table, now - age, needed, _LOAD_KEY)
            files = iceberg_upkeep.files_only_of(table, expired)
            if expired and not is_dry_run:
                table.maintenance.expire_snapshots().by_ids(expired).commit()
                _flush([table.refresh().metadata_location])
                for path in files:
                    table.io.delete(path)
        return len(files)

    def _reached(self, previous: Any) -> Any:
        with self._trying("read"):
            table = self._open()
        if table is None or not _version_of(table):
            return previous
        return f"{table.metadata.table_uuid}@{_version_of(table)}"

    def _parts_at(
        self, mark: str, wanted: Sequence[PartitionValues], schema: pa.Schema
    ) -> Mapping[str, Part]:
        with self._trying("read"):
            if (table := self._open()) is None:
                raise self._forgotten()
            version = self._version_in(mark, str(table.metadata.table_uuid))
            if (snapshot := table.snapshot_by_id(version)) is None:
                raise self._forgotten()
            # A column that was widened since has a new id, which the old files lack.
            columns = (
                table.metadata.current_schema_id
                if snapshot.schema_id is None
                else snapshot.schema_id
            )
            then = table.metadata.model_copy(
                update={"current_snapshot_id": version, "current_schema_id": columns}
            )
            read = partial(self._read, then.model_copy(update=_BRIEF), table.io.properties, schema)
            return {
                str(
                    [task.file.file_path, *sorted(d.file_path for d in task.delete_files)]
                ): partial(read, task, wanted)
                for task in DataFiles(self.settings.id, then, table.io).tasks(wanted)
            }

    def _read(
        self,
        metadata: Any,
        access: dict[str, str],
        schema: pa.Schema,
        task: Any,
        wanted: Sequence[PartitionValues],
    ) -> Iterator[pa.RecordBatch]:
        with self._trying("read"):
            files = DataFiles(self.settings.id, metadata, load_file_io(access, metadata.location))
            for stored in files.batches(task):
                batch = conformed(self.settings.id, stored, schema)
                yield batch.filter(partitions.within(batch, wanted)) if wanted else batch

    def _commit(self, commit: Commit, joined: Sequence[Any] = ()) -> None:
        """`joined` are files whose rows are among the commit's inserts."""
        with self._trying("write"):
            table = self._open()
            if (_version_of(table) if table else None) != commit.version:
                raise self.overtaken()
            transaction: Any = table.transaction() if table else self._creation(commit.schema)
            if table:
                _evolve(transaction, commit.schema)
            metadata, io = transaction.table_metadata, transaction._table.io
            files, written, numbers = DataFiles(self.settings.id, metadata, io), [], count()
            update = transaction.update_snapshot(
                {_LOAD_KEY: commit.load_id, METRICS_KEY: json.dumps(commit.metrics)}
            )
            removes = table and (joined or commit.replaced or commit.edits is not None)
            producer = update.overwrite() if removes else update.fast_append()

            def add(rows: pa.Table | None) -> None:
                if rows is not None and len(rows):
                    rows = held(self.settings.id, rows.to_batches(), files.schema)
                    for file in _dataframe_to_data_files(
                        metadata, rows, io, producer.commit_uuid, numbers
                    ):
                        producer.append_data_file(file)
                        written.append(file.file_path)

            for task, rest in files.rewritten(commit) if removes else ():
                producer.delete_data_file(task.file)
                add(rest)
            for task in joined:
                producer.delete_data_file(task.file)
            add(commit.inserts)
            producer.commit()
            _flush([*written, *producer._written_manifests, *producer._written_manifest_lists])
            # Given its producers, PyIceberg would redo the commit on top of someone else's.
            transaction._snapshot_producers.clear()
            _flush([transaction.commit_transaction().metadata_location])

    def _creation(self, schema: pa.Schema) -> Any:
        if self._own_catalog:
            make_folder(self._own_catalog.parent)
        with suppress(exceptions.NamespaceAlreadyExistsError):
            if not self._catalog.namespace_exists(self._name[:-1]):
                self._catalog.create_namespace(self._name[:-1])
        transaction = self._catalog.create_table_transaction(
            self._name, schema, self.location, properties=dict(self.settings.options)
        )
        if names := required(schema, self.settings.partitions, self.settings.id, "partitions"):
            with transaction.update_spec() as spec:
                for name in names:
                    spec.add_identity(name)
        return transaction

    def _open(self) -> pyiceberg.table.Table | None:
        if self._own_catalog and not self._own_catalog.exists():
            return None
        try:
            return self._catalog.load_table(self._name)
        except (exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError):
            return None

    @cached_property
    def _catalog(self) -> Catalog:
        root = self._lake.root
        options = {key: resolved(value, root) for key, value in self._options.items()}
        if self._own_catalog:
            options["uri"] = f"sqlite:///{self._own_catalog}"
        elif (uri := options.get("uri", "")).startswith("sqlite:///"):
            options["uri"] = f"sqlite:///{root / uri.removeprefix('sqlite:///')}"
        elif uri.startswith("postgresql://"):
            options["uri"] = uri.replace("postgresql", "postgresql+psycopg", 1)
        return load_catalog(self._catalog_name, **(self._lake.iceberg_options() | options))

    @contextmanager
    def _trying(self, doing: str) -> Iterator[None]:
        try:
            yield
        except PipelineError:
            raise
        except _LOST_RACE:
            raise self.overtaken() from None
        except Exception as error:
            # Each kind of catalog and of storage has errors of its own.
            raise lake_failure(self.settings.id, doing, self.location, error) from None


def _version_of(table: pyiceberg.table.Table) -> int:
    return table.metadata.current_snapshot_id or 0


def _evolve(transaction: Any, wanted: pa.Schema) -> None:
    stored = plain_schema(transaction.table_metadata.schema().as_arrow())
    if gone := [field.name for field in stored if field not in wanted]:
        with transaction.update_schema(allow_incompatible_changes=True) as update:
            for name in gone:
                update.delete_column((name,))
    if added := [field for field in wanted if field not in stored]:
        with transaction.update_schema() as update:
            for field in _pyarrow_to_schema_without_ids(pa.schema(added)).fields:
                update.add_column((field.name,), field.field_type)


def _flush(locations: Sequence[str]) -> None:
    """PyIceberg leaves local files in the page cache, where a power cut would lose them."""
    files = [Path(name) for place in locations if (name := place.removeprefix("file://"))[0] == "/"]
    for path in (*files, *{folder for file in files for folder in file.parents[:3]}):
        sync(path)
