"""Works out what each entry of a statement is about. What two things fit is never guessed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.answers import entries as entry
from window_pipeline.actions.answers import references as by_reference
from window_pipeline.actions.answers.batch_totals import BatchTotals
from window_pipeline.actions.answers.references import (
    BOOKS,
    REPLACED,
    RETURNS,
    UNNAMED,
    References,
    Verdicts,
)
from window_pipeline.actions.answers.sent_files import SentFile, SentFiles
from window_pipeline.actions.answers.standing import BOOKING, ROW, Mask, Standing
from window_pipeline.actions.answers.withdrawn_files import (
    WAS_WITHDRAWN,
    seems_paid,
    with_withdrawn_files,
    withdrawn,
)
from window_pipeline.blocks import Numbers
from window_pipeline.ledger import schema
from window_pipeline.ledger.acknowledgements import REJECTED_FILES
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.settlements import SETTLEMENTS
from window_pipeline.ledger.statements import EARLIEST, LATEST, RETURN_TIME
from window_pipeline.records.arrays import joined, scalar
from window_pipeline.records.contract import LINE
from window_pipeline.records.formats.answers import AMOUNT, DAY

_MOST_LEAD = timedelta(days=60)
"""How far ahead a file may be dated whose dates the ledger does not know."""
_WHY = {
    by_reference.FITS_SEVERAL: "it fits several payments, such as",
    by_reference.GOES_THE_OTHER_WAY: "it is not marked as a return, yet it would undo",
    by_reference.DIFFERS: "it has the reference, but not the amount, currency or file, of",
    by_reference.OTHER_TYPE: "its type is that of a cheque, a fee or a wire, yet it fits",
}


@dataclass
class Matched:
    files: list[SentFile] = field(default_factory=list)
    bookings: dict[int, pa.Table] = field(default_factory=dict)
    returns: dict[int, pa.Table] = field(default_factory=dict)
    """Both by a file's place in `files`. A return is an entry, with its payment's ROW."""
    unmatched: pa.Table | None = None


def match_entries(files: SentFiles, entries: pa.Table) -> Matched:
    found, references, totals = Matched(), References(entries), BatchTotals(entries)
    lines = []
    for number, file in enumerate(_searched(files, entries)):
        standing = Standing(files.db, file)
        references.add(number, standing)
        totals.add(number, standing)
        found.files.append(file)
        lines.append(standing.payments[LINE].to_numpy())
    ids = {one.message_id: REPLACED for one in REJECTED_FILES.all(files.db) if one.message_id}
    ids |= {file.message_id: n for n, file in enumerate(found.files) if file.message_id}
    named = by_reference.files_named(entries, ids)
    verdicts = references.verdicts(named)
    old = withdrawn(files, pc.min(entries[DAY]).as_py())
    if paid := [file for file in old if seems_paid(files, file)]:
        # A return that fits both copies of a payment may be of either.
        for number, file in enumerate(paid, len(found.files)):
            references.add(number, Standing(files.db, file))
        fits_both = references.verdicts(named).kinds != RETURNS
        verdicts.kinds[(verdicts.kinds == RETURNS) & fits_both] = by_reference.FITS_SEVERAL
    is_other_type = cache(lambda codes: _has_type(entries, codes))
    for number, at in _by_file(verdicts, BOOKS):
        unlike = is_other_type(_never_booked_as(found.files[number]))
        verdicts.kinds[at[unlike[at]]] = by_reference.OTHER_TYPE
    booked: dict[int, list[pa.Table]] = defaultdict(list)
    for number, at in _by_file(verdicts, BOOKS):
        booked[number].append(bookings_of(entries, at, verdicts.rows[at]))
    for number, at in _by_file(verdicts, RETURNS):
        found.returns[number] = entries.take(at).append_column(ROW, pa.array(verdicts.rows[at]))
    is_left = (verdicts.kinds != BOOKS) & (verdicts.kinds != RETURNS)
    whys = _whys(entries, verdicts, named, totals, found.files, lines)
    has_total = pc.is_in(pc.abs(entries[AMOUNT]), totals.totals()).to_numpy()
    # One that fits several single payments is no batch, whatever its amount.
    at = np.flatnonzero(is_left & has_total & (verdicts.kinds != by_reference.FITS_SEVERAL))
    told = {}
    for index, one in zip(at.tolist(), entries.take(at).to_pylist(), strict=True):
        groups = [] if one[entry.IS_RETURN] else totals.fitting(one, named[index])
        if len(groups) == 1 and is_other_type(_never_booked_as(found.files[groups[0].file]))[index]:
            file_id = found.files[groups[0].file].delivery.id
            told[index] = f"{_WHY[by_reference.OTHER_TYPE]} a total of {file_id}"
        elif len(groups) == 1:
            rows, is_left[index] = groups[0].rows, False
            booked[groups[0].file].append(
                bookings_of(entries, np.full(len(rows), index), rows, is_batch=True)
            )
        elif groups:
            places = (
                f"{found.files[g.file].delivery.id} from line {lines[g.file][g.rows[0]]}"
                for g in groups[:5]
            )
            told[index] = f"it has the total of {len(groups):,} batches: {', '.join(places)}"
        elif one[entry.IS_REVERSAL] and (undone := totals.fitting(one, named[index], -1)):
            told[index] = f"it may undo a batch of {found.files[undone[0].file].delivery.id}"
    if told:
        own = pa.array(told.values()).take(pc.index_in(pa.arange(0, len(entries)), pa.array(told)))
        whys = pc.coalesce(own, whys)
    found.bookings = {number: pa.concat_tables(parts) for number, parts in booked.items()}
    left = entries.drop_columns(entry.WHY).append_column(entry.WHY, whys).filter(pa.array(is_left))
    found.unmatched = with_withdrawn_files(files, left) if len(left) else None
    return found


def _never_booked_as(file: SentFile) -> str | None:
    return file.answers.never_booked_as if file.answers else None


def _has_type(entries: pa.Table, codes: str | None) -> Mask:
    if codes is None:
        return np.zeros(len(entries), np.bool_)
    return np.asarray(pc.fill_null(pc.match_substring_regex(entries[entry.TYPE], codes), False))


def bookings_of(
    entries: pa.Table, at: Numbers, rows: Numbers, *, is_batch: bool = False
) -> pa.Table:
    own = entries.select([entry.ID, entry.SOURCE, entry.IS_FINAL, DAY]).take(at).combine_chunks()
    sources = own[entry.SOURCE]
    if is_batch:
        # During the day, a bank may tell of a batch and then of each of its payments.
        sources = pc.if_else(own[entry.IS_FINAL], sources, joined(sources, " of a batch"))
    return pa.table([pa.array(rows), own[entry.ID], sources, own[DAY]], schema=BOOKING)


def _searched(files: SentFiles, entries: pa.Table) -> Iterator[SentFile]:
    """Those with a payment that one of the entries may book or return."""
    first, last = pc.min_max(entries[DAY]).as_py().values()
    comes_back = pc.any(pc.or_(entries[entry.IS_RETURN], entries[entry.IS_REVERSAL])).as_py()
    since = date.fromordinal(
        max(first.toordinal() - (RETURN_TIME if comes_back else LATEST).days, 400)
    )
    until = date.fromordinal(min(last.toordinal() + EARLIEST.days, date.max.toordinal()))
    sent, known = schema.deliveries.c, schema.settlements.c
    dated = schema.settlements.select().with_only_columns(known.id).where(known.last_day >= since)
    is_recent = sent.id.in_(dated) | (sent.day >= (since - _MOST_LEAD).isoformat())
    for delivery in DELIVERIES.all(files.db, sent.manifest.is_not(None), is_recent):
        row = SETTLEMENTS.last(files.db, id=delivery.id)
        if row and not (row.has_payments and (row.first_day or until) <= until):
            continue
        file = files.file(delivery)
        if (
            file
            and file.has_payments
            and max(file.sent_on, (row and row.last_day) or since) >= since
        ):
            yield file


def _by_file(verdicts: Verdicts, kind: int) -> Iterator[tuple[int, Numbers]]:
    at = np.flatnonzero(verdicts.kinds == kind)
    at = at[np.lexsort((verdicts.rows[at], verdicts.files[at]))]
    numbers, starts = np.unique(verdicts.files[at], return_index=True)
    return zip(numbers.tolist(), np.split(at, starts[1:]), strict=False)


def _whys(
    entries: pa.Table,
    verdicts: Verdicts,
    named: Numbers,
    totals: BatchTotals,
    files: list[SentFile],
    lines: list[Numbers],
) -> pa.Array:
    """Why each needs a person, should no batch fit it. Null for one that is simply not ours."""
    starts = np.cumsum([0, *map(len, lines)])
    at = np.flatnonzero(np.isin(verdicts.kinds, list(_WHY)))
    every_line = np.concatenate([np.zeros(0, np.int64), *lines])
    texts = joined(
        pa.array([_WHY.get(kind) for kind in range(max(_WHY) + 1)]).take(verdicts.kinds[at]),
        pa.array([one.delivery.id for one in files], pa.string()).take(verdicts.files[at]),
        "line",
        pa.array(every_line[starts[verdicts.files[at]] + verdicts.rows[at]]).cast(pa.string()),
        separator=" ",
    )
    in_batch = by_reference.files_named(entries, totals.batch_ids) != UNNAMED
    others = {
        f"it names a file {WAS_WITHDRAWN}": named == REPLACED,
        "it names a file or batch of ours, and no total there fits": in_batch | (named != UNNAMED),
        "it is a return, and fits no payment of ours": entries[entry.IS_RETURN].to_numpy(),
    }
    first, *rest = (pc.if_else(is_so, scalar(why), None) for why, is_so in others.items())
    return pc.coalesce(first, pc.scatter(texts, pa.array(at), max_index=len(entries) - 1), *rest)
