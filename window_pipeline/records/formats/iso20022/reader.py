"""ISO 20022 messages to records, whatever their version and whatever envelope holds them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.iso20022.entries import Entry, Reading
from window_pipeline.records.formats.iso20022.fields import DEBIT_MESSAGES, MESSAGES, Messages
from window_pipeline.records.formats.iso20022.message import Message
from window_pipeline.records.formats.iso20022.payments import DirectDebits, Payments
from window_pipeline.records.formats.iso20022.returns import Returns
from window_pipeline.records.formats.iso20022.statements import Notifications, Reports, Statements
from window_pipeline.records.formats.iso20022.statuses import Statuses
from window_pipeline.records.formats.xml.elements import Element, elements
from window_pipeline.records.read.source import Source

ROOTS: dict[str, type[Message]] = {
    "CstmrCdtTrfInitn": Payments,
    "CstmrPmtStsRpt": Statuses,
    "BkToCstmrStmt": Statements,
    "BkToCstmrAcctRpt": Reports,
    "BkToCstmrDbtCdtNtfctn": Notifications,
    "PmtRtr": Returns,
}
DEBIT_ROOTS: dict[str, type[Message]] = {"CstmrDrctDbtInitn": DirectDebits}
_FORMAT_OF = dict.fromkeys(MESSAGES.names, "ISO20022") | {DirectDebits.kind: "ISO20022_DEBIT"}
_Roots = Mapping[str, type[Message]]


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control]:
    return _read(spec, source, MESSAGES, ROOTS)


def read_debits(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control]:
    return _read(spec, source, DEBIT_MESSAGES, DEBIT_ROOTS)


def _read(
    spec: FileSpec, source: Source, messages: Messages, roots: _Roots
) -> Iterator[TextBatch | Control]:
    reading = Reading(spec, source, messages)
    expected = f"{' or '.join(messages.allowed(spec))} message"
    found = elements(source, spec.encoding, partial(_is_whole, roots, expected))
    return reading.batches(_entries(found, roots, reading), expected)


def _is_whole(roots: _Roots, expected: str, element: Element) -> bool:
    """Notes on each container which message it is part of."""
    parent = element.parent
    if parent and (root := parent.notes.get(Message)):
        element.notes[Message] = root
        return (parent.name, element.name) not in roots[root].containers
    if element.name in roots:
        element.notes[Message] = element.name
    elif parent and parent.name == "Document" and element.namespace.startswith("urn:iso:std:"):
        kind = re.search(r"[a-z]{4}\.[0-9]{3}", element.namespace)
        name = kind[0] if kind and kind[0] not in (one.kind for one in roots.values()) else ""
        other = f", but {name}" if name else ""
        raise FileRefusedError(
            f"this is no {expected}{other}. Read it with format: {_FORMAT_OF.get(name, 'XML')}",
            element.line,
        )
    return False


def _entries(found: Iterator[Element], roots: _Roots, reading: Reading) -> Iterator[Entry]:
    message = None
    for element in found:
        if Message not in element.notes:
            continue
        if message is None:
            root = element
            while root.parent and Message in root.parent.notes:
                root = root.parent
            message = roots[root.name](root, reading)
        if element.parent and element is not message.root:
            yield from message.take(element, element.parent)
        else:
            yield from message.last()
            message.finish()
            message = None
