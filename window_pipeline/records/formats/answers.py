"""What a format knows of a bank's answers to the payments that were sent in it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pyarrow as pa

PAYMENT, BLOCK, MESSAGE = "PAYMENT", "BLOCK", "MESSAGE"
"""What an answer is about."""

SECOND_COPY_CODES = ("DUPL", "DU01", "AM05")
"""The bank had the file or the payment already, so it may well have paid it."""

# What `payments_in` gives, beside LINE.
AMOUNT = "amount"  # int64: thousandths, and negative for a debit
CURRENCY = "currency"
DAY = "day"  # on which it is to settle
REFERENCE = "reference"  # a second one, beside the manifest's
BATCH = "batch"  # int64: the line of its batch's header
BATCH_ID = "batch_id"
COMPANY = "company"  # the same for the batches that a bank may book as one
COMPANY_ID = "company_id"

NumberedLines = Iterable[tuple[int, "pa.Array"]]
"""A file's lines in parts, each with the number of its first, from 1."""

# In BAI2, SWIFT MT and ISO 20022.
CHEQUES_AND_FEES = "^(115|17[245]|301|354|47[45]|654|661|698)$|^.(CHK|CHG|INT)$|/([IR]CHQ|CNTR)/"
WIRES = "^([14]9[15]|[25]08)$"


@dataclass(frozen=True)
class Terms:
    """What an answer repeats of its payment. None is what is not known."""

    amount: Decimal | None = None
    currency: str | None = None
    account: str | None = None

    def differences(self, other: Terms) -> list[str]:
        theirs = vars(other)
        return [
            name
            for name, value in vars(self).items()
            if value is not None and theirs[name] is not None and value != theirs[name]
        ]


@dataclass(frozen=True)
class Answer:
    input_id: int
    line: int
    level: str
    code: str | None
    reference: str | None
    """A trace number, or the id of the payment, block or message."""
    message_id: str | None
    terms: Terms
    is_change: bool = False
    is_rejection: bool = False
    is_of_offset: bool = False
    names_its_file: bool = False
    """Whether only one file can ever have had this reference and message id."""
    corrections: Mapping[str, str] | None = field(default=None, repr=False)
    """Of a change: the new value of each written field. None if they cannot be used."""


@dataclass(frozen=True)
class ReturnLimit:
    name: str
    percent: Decimal
    codes: tuple[str, ...] = ()
    """With none, every return counts."""


class BankAnswers(ABC):
    marked_by: ClassVar[str]
    """The column that only an answer has a value in."""
    only_where: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Other columns, each of which must hold one of these values as well."""
    references: ClassVar[tuple[str, ...]]
    """The columns that hold a payment's reference, in an answer or in the file that we sent."""
    file_columns: ClassVar[tuple[str, ...]] = ()
    """Those that `words_on_files` needs."""
    also_about: ClassVar[tuple[str, ...]] = ()
    """The formats, besides its own, whose files it answers."""
    starts_with: ClassVar[bytes]
    """What a file that we wrote does, unless it is encrypted."""
    debit_return_limits: ClassVar[tuple[ReturnLimit, ...]] = ()
    can_reverse: ClassVar[bool] = False
    never_booked_as: ClassVar[str | None] = None
    """Fits the transaction codes of statements that cannot be about its payments."""

    @abstractmethod
    def read(self, input_id: int, line: int, values: Mapping[str, Any]) -> Answer:
        """One inbound record, whose values are given by column."""

    @abstractmethod
    def terms_on(self, line: bytes) -> Terms | None:
        """The payment on a line of a file that we wrote."""

    @abstractmethod
    def amount_on(self, line: bytes) -> int:
        """That payment's AMOUNT."""

    @abstractmethod
    def payments_in(self, lines: NumberedLines) -> Iterator[pa.RecordBatch]:
        """All entries of a file that we wrote, in order."""

    @abstractmethod
    def account_on(self, line: bytes) -> str:
        """The other party's, in a file that we wrote."""

    @abstractmethod
    def accounts_in(self, columns: Mapping[str, pa.Array]) -> pa.Array:
        """The same text, from the columns that are about to be written."""

    def offsets_in(self, lines: Iterable[bytes]) -> Iterator[tuple[int, str, bytes]]:
        """The number, reference and text of each line that balances a file that we wrote."""
        return iter(())

    def account_after(self, account: str, corrections: Mapping[str, str]) -> str:
        return account

    def words_on_files(
        self, records: pa.RecordBatch
    ) -> Iterator[tuple[int, str, bool, str | None]]:
        """For each message that they answer: the row, its id, if it is rejected, and a code."""
        return iter(())

    def reversing(self, entries: pa.Array, headers: pa.Array) -> Mapping[str, pa.Array]:
        """The written fields that reverse these lines, given the line that heads each."""
        raise TypeError("this format has no reversals")

    def last_day_to_reverse(self, day: date) -> date:
        raise TypeError("this format has no reversals")

    def message_id_in(self, start: bytes) -> str | None:
        """Of a file that we wrote, given its first lines. None if the format has none."""
        return None

    def block_lines(self, lines: Iterable[bytes], block_id: str) -> range | None:
        """Those of a block of payments in a file that we wrote, counted from 1."""
        return None


def decimal_or_none(value: object) -> Decimal | None:
    return None if value is None else Decimal(str(value))
