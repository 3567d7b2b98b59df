"""What the readers of ISO 20022 and SWIFT MT messages share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, NoReturn

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.iso20022.fields import MESSAGE_TYPE, Messages
from window_pipeline.records.formats.rows import Row, batches_of
from window_pipeline.records.read.decoding import DAMAGE, DAMAGED
from window_pipeline.records.totals import EXACT

Values = Mapping[str, str | None]
# Every record repeats its headings, so a huge one would fill the memory.
_MOST_SHARED = 4_000


class Entry(NamedTuple):
    line: int
    raw: str
    values: Values
    error: str | None = None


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

    def __init__(self, spec: FileSpec, messages: Messages) -> None:
        self.needs_controls = not spec.control_record or spec.control_record.required
        self._allowed = messages.allowed(spec)
        self._columns = messages.columns(spec)
        self._fields = messages.fields(spec)
        self._kind: str | None = None
        self._sum = Sum()
        self._is_counted = self._is_totalled = True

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

    def batches(self, entries: Iterable[Entry], expected: str) -> Iterator[TextBatch | Control]:
        yield from batches_of(self._fields, map(self._row, entries))
        if self._kind is None:
            raise FileRefusedError(f"the file holds no {expected}. Send it in the spec's format")
        if self._is_counted:
            amount = self._fields[self._columns.index("amount")].name
            yield Control(self._sum.count, {amount: self._sum.total} if self._is_totalled else {})

    def _row(self, entry: Entry) -> Row:
        values = [entry.values.get(name) for name in self._columns]
        values[0] = self._kind
        texts, error = list(filter(None, values)), entry.error
        if sum(map(len, texts)) > len(entry.raw) + _MOST_SHARED:
            error = "has values that are longer than any real ones"
        elif DAMAGE in "".join(texts):
            error = error or DAMAGED
        return Row(entry.line, entry.raw, () if error else values, error)


def refuse(cause: str, line: int) -> NoReturn:
    raise FileRefusedError(f"{cause}. Ask the sender for a complete and correct file", line)


def refuse_unproven(cause: str, line: int) -> NoReturn:
    raise FileRefusedError(
        f"{cause}, so entries may be missing. Ask for a complete file or, if the bank always "
        "sends it so, set controlRecord: {required: false}",
        line,
    )


def signed(amount: Decimal, *, is_credit: bool) -> Decimal:
    return amount if is_credit or not amount else amount.copy_negate()


def verify_balances(opening: Decimal, entries: Sum, closing: Decimal, line: int) -> None:
    if (Sum(0, opening) + entries).total != closing:
        refuse(
            f"the opening balance and the statement's {entries.count:,} booked entries "
            "do not add up to its closing balance",
            line,
        )
