"""XML documents in which a repeated element is the record.

Start at `reader.py` or `writer.py`.
"""

from __future__ import annotations

import codecs
from contextlib import suppress

from window_pipeline.config.base import Invalid
from window_pipeline.config.spec import ControlRecord, FileSpec
from window_pipeline.config.spec_fields import Place
from window_pipeline.records.formats.base import Format
from window_pipeline.records.formats.xml.paths import (
    Path,
    parse_path,
    parse_record_path,
    path_of,
    tree_of,
)
from window_pipeline.records.rules.rule_checks import Findings, is_known
from window_pipeline.records.write.targets import keeps_own_layout, outbound_of

WRITTEN_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "iso8859-1": "ISO-8859-1",
    "cp1252": "windows-1252",
    "ascii": "US-ASCII",
}
"""Python's names, and those that a declaration uses."""


def _known_path(place: Place) -> Path:
    return path_of(place) if is_known(place.path) and is_known(place.xml_attribute) else Path()


def _check_reading(spec: FileSpec) -> Findings:
    findings, levels = Findings(), 2
    if spec.record_path and is_known(spec.record_path):
        with findings.at("recordPath"):
            levels = len(parse_record_path(spec.record_path).steps)
    for n, field in enumerate(spec.fields):
        with findings.at("fields", n, "path" if field.path else "xmlAttribute"):
            path = _known_path(field)
            if path.up >= levels and is_known(spec.record_path):
                remedy = "Start recordPath further up"
                raise Invalid("it leads above the elements that recordPath names", remedy)
            if path.up and any(step.number for step in path.steps):
                raise Invalid("an index counts only inside the record", "Remove it")
            if path.up and not (path.steps or path.attribute):
                raise Invalid("it leads to an element that holds records", "Add a name after it")
    if spec.control_record:
        with findings.at("controlRecord"):
            _check_control(spec.control_record)
    return findings


def _check_control(control: ControlRecord) -> None:
    if control.header_pattern or control.trailer_pattern or not (control.count or control.total):
        raise Invalid("XML has no control lines", "Give count or total a path, and no pattern")
    for key, value in (("count", control.count), ("total", control.total)):
        if value is None:
            continue
        path = _known_path(value)
        is_placed = bool(value.path or value.xml_attribute)
        is_plain = not path.up and not any(step.number for step in path.steps)
        others = {value.column_index, value.start_position, value.length}
        if not is_placed or not is_plain or others != {None}:
            remedy = "Give it only a path from the root element, such as trailer/count or '@count'"
            raise Invalid(f"the {key} has no place that XML knows", remedy, key)


def _check_writing(spec: FileSpec) -> Findings:
    outbound, findings = outbound_of(spec), Findings()
    if outbound.record_path and is_known(outbound.record_path):
        with findings.at("outbound", "recordPath"):
            parse_record_path(outbound.record_path)
    with findings.at("outbound", "encoding"), suppress(LookupError):
        name = outbound.encoding if is_known(outbound.encoding) else None
        if name and name.isprintable() and codecs.lookup(name).name not in WRITTEN_ENCODINGS:
            remedy = f"Use one of {', '.join(WRITTEN_ENCODINGS.values())}"
            raise Invalid(f"XML is not written in {name}", remedy)
    targets = dict.fromkeys(mapping.target_field for mapping in outbound.field_mappings)
    with findings.at("outbound", "fieldMappings"):
        tree_of((name, parse_path(name)) for name in targets if is_known(name))
    if keeps_own_layout(spec) and not _check_reading(spec):
        with findings.at("fields"):
            known = (f for f in spec.fields if is_known(f.path) and is_known(f.xml_attribute))
            tree_of((field.name, path_of(field)) for field in known)
    return findings


XML = Format(
    extension="xml",
    reader=f"{__name__}.reader:read",
    writer=f"{__name__}.writer:XmlWriter",
    reading_keys=frozenset({"encoding", "recordPath", "controlRecord", "path", "xmlAttribute"}),
    writing_keys=frozenset({"encoding", "recordPath", "fieldOrder"}),
    check_reading=_check_reading,
    check_writing=_check_writing,
)
