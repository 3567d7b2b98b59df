"""Matches entries to single payments, by a reference together with the amount and the date."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from window_pipeline.actions.answers import entries as entry
from window_pipeline.actions.answers.days import FAR, NEAR, as_numbers, closeness
from window_pipeline.actions.answers.standing import Standing
from window_pipeline.blocks import Numbers
from window_pipeline.ledger.statements import EARLIEST, RETURN_TIME
from window_pipeline.records.arrays import blank_to_null, unless, where
from window_pipeline.records.contract import TRACE
from window_pipeline.records.dedupe.key_hashes import HashSet, hashes_of
from window_pipeline.records.formats.answers import AMOUNT, CURRENCY, DAY, REFERENCE

NONE, BOOKS, RETURNS, FITS_SEVERAL, GOES_THE_OTHER_WAY, DIFFERS, OTHER_TYPE = range(7)
UNNAMED, REPLACED = -1, -2
"""In place of a file's number: the entry names none, or one that was rejected and replaced."""

_COMES_BACK, _UNEXPLAINED, _UNFIT = FAR + 1, FAR + 2, FAR + 3


@dataclass(frozen=True)
class Verdicts:
    """For each entry. Unless its kind is NONE, `files` and `rows` give a payment that it fits."""

    kinds: Numbers
    files: Numbers
    rows: Numbers


def plain(references: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Banks change the case, and pad with blanks or zeros."""
    if isinstance(references, pa.ChunkedArray):
        references = references.combine_chunks()
    return blank_to_null(pc.utf8_ltrim(pc.utf8_upper(pc.utf8_trim_whitespace(references)), "0"))


class References:
    def __init__(self, entries: pa.Table) -> None:
        self._entries = entries
        parts = []
        for name in (*entry.OWN_REFERENCES, *entry.BANK_REFERENCES):
            at = where((texts := plain(entries[name])).is_valid())
            is_own = pa.repeat(name in entry.OWN_REFERENCES, len(at))
            parts.append(pa.table({"entry": at, "text": texts.take(at), "is_own": is_own}))
        said = pa.concat_tables(parts).combine_chunks()
        sizes = pc.abs(entries[AMOUNT]).take(said["entry"])
        self._said = said.append_column("size", sizes).append_column(
            "mention", pa.arange(0, len(said))
        )
        self._wanted = HashSet(_hashes(said["text"].combine_chunks())) if len(said) else None
        self._hits: list[pa.Table] = []

    def add(self, number: int, standing: Standing) -> None:
        """Keep those of a file's payments whose reference some entry has."""
        if self._wanted is None:
            return
        payments = standing.payments
        traces, others = plain(payments[TRACE]), plain(payments[REFERENCE])
        for texts in (traces, unless(pc.equal(others, traces), others)):
            at = self._wanted.find(_hashes(texts))
            own = payments.select([AMOUNT, CURRENCY, DAY]).take(at)
            own = own.append_column("text", texts.take(at)).append_column(
                "row", pa.array(at, pa.int64())
            )
            # Payments that are alike count as one, or a thousand would make a million pairs.
            alike = own.group_by(["text", AMOUNT, CURRENCY, DAY], use_threads=False)
            hits = alike.aggregate([("row", "min"), ("row", "count")])
            more = {
                "size": pc.abs(hits[AMOUNT]),
                "file": pa.repeat(number, len(hits)),
                "sent_on": pa.repeat(standing.file.sent_on, len(hits)),
                "earliest": pa.repeat(standing.file.earliest_booking, len(hits)),
            }
            self._hits.append(
                pa.table(dict(zip(hits.schema.names, hits.columns, strict=True)) | more)
            )

    def verdicts(self, named: Numbers) -> Verdicts:
        """`named` has the number of the file that each entry names."""
        size = len(self._entries)
        found = Verdicts(*(np.zeros(size, np.int64) for _ in range(3)))
        if not sum(map(len, self._hits)):
            return found
        hits = pa.concat_tables(self._hits)
        pairs = _Pairs(self._entries, self._said.join(hits, ["text", "size"], join_type="inner"))
        ranks = pairs.ranks(named)
        # Where it fits a payment that went the same way, it undoes none.
        books = np.zeros(size, np.bool_)
        books[pairs.entries[ranks <= FAR]] = True
        ranks[books[pairs.entries] & (ranks > FAR)] = _UNFIT
        best = np.full(len(self._said), _UNFIT)
        np.minimum.at(best, pairs.mentions, ranks)
        kept = np.flatnonzero((ranks == best[pairs.mentions]) & (ranks < _UNFIT))
        pairs.note(found, kept, FITS_SEVERAL)
        fitting = np.bincount(pairs.mentions[kept], pairs.counts[kept], len(best))
        sure = kept[fitting[pairs.mentions[kept]] == 1]
        # Each of its references that fits only one payment must fit the same.
        keys = pairs.files[sure] << 32 | pairs.rows[sure]
        low, high = np.full(size, np.iinfo(np.int64).max), np.full(size, -1)
        np.minimum.at(low, pairs.entries[sure], keys)
        np.maximum.at(high, pairs.entries[sure], keys)
        sure = sure[(low == high)[pairs.entries[sure]]]
        for kind, is_so in (
            (BOOKS, ranks[sure] <= FAR),
            (RETURNS, ranks[sure] == _COMES_BACK),
            (GOES_THE_OTHER_WAY, ranks[sure] == _UNEXPLAINED),
        ):
            pairs.note(found, sure[is_so], kind)
        self._note_differing(found, hits)
        return found

    def _note_differing(self, found: Verdicts, hits: pa.Table) -> None:
        """Those that have the reference of a payment of about their day, and little else of it."""
        is_open = pa.array(found.kinds == NONE).take(self._said["entry"])
        said = self._said.filter(pc.and_(is_open, self._said["is_own"])).drop_columns("size")
        if not len(said):
            return
        hits = hits.filter(pc.is_in(hits["text"], said["text"].unique()))
        by_day = hits.append_column("at", pa.arange(0, len(hits))).group_by(["text", DAY, "file"])
        hits = hits.take(by_day.aggregate([("at", "min")])["at_min"])
        pairs = _Pairs(self._entries, said.join(hits, "text", join_type="inner"))
        pairs.note(found, np.flatnonzero(pairs.closeness <= NEAR), DIFFERS)


class _Pairs:
    """Each of an entry's references, with each payment that has it."""

    def __init__(self, entries: pa.Table, pairs: pa.Table) -> None:
        # So that the payment that is named for an example is always the same.
        pairs = pairs.sort_by([("file", "descending"), ("row_min", "descending")])
        self._pairs, self._own = pairs, entries.select(_COMPARED).take(pairs["entry"])
        self.entries, self.mentions, self.files, self.rows, self.counts = (
            pairs[name].to_numpy() for name in ("entry", "mention", "file", "row_min", "row_count")
        )
        self._booked, self._dated = as_numbers(self._own[DAY]), as_numbers(pairs[DAY])
        valued = as_numbers(pc.coalesce(self._own[entry.VALUE_DAY], self._own[DAY]))
        self._expected = np.maximum(self._dated, as_numbers(pairs["sent_on"]))
        self._earliest = as_numbers(pairs["earliest"])
        self.closeness = closeness(
            self._booked, valued, self._dated, self._expected, self._earliest
        )

    def ranks(self, named: Numbers) -> Numbers:
        """The lower, the better the entry fits the payment."""
        own, pairs = self._own, self._pairs
        is_return, is_reversal = (
            own[name].to_numpy() for name in (entry.IS_RETURN, entry.IS_REVERSAL)
        )
        is_same_way = own[AMOUNT].to_numpy() == pairs[AMOUNT].to_numpy()
        is_in_time = self._booked >= np.maximum(self._dated - EARLIEST.days, self._earliest)
        is_in_time &= self._booked <= self._expected + RETURN_TIME.days
        is_close = self.closeness <= FAR
        ranks = np.select(
            [
                is_same_way & ~is_return & is_close,
                ~is_same_way & (is_return | is_reversal) & is_in_time,
                ~is_same_way & is_close,
            ],
            [self.closeness, _COMES_BACK, _UNEXPLAINED],
            _UNFIT,
        )
        agrees = pc.fill_null(pc.equal(own[CURRENCY], pairs[CURRENCY]), True).to_numpy()
        file = named[self.entries]
        return np.where(agrees & ((file == UNNAMED) | (file == self.files)), ranks, _UNFIT)

    def note(self, found: Verdicts, at: Numbers, kind: int) -> None:
        entries = self.entries[at]
        found.kinds[entries] = kind
        found.files[entries], found.rows[entries] = self.files[at], self.rows[at]


_COMPARED = [AMOUNT, CURRENCY, DAY, entry.VALUE_DAY, entry.IS_RETURN, entry.IS_REVERSAL]


def files_named(entries: pa.Table, numbers: Mapping[str, int]) -> Numbers:
    """`numbers` are by message id."""
    named = np.full(len(entries), UNNAMED)
    ids, values = plain(pa.array(numbers, pa.string())), pa.array(numbers.values(), pa.int64())
    for name in entry.NAMES if numbers else ():
        own = values.take(pc.index_in(plain(entries[name]), ids, skip_nulls=True))
        named = np.where(named == UNNAMED, pc.fill_null(own, UNNAMED).to_numpy(), named)
    return named


def _hashes(texts: pa.Array) -> NDArray[np.uint64]:
    return hashes_of(pa.record_batch({"text": texts}))
