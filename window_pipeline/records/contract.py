"""What reading and rendering take and give. Importing this loads no engine."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

from window_pipeline.config.originators import Originator

# Columns of our own, beside a spec's fields. No field's name may start with "_".
LINE = "_line"  # int64: the physical line, from 1, on which the record starts
ERROR = "_error"  # why the record is rejected or withheld; null for a good one
ERROR_FIELD = "_error_field"  # null when no one field is at fault
RAW = "_raw"  # a rejected record as it was written; null for a good one. Never shown
WARNING = "_warning"  # what the reader noted, and INFO and WARNING rules found; else null
POSITION = "_position"  # int64: an event's place in its window, from 0
TRACE = "_trace"  # the reference that a written record was given, such as a trace number
WHOSE = "_originator"  # for a writer of payments, if the profile has originators
CORRECTED_BY = "_corrected_by"  # the ids of the changes that corrected a written payment

MASK = "****"
"""What is shown in place of a sensitive value."""

Totals = Mapping[str, Decimal]
"""The sum of each AMOUNT field."""


@dataclass(frozen=True)
class Control:
    """What a file's own header or trailer says that it holds."""

    count: int | None = None
    totals: Totals = field(default_factory=dict)
    statements: tuple[range, ...] = field(default=(), compare=False)
    """The lines of each statement whose balances prove all its entries real, in order."""
    repeats: tuple[tuple[range, int], ...] = field(default=(), compare=False)
    """The lines of each proven statement that came before, with the line where it did."""


@dataclass(frozen=True)
class SameDay:
    """At a same-day cut-off, a payment without a date is for `day`, unless it is above `limit`."""

    day: date
    limit: Decimal | None
    date_field: str | None
    """The events' field with the date, if they have one."""


@dataclass(frozen=True, repr=False)
class AccountRules:
    """Both are by account, with its originator's id and a line break before it."""

    blocks: Mapping[str, str] = field(default_factory=dict)
    """Why a payment is withheld."""
    changes: Mapping[str, tuple[str, Mapping[str, str]]] = field(default_factory=dict)
    """The changes' ids, and the new value of each written field."""


@dataclass(frozen=True)
class RenderRequest:
    folder: Path
    """An empty folder for the files that rendering makes."""
    batch_size: int
    """The most records in one file."""
    now: datetime
    """The files' creation time, in the window's zone."""
    closing_day: date
    take: Callable[[str, int], int]
    """`take(counter, n)` reserves n numbers of a durable counter and returns the first, from 0."""
    amount_fields: tuple[str, ...] = ()
    """The events' columns to total. The first is the one that is paid."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The window's name placeholders, for headers and footers."""
    same_day: SameDay | None = None
    originators: Mapping[str, Originator] = field(default_factory=dict)
    separates_debits: bool = False
    max_total: Decimal | None = None
    """The most in one file, with credits and debits counted alike."""
    accounts: AccountRules | None = None
    read_from: Mapping[str, str] = field(default_factory=dict)
    """By an event field's name, the inbound column that it holds."""


@dataclass(frozen=True)
class RenderedFile:
    path: Path
    records: int
    totals: Totals
    manifest: Path | None
    """A segment with POSITION, LINE and TRACE for each record; None when there is no record."""
    written: Totals = field(default_factory=dict)
    """Its credits and debits, if its format tells them apart."""
    group: object = None
    """The value of the aggregation key."""
    by_originator: Mapping[str, Totals] = field(default_factory=dict)
    """Each one's credits and debits."""
    by_day: Mapping[date, int] = field(default_factory=dict)
    """How many of its payments move money on each date, if its format knows."""
    corrected: Path | None = None
    """A segment with POSITION and CORRECTED_BY for each payment that a change has corrected."""
    day_starts: Sequence[tuple[int, date]] = ()
    """Each line from which its payments have another date, with that date, if its format knows."""


@dataclass(frozen=True)
class Rendering:
    """Every event is in exactly one of `files`, or withheld."""

    files: tuple[RenderedFile, ...]
    withheld: int = 0
    withheld_totals: Totals = field(default_factory=dict)
    withheld_list: Path | None = None
    """A segment with POSITION, ERROR_FIELD and ERROR for each withheld event."""
    warnings: Mapping[str, int] = field(default_factory=dict)
    """How many events failed each outbound INFO or WARNING rule."""
