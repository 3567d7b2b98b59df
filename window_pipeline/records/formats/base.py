"""What a format provides. Types, corrections and rules are shared, so it only moves text."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from window_pipeline.config.base import Finding
from window_pipeline.config.spec import FieldSpec, FileSpec
from window_pipeline.records.contract import Control, RenderRequest, Totals

if TYPE_CHECKING:
    import pyarrow as pa

    from window_pipeline.records.read.source import Source
    from window_pipeline.records.rules.faults import Faults


@dataclass(frozen=True)
class TextBatch:
    """Records as a reader found them. All arrays have one length, of a few megabytes."""

    lines: pa.Array
    """int64: the physical line, from 1, on which each record starts."""
    columns: Mapping[str, pa.Array]
    """Text by field name, in the file's order. A field that the file lacks is left out."""
    raw: pa.Array
    """Each record as it was written. Only rejected records' text is kept."""
    errors: pa.Array | None = None
    """Why a record could not be split into fields; null for the others."""
    plain: Mapping[str, pa.Array] = field(default_factory=dict)
    """By field name, which values the file held as numbers or dates rather than as text.

    Those are given with a decimal point or in ISO form, whatever the field's `format`.
    """
    notes: pa.Array | None = None
    """What was assumed in reading a record, which is kept; null for the others."""


@dataclass(frozen=True)
class Unproven:
    """A line that only a pattern calls a header or trailer, read as if it were a record."""

    end: str
    batch: TextBatch


Reader = Callable[[FileSpec, "Source"], Iterator[TextBatch | Control | Unproven]]
"""Yields a file's records in order, and its Control if it has one. It may be run twice."""


@dataclass(frozen=True)
class Output:
    """What a writer is asked to write."""

    spec: FileSpec
    fields: tuple[FieldSpec, ...]
    """The columns that `Writer.stage` gets, in order."""
    request: RenderRequest
    corrected: frozenset[str] = frozenset()
    """The fields that come as text whatever their type, because a correction changed them."""


class OutputFile(Protocol):
    """One of payments also has `batch_days`: the line of each batch's header, with its date."""

    def room(self, staged: pa.RecordBatch) -> int:
        """How many of these records, from the first, still fit. A new file takes at least one."""

    def write(self, staged: pa.RecordBatch) -> None: ...

    def finish(self, totals: Totals, *, trailer_only: bool) -> None:
        """Complete the file, which may hold no record."""

    def close(self) -> None:
        """Let go of the file, whether or not it was finished."""


Manifest = Callable[["pa.Array", "pa.Array", "pa.Array | None"], None]
"""Told the positions, lines and traces of records as they are written."""


class Writer(Protocol):
    """One that writes payments also has `sides(staged)`: their `credits` and `debits`.

    And `thousandths(staged)`: each one's amount as an int64, which is negative for a debit.
    And `days(staged)`: the date of each that moves money.
    """

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        """Turn typed columns into whatever `write` needs, rejecting what the format cannot hold.

        The files get these columns and POSITION, without the rejected records.
        """

    def open(self, path: Path, manifest: Manifest) -> OutputFile: ...


def _no_findings(spec: FileSpec) -> Iterable[Finding]:
    return ()


def _fits_any_events(spec: FileSpec, events: Collection[FieldSpec]) -> Iterable[Finding]:
    return ()


def _declared_fields(spec: FileSpec) -> tuple[FieldSpec, ...]:
    return spec.fields


@dataclass(frozen=True)
class CounterKind:
    """Counters that a writer takes numbers from. A restore skips what may have been used."""

    prefix: str
    """How their names start."""
    numbers_in_a_file: int
    is_daily: bool = False
    """Whether there is one for each day, with that day as YYYY-MM-DD at the end of its name."""


@dataclass(frozen=True)
class Format:
    """`validate` loads this, so the reader and the writer are named and imported on use."""

    extension: str
    reader: str | None = None
    """A Reader, as `module:attribute`."""
    writer: str | None = None
    """What makes a Writer from an Output, as `module:attribute`."""
    reading_keys: frozenset[str] = frozenset()
    """Which of the layout keys of a spec and its fields it obeys. The others are refused."""
    writing_keys: frozenset[str] = frozenset()
    """Likewise for `outbound`."""
    check_reading: Callable[[FileSpec], Iterable[Finding]] = _no_findings
    check_writing: Callable[[FileSpec], Iterable[Finding]] = _no_findings
    check_events: Callable[[FileSpec, Collection[FieldSpec]], Iterable[Finding]] = _fits_any_events
    """What keeps it from writing events with these fields."""
    fields: Callable[[FileSpec], tuple[FieldSpec, ...]] = _declared_fields
    targets: tuple[FieldSpec, ...] = ()
    """The fields that it writes, if it has a fixed set."""
    writes_declared_fields: bool = False
    """Whether that fixed set is the spec's own fields, which give each value its place."""
    has_plain_numbers: bool = False
    """Whether a point is always the decimal mark, so that `1.234` is not in doubt."""
    is_payment: bool = False
    date_target: str | None = None
    """The written field that says when a payment is to be made."""
    same_day_limit: Callable[[FileSpec], Decimal | None] = lambda spec: None
    may_be_empty: bool = True
    """Whether it can write a file without records."""
    currency: tuple[str, str] | None = None
    """Its code and its name in the plural, if the format can pay in only one."""
    has_control_record: bool = False
    """Whether every file states its own count, with no `controlRecord` in the spec."""
    counters: tuple[CounterKind, ...] = ()
    answers: str | None = None
    """Its BankAnswers as `module:attribute`, if a bank answers payments in this format."""
    return_codes: str | None = None
    """If it holds statements: a pattern for each `transactionCode` that means a return."""
