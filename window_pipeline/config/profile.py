"""A Profile: one window definition and the actions that fire in it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import auto
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, Field, TypeAdapter, field_validator

from window_pipeline.config.action import Action, Condition, Link
from window_pipeline.config.base import Choice, Identified, Invalid, Model
from window_pipeline.config.data.connections import Connection
from window_pipeline.config.data.data_objects import DataObject
from window_pipeline.config.feed import DailyPartitions, FeedSchedule
from window_pipeline.config.originators import ORIGINATOR, Originator
from window_pipeline.config.window import Frequency, Window


class ProfileStatus(Choice):
    ENABLED = auto()
    DISABLED = auto()
    DRAFT = auto()
    ARCHIVED = auto()


def _check_owner(owner: str) -> str:
    if not re.fullmatch(r"team:[A-Za-z0-9_]+|[\w.%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,7}", owner):
        raise Invalid(f"{owner!r} is not an owner", "Write an email address or team:NAME")
    return owner


_UNSCHEDULED = Window.model_construct(frequency=Frequency.model_construct())
"""A feed's runs are windows of no length. They need a zone and defaults, and no schedule."""


class Globals(Model):
    reference_timestamp: AwareDatetime | None = None
    allow_as_recursive_input: tuple[str, ...] = ()


class Profile(Identified):
    name: str | None = None
    description: str | None = None
    client_id: str | None = None
    tags: tuple[str, ...] = ()
    version: str | None = None
    status: ProfileStatus = ProfileStatus.ENABLED
    owners: tuple[Annotated[str, AfterValidator(_check_owner)], ...] = ()
    originators: str | tuple[Originator, ...] = ()
    """A CSV file, from the project's folder. Once the project is loaded, its rows."""
    window: Window = _UNSCHEDULED
    # They say when a run starts and how it shows, so its plan does not store them.
    schedule: Annotated[FeedSchedule | None, Field(exclude=True)] = None
    daily_partitions: Annotated[DailyPartitions | None, Field(exclude=True)] = None
    actions: tuple[Action, ...] = ()
    integrations: tuple[str, ...] | None = None
    globals: Annotated[Globals, Field(alias="global", default_factory=Globals)]
    # Like integrations these are read fresh, and may hold secrets, so no plan stores them.
    data_objects: Annotated[tuple[DataObject, ...], Field(exclude=True)] = ()
    connections: Annotated[tuple[Connection, ...], Field(exclude=True)] = ()

    @field_validator("originators", mode="before")
    @classmethod
    def _file_or_rows(cls, value: Any) -> Any:
        """Picks the union's side, so that a fault is reported once and not for each side."""
        if isinstance(value, str):
            return value
        return TypeAdapter(tuple[Originator, ...]).validate_python(value)

    @property
    def originators_by_id(self) -> dict[str, Originator]:
        return {} if isinstance(self.originators, str) else {o.id: o for o in self.originators}

    @property
    def key_fields(self) -> tuple[str, ...]:
        """Keys are compared within an originator. None: whole records are compared."""
        fields = self.window.deduplication.fields
        return (ORIGINATOR, *fields) if fields and self.originators else fields

    @property
    def can_wait(self) -> bool:
        """Whether some rule may leave a record for a later close."""
        return (
            any(action.config.hold_rule() for action in self.live_actions)
            or any(cutoff.same_day for cutoff in self.window.cutoffs)
            or any(row.has_limit for row in self.originators_by_id.values())
        )

    @property
    def is_feed(self) -> bool:
        return "window" not in self.model_fields_set

    @property
    def live_actions(self) -> tuple[Action, ...]:
        return tuple(action for action in self.actions if action.enabled and not action.retired)

    def chain(self, condition: Condition) -> tuple[Action, ...]:
        actions = [action for action in self.live_actions if action.condition is condition]
        actions.sort(key=lambda action: action.execution_order)
        return tuple(_by_dependency(actions) if self.is_feed else actions)

    def chains(self) -> Iterator[tuple[Action, ...]]:
        """Each that has an action."""
        return map(self.chain, dict.fromkeys(action.condition for action in self.live_actions))

    @property
    def before_seal(self) -> tuple[Action, ...]:
        """The leading steps of the closing chain, which may still add or check records."""
        chain = self.chain(Condition.ON_CLOSING)
        others = (index for index, action in enumerate(chain) if not action.config.precedes_seal)
        return chain[: next(others, len(chain))]

    def sources(self) -> Iterator[Link]:
        for action in self.live_actions:
            yield from action.config.sources()

    def spec_ids(self) -> set[str]:
        return {
            link.spec_id
            for action in self.live_actions
            for link in (*action.config.sources(), *action.config.destinations())
            if link.spec_id
        } | {one.spec_id for one in self.originators_by_id.values() if one.spec_id}


def _by_dependency(actions: list[Action]) -> Iterator[Action]:
    """Writers before their readers, and steps that touch no data last. `validate` names cycles."""
    waiting = sorted(actions, key=lambda action: not action.config.works_on_data)
    while waiting:
        unwritten = {name for action in waiting for name in action.config.writes()}
        ready = (i for i, a in enumerate(waiting) if unwritten.isdisjoint(a.config.reads()))
        yield waiting.pop(next(ready, 0))
