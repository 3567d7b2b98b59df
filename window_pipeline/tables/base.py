"""What an opened data object offers. It connects on first use, and can be pickled."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from window_pipeline.config.data.data_objects import DataObject, SaveMode

if TYPE_CHECKING:
    import pyarrow as pa

    from window_pipeline.engines.frames import Frame, Frames, Source

PartitionValues = Mapping[str, str]
"""One partition, or all that share these values."""

Metrics = dict[str, int]
"""By the names that `metricsFailCondition` sees: records_written, rows_inserted and so on."""


@dataclass(frozen=True)
class FileRef:
    path: str
    """From the data object's own folder, with its partition folders."""
    size: int
    modified_at: datetime | None
    partition_values: PartitionValues


@dataclass(frozen=True)
class Selection:
    """The part of a data object to read. Every field holds JSON values."""

    partition_values: Sequence[PartitionValues] = ()
    """Empty for all. Columns by which the object is not partitioned are passed over."""
    files: Sequence[str] | None = None
    """Only these paths."""
    state: Sequence[Any] | None = None
    """Two answers of `watermark`: only what came after the first (None: ever) up to the second."""


@dataclass(frozen=True)
class Load:
    id: str
    """The same on every try. A load that has been committed is never applied again."""
    mode: SaveMode
    partition_values: Sequence[PartitionValues] = ()
    """What OVERWRITE replaces; if empty, the partitions that are in the data."""
    rebuilds: bool = False
    """Its rows take the place of all that is stored, whatever the mode."""


@dataclass(frozen=True)
class ChangedPartition:
    """A partition that has new data."""

    values: PartitionValues
    is_rewritten: bool = False
    """Some of what was read from it before has changed or gone."""
    has_lost_files: bool = False


class Dataset(ABC):
    """Raises TransientError or PipelineError, never its client's errors."""

    settings: DataObject

    @property
    @abstractmethod
    def location(self) -> str:
        """A path, URI or table name, without credentials."""

    @abstractmethod
    def probe(self) -> str:
        """Try the connection without changing anything. Return what was found."""

    @abstractmethod
    def partitions(self) -> list[PartitionValues]:
        """Those that hold data."""

    def watermark(self, previous: Any, within: Sequence[PartitionValues] = ()) -> Any:
        """A JSON value for how far the data reaches now; equal to `previous` if nothing is new.

        With `within`, the other partitions stay as `previous` has them.
        """
        raise TypeError(f"{self.settings.type} has no watermark")

    def rewound(self, state: Any, within: Sequence[PartitionValues]) -> Any:
        """A watermark as if nothing had been read of these partitions."""
        raise TypeError(f"{self.settings.type} has no watermark")

    def changes(self, selection: Selection) -> list[ChangedPartition]:
        """The partitions that have new data, for a selection with a `state`."""
        raise TypeError(f"{self.settings.type} has no watermark")

    def drop_partitions(self, chosen: Sequence[PartitionValues]) -> None:
        raise TypeError(f"{self.settings.type} cannot drop partitions")

    def before_read(self) -> None:
        """Call this once before an action reads the object. It runs `preReadSql`."""
        return

    def after_read(self) -> None:
        """Call this once the action's outputs are committed. It runs `postReadSql`."""
        return

    def close(self) -> None:
        return


class Rows(Dataset):
    @abstractmethod
    def source(self, selection: Selection) -> Source | None:
        """None if there is no data and no declared schema, so that no column is known."""

    @abstractmethod
    def write(self, rows: pa.RecordBatchReader, load: Load) -> Metrics:
        """Store all of the rows or none. MERGE goes through `saving.save` instead."""

    def receive(self, frames: Frames, frame: Frame, load: Load) -> Metrics:
        """`write`, where the rows are."""
        return frames.drain(frame, partial(self.write, load=load))

    @abstractmethod
    def committed(self, load_id: str) -> Metrics | None:
        """What that load did, if it has been committed."""

    @abstractmethod
    def exists(self) -> bool:
        """Whether it has ever been written. It may have been emptied since."""

    def has_rows(self) -> bool:
        return has_rows(self.source(Selection()))


class Files(Dataset):
    @abstractmethod
    def files(self, selection: Selection) -> list[FileRef]:
        """In the order of their paths. Hidden and unfinished ones are left out."""

    @abstractmethod
    def fetch(self, file: FileRef, target: Path) -> None: ...

    @abstractmethod
    def put(self, source: Path, name: str, values: PartitionValues, *, overwrite: bool) -> str:
        """Store a file in one step and return its path. Equal bytes there already are no clash."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """A file that has gone already is no error."""

    @abstractmethod
    def archive(self, path: str, folder: str, *, inside_partition: bool) -> None:
        """Move a file to a folder, absolute or within the object's own, overwriting nothing."""


def has_rows(source: Source | None) -> bool:
    return source is not None and any(len(batch) for part in source.parts for batch in part())
