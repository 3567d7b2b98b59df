"""The keys that all data actions have, and what each tells of itself without running."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import ClassVar

from pydantic import Field

from window_pipeline.config.base import KeyPath, Model
from window_pipeline.config.data.connections import EngineConnection
from window_pipeline.config.data.execution_modes import DescribedCondition, ExecutionMode
from window_pipeline.config.project import Project
from window_pipeline.runtime.action_type import ActionType

WINDOW_RECORDS = ("events", "rejects", "duplicates")
"""The inputs that an action in a window's chain has without declaring them."""


def view_of(name: str) -> str:
    """An id as SQL spells it."""
    return re.sub(r"[^a-z\d]", "_", name.lower())


class ActionMetadata(Model):
    name: str | None = None
    description: str | None = None
    feed: str | None = None
    tags: tuple[str, ...] = ()


class DataActionSettings(ActionType):
    works_on_data: ClassVar[bool] = True
    needs: ClassVar[str | None]
    """What its data objects must hold: "rows", "files", or None for anything."""

    metadata: ActionMetadata = Field(default_factory=ActionMetadata)
    execution_condition: DescribedCondition | None = None

    @property
    def mode(self) -> ExecutionMode | None:
        return None

    @property
    def fail_condition(self) -> str | None:
        return None

    @property
    def removes_input(self) -> bool:
        return False

    @property
    def unfiltered(self) -> tuple[str, ...]:
        """The inputs that are read whole."""
        return ()

    @property
    def main_ids(self) -> tuple[str | None, str | None]:
        """The input and the output that were named to drive the mode."""
        return None, None

    def engine(self, project: Project) -> EngineConnection | None:
        """None if it uses none. Raises Invalid if its parts have no engine in common."""
        return None

    def references(self) -> Iterator[tuple[str, KeyPath]]:
        """Each data object that it names, and the key that does."""
        for key, names in (("inputIds", self.reads()), ("outputIds", self.writes())):
            for index, name in enumerate(names):
                yield name, (key, index) if hasattr(self, "input_ids") else (key[:-1],)
