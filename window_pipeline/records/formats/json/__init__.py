"""JSON documents and JSON Lines.

Start at `reader.py` or `writer.py`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.spec import ControlRecord, FileSpec
from window_pipeline.records.formats.base import Format
from window_pipeline.records.formats.json.paths import (
    parse_path,
    parse_record_path,
    path_of,
    tree_of,
)
from window_pipeline.records.rules.rule_checks import Findings, is_known
from window_pipeline.records.write.targets import keeps_own_layout, outbound_of


def _check_reading(spec: FileSpec) -> Findings:
    findings = Findings()
    if is_known(spec.record_path):
        with findings.at("recordPath"):
            parse_record_path(spec.record_path)
    for n, field in enumerate(spec.fields):
        if is_known(field.path):
            with findings.at("fields", n, "path"):
                path_of(field)
    if spec.control_record:
        with findings.at("controlRecord"):
            _check_control(spec.control_record, has_record_path=bool(spec.record_path))
    return findings


def _check_control(control: ControlRecord, *, has_record_path: bool) -> None:
    has_patterns = control.header_pattern or control.trailer_pattern
    if not (has_patterns or (has_record_path and (control.count or control.total))):
        remedy = "Add headerPattern or trailerPattern or, with recordPath, a count or a total"
        raise Invalid("nothing says where the control record is", remedy)
    for key, value in (("count", control.count), ("total", control.total)):
        if value is None:
            continue
        others = {value.column_index, value.start_position, value.length, value.xml_attribute}
        if value.path is None or others != {None}:
            remedy = "Give it only a path, such as summary.count"
            raise Invalid(f"the {key} has no place that JSON knows", remedy, key)
        if is_known(value.path):
            parse_path(value.path)


def _check_writing(spec: FileSpec) -> Iterator[Finding]:
    outbound, findings = outbound_of(spec), Findings()
    if is_known(outbound.record_path):
        with findings.at("outbound", "recordPath"):
            parse_record_path(outbound.record_path)
    targets = dict.fromkeys(mapping.target_field for mapping in outbound.field_mappings)
    with findings.at("outbound", "fieldMappings"):
        tree_of((name, parse_path(name)) for name in targets if is_known(name))
    yield from findings
    if keeps_own_layout(spec) and not _check_reading(spec):
        try:
            tree_of((field.name, path_of(field)) for field in spec.fields if is_known(field.path))
        except Invalid as error:
            yield error.finding.under("fields")


JSON = Format(
    extension="json",
    reader=f"{__name__}.reader:read",
    writer=f"{__name__}.writer:JsonWriter",
    reading_keys=frozenset({"encoding", "recordPath", "path", "controlRecord"}),
    writing_keys=frozenset({"recordPath", "fieldOrder"}),
    check_reading=_check_reading,
    check_writing=_check_writing,
)
JSONL = replace(
    JSON,
    extension="jsonl",
    reading_keys=JSON.reading_keys - {"recordPath"},
    writing_keys=JSON.writing_keys - {"recordPath"},
)
