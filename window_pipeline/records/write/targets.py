"""Which fields a spec writes, and where each gets its value."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from window_pipeline.config.base import Invalid
from window_pipeline.config.spec import FieldSpec, FieldType, FileSpec
from window_pipeline.config.spec_fields import CorrectionRule, CorrectionType
from window_pipeline.config.spec_outbound import FieldMapping, Outbound
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.rules import conditions
from window_pipeline.records.rules.literals import literal
from window_pipeline.records.rules.rule_checks import NEED_A_VALUE, Findings, is_known, require_name

if TYPE_CHECKING:
    from window_pipeline.records.expressions import Compiled

EVENTS_HAVE = "the events have"


@dataclass(frozen=True)
class Target:
    field: FieldSpec
    is_declared: bool = False
    """Whether the format or the spec fixes `field`. Otherwise it follows its source."""
    source: str | None = None
    expression: Compiled | None = None
    transform: CorrectionRule | None = None
    default: str | None = None

    @property
    def sources(self) -> tuple[str, ...]:
        if self.expression:
            return self.expression.fields
        return (self.source,) if self.source else ()


def outbound_of(spec: FileSpec) -> Outbound:
    return spec.outbound or Outbound()


def output_format(spec: FileSpec) -> str:
    return (spec.outbound and spec.outbound.format) or spec.format


def keeps_own_layout(spec: FileSpec) -> bool:
    """Whether the spec's fields are written as it would read them."""
    is_mapped = bool(outbound_of(spec).field_mappings)
    return bool(spec.fields) and not is_mapped and output_format(spec) == spec.format


def fixed_targets(spec: FileSpec) -> dict[str, FieldSpec]:
    """The only fields that the output can have, if its format allows no others."""
    file_format = FORMATS[output_format(spec)]
    fields = spec.fields if file_format.writes_declared_fields else file_format.targets
    return {field.name: field for field in fields}


def plan_targets(
    spec: FileSpec, event_fields: Collection[FieldSpec], findings: Findings
) -> tuple[Target, ...]:
    """The written fields in order. One that is at fault is noted, and has no source."""
    events = {field.name: field for field in event_fields}
    outbound = outbound_of(spec)
    fixed = fixed_targets(spec)
    if outbound.field_mappings:
        targets = _mapped(outbound, events, fixed, findings)
    else:
        targets = _by_name(spec, events, fixed, findings)
    order = {name: n for n, name in enumerate(outbound.field_order)}
    return tuple(sorted(targets, key=lambda target: order.get(target.field.name, len(order))))


def _by_name(
    spec: FileSpec, events: Mapping[str, FieldSpec], fixed: Mapping[str, FieldSpec], found: Findings
) -> list[Target]:
    if fixed:
        declared = list(fixed.values())
    elif keeps_own_layout(spec):
        declared = sorted(spec.fields, key=lambda field: field.column_index or 0)
        if any(field.column_index is None for field in declared):
            declared = list(spec.fields)
    elif spec.fields:
        own = FORMATS[spec.format].fields(spec)
        declared = [_like(field.name, field, required=not field.may_be_empty) for field in own]
    else:
        return [Target(_like(name, field), source=name) for name, field in events.items()]
    for field in declared:
        if field.name not in events and not (field.may_be_empty or field.default_value):
            with found.at(*(["outbound"] if spec.outbound else [])):
                cause = f"{EVENTS_HAVE} no field {field.name}, which the output needs"
                raise Invalid(cause, "Say in outbound.fieldMappings where each field comes from")
    return [
        Target(
            field, True, field.name if field.name in events else None, default=field.default_value
        )
        for field in declared
    ]


def _mapped(
    outbound: Outbound,
    events: Mapping[str, FieldSpec],
    fixed: Mapping[str, FieldSpec],
    findings: Findings,
) -> list[Target]:
    targets = {}
    for n, mapping in enumerate(outbound.field_mappings):
        name = mapping.target_field
        targets[name] = Target(fixed.get(name) or _like(name, None))
        with findings.at("outbound", "fieldMappings", n):
            targets[name] = _target(mapping, events, fixed.get(name))
    unmapped = (field for name, field in fixed.items() if name not in targets)
    return [*targets.values(), *(Target(f, True, default=f.default_value) for f in unmapped)]


def _target(
    mapping: FieldMapping, events: Mapping[str, FieldSpec], fixed: FieldSpec | None
) -> Target:
    name, source = mapping.target_field, mapping.source_field
    if source:
        require_name(source, events, EVENTS_HAVE, "sourceField")
    natural = _like(name, events[source] if source else None)
    expression = None
    transform = named_transform(mapping)
    if mapping.transform and not transform and is_known(mapping.transform):
        try:
            expression = conditions.compiled(
                mapping.transform, events.values(), source, is_condition=False
            )
        except Invalid as error:
            raise Invalid(error.finding.cause, error.finding.remedy, "transform") from None
        kind = {"TEXT": "STRING", "NUMBER": "DECIMAL"}.get(expression.kind.name)
        natural = FieldSpec(name=name, type=FieldType(kind or expression.kind.name), required=False)
    field = fixed or natural
    if mapping.default_value and is_known(mapping.default_value):
        try:
            literal(field, mapping.default_value)
        except Invalid as error:
            raise Invalid(error.finding.cause, error.finding.remedy, "defaultValue") from None
    if (
        fixed
        and natural.type is not FieldType.STRING
        and _family(fixed) not in ("", _family(natural))
    ):
        raise Invalid(f"{name} cannot be filled from a {natural.type}", f"Map a {fixed.type} to it")
    # Only the mapping's own default may stand in for a transform that fails.
    is_own = mapping.default_value is not None or expression
    default = mapping.default_value if is_own else field.default_value
    return Target(field, bool(fixed), source, expression, transform, default)


def named_transform(mapping: FieldMapping) -> CorrectionRule | None:
    """A transform may name a correction that needs no value. Anything else is an expression."""
    kind = CorrectionType.__members__.get((mapping.transform or "").strip().upper())
    if kind is None or kind in NEED_A_VALUE or mapping.source_field is None:
        return None
    return CorrectionRule(field=mapping.target_field, correctionType=kind)


def _family(field: FieldSpec) -> str:
    return "number" if field.type.is_number else "date" if field.type.is_temporal else ""


def _like(name: str, source: FieldSpec | None, *, required: bool = False) -> FieldSpec:
    """A field that holds the values of `source`, and none of its layout or constraints."""
    if source is None or source.type is FieldType.ENUM:
        return FieldSpec(name=name, required=required)
    return FieldSpec(name=name, type=source.type, scale=source.scale, required=required)
