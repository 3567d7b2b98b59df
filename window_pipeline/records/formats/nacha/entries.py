"""Records to NACHA entries. Only a name is ever shortened; what else does not fit is withheld."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec_outbound import NachaSettings, SecCode
from window_pipeline.records.arrays import (
    cut,
    joined,
    of_width,
    scalar,
    side_by_side,
    unless,
    where,
    zero_filled,
)
from window_pipeline.records.formats.nacha.codes import LIVE, PURPOSES, REMITTANCE
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values.capitals import keeping_capitals
from window_pipeline.windows.calendars import banking_day_after, banking_day_from

# The staged columns.
ENTRY = "entry"  # the record, up to its trace number
ADDENDA = "addenda"  # null for an entry without
HEIGHT = "height"  # the number of records: the entry and its addenda
IS_DEBIT = "is_debit"  # also true of a debit of nothing
DEBIT, CREDIT = "debit", "credit"  # cents
BANK = "bank"  # what the entry adds to the hash
DAY = "day"  # the effective date
COMPANY = "company"  # company id and entry class, as a batch header has them

LARGEST_AMOUNT = 10**10 - 1
ADDENDA_WIDTH = 80
_CALENDAR = "US_FED"
_YEARS = range(2000, 2069)
_CODES = pa.array(map(str, PURPOSES))
_CODE_PURPOSES = pa.array(PURPOSES.values())
_CODE_IS_DEBIT = pa.array(code % 10 >= 5 for code in PURPOSES)
_CLASSES = pa.array([str(code) for code in SecCode])
_MOST_ADDENDA = pa.array([{"TEL": 0, "CTX": 9_999}.get(code, 1) for code in SecCode])
_LARGEST = pa.scalar(Decimal(LARGEST_AMOUNT).scaleb(-2))


class Entries:
    def __init__(self, settings: NachaSettings, closing_day: date) -> None:
        self._settings = settings
        self._closing_day = closing_day
        self._banking_day = cache(self._effective_day)

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        classes = _Classes(pc.coalesce(columns["secCode"], scalar(str(self._settings.sec_code))))
        reason = f"is not one of {', '.join(SecCode)}"
        faults.reject(classes.index.is_null(), "secCode", reason)
        cents = _cents(columns["amount"], faults)
        addenda, count = _addenda(columns["addenda"], classes, faults)
        code = columns["transactionCode"]
        is_debit = _check_codes(code, cents, count, classes, faults)
        entry = side_by_side(
            "6",
            of_width(code, 2),
            of_width(columns["routingNumber"], 9),
            _whole(columns["accountNumber"], "accountNumber", 17, faults),
            of_width(zero_filled(cents, 10), 10),
            _whole(columns["individualId"], "individualId", 15, faults),
            of_width(_names(columns["individualName"], count, classes, faults), 22),
            self._tail(count, classes),
        )
        company = pc.coalesce(columns["companyId"], scalar(self._settings.company_id))
        return {
            ENTRY: entry,
            ADDENDA: addenda,
            HEIGHT: pc.add(count, scalar(1)),
            IS_DEBIT: is_debit,
            DEBIT: pc.if_else(is_debit, cents, scalar(0)),
            CREDIT: pc.if_else(is_debit, scalar(0), cents),
            BANK: pc.divide(columns["routingNumber"].cast(pa.int64()), scalar(10)),
            DAY: self._days(columns["effectiveDate"], faults),
            COMPANY: side_by_side(
                _whole(company, "companyId", 10, faults), of_width(classes.text, 3)
            ),
        }

    def _tail(self, count: pa.Array, classes: _Classes) -> pa.Array:
        """Discretionary data, which WEB and TEL use for the payment type, and the addenda flag."""
        kind = self._settings.payment_type[0]
        tails = pa.array(["  0", "  1", f"{kind} 0", f"{kind} 1"], pa.binary(3))
        has_type = pc.or_(classes.are(SecCode.WEB), classes.are(SecCode.TEL))
        has_addenda = pc.greater(count, scalar(0)).cast(pa.int64())
        return tails.take(pc.add(pc.multiply(has_type.cast(pa.int64()), scalar(2)), has_addenda))

    def _days(self, days: pa.Array, faults: Faults) -> pa.Array:
        encoded = days.dictionary_encode(null_encoding="encode")
        moved = [self._banking_day(day) for day in encoded.dictionary.to_pylist()]
        effective = pa.array(moved, pa.date32()).take(encoded.indices)
        reason = f"is not in the years {_YEARS[0]} to {_YEARS[-1]}, which two digits can tell apart"
        faults.reject(effective.is_null(), "effectiveDate", reason)
        return effective

    def _effective_day(self, day: date | None) -> date | None:
        if day is None:
            return banking_day_after(_CALENDAR, self._closing_day)
        return banking_day_from(_CALENDAR, day) if day.year in _YEARS else None


class _Classes:
    def __init__(self, text: pa.Array) -> None:
        self.text = text
        self.index = pc.index_in(text, _CLASSES)

    def are(self, code: SecCode) -> pa.Array:
        return pc.equal(self.index, pa.scalar(list(SecCode).index(code), pa.int32()))


def _cents(amounts: pa.Array, faults: Faults) -> pa.Array:
    too_large = pc.greater(amounts, _LARGEST)
    faults.reject(too_large, "amount", f"is above {_LARGEST.as_py():,}, the most in one entry")
    cents = amounts.view(pa.decimal128(amounts.type.precision, 0)).cast(pa.int64())
    reason = "is negative. The transaction code says whether an entry is a debit"
    faults.reject(pc.less(cents, scalar(0)), "amount", reason)
    return cents


def _check_codes(
    codes: pa.Array, cents: pa.Array, addenda: pa.Array, classes: _Classes, faults: Faults
) -> pa.Array:
    """Return which entries are debits."""
    index = pc.index_in(codes, _CODES)
    reason = f"is not one of {', '.join(map(str, sorted(PURPOSES)))}"
    faults.reject(index.is_null(), "transactionCode", reason)
    purpose, is_debit = _CODE_PURPOSES.take(index), _CODE_IS_DEBIT.take(index)
    is_live, is_zero = pc.equal(purpose, scalar(LIVE)), pc.equal(cents, scalar(0))
    reason = "is zero, which only a prenote or a remittance entry may be"
    faults.reject(pc.and_(is_live, is_zero), "amount", reason)
    reason = "is not zero, as that of a prenote or a remittance entry must be"
    faults.reject(pc.invert(pc.or_(is_live, is_zero)), "amount", reason)
    is_corporate = pc.or_(classes.are(SecCode.CCD), classes.are(SecCode.CTX))
    can_remit = pc.and_(is_corporate, pc.greater(addenda, scalar(0)))
    reason = "is for remittance data, which needs addenda and the class CCD or CTX"
    is_remittance = pc.equal(purpose, scalar(REMITTANCE))
    faults.reject(pc.and_not(is_remittance, can_remit), "transactionCode", reason)
    reason = "is a credit, and TEL entries are debits"
    faults.reject(pc.and_not(classes.are(SecCode.TEL), is_debit), "transactionCode", reason)
    return is_debit


def _whole(text: pa.Array, field: str, width: int, faults: Faults) -> pa.Array:
    """A value that identifies something is written unchanged, or not at all."""
    reason = "holds a character that is not plain ASCII, and is never changed"
    faults.reject(_is_foreign(text), field, reason)
    reason = f"is longer than {width} characters, and is never shortened"
    faults.reject(pc.greater(pc.binary_length(text), scalar(width)), field, reason)
    return of_width(text, width)


def _is_foreign(text: pa.Array) -> pa.Array:
    data = np.frombuffer(text.buffers()[2] or b" ", np.uint8)
    if ord(" ") <= data.min() and data.max() <= ord("~"):
        return pa.repeat(scalar(False), len(text))
    return pc.invert(pc.ascii_is_printable(text))


def _names(names: pa.Array, count: pa.Array, classes: _Classes, faults: Faults) -> pa.Array:
    names = pc.ascii_ltrim(_in_ascii(names, "individualName", faults), " ")
    is_ctx = classes.are(SecCode.CTX)
    if not is_ctx.true_count:
        return names
    shortened = cut(pc.coalesce(names, scalar("")), 0, 16)
    return pc.if_else(is_ctx, joined(zero_filled(count, 4), shortened), names)


def _addenda(text: pa.Array, classes: _Classes, faults: Faults) -> tuple[pa.Array, pa.Array]:
    if text.null_count == len(text):
        return text, pa.repeat(scalar(0), len(text))
    text = pc.ascii_rtrim(_in_ascii(text, "addenda", faults), " ")
    length = pc.coalesce(pc.binary_length(text).cast(pa.int64()), scalar(0))
    count = pc.divide(pc.add(length, scalar(ADDENDA_WIDTH - 1)), scalar(ADDENDA_WIDTH))
    reason = (
        "is too long, and is never shortened: TEL takes none, PPD, CCD and WEB take 80 characters, "
        "and CTX 9,999 times as many"
    )
    faults.reject(pc.greater(count, _MOST_ADDENDA.take(classes.index)), "addenda", reason)
    return unless(pc.equal(count, scalar(0)), text), count


def _in_ascii(text: pa.Array, field: str, faults: Faults) -> pa.Array:
    is_foreign = _is_foreign(text)
    if not is_foreign.true_count:
        return text
    at = where(is_foreign)
    encoded = text.take(at).dictionary_encode()
    spelled = [_transliterated(value) for value in encoded.dictionary.to_pylist()]
    converted = pa.array(spelled, pa.string()).take(encoded.indices)
    faults.within(at).reject(converted.is_null(), field, "holds a character with no ASCII spelling")
    return pc.replace_with_mask(text, pc.fill_null(is_foreign, False), converted)


def _transliterated(text: str) -> str | None:
    try:
        return keeping_capitals(lambda part: part.translate(_SPELLINGS), text)
    except _NoSpelling:
        return None


class _NoSpelling(Exception):
    pass


class _Spellings(dict[int, str]):
    def __missing__(self, point: int) -> str:
        from anyascii import anyascii

        character = chr(point)
        category = unicodedata.category(character)
        spelling = " " if category == "Cc" or character.isspace() else anyascii(character)
        # Accents, joiners and silent letters have no spelling of their own, and need none.
        if not spelling and category[0] not in "ML" and category != "Cf":
            raise _NoSpelling
        self[point] = spelling
        return spelling


_SPELLINGS = _Spellings()
