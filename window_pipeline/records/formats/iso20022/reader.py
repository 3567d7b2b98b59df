"""ISO 20022 messages to records, whatever their version and whatever envelope holds them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.iso20022.entries import Entry, Reading
from window_pipeline.records.formats.iso20022.fields import MESSAGES
from window_pipeline.records.formats.iso20022.message import Message
from window_pipeline.records.formats.iso20022.payments import Payments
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
_EXPECTED = f"{' or '.join(MESSAGES.names)} message"


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control]:
    reading = Reading(spec, MESSAGES)
    return reading.batches(_entries(spec, source, reading), _EXPECTED)


def _is_whole(element: Element) -> bool:
    """Notes on each container which message it is part of."""
    parent = element.parent
    if parent and (root := parent.notes.get(Message)):
        element.notes[Message] = root
        return (parent.name, element.name) not in ROOTS[root].containers
    if element.name in ROOTS:
        element.notes[Message] = element.name
    elif parent and parent.name == "Document" and element.namespace.startswith("urn:iso:std:"):
        kind = re.search(r"[a-z]{4}\.[0-9]{3}", element.namespace)
        other = f", but {kind[0]}" if kind and kind[0] not in MESSAGES.names else ""
        raise FileRefusedError(
            f"this is no {_EXPECTED}{other}. Read it with format: XML", element.line
        )
    return False


def _entries(spec: FileSpec, source: Source, reading: Reading) -> Iterator[Entry]:
    message = None
    for element in elements(source, spec.encoding, _is_whole):
        if Message not in element.notes:
            continue
        if message is None:
            root = element
            while root.parent and Message in root.parent.notes:
                root = root.parent
            message = ROOTS[root.name](root, reading)
        if element.parent and element is not message.root:
            yield from message.take(element, element.parent)
        else:
            yield from message.last()
            message.finish()
            message = None
