"""A file of MT940 and MT942 messages to records."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal

from window_pipeline.config.spec import FileSpec
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.iso20022.entries import Entry, Reading, refuse, refuse_unproven
from window_pipeline.records.formats.swift import MESSAGES
from window_pipeline.records.formats.swift.statement import HEADING, PAYLOAD, Balance, Statement
from window_pipeline.records.formats.swift.tags import END, Field, fields_of
from window_pipeline.records.read.source import Source


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control]:
    reading = Reading(spec, source, MESSAGES)
    entries = _entries(fields_of(source, spec.encoding), reading)
    return reading.batches(entries, "MT940 or MT942 message")


def _entries(fields: Iterable[Field], reading: Reading) -> Iterator[Entry]:
    statement, previous, pages = None, None, _Pages(reading)
    for field in fields:
        key, earlier = field.tag[:2], None
        # Some banks leave out :20:, or all of the heading between two statements.
        if statement and (key in ("20", END) or (key in HEADING and statement.is_ending)):
            yield from statement.finish(previous, has_end_mark=key == END)
            pages.add(previous := statement)
            statement, earlier = None, statement if key in ("28", "60") else None
        if statement is None and key in HEADING:
            statement = Statement(field.line, reading, earlier)
        if statement:
            yield from statement.take(field)
        elif key in PAYLOAD:
            refuse(f"the field :{field.tag}: is in no message, which starts with :20:", field.line)
    if statement:
        yield from statement.finish(previous, has_end_mark=False)
        pages.add(statement)
    pages.finish()


class _Pages:
    """A long statement is sent as several messages, each opening where the last one closed."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._unfinished: dict[tuple[str, str | None], Balance] = {}
        self._closed: dict[tuple[str, str | None], Decimal] = {}

    def add(self, statement: Statement) -> None:
        opening, closing = statement.opening, statement.closing
        if not (opening and closing):
            return
        account = statement.account, statement.currency
        if earlier := self._unfinished.pop(account, None):
            if earlier.amount != opening.amount:
                refuse("the page does not open with the last page's balance", opening.line)
        elif self._reading.needs_controls and not (
            opening.is_final or self._closed.get(account) == opening.amount
        ):
            refuse_unproven("the statement's first page is not in the file", opening.line)
        if closing.is_final:
            self._closed[account] = closing.amount
        else:
            self._unfinished[account] = closing

    def finish(self) -> None:
        if self._unfinished and self._reading.needs_controls:
            line = min(balance.line for balance in self._unfinished.values())
            refuse_unproven("the statement's last page is not in the file", line)
