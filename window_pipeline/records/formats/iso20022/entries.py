"""What the readers of ISO 20022, SWIFT MT and BAI2 share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from hashlib import blake2b
from typing import NamedTuple, NoReturn

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.iso20022.fields import (
    MESSAGE_TYPE,
    POSITION_IN_ENTRY,
    Messages,
)
from window_pipeline.records.formats.rows import Row, batches_of
from window_pipeline.records.read.decoding import DAMAGE, DAMAGED
from window_pipeline.records.read.repeats import Listed, repeats_among
from window_pipeline.records.read.source import Source
from window_pipeline.records.rules.literals import day_of
from window_pipeline.records.totals import EXACT

Values = Mapping[str, str | None]
# Every record repeats its headings, so a huge one would fill the memory.
_MOST_SHARED = 4_000
NO_SUCH_DATE = "a date does not exist, and is left empty"


class Entry(NamedTuple):
    line: int
    raw: str
    values: Values
    error: str | None = None
    note: str | None = None
    """How a statement's entry departs from the standard, or empty. None for other records."""


@dataclass(frozen=True)
class Sum:
    count: int = 0
    total: Decimal = Decimal(0)

    def __add__(self, other: Sum) -> Sum:
        return Sum(self.count + other.count, EXACT.add(self.total, other.total))

    def __sub__(self, other: Sum) -> Sum:
        """Debits count as entries too."""
        return Sum(self.count + other.count, EXACT.subtract(self.total, other.total))


class Reading:
    """One file's messages. It has a Control only as far as each of them proves itself."""

    def __init__(self, spec: FileSpec, source: Source, messages: Messages) -> None:
        self._source = source
        self.needs_controls = not spec.control_record or spec.control_record.required
        self._allowed = messages.allowed(spec)
        self._columns = messages.columns(spec)
        self.splits_batches = POSITION_IN_ENTRY in self._columns
        self._fields = messages.fields(spec)
        self._kind: str | None = None
        self._sum = Sum()
        self._is_counted = self._is_totalled = True
        self._statements: list[range] = []
        self._listed: list[Listed] = []
        self._digests: set[bytes] = set()
        self._last_line = 0
        self._digest, self._lines = blake2b(), range(0)

    def begin(self, kind: str, line: int) -> None:
        if kind not in self._allowed:
            raise FileRefusedError(
                f"the message is {kind}, and the spec takes {' or '.join(self._allowed)}. "
                f"Send it elsewhere, or add it to the allowedValues of {MESSAGE_TYPE}",
                line,
            )
        self._kind = kind

    def add(self, found: Sum, *, is_counted: bool, is_totalled: bool) -> None:
        self._sum += found
        self._is_counted &= is_counted
        self._is_totalled &= is_totalled

    def statement_entry(self, entry: Entry, notes: set[str]) -> Entry:
        """A customer cannot have an entry corrected, so lost characters do not reject it."""
        self._lines = range(self._lines.start or entry.line, entry.line + 1)
        content = "\0".join(text or "" for text in entry.values.values())
        self._digest.update(content.encode())
        if DAMAGE in content:
            notes.add("some characters cannot be read, and stand as U+FFFD")
        return entry._replace(note="; ".join(sorted(notes)))

    def end_statement(
        self, found: Sum, *, is_proven: bool, is_later_page: bool, balances: str = ""
    ) -> None:
        self.add(found, is_counted=is_proven, is_totalled=is_proven)
        self._digest.update(balances.encode())
        lines, digest, spans = self._lines, self._digest.digest(), self._statements
        self._digest, self._lines = blake2b(), range(0)
        if not lines:
            return
        self._listed.append(Listed(lines, digest, is_proven))
        if digest in self._digests:
            # The statement came twice, and its lines must not tell otherwise.
            while spans and lines.start in spans[-1]:
                spans.pop()
        elif is_proven:
            goes_on = is_later_page and spans and self._last_line in spans[-1]
            start = spans.pop().start if goes_on else lines.start
            spans.append(range(start, lines.stop))
        self._digests.add(digest)
        self._last_line = lines[-1]

    def batches(self, entries: Iterable[Entry], expected: str) -> Iterator[TextBatch | Control]:
        yield from batches_of(self._fields, map(self._row, entries))
        if self._kind is None:
            raise FileRefusedError(f"the file holds no {expected}. Send it in the spec's format")
        statements, repeats = tuple(self._statements), repeats_among(self._listed)
        self._source.statements = self._listed
        if self._is_counted:
            amount = self._fields[self._columns.index("amount")].name
            totals = {amount: self._sum.total} if self._is_totalled else {}
            yield Control(self._sum.count, totals, statements, repeats)
        elif statements:
            yield Control(statements=statements, repeats=repeats)

    def _row(self, entry: Entry) -> Row:
        values = [entry.values.get(name) for name in self._columns]
        values[0] = self._kind
        texts, error = list(filter(None, values)), entry.error
        if sum(map(len, texts)) > len(entry.raw) + _MOST_SHARED:
            error = "has values that are longer than any real ones"
        elif entry.note is None and DAMAGE in "".join(texts):
            error = error or DAMAGED
        return Row(entry.line, entry.raw, () if error else values, error, entry.note or None)


def refuse(cause: str, line: int) -> NoReturn:
    raise FileRefusedError(f"{cause}. Ask the sender for a complete and correct file", line)


def refuse_unproven(cause: str, line: int) -> NoReturn:
    raise FileRefusedError(
        f"{cause}, so entries may be missing. Ask for a complete file or, if the bank always "
        "sends it so, set controlRecord: {required: false}",
        line,
    )


def bank_day(year: str, month: str, day: str, notes: set[str]) -> date | None:
    """Interest is counted in months of 30 days, so banks date entries 30 February."""
    if found := day_of(year, month, day):
        return found
    if day in ("29", "30", "31"):
        for last in ("30", "29", "28"):
            if found := day_of(year, month, last):
                notes.add("a date is past the end of its month, and is read as the last day")
                return found
    notes.add(NO_SUCH_DATE)
    return None


def signed(amount: Decimal, *, is_credit: bool) -> Decimal:
    return amount if is_credit or not amount else amount.copy_negate()


def verify_balances(opening: Decimal, entries: Sum, closing: Decimal, line: int) -> None:
    if (Sum(0, opening) + entries).total != closing:
        refuse(
            f"the opening balance and the statement's {entries.count:,} booked entries "
            "do not add up to its closing balance",
            line,
        )
