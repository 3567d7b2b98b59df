"""Files that are read and written as rows."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa

from window_pipeline.config.data.data_objects import RowFile, SaveMode
from window_pipeline.engines.frames import Source
from window_pipeline.errors import FileRefusedError, PipelineError, explained
from window_pipeline.tables import partitions
from window_pipeline.tables.base import FileRef, Load, Metrics, PartitionValues, Rows, Selection
from window_pipeline.tables.files.codecs import Codec
from window_pipeline.tables.files.filesystem import FileSystem
from window_pipeline.tables.files.folder import FileSet
from window_pipeline.tables.files.journal import token_of
from window_pipeline.tables.files.partition_paths import NO_VALUE
from window_pipeline.tables.table import declined
from window_pipeline.tables.types import name_of, plain_schema, schema_of, widest
from window_pipeline.tables.write.fit_columns import (
    conformed,
    evolved,
    field_named,
    held,
    require_minimum,
    require_values,
    required,
    without,
)


class RowFiles(FileSet, Rows):
    settings: RowFile

    def __init__(self, settings: RowFile, store: FileSystem, path: str, codec: Codec) -> None:
        super().__init__(settings, store, path)
        self._codec = codec
        self._declared = schema_of(settings.ddl) if settings.ddl else None
        self._outside = (*settings.partitions, settings.filename_column)

    def source(self, selection: Selection) -> Source | None:
        return self.source_of(self.files(selection))

    def source_of(self, files: list[FileRef]) -> Source | None:
        """The rows of files that are listed already."""
        settings = self.settings
        # An empty selection has the columns of the newest file, so that queries on it still run.
        schema = self._declared or self._found_columns(files or self._newest())
        if schema is None:
            return None
        more = [(name, pa.string()) for name in filter(None, self._outside)]
        schema = pa.schema([*schema, *without(pa.schema(more), schema.names)])
        require_minimum(settings, schema)
        return Source(schema, [partial(self._read, file, schema) for file in files])

    def committed(self, load_id: str) -> Metrics | None:
        return self._journal.committed(load_id)

    def exists(self) -> bool:
        return bool(self.files(Selection())) or self._journal.has_entries()

    def write(self, rows: pa.RecordBatchReader, load: Load) -> Metrics:
        settings = self.settings
        self._require_folder()
        if (done := self.committed(load.id)) is not None:
            return done
        if load.mode is SaveMode.MERGE:
            raise ValueError("Files cannot be merged")
        is_shy = load.mode in (SaveMode.ERROR, SaveMode.IGNORE) and not load.rebuilds
        if is_shy and self.files(Selection(load.partition_values)):
            return declined(settings.id, load)
        table = held(settings.id, rows, self._written_columns(rows.schema))
        require_values(settings, table)
        replaced = partitions.replaced_by(settings, table, load)
        inside = without(table.schema, self._outside).names
        if not inside:
            raise PipelineError(f"All columns of {settings.id!r} are `partitions`. Leave one out.")

        added: list[tuple[str, str]] = []
        size = 0
        # An empty file keeps the columns known, which an appended one need not.
        groups = partitions.split(settings, table) if len(table) or replaced else ()
        with _scratch() as folder:
            for values, group in groups:
                self._codec.write(group.select(inside), file := folder / "rows")
                path = self._new_path(f"part-{token_of(load.id)}-{len(added)}", values)
                added.append((self._journal.stage(load.id, file), path))
                size += file.stat().st_size
        paths = {path for _, path in added}
        removed = [
            file.path
            for file in (self._within(self.files(Selection()), replaced) if replaced else ())
            if file.path not in paths
        ]
        metrics = {
            "records_written": len(table),
            "bytes_written": size,
            "files_written": len(added),
        }
        self._journal.commit(load.id, added, removed, metrics)
        return metrics

    def _new_path(self, stem: str, values: PartitionValues) -> str:
        pattern = self.settings.file_name
        # With a layout that ends in a value, the name must not run on into it.
        stem = stem if (self.settings.partition_layout or "/").endswith("/") else f".{stem}"
        name = pattern.replace("*", stem, 1).replace("*", "")
        path = self._layout.path_of(name + self._codec.suffix * pattern.endswith("*"), values)
        if "*" not in pattern or self._layout.values_in(path) is None:
            raise PipelineError(
                f"{self.settings.id!r} would not find the file {path} again. Write a `fileName` "
                "with a '*' in it, such as sales-*.csv, and check `partitionLayout`."
            )
        return path

    def _written_columns(self, given: pa.Schema) -> pa.Schema:
        settings = self.settings
        require_minimum(settings, plain_schema(given))
        required(given, settings.partitions, settings.id, "partitions")
        given = without(given, [settings.filename_column])
        declared = self._declared and without(self._declared, [settings.filename_column])
        if declared is not None:
            undeclared = without(
                pa.schema(field_named(given, p) for p in settings.partitions), declared.names
            )
            declared = pa.schema([*declared, *plain_schema(undeclared, pa.string())])
        return evolved(settings.id, declared, given, "Select the columns of its `schema`")

    def _canonical(self, values: PartitionValues) -> PartitionValues:
        """Where the column is declared a number, month=03 is month=3."""
        texts = {}
        for name, text in values.items():
            field = self._declared and field_named(self._declared, name)
            value = partitions.value_of(text, field).cast(pa.string()).as_py() if field else text
            texts[name] = value or NO_VALUE
        return texts

    def _newest(self) -> list[FileRef]:
        return sorted(self._listed(), key=lambda file: (file.modified_at, file.path))[-1:]

    def _found_columns(self, files: Sequence[FileRef]) -> pa.Schema | None:
        fields: dict[str, pa.Field] = {}
        for file in files:
            with self._opened(file) as path:
                for field in without(self._codec.columns(path), self._outside):
                    known = fields.setdefault(field.name.lower(), field)
                    kind = widest(known.type, field.type)
                    is_flat = not (pa.types.is_nested(known.type) or pa.types.is_nested(field.type))
                    if kind is None and not (self._codec.mixes_as_text and is_flat):
                        raise FileRefusedError(
                            f"column {field.name!r} is {name_of(field.type)}, but "
                            f"{name_of(known.type)} in an earlier file. Move one of them away"
                        )
                    fields[field.name.lower()] = known.with_type(
                        pa.string() if kind is None else kind
                    )
        return plain_schema(pa.schema(fields.values()), pa.string()) if fields else None

    def _read(self, file: FileRef, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        constants = partitions.typed(file.partition_values, schema)
        if self.settings.filename_column:
            url = self._store.url(self._whole(file.path)).encode(errors="replace").decode()
            constants[self.settings.filename_column] = pa.scalar(url)
        inside, is_declared = without(schema, list(constants)), self._declared is not None
        with self._opened(file) as path:
            for batch in self._codec.read(path, inside, is_declared=is_declared):
                for name, value in constants.items():
                    batch = batch.append_column(name, pa.repeat(value, len(batch)))
                batch = conformed(self.settings.id, batch, schema)
                require_values(self.settings, batch)
                yield batch

    @contextmanager
    def _opened(self, file: FileRef) -> Iterator[Path]:
        whole = self._whole(file.path)
        with self._store.local_copy(whole) as path:
            try:
                yield path
            except FileRefusedError as error:
                line = "" if error.line is None else f", line {error.line}"
                raise PipelineError(f"{self._store.url(whole)}{line}: {error.cause}.") from None


@contextmanager
def _scratch() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
    except OSError as error:
        raise explained(error) from None
