"""JSON Schemas for editors, made from the models, those of plug-ins included.

Not pydantic's own, which would flag what the loader takes: 0640 as text, `csv` for CSV, ${NAME} as
a number. They help while typing; `validate` has the last word.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AwareDatetime, BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from window_pipeline.channels.registry import INTEGRATION_TYPES
from window_pipeline.config.action import Action
from window_pipeline.config.integration import Integration
from window_pipeline.config.profile import Profile
from window_pipeline.config.settings import Settings
from window_pipeline.config.spec import FileSpec
from window_pipeline.config.typed import Typed
from window_pipeline.runtime.action_registry import ACTION_TYPES

Schema = dict[str, Any]

ROOTS: dict[str, type[BaseModel]] = {
    "profiles": Profile,
    "specs": FileSpec,
    "integrations": Integration,
    "settings": Settings,
}

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_SCALARS: dict[Any, tuple[str, Schema]] = {
    bool: ("true or false", {"anyOf": [{"type": "boolean"}, _VARIABLE]}),
    int: ("whole number", {"anyOf": [{"type": "integer"}, _VARIABLE]}),
    **dict.fromkeys((float, Decimal), ("number", {"type": ["number", "string"]})),
    timedelta: ("duration", {"type": ["string", "integer"]}),
    date: ("date", {"type": "string"}),
    **dict.fromkeys((datetime, AwareDatetime), ("time", {"type": "string"})),
    str: ("text", {"type": ["string", "number", "boolean"]}),
}
_BY_ID = ("actions", "dataObjects", "connections")
# A map gives the id, a feed needs no order, and a data action's keys may stand beside its type.
_MAY_BE_IMPLIED = ("id", "condition", "executionOrder", "config")


def json_schema(root: type[BaseModel]) -> Schema:
    builder = _Builder()
    one = {"if": {"required": ["retired"]}, "else": builder.of(root)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "if": {"type": "array"},
        "then": {"items": one},
        "else": one,
        "definitions": builder.definitions,
    }


class _Builder:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._names: dict[type, str] = {}

    def of(self, annotation: Any) -> Schema:
        origin, parts = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self.of(parts[0])
        if origin in (Union, UnionType):
            choices = [self.of(part) for part in parts if part is not NoneType]
            return choices[0] if len(choices) == 1 else {"anyOf": choices}
        if origin in (tuple, list, set, frozenset):
            return {"type": "array", "items": self.of(parts[0])}
        if origin in (dict, Mapping):
            return {"type": "object", "additionalProperties": self.of(parts[1])}
        if origin is Literal:
            return _one_of([str(part) for part in parts])
        if isinstance(annotation, type) and issubclass(annotation, Enum):
            return _one_of([str(member.value) for member in annotation])
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return self._reference(annotation)
        title, schema = _SCALARS.get(annotation, ("anything", {}))
        return {"title": title, **schema}

    def _reference(self, model: type[BaseModel]) -> Schema:
        if model not in self._names:
            name = model.__name__
            while name in self.definitions:
                name += "_"
            self._names[model], self.definitions[name] = name, {}
            self.definitions[name] = {"title": model.__name__, **self._definition(model)}
        return {"$ref": f"#/definitions/{self._names[model]}"}

    def _definition(self, model: type[BaseModel]) -> Schema:
        if model is Integration:
            return _by_type({(name,): self.of(kind) for name, kind in INTEGRATION_TYPES.items()})
        if issubclass(model, Typed) and "type_names" not in vars(model):
            return _by_type({one.type_names: self.of(one) for one in model.members()})
        if model is Action:
            return self._action()
        return self._object(model)

    def _action(self) -> Schema:
        common, cases = self._object(Action), {}
        common["properties"]["config"] = {"title": "the keys of its type"}
        for name, kind in ACTION_TYPES.items():
            flat = self._object(kind)["properties"] if kind.works_on_data else {}
            own = dict.fromkeys(common["properties"], True) | flat | {"config": self.of(kind)}
            cases[name,] = _closed(own)
        known = _by_type(cases)
        return known | {"properties": common["properties"] | known["properties"]}

    def _object(self, model: type[BaseModel]) -> Schema:
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        may_lack = _MAY_BE_IMPLIED if model is Action or issubclass(model, Typed) else ()
        return _closed({key: self._field(key, field) for key, field in fields.items()}) | {
            "required": [
                k for k, field in fields.items() if field.is_required() and k not in may_lack
            ]
        }

    def _field(self, key: str, field: FieldInfo) -> Schema:
        shape = self.of(field.annotation)
        choices = [shape, {"type": "null"}]
        if key in _BY_ID and "items" in shape:
            choices.append({"type": "object", "additionalProperties": shape["items"]})
        is_plain = not (field.is_required() or field.default_factory)
        if not is_plain or field.default in (None, (), "") or isinstance(field.default, BaseModel):
            return {"anyOf": choices}
        return {"anyOf": choices, "default": to_jsonable_python(field.default)}


def _closed(properties: Mapping[str, Any]) -> Schema:
    return {
        "type": "object",
        "properties": dict(properties),
        "patternProperties": {"-": {}},
        "additionalProperties": False,
    }


def _by_type(cases: Mapping[Any, Schema]) -> Schema:
    return {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"anyOf": [{"enum": [n[0] for n in cases]}, {"type": "string"}]}},
        "allOf": [
            {"if": {"required": ["type"], "properties": {"type": {"enum": names}}}, "then": schema}
            for names, schema in cases.items()
        ],
    }


def _one_of(names: Sequence[str]) -> Schema:
    def any_case(name: str) -> str:
        return "_?".join(f"[{c.upper()}{c.lower()}]" if c.isalpha() else re.escape(c) for c in name)

    pattern = "|".join(any_case(name.replace("_", "")) for name in names)
    return {"anyOf": [{"enum": names}, {"type": "string", "pattern": f"^({pattern})$"}, _VARIABLE]}
