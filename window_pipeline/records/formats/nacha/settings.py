"""Checks of `outbound.nacha`. Findings never quote a value, which may be an account."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from window_pipeline.config.base import Finding
from window_pipeline.config.environment import has_variable
from window_pipeline.config.spec_outbound import NachaSettings
from window_pipeline.records.formats.base import CounterKind
from window_pipeline.records.rules.literals import is_routing_number

_WIDTHS = {
    "immediate_destination_name": 23,
    "immediate_origin_name": 23,
    "company_name": 16,
    "company_id": 10,
    "company_discretionary_data": 20,
    "entry_description": 10,
}
BATCH_FIELDS = {
    "companyName": 16,
    "companyDiscretionaryData": 20,
    "companyId": 10,
    "secCode": 3,
    "entryDescription": 10,
    "descriptiveDate": 6,
}
"""What a record may say of its batch, with the widths and in the order of a batch header."""
_NOT_BLANK = ("company_name", "company_id", "entry_description")
_ROUTING = "a routing number: nine digits, the last of them the check digit"

FILE_COUNTER = CounterKind("nacha-file:", numbers_in_a_file=1, is_daily=True)
TRACE_COUNTER = CounterKind("nacha-trace:", numbers_in_a_file=100_000)


def check_settings(settings: NachaSettings) -> Iterator[Finding]:
    for path, text, is_valid, expected in _requirements(settings):
        if not is_valid and not has_variable(text):
            yield Finding(path, f"{path[-1]} is not {expected}", "Use the value that the bank gave")


def _requirements(settings: NachaSettings) -> Iterator[tuple[tuple[str, ...], str, bool, str]]:
    for name, width in _WIDTHS.items():
        text = getattr(settings, name)
        fits = len(text) <= width and text.isascii() and text.isprintable()
        is_valid = fits and (bool(text.strip()) or name not in _NOT_BLANK)
        yield (to_camel(name),), text, is_valid, f"up to {width} characters of plain ASCII"

    text = settings.immediate_destination
    yield ("immediateDestination",), text, is_routing_number(text.strip()), _ROUTING
    text = settings.immediate_origin
    is_valid = bool(re.fullmatch(r"[A-Za-z0-9]{9,10}", text.strip()))
    yield ("immediateOrigin",), text, is_valid, "nine or ten letters and digits"
    text = settings.originating_dfi
    is_valid = bool(re.fullmatch(r"[0-9]{8}", text)) or is_routing_number(text)
    yield ("originatingDfi",), text, is_valid, "a routing number or its first eight digits"

    if offset := settings.offset:
        text = offset.routing_number
        yield ("offset", "routingNumber"), text, is_routing_number(text), _ROUTING
        text = offset.account_number
        is_valid = bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,16}", text))
        yield ("offset", "accountNumber"), text, is_valid, "up to 17 letters, digits and hyphens"
