"""How a load meets the data that is already there."""

from __future__ import annotations

from enum import auto
from typing import Self

from pydantic import Field, model_validator

from window_pipeline.config.base import Choice, Invalid, Model
from window_pipeline.config.problems import choose_from
from window_pipeline.config.typed import folded


class SaveMode(Choice):
    OVERWRITE = auto()
    APPEND = auto()
    ERROR = auto()
    IGNORE = auto()
    MERGE = auto()
    OVERWRITEOPTIMIZED = auto()
    OVERWRITEPRESERVEDIRECTORIES = auto()

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        name = str(value).strip().upper().replace("_", "")
        return cls.__members__.get(name.removesuffix("IFEXISTS"))

    @property
    def overwrites(self) -> bool:
        return self.name.startswith("OVERWRITE")


_TYPES = ("SaveModeGenericOptions", "SaveModeMergeOptions")


class SaveModeOptions(Model):
    """An action's override of its output's `saveMode`. Conditions see `existing` and `new`."""

    type: str | None = None
    save_mode: SaveMode | None = None
    delete_condition: str | None = None
    update_condition: str | None = None
    update_columns: tuple[str, ...] = ()
    insert_condition: str | None = None
    insert_columns_to_ignore: tuple[str, ...] = ()
    insert_values_override: dict[str, str] = Field(default_factory=dict)
    additional_merge_predicate: str | None = None

    @property
    def mode(self) -> SaveMode | None:
        return self.save_mode or (SaveMode.MERGE if self._is_for_merge else None)

    @property
    def _is_for_merge(self) -> bool:
        has_rule = any(value for name, value in self if name not in ("type", "save_mode"))
        return has_rule or "merge" in folded(self.type or "")

    @model_validator(mode="after")
    def _names_one_mode(self) -> Self:
        if self.type and folded(self.type) not in (*map(folded, _TYPES), "merge", "generic"):
            raise Invalid(f"{self.type!r} is not a type", choose_from(self.type, _TYPES), "type")
        if self._is_for_merge and self.mode is not SaveMode.MERGE:
            raise Invalid("the other keys here are those of a merge", "Remove it", "saveMode")
        return self
