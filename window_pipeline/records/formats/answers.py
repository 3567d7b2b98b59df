"""What a format knows of a bank's answers to the payments that were sent in it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar

PAYMENT, BLOCK, MESSAGE = "PAYMENT", "BLOCK", "MESSAGE"
"""What an answer is about."""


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


class BankAnswers(ABC):
    marked_by: ClassVar[str]
    """The column that only an answer has a value in."""
    only_where: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Other columns, each of which must hold one of these values as well."""
    references: ClassVar[tuple[str, ...]]
    """The columns that hold a payment's reference, in an answer or in the file that we sent."""
    also_about: ClassVar[tuple[str, ...]] = ()
    """The formats, besides its own, whose files it answers."""
    starts_with: ClassVar[bytes]
    """What a file that we wrote does, unless it is encrypted."""

    @abstractmethod
    def read(self, input_id: int, line: int, values: Mapping[str, Any]) -> Answer:
        """One inbound record, whose values are given by column."""

    @abstractmethod
    def terms_on(self, line: bytes) -> Terms | None:
        """The payment on a line of a file that we wrote."""

    def message_id_in(self, start: bytes) -> str | None:
        """Of a file that we wrote, given its first lines. None if the format has none."""
        return None

    def block_lines(self, lines: Iterable[bytes], block_id: str) -> range | None:
        """Those of a block of payments in a file that we wrote, counted from 1."""
        return None


def decimal_or_none(value: object) -> Decimal | None:
    return None if value is None else Decimal(str(value))
