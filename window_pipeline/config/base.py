"""What all configuration models share."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic.alias_generators import to_camel

from window_pipeline.config.environment import UnsetVariableError, expand, has_variable

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Finding:
    """A fault in one object, at the YAML keys in `path`. The loader adds file and line."""

    path: KeyPath
    cause: str
    remedy: str
    is_warning: bool = False

    def under(self, *prefix: str | int) -> Finding:
        return Finding((*prefix, *self.path), self.cause, self.remedy, self.is_warning)


class Invalid(ValueError):
    """Raised by a model's validator. `path` leads from that model to the key at fault."""

    def __init__(self, cause: str, remedy: str, *path: str | int) -> None:
        super().__init__(f"{cause}. {remedy}")
        self.finding = Finding(path, cause, remedy)


class Choice(StrEnum):
    """An enum whose `auto()` values are the members' names, matched in any letter case."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(value.strip().upper()) if isinstance(value, str) else None


class Model(BaseModel):
    """Frozen, camelCase in YAML, and strict about unknown keys.

    The loader hands over every scalar as the text that was typed, so a field's type alone
    decides whether `0640` is a number.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _expand_where_text_cannot_wait(
        cls, value: Any, validate: ValidatorFunctionWrapHandler
    ) -> Any:
        """Free text keeps `${NAME}` until it is used. A number or a checked value cannot."""
        try:
            return validate(value)
        except ValidationError:
            if not (isinstance(value, str) and has_variable(value)):
                raise
        try:
            expanded = expand(value)
        except UnsetVariableError as error:
            raise Invalid(f"{error.name} is not set", "Export that variable") from None
        try:
            return validate(expanded)
        except ValidationError:
            raise Invalid(f"the value of {value} is not valid here", "Correct it") from None


def _check_identifier(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", value):
        raise Invalid(
            f"{value!r} is not a valid id",
            "Use up to 100 letters, digits, '-', '_' and '.', starting with a letter or digit",
        )
    return value


def _parse_duration(value: object) -> timedelta:
    remedy = "Write an ISO 8601 duration, such as PT15M, PT2H or P30D"
    if isinstance(value, str) and value.strip().upper().startswith("P"):
        try:
            value = TypeAdapter(timedelta).validate_python(value.strip().upper())
        except ValidationError:
            raise Invalid(f"{value!r} is not a duration", remedy) from None
    if not isinstance(value, timedelta) or value <= timedelta(0):
        raise Invalid(f"{str(value)!r} is not a positive duration", remedy)
    return value


Identifier = Annotated[str, AfterValidator(_check_identifier)]
Duration = Annotated[timedelta, BeforeValidator(_parse_duration)]


class Identified(Model):
    """An object whose id the ledger may remember."""

    id: Identifier
    renamed_from: Identifier | None = None
    retired: bool = False


def plain_name(object_id: str) -> str:
    """An id as Dagster can spell it."""
    return object_id.replace("-", "_").replace(".", "_")
