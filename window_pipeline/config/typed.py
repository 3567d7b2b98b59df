"""Families of models, in which `type` says which member an object is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

from pydantic import ModelWrapValidatorHandler, ValidationInfo, model_validator

from window_pipeline.config.base import Invalid, Model
from window_pipeline.config.problems import choose_from


def folded(type_name: str, suffix: str = "") -> str:
    """One spelling for `CsvFileDataObject`, `CSV_FILE` and the class's full Java name."""
    name = type_name.strip().rpartition(".")[2].replace("_", "").lower()
    return name.removesuffix(suffix.lower())


class Typed(Model):
    """A family's root sets `noun` and `suffix`. Each member sets `type_names`."""

    noun: ClassVar[str]
    suffix: ClassVar[str] = ""
    """The ending of the members' names that may be left out."""
    type_names: ClassVar[tuple[str, ...]] = ()
    """What YAML calls this member. The first is the one that is shown and stored."""
    refused: ClassVar[Mapping[str, str]] = {}
    """Types that people bring from other tools, each with what to do instead."""

    type: str

    @classmethod
    def member(cls, name: str) -> Any:
        wanted = folded(name, cls.suffix)
        for model in cls.members():
            if any(folded(known, cls.suffix) == wanted for known in model.type_names):
                return model
        return None

    @classmethod
    def members(cls) -> Iterator[Any]:
        if "type_names" in vars(cls):
            yield cls
        for child in cls.__subclasses__():
            yield from child.members()

    @model_validator(mode="wrap")
    @classmethod
    def _as_member(
        cls, data: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        if not isinstance(data, dict):
            return validate(data)
        if "type_names" in vars(cls):
            return validate({**data, "type": cls.type_names[0]})
        name = str(data.get("type", ""))
        model: Any = cls.member(name)
        if model:
            return model.model_validate(data, context=info.context)  # type: ignore[no-any-return]
        for other, remedy in cls.refused.items():
            if folded(other, cls.suffix) == folded(name, cls.suffix):
                raise Invalid(f"{other} cannot run here", remedy, "type")
        cause = f"{name!r} is not a type of {cls.noun}" if name else "'type' is missing"
        known = dict.fromkeys(model.type_names[0] for model in cls.members())
        raise Invalid(cause, choose_from(name, known), "type")
