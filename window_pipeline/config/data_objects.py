"""Data objects: the files and tables that data actions read and write."""

from __future__ import annotations

from enum import auto
from typing import ClassVar

from pydantic import Field

from window_pipeline.config.base import Choice, Identifier, Model
from window_pipeline.config.typed import Typed


class SaveMode(Choice):
    OVERWRITE = auto()
    APPEND = auto()
    ERROR = auto()
    IGNORE = auto()
    MERGE = auto()
    OVERWRITEOPTIMIZED = auto()
    OVERWRITEPRESERVEDIRECTORIES = auto()


class SaveModeOptions(Model):
    """An action's override of its output's `saveMode`."""

    type: str | None = None
    save_mode: SaveMode | None = None


class DataObjectMetadata(Model):
    name: str | None = None
    description: str | None = None
    layer: str | None = None
    subject_area: str | None = None
    tags: tuple[str, ...] = ()


class DataObject(Typed):
    noun: ClassVar[str] = "data object"
    suffix: ClassVar[str] = "DataObject"

    kind: ClassVar[str]
    """The technology, as Dagster's UI names it: csv, deltalake, postgres."""
    holds_rows: ClassVar[bool] = True
    holds_files: ClassVar[bool] = False
    can_merge: ClassVar[bool] = False

    id: Identifier
    metadata: DataObjectMetadata = Field(default_factory=DataObjectMetadata)
    connection_id: str | None = None
    partitions: tuple[str, ...] = ()
    save_mode: SaveMode = SaveMode.OVERWRITE

    @property
    def primary_key(self) -> tuple[str, ...]:
        return ()

    @property
    def has_watermark(self) -> bool:
        """Whether it can tell what is new since a `Selection.state`."""
        return False

    @property
    def check_names(self) -> tuple[str, ...]:
        """The names of its constraints and expectations, each of which is an asset check."""
        return ()
