"""What can be said of a FileSpec without a file. Importing this loads no engine."""

from __future__ import annotations

import codecs
from collections.abc import Collection, Iterator

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.spec import FieldSpec, FieldType, FileEnd, FileSpec
from window_pipeline.errors import UsageError
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.base import Format
from window_pipeline.records.rules.java_patterns import check_regex
from window_pipeline.records.rules.rule_checks import (
    Findings,
    check_field,
    check_rules,
    is_known,
    require_name,
)
from window_pipeline.records.write.header_templates import check_template
from window_pipeline.records.write.targets import (
    EVENTS_HAVE,
    fixed_targets,
    output_format,
    plan_targets,
)

__all__ = [
    "check_empty_output",
    "check_outbound",
    "check_reading",
    "check_spec",
    "extension",
    "is_payment_output",
    "name_pattern",
    "output_columns",
    "output_format",
    "paid_currency",
    "record_fields",
    "require_sound",
]

# The keys that only some formats obey.
_TEXT_KEYS = ("encoding", "has_header", "delimiter", "record_separator")
_SPEC_KEYS = (
    *_TEXT_KEYS,
    *("skip_lines_count", "record_path", "control_record", "record_length", "length_unit", "sheet"),
)
_FIELD_KEYS = ("column_index", "start_position", "length", "sign", "path", "xml_attribute")
_OUTBOUND_KEYS = (
    *_TEXT_KEYS,
    *("header_template", "footer_template", "field_order", "record_path", "nacha", "iso20022"),
)
_OUTPUT_HAS = "the output has"


def record_fields(spec: FileSpec) -> tuple[FieldSpec, ...]:
    """The fields that reading yields, with those that the format implies."""
    return FORMATS[spec.format].fields(spec) if _is_usable(spec.format) else spec.fields


def extension(spec: FileSpec) -> str:
    return FORMATS[output_format(spec)].extension


def name_pattern(spec: FileSpec) -> str:
    own = spec.outbound and spec.outbound.file_naming_pattern
    return own or "{profileId}_{specId}_{year}{month}{day}_{sequence}.{ext}"


def has_fixed_controls(spec: FileSpec) -> bool:
    return _is_usable(spec.format) and FORMATS[spec.format].has_control_record


def has_control_record(spec: FileSpec) -> bool:
    return bool(spec.control_record) or has_fixed_controls(spec)


def output_currency(spec: FileSpec) -> tuple[str, str] | None:
    """The code and the name of the only currency that the spec's files can pay in, if any."""
    name = output_format(spec)
    return FORMATS[name].currency if _is_usable(name) else None


def paid_currency(spec: FileSpec, events: Collection[FieldSpec]) -> str | None:
    """The currency of every payment that the spec writes, unless events state their own."""
    if own := output_currency(spec):
        return own[0]
    if not (settings := spec.outbound and spec.outbound.iso20022):
        return None
    for target in plan_targets(spec, events, Findings()):
        if target.field.name == "currency" and (target.source or target.expression):
            return None
        if target.field.name == "currency" and target.default:
            return target.default.upper()
    return settings.currency


def is_payment_output(spec: FileSpec) -> bool:
    return _is_usable(output_format(spec)) and FORMATS[output_format(spec)].is_payment


def may_be_statement(spec: FileSpec) -> bool:
    """Whether its records can be the entries of a bank's statement, report or notification."""
    has_them = _is_usable(spec.format) and FORMATS[spec.format].return_codes is not None
    return has_them and any(field.column == "creditDebit" for field in record_fields(spec))


def check_empty_output(spec: FileSpec) -> Iterator[Finding]:
    """What keeps the spec from writing a file without records."""
    name = output_format(spec)
    if _is_usable(name) and not FORMATS[name].may_be_empty:
        cause = f"{name} has no file without a payment, so an empty window would fail"
        yield Finding((), cause, "Remove it, so that an empty window sends nothing")


def output_columns(spec: FileSpec, fields: Collection[FieldSpec]) -> dict[str, tuple[str, ...]]:
    """Each written field, and the event fields that it comes from."""
    return {target.field.name: target.sources for target in plan_targets(spec, fields, Findings())}


def check_spec(spec: FileSpec) -> list[Finding]:
    """The faults that show whatever events the spec is given to write."""
    findings = check_reading(spec)
    if spec.outbound and _is_usable(spec.format):
        with findings.at("outbound", "format"):
            _check_format(output_format(spec))
            findings += _check_writing(spec)
    return findings


def check_outbound(spec: FileSpec, fields: Collection[FieldSpec]) -> list[Finding]:
    """What keeps events with `fields` from being written, beyond what `check_spec` finds."""
    if not (_is_usable(spec.format) and _is_usable(output_format(spec))):
        return []
    findings = Findings([] if spec.outbound else _check_writing(spec))
    written = {target.field.name: target.field for target in plan_targets(spec, fields, findings)}
    findings += FORMATS[output_format(spec)].check_events(spec, fields)
    if not (outbound := spec.outbound):
        if spec.control_record and not findings:
            cause = "the files that this spec writes will lack its control record"
            remedy = "Add outbound.headerTemplate or outbound.footerTemplate"
            if "footerTemplate" not in FORMATS[spec.format].writing_keys:
                remedy = "Write through a spec without controlRecord"
            findings.append(Finding(("controlRecord",), cause, remedy, is_warning=True))
        return findings
    rules = check_rules(outbound.correction_rules, outbound.validation_rules, written, _OUTPUT_HAS)
    findings += [finding.under("outbound") for finding in rules]
    for n, name in enumerate(outbound.field_order):
        with findings.at("outbound", "fieldOrder", n):
            require_name(name, written, _OUTPUT_HAS)
    if outbound.aggregation_key:
        with findings.at("outbound", "aggregationKey"):
            require_name(outbound.aggregation_key, [f.name for f in fields], EVENTS_HAVE)
    amounts = [field.name for field in fields if field.type is FieldType.AMOUNT]
    for key in ("header_template", "footer_template"):
        with findings.at("outbound", to_camel(key)):
            check_template(getattr(outbound, key) or "", amounts)
    return findings


def require_sound(spec: FileSpec, findings: list[Finding]) -> None:
    """Values from the environment escape `validate`, so a spec is checked again at its use."""
    for finding in findings:
        if not finding.is_warning:
            place = ".".join(map(str, (spec.id, *finding.path)))
            raise UsageError(f"Spec {place}: {finding.cause}. {finding.remedy}")


def _check_format(name: str) -> None:
    if name not in FORMATS:
        remedy = f"Use one of {', '.join(FORMATS)}, or install the plug-in that provides it"
        raise Invalid(f"{name} is not a known format", remedy)
    try:
        provided = FORMATS[name]
    except (ImportError, AttributeError) as error:
        cause = f"the format {name} cannot be loaded: {error}"
        raise Invalid(cause, "Install its plug-in again") from None
    if not isinstance(provided, Format):
        raise Invalid(f"the plug-in for {name} provides no Format", "Correct its entry point")


def _is_usable(name: str) -> bool:
    try:
        _check_format(name)
    except Invalid:
        return False
    return True


def _check_encoding(name: str | None) -> None:
    if name and is_known(name):
        try:
            "".encode(codecs.lookup(name).name)
        except (LookupError, ValueError):
            remedy = "Use a name such as UTF-8, UTF-16 or windows-1252"
            raise Invalid(f"{name!r} is not a known encoding", remedy) from None


def _unused_keys(
    model: BaseModel, keys: Collection[str], obeyed: Collection[str], format_name: str
) -> Iterator[Finding]:
    for key in keys:
        is_set = getattr(model, key) != type(model).model_fields[key].default
        # "No header" is true of every format that has none.
        if is_set and to_camel(key) not in obeyed and getattr(model, key) is not False:
            yield Finding((to_camel(key),), f"{format_name} takes no {to_camel(key)}", "Remove it")


def _check_names(names: list[str], *path: str) -> Iterator[Finding]:
    seen = set()
    for n, name in enumerate(names):
        if name.startswith("_") or not name.isprintable():
            cause = f"{name!r} starts with '_' or holds a control character"
            yield Finding((*path, n), cause, "Rename the field")
        if name.casefold() in seen:
            cause = f"there is already a field {name}, in this or another letter case"
            yield Finding((*path, n), cause, "Rename or remove one of them")
        seen.add(name.casefold())


def check_reading(spec: FileSpec) -> Findings:
    """The part of `check_spec` that matters for reading a file."""
    findings = Findings()
    with findings.at("format"):
        _check_format(spec.format)
    if findings:
        return findings
    file_format = FORMATS[spec.format]
    fields = {field.name: field for field in record_fields(spec)}
    findings += _unused_keys(spec, _SPEC_KEYS, file_format.reading_keys, spec.format)
    findings += _check_names([field.name for field in spec.fields], "fields")
    findings += file_format.check_reading(spec)
    with findings.at("encoding"):
        _check_encoding(spec.encoding)
    for n, field in enumerate(spec.fields):
        unused = _unused_keys(field, _FIELD_KEYS, file_format.reading_keys, spec.format)
        faults = [*unused, *check_field(fields.get(field.name, field))]
        if field.renamed_from in {*fields, *(one.renamed_from for one in spec.fields[:n])} - {None}:
            cause = f"another field has the name {field.renamed_from!r}, or had it"
            faults.append(Finding(("renamedFrom",), cause, "Give a name that is no longer in use"))
        findings += [finding.under("fields", n) for finding in faults]
    findings += check_rules(spec.correction_rules, spec.validation_rules, fields, "the spec has")
    findings += [finding.under("controlRecord") for finding in _check_control(spec, fields)]
    findings += [one.under("acknowledgement") for one in _check_acknowledgement(spec, fields)]
    return findings


def _check_acknowledgement(spec: FileSpec, fields: dict[str, FieldSpec]) -> Findings:
    findings = Findings()
    kinds = {
        "records": (FieldType.INTEGER, FieldType.LONG),
        "total": (FieldType.AMOUNT, FieldType.DECIMAL),
        "date": (FieldType.DATE,),
    }
    for key in ("file", "status", "code", *kinds):
        if name := getattr(spec.acknowledgement, key, None):
            with findings.at(key):
                require_name(name, fields, "the spec has")
                if key in kinds and fields[name].type not in kinds[key]:
                    raise Invalid(f"{name!r} is no {kinds[key][0]}", "Give it that type")
    return findings


def _check_control(spec: FileSpec, fields: dict[str, FieldSpec]) -> Findings:
    findings = Findings()
    if not (control := spec.control_record):
        return findings
    patterns = {FileEnd.HEADER: control.header_pattern, FileEnd.TRAILER: control.trailer_pattern}
    for end, pattern in patterns.items():
        if pattern and is_known(pattern):
            with findings.at(f"{end.lower()}Pattern"):
                check_regex(pattern)
    for key, value in (("count", control.count), ("total", control.total)):
        if value and value.record and not patterns[value.record]:
            cause = f"nothing says which line is the {value.record.lower()}"
            findings.append(Finding((key, "record"), cause, f"Add {value.record.lower()}Pattern"))
    if control.total:
        amounts = [name for name, field in fields.items() if field.type is FieldType.AMOUNT]
        with findings.at("total", "field"):
            require_name(control.total.field, amounts, "among its amounts, the spec has")
    return findings


def _check_writing(spec: FileSpec) -> Findings:
    name = output_format(spec)
    file_format = FORMATS[name]
    if file_format.writer is None:
        remedy = "Name another format in outbound.format"
        return Findings([Finding(("format",), f"{name} can be read but not written", remedy)])
    findings = Findings(file_format.check_writing(spec))
    if not (outbound := spec.outbound):
        return findings
    unused = _unused_keys(outbound, _OUTBOUND_KEYS, file_format.writing_keys, name)
    findings += [finding.under("outbound") for finding in unused]
    with findings.at("outbound", "encoding"):
        _check_encoding(outbound.encoding)
    mapped = [mapping.target_field for mapping in outbound.field_mappings]
    findings += _check_names(mapped, "outbound", "fieldMappings")
    if mapped and (fixed := fixed_targets(spec)):
        for n, target in enumerate(mapped):
            with findings.at("outbound", "fieldMappings", n, "targetField"):
                require_name(target, fixed, f"what is written as {name} has")
        for field in fixed.values():
            if not field.may_be_absent and field.name not in mapped:
                cause = f"{name} needs {field.name}, and nothing is mapped to it"
                remedy = "Add a mapping with a sourceField or a defaultValue"
                findings.append(Finding(("outbound", "fieldMappings"), cause, remedy))
    return findings
