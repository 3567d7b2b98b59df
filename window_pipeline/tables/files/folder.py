"""A data object that is a folder of files, or one file. Importing this loads no client."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from posixpath import basename, dirname, join, normpath
from typing import Any

from window_pipeline.channels.files import numbered
from window_pipeline.config.data.data_objects import FileObject
from window_pipeline.disk import sha256_of
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import ChangedPartition, FileRef, Files, PartitionValues, Selection
from window_pipeline.tables.clients import Reconnecting
from window_pipeline.tables.files.filesystem import FileSystem, StoredFile
from window_pipeline.tables.files.journal import Journal
from window_pipeline.tables.files.marks import Mark, outside, states_in
from window_pipeline.tables.files.partition_paths import Layout, narrowed


class FileSet(Reconnecting, Files):
    settings: FileObject

    def __init__(self, settings: FileObject, store: FileSystem, path: str) -> None:
        self.settings = settings
        self._store = store
        self._path = path
        self._layout = Layout(settings)

    @property
    def location(self) -> str:
        return self._store.url(self._path)

    def close(self) -> None:
        self._store.close()

    def probe(self) -> str:
        return f"{len(self._listed()):,} files are in {self.location}"

    def partitions(self) -> list[PartitionValues]:
        found = {tuple(file.partition_values.items()) for file in self.files(Selection())}
        return [dict(values) for values in sorted(found) if values]

    def watermark(self, previous: Any, within: Sequence[PartitionValues] = ()) -> Any:
        """A mark for each file. A time alone would miss one that arrives with an older date."""
        marks = [Mark.of(file) for file in self.files(Selection(within))]
        if states_in(previous) >= {mark.state for mark in marks}:
            return previous
        is_part = narrowed(within, self.settings.partitions)
        kept = outside(previous, marks) if is_part else []
        return sorted({*kept, *map("".join, marks)})

    def rewound(self, state: Any, within: Sequence[PartitionValues]) -> Any:
        return outside(state, [Mark.of(file) for file in self.files(Selection(within))])

    def changes(self, selection: Selection) -> list[ChangedPartition]:
        listed = {
            file.path: Mark.of(file) for file in self.files(Selection(selection.partition_values))
        }
        states, paths = ({mark[n] for mark in listed.values()} for n in (0, 1))
        read = [Mark.parsed(text) for text in (selection.state or [None])[0] or ()]
        rewritten = {mark.partition for mark in read if mark.state not in states}
        thinned = {mark.partition for mark in read if mark.path not in paths}
        new = {listed[f.path].partition: f for f in self.files(selection) if f.path in listed}
        return [
            ChangedPartition(file.partition_values, key in rewritten, key in thinned)
            for key, file in new.items()
        ]

    def files(self, selection: Selection) -> list[FileRef]:
        if not self._is_one_file:
            self._journal.settle()
        found = self._listed()
        if wanted := narrowed(selection.partition_values, self.settings.partitions):
            found = self._within(found, wanted)
        if selection.files is not None:
            paths = set(selection.files)
            found = [file for file in found if file.path in paths]
        if selection.state is not None:
            before, after = map(states_in, selection.state)
            new = after - before
            found = [file for file in found if Mark.of(file).state in new]
        return found

    def sha256(self, file: FileRef) -> str:
        with self._store.local_copy(self._whole(file.path)) as copy:
            return sha256_of(copy)

    def fetch(self, file: FileRef, target: Path) -> None:
        if not self._store.download(self._whole(file.path), target):
            raise self._store.gone(self._whole(file.path))

    def put(self, source: Path, name: str, values: PartitionValues, *, overwrite: bool) -> str:
        self._require_folder()
        path = self._layout.path_of(name, values)
        whole = self._whole(path)
        if self._holds(whole, source) or self._store.upload(source, whole, overwrite=overwrite):
            return path
        raise PipelineError(
            f"{self._store.url(whole)} exists with other content, and `overwrite` is false. "
            "Move it away, or allow that."
        )

    def remove(self, path: str) -> None:
        self._store.remove(self._whole(path))

    def drop_partitions(self, chosen: Sequence[PartitionValues]) -> None:
        for file in self.files(Selection()):
            if file.partition_values in chosen:
                self.remove(file.path)

    def archive(self, path: str, folder: str, *, inside_partition: bool) -> None:
        source, (partition, name) = self._whole(path), (dirname(path), basename(path))
        is_below = inside_partition and not folder.startswith("/")
        place = join(self._folder, *((partition, folder) if is_below else (folder, partition)))
        if normpath(place) == normpath(dirname(source)):
            raise PipelineError(
                f"{folder!r} is where {self.settings.id!r} is read. Archive elsewhere."
            )
        for number in count(1):
            if not self._store.find(source):
                return
            target = normpath(join(place, numbered(name, number) if number > 1 else name))
            if self._store.find(target):
                continue
            if not self._store.move(source, target) and not self._store.find(target):
                raise self._store.gone(source)

    def _within(self, files: Sequence[FileRef], wanted: Sequence[PartitionValues]) -> list[FileRef]:
        """By look-up, since a load may name thousands of partitions."""
        sets = {frozenset(self._canonical(one).items()) for one in wanted}
        shapes = {frozenset(one) for one in wanted}

        @cache
        def is_wanted(values: tuple[tuple[str, str], ...]) -> bool:
            own = self._canonical(dict(values)).items()
            return any(
                frozenset(pair for pair in own if pair[0] in names) in sets for names in shapes
            )

        return [file for file in files if is_wanted(tuple(file.partition_values.items()))]

    def _canonical(self, values: PartitionValues) -> PartitionValues:
        return values

    def _listed(self) -> list[FileRef]:
        if single := self._store.find(self._path):
            return [FileRef(basename(self._path), single.size, single.modified_at, {})]
        found = map(self._described, self._store.walk(self._path, self._layout.depth))
        return sorted(filter(None, found), key=lambda file: file.path)

    def _described(self, file: StoredFile) -> FileRef | None:
        path = file.path.removeprefix(self._path).lstrip("/")
        values = self._layout.values_in(path)
        return None if values is None else FileRef(path, file.size, file.modified_at, values)

    def _holds(self, path: str, source: Path) -> bool:
        found = self._store.find(path)
        if found is None or found.size != source.stat().st_size:
            return False
        with self._store.local_copy(path) as copy:
            return sha256_of(copy) == sha256_of(source)

    def _require_folder(self) -> None:
        if self._is_one_file:
            raise PipelineError(
                f"{self.location} is a file, so {self.settings.id!r} can only be read. "
                "Make its `path` a folder."
            )

    @cached_property
    def _is_one_file(self) -> bool:
        return self._store.find(self._path) is not None

    @property
    def _folder(self) -> str:
        return dirname(self._path) if self._is_one_file else self._path

    @property
    def _journal(self) -> Journal:
        return Journal(self._store, self._path)

    def _whole(self, path: str) -> str:
        return join(self._folder, path)
