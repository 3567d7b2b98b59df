"""Rows that sum other rows. Paying one would pay all of those a second time."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.arrays import scalar
from window_pipeline.records.contract import ERROR, LINE
from window_pipeline.records.read.offsets import is_called_offset, is_debit
from window_pipeline.records.read.subtotals import Row, Subtotals
from window_pipeline.records.rules.literals import is_text
from window_pipeline.records.values.spellings import CURRENCY_CODES

TOTALS_ROW = (
    "seems to be a row of totals, not a record. Remove it, or name it in "
    "controlRecord.trailerPattern. If it is a record, set rejectTotalsRows: false in the spec"
)

_WORDS = (
    "(?:sub|grand|sous|eind|gesamt|zwischen|end)?-?(?:totals?|totaal|totale|totalt|totaux|summe)|"
    "sum|summa|suma|soma|somme|somma|gesamt|gesamtbetrag|insgesamt|ergebnis|gesamtergebnis|razem|"
    "celkem|toplam|yhteensä|összesen|i alt|σύνολο|ukupno|skupaj|spolu|kokku|"
    "итого|всего|合计|合計|总计|總計|小计|小計|합계"
)
# Ordinary remarks hold these too, so they count only as a whole label.
_LABELS = "übertrag|(?:carried|brought) forward|net pay|tot|ttl|t o t a l(?: s)?|s u m m e"
_TOTALS_WORDS = f"(?:{_WORDS}|trailer|trl|control)"
_ANY_WORD = f"(?:{_TOTALS_WORDS}|offset)"
_HAS_WORD = rf"(?i)(?:^|[^\pL\pN]){_ANY_WORD}(?:$|[^\pL\pN])"
_WORD = re.compile(rf"(?<![^\W_]){_ANY_WORD}(?![^\W_])", re.IGNORECASE)
_TOTALS_WORD = re.compile(rf"(?<![^\W_]){_TOTALS_WORDS}(?![^\W_])", re.IGNORECASE)
TOTALS_LABEL = re.compile(
    rf"\W*(?:(?:grand|sub|batch|file|page|report|control|net|overall) )?(?:{_WORDS})"
    r"(?: (?:amount|due|paid|to pay|payments|payable|credits|debits|général|general|geral|"
    r"complessivo))?"
    rf"(?: (?:{CURRENCY_CODES}))?(?:[\W\d]*|\s*[:(].*| (?:for|of|in|all) .*)"
    rf"|\W*(?:{_LABELS})\W*",
    re.IGNORECASE | re.DOTALL,
)
_BANK_CODES = (FieldType.ACCOUNT_NUMBER, FieldType.ROUTING_NUMBER, FieldType.ABA)
_SUMMED = ((FieldType.AMOUNT,), (FieldType.DECIMAL,), (FieldType.INTEGER, FieldType.LONG))
# Sums are only compared, so they may wrap around.
_WRAP = 1 << 64
_COMMON = 100
_FEW = 200

Mask = NDArray[np.bool_]
Sums = NDArray[np.uint64]


class TotalsRows:
    """Judges one file's batches, in order.

    A name may be "Total" and an amount may happen to be a sum, so it takes two signs: a label, an
    amount that sums the rows above, or a row that says nothing of its own. Only a sum that is right
    to the cent needs no second sign.
    """

    def __init__(self, fields: Sequence[FieldSpec], sides: Sequence[str] = ()) -> None:
        """`sides` are the fields that decide whether a record goes out as a credit or a debit."""
        self._sides = sides
        by_kind = ([f.name for f in fields if f.type in kinds] for kinds in _SUMMED)
        self._amounts = next(filter(None, by_kind), [])
        self._texts = [field for field in fields if is_text(field)]
        self._commonplaces = {*CURRENCY_CODES.split("|"), *(f.default_value for f in self._texts)}
        self._others = [
            f.name
            for f in fields
            if f.name not in self._amounts and f.type not in (FieldType.AMOUNT, FieldType.DECIMAL)
        ]
        # Where each record needs an account, text is searched only once there is a reason to.
        self._is_wary = not any(
            f.type in _BANK_CODES and not f.may_be_empty and f.default_value is None for f in fields
        )
        accounts = [f.name for f in self._texts if f.type in _BANK_CODES]
        names = [f.name for f in self._texts if f.name not in accounts]
        self._accounts, self._names = accounts, names
        # Beside a payee that is required, an optional text such as "Net pay" is only a remark.
        required = [f.name for f in self._texts if f.name in names and not f.may_be_empty]
        self._labelled = required or names
        self._filled = dict.fromkeys(self._others, 0)
        """By field, how many more rows so far fill it than leave it empty."""
        self._subtotals = {name: Subtotals(names, accounts) for name in self._amounts}
        self._sums = dict.fromkeys(self._amounts, 0)
        self._rows = 0
        """These two are of the records so far, without the rows of totals."""
        self._starts = {name: {0: 0} for name in self._amounts}
        """Where a group of records may start: how many came before, by their sum."""
        self._last: pa.RecordBatch | None = None
        self._ends_in_total = False
        self._has_unread = False
        self._first: pa.RecordBatch | None = None
        """The first row, if it was taken for a record."""

    def among(self, records: pa.RecordBatch) -> list[int]:
        if not (self._amounts and len(records)):
            return []
        units = {name: _units(records[name]) for name in self._amounts}
        sums = {
            name: np.cumsum(own) - own + np.uint64(self._sums[name]) for name, own in units.items()
        }
        is_sum = reduce(np.logical_or, ((sums[n] == own) & (own != 0) for n, own in units.items()))
        if not self._is_wary:
            at = np.flatnonzero(is_sum | _mask(records[ERROR].is_valid()))
            self._is_wary = bool(len(at) and self._are_marked(records.take(at)).any())
        suspects = is_sum | self._are_marked(records) if self._is_wary else is_sum
        subtotals = self._bare_labels(records)
        for name, own in units.items():
            unread = _mask(pc.and_(records[name].is_null(), records[ERROR].is_valid()))
            self._has_unread |= bool(unread.any())
            subtotals |= self._subtotals[name].among(records, own.view(np.int64), unread)
        suspects[list(subtotals)] = True
        # A total that was typed in is no sum any more, but it still stands last.
        suspects[-1] |= self._are_marked(records[-1:])[0]
        found = self._judged(records, np.flatnonzero(suspects), units, sums, subtotals)
        for name, own in units.items():
            kept = int(own.sum()) - int(own[found].sum())
            self._sums[name] = (self._sums[name] + kept) % _WRAP
        self._rows += len(records) - len(found)
        if self._last is None and 0 not in found:
            self._first = records[:1]
        self._last, self._ends_in_total = records[-1:], len(records) - 1 in found
        return found

    def verify(self) -> None:
        """That the first row sums the rest shows only at the end, too late to reject it alone."""
        first, last = self._first, self._last
        if first is None or last is None or self._rows < 3 or not first[ERROR].null_count:
            return
        own = {name: int(_units(first[name])[0]) for name in self._amounts}
        is_sum = any(n and 2 * n % _WRAP == self._sums[name] for name, n in own.items())
        has_word = any(_has_word(first[field.name]).true_count for field in self._texts)
        if is_sum and has_word and not self._is_offset(first.to_pylist()[0], last.to_pylist()[0]):
            raise FileRefusedError(f"the first row {TOTALS_ROW}", first[LINE][0].as_py())

    def _bare_labels(self, records: pa.RecordBatch) -> set[int]:
        """Rows with just a label and perhaps an account, which is filled down or lacks an id.

        Their amounts need be no sum, since a total that was typed in goes stale.
        """
        is_odd = np.zeros(len(records), np.bool_)
        for name in self._others:
            empty = records[name].null_count
            self._filled[name] += len(records) - 2 * empty
            if empty and self._filled[name] >= 0:
                is_odd |= _mask(records[name].is_null())
        for name in (f.name for f in self._texts if f.type is FieldType.ACCOUNT_NUMBER):
            is_odd[1:] |= _mask(pc.equal(records[name][1:], records[name][:-1]))
            if self._last and records[name][0].is_valid:
                is_odd[0] |= records[name][0] == self._last[name][0]
        if not len(at := np.flatnonzero(is_odd)):
            return set()
        labelled = {
            int(n) for name in self._labelled for n in at[_is_label(records[name].take(at))]
        }
        found = set[int]()
        for n in sorted(labelled):
            follows_one = n - 1 in found if n else self._ends_in_total
            if self._has_only_a_label(records, n, follows_one=follows_one):
                found.add(n)
        return found

    def _has_only_a_label(self, records: pa.RecordBatch, n: int, *, follows_one: bool) -> bool:
        row, before = records[n : n + 1].to_pylist()[0], records[n - 1 : n] if n else self._last
        above = before.to_pylist()[0] if before else {}
        own = [row[name] for name in self._names if row[name] not in (None, above.get(name))]
        own = [text for text in own if text not in self._commonplaces]
        has_amount = any(row[name] is not None for name in self._amounts)
        return has_amount and (follows_one or bool(own)) and all(map(TOTALS_LABEL.fullmatch, own))

    def _are_marked(self, records: pa.RecordBatch) -> Mask:
        """Those with an amount, and either a word for a total or the first without any text."""
        has_word, has_text = np.zeros((2, len(records)), np.bool_)
        for field in self._texts:
            text = records[field.name]
            words = _has_word(text)
            # A word that most rows have sets none of them apart.
            if 0 < words.true_count <= max(_COMMON, len(text) // 2):
                has_word |= _mask(words)
            default = field.default_value
            has_text |= _mask(pc.not_equal(text, scalar(default)) if default else text.is_valid())
        is_bare = ~has_text & np.concatenate([[True], has_text[:-1]]) & bool(self._texts)
        has_amount = reduce(pc.or_, (records[name].is_valid() for name in self._amounts))
        return np.asarray((has_word | is_bare) & _mask(has_amount))

    def _judged(
        self,
        records: pa.RecordBatch,
        at: NDArray[np.intp],
        units: Mapping[str, Sums],
        sums: Mapping[str, Sums],
        subtotals: set[int],
    ) -> list[int]:
        if not len(at):
            return []
        found: list[int] = []
        left_out = dict.fromkeys(units, 0)
        rows = records.take(at).to_pylist()
        above = records.take(np.maximum(at - 1, 0)).to_pylist()
        if at[0] == 0:
            above[0] = {} if self._last is None else self._last.to_pylist()[0]
        for n, row, previous in zip(at.tolist(), rows, above, strict=True):
            count = self._rows + n - len(found)
            before = {name: (int(sums[name][n]) - left_out[name]) % _WRAP for name in units}
            summed = max(
                self._summed(name, int(units[name][n]), before[name], count) for name in units
            )
            follows_one = n - 1 in found if n else self._ends_in_total
            is_total = self._is_total(row, previous, summed, follows_one=follows_one)
            is_sum = is_total or self._is_no_chance(row, previous, summed) or self._may_offset(row)
            if n in subtotals or (is_sum and not self._is_offset(row, previous)):
                found.append(n)
                for name, own in units.items():
                    left_out[name] += int(own[n])
                    self._starts[name].setdefault(before[name], count)
        return found

    def _summed(self, name: str, amount: int, before: int, count: int) -> int:
        """How many records above add up to the amount. A row that balances them has its minus."""
        starts = self._starts[name]
        sizes = (
            count - starts.get((before - signed) % _WRAP, count) for signed in (amount, -amount)
        )
        return max(sizes) if amount else 0

    def _is_total(self, row: Row, above: Row, summed: int, *, follows_one: bool) -> bool:
        texts = [row[f.name] for f in self._texts if row[f.name] not in (None, f.default_value)]
        if not texts:
            return summed > 1 and any(above.get(f.name) != row[f.name] for f in self._texts)
        own = [row[name] for name in self._others if row[name] not in (None, above.get(name))]
        is_sparse = sum(value not in self._commonplaces for value in own) <= 1
        has_gap = any(row[name] is None and above.get(name) is not None for name in self._others)
        labels = [text for text in texts if text in own and TOTALS_LABEL.fullmatch(text)]
        has_account = any(row[f.name] for f in self._texts if f.type in _BANK_CODES)
        if labels and (is_sparse or labels[1:] or (has_gap and not has_account)):
            return True
        # A remark that the record above has too sets this one no more apart than that.
        if summed and any(_WORD.search(text) for text in texts if follows_one or text in own):
            return summed > 1 or is_sparse
        accounts = [row[name] for name in self._accounts]
        others = [value for value in own if value not in (*self._commonplaces, *accounts)]
        return summed > 2 and len(others) <= 1 and has_gap

    def _is_no_chance(self, row: Row, above: Row, summed: int) -> bool:
        """Round or equal amounts add up to the next by chance."""
        return summed > 2 and any(_is_uneven(row[name], above[name]) for name in self._amounts)

    def _may_offset(self, row: Row) -> bool:
        """An amount that cannot be read hides whether a row that is called an offset is the sum."""
        return self._has_unread and any(is_called_offset(row[name]) for name in self._names)

    def _is_offset(self, row: Row, neighbour: Row) -> bool:
        """Whether it sums the others on purpose, as the entry that balances them."""
        if any(_TOTALS_WORD.search(row[field.name] or "") for field in self._texts):
            return False
        has_other_sign = any((row[n] or 0) * (neighbour.get(n) or 0) < 0 for n in self._amounts)
        has_other_side = any(
            is_debit(row[name]) != is_debit(neighbour.get(name, row[name])) for name in self._sides
        )
        has_account = any(row[name] for name in self._accounts)
        return has_other_side or (has_other_sign and has_account)


def _is_uneven(amount: Decimal | None, above: Decimal | None) -> bool:
    """Whether it has cents and the sign of the amount above, and is no multiple of that."""
    if not (amount and above):
        return False
    times = Fraction(amount) / Fraction(above)
    return amount != int(amount) and times > 0 and times.denominator > 1


def _has_word(text: pa.Array) -> pa.Array:
    """Arrow compiles the pattern on each call, which takes as long as searching some hundreds."""
    if len(text) > _FEW:
        return pc.match_substring_regex(text, _HAS_WORD)
    return pa.array([bool(_WORD.search(value or "")) for value in text.to_pylist()], pa.bool_())


def _is_label(text: pa.Array) -> Mask:
    """To Arrow, a letter outside ASCII is no letter, so it may name a few too many."""
    if len(text) > _FEW:
        return _mask(pc.match_substring_regex(text, f"(?is)^(?:{TOTALS_LABEL.pattern})$"))
    return np.array([bool(TOTALS_LABEL.fullmatch(one or "")) for one in text.to_pylist()], np.bool_)


def _mask(truths: pa.Array) -> Mask:
    return np.asarray(pc.fill_null(truths, scalar(False)).to_numpy(zero_copy_only=False))


def _units(amounts: pa.Array) -> Sums:
    """The lowest 64 bits of each amount in its smallest unit, and 0 for none."""
    words = amounts.type.byte_width // 8
    stored = np.frombuffer(amounts.buffers()[1], np.uint64, (amounts.offset + len(amounts)) * words)
    units = stored[amounts.offset * words :: words]
    return units * _mask(amounts.is_valid()) if amounts.null_count else units
