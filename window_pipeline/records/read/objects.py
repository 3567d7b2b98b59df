"""Records that come as objects, not in a file: posted events, messages, rows."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from window_pipeline.config.spec import FileSpec
from window_pipeline.config.spec_outbound import Outbound
from window_pipeline.records.formats.json.paths import path_of
from window_pipeline.records.specs import has_fixed_controls, record_fields

_ENCODER = json.JSONEncoder(default=str, check_circular=False)
_JSON = ("JSON", "JSONL")
_PLACE_IN_A_FILE: dict[str, Any] = dict.fromkeys(
    ("column_name", "column_index", "start_position", "length", "path", "xml_attribute")
) | {"implied_decimal": False}


@lru_cache(maxsize=64)
def object_spec(spec: FileSpec) -> FileSpec:
    """The spec's fields and rules, for reading what `as_json_lines` writes."""
    fields = record_fields(spec)
    if spec.format not in _JSON:
        fields = tuple(field.model_copy(update=_PLACE_IN_A_FILE) for field in fields)
    rules: dict[str, Any] = {
        "correctionRules": spec.correction_rules,
        "validationRules": spec.validation_rules,
    }
    rules["rejectTotalsRows"] = spec.reject_totals_rows and not has_fixed_controls(spec)
    return FileSpec.model_validate({"id": spec.id, "format": "JSONL", "fields": fields, **rules})


def object_keys(spec: FileSpec) -> set[str]:
    """The keys at the top of an object that the spec's fields may stand under."""
    if spec.format in _JSON:
        return {str(path_of(field)[0]) for field in spec.fields}
    return {key for field in record_fields(spec) for key in (field.name, field.column)}


def as_json_lines(spec: FileSpec, objects: Iterable[Mapping[str, Any]]) -> bytes:
    """One line for each object. A field may go by its name, or by the name of its column."""
    names = {
        field.column_name: field.name
        for field in record_fields(spec)
        if field.column_name and field.column_name != field.name and spec.format not in _JSON
    }

    def by_name(item: Mapping[str, Any]) -> dict[str, Any]:
        if names.keys().isdisjoint(item):
            return dict(item)
        return {names.get(key, key): value for key, value in item.items()} | dict(item)

    lines = map(_ENCODER.encode, map(by_name, objects))
    return "".join(f"{line}\n" for line in lines).encode()


def as_objects(spec: FileSpec) -> FileSpec:
    """The spec's mappings and rules, writing one JSON object a line whatever its format."""
    outbound = spec.outbound or Outbound()
    kept = {"field_mappings", "field_order", "correction_rules", "validation_rules"}
    own = Outbound.model_construct(
        format="JSONL", **{name: getattr(outbound, name) for name in kept}
    )
    return object_spec(spec).model_copy(update={"outbound": own})
