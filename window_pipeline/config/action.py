"""One step of a chain. Each action type brings its own model for `config`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import auto
from typing import Annotated, Any, ClassVar

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator

from window_pipeline.config.base import Choice, Identified, Invalid, KeyPath, Model
from window_pipeline.config.problems import choose_from
from window_pipeline.config.sending import AnswerRule, HoldUntil
from window_pipeline.config.typed import folded

MAX_BACKOFF_SECONDS = 3600.0

Milliseconds = Annotated[int, Field(gt=0, le=7 * 86_400_000)]


class Condition(Choice):
    ON_OPEN = auto()
    RECURRING_WHILE_OPEN = auto()
    ON_THRESHOLD_REACHED = auto()
    ON_DUPLICATE_DETECTED = auto()
    ON_MANUAL_TRIGGER = auto()
    ON_CLOSING = auto()
    ON_EMPTY_CLOSE = auto()
    ON_ERROR = auto()
    ON_ATTENTION = auto()
    ON_RETURN = auto()


WHILE_OPEN = (Condition.ON_OPEN, Condition.RECURRING_WHILE_OPEN, Condition.ON_THRESHOLD_REACHED)


ALARMS = (Condition.ON_ERROR, Condition.ON_ATTENTION)
"""The conditions that tell people of trouble. They fire in feeds too, and during a pause."""


class Scope(Choice):
    NEW = auto()
    ALL = auto()


class Retry(Model):
    max_attempts: Annotated[int, Field(ge=1, le=100)] = 3
    backoff_ms: Annotated[int, Field(ge=0, le=3_600_000)] = 1_000
    backoff_multiplier: Annotated[float, Field(ge=1, le=100)] = 2.0

    def seconds_after(self, attempt: int) -> float:
        """The pause after attempt number `attempt`, counted from 1."""
        seconds = self.backoff_ms / 1000 * self.backoff_multiplier ** (attempt - 1)
        return min(seconds, MAX_BACKOFF_SECONDS)


@dataclass(frozen=True)
class Link:
    """An action's use of an integration, and of the spec that goes with it, if any."""

    integration_id: str
    spec_id: str | None = None
    filter: str | None = None
    integration_path: KeyPath = ("integrationId",)
    spec_path: KeyPath = ("specId",)


class ActionSettings(Model):
    """The `config` of an action. What it declares here is checked, and shown as lineage."""

    precedes_seal: ClassVar[bool] = False
    """Whether it runs before the seal when it leads the closing chain."""
    default_scope: ClassVar[Scope] = Scope.NEW
    works_on_data: ClassVar[bool] = False
    """Whether it reads and writes data objects. Its keys may then stand beside `type`."""

    def sources(self) -> tuple[Link, ...]:
        return ()

    def destinations(self) -> tuple[Link, ...]:
        return ()

    def calls(self) -> tuple[Link, ...]:
        """The integrations that it talks to without moving records."""
        return ()

    def reads(self) -> tuple[str, ...]:
        """The ids of the data objects that must be written before it runs."""
        return ()

    def writes(self) -> tuple[str, ...]:
        return ()

    def hold_rule(self) -> HoldUntil | None:
        """What makes a record wait for its date."""
        return None

    def answer_rule(self) -> AnswerRule | None:
        return None

    def own_retry(self) -> Retry | None:
        return None


class Action(Identified):
    profile_id: str | None = None
    condition: Condition
    type: str
    config: SerializeAsAny[ActionSettings]
    execution_order: int
    enabled: bool = True
    continue_on_failure: bool = False
    timeout_ms: Milliseconds = 300_000
    tags: tuple[str, ...] = ()
    retry: Retry | None = None
    scope: Scope | None = None

    @property
    def retry_rule(self) -> Retry:
        return self.retry or self.config.own_retry() or Retry()

    @property
    def sends_all(self) -> bool:
        return (self.scope or self.config.default_scope) is Scope.ALL

    @field_validator("type")
    @classmethod
    def _known_type(cls, name: str, info: ValidationInfo) -> str:
        known = _settings_models(info)
        if found := type_named(name, known):
            return found
        raise Invalid(f"{name!r} is not an action type", choose_from(name, known))

    @field_validator("config", mode="before")
    @classmethod
    def _settings_of_type(cls, value: Any, info: ValidationInfo) -> Any:
        if "type" not in info.data:
            return ActionSettings()
        return _settings_models(info)[info.data["type"]].model_validate(value)


def type_named(name: str, known: Iterable[str]) -> str | None:
    """The registry's name for `UPSERT`, `UpsertAction` or its former name `DeduplicateAction`."""
    if name.upper() in known:
        return name.upper()
    wanted = folded(name, "Action").replace("deduplicate", "upsert")
    return next((other for other in known if folded(other) == wanted), None)


def _settings_models(info: ValidationInfo) -> Any:
    if info.context is None:
        raise TypeError("validating an action needs the action types as its context")
    return info.context
