"""Records to NACHA entries. Only a name is ever shortened; what else does not fit is withheld."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec_outbound import NachaSettings, PaymentType, SecCode
from window_pipeline.records.arrays import (
    blank_to_null,
    cut,
    joined,
    of_width,
    scalar,
    side_by_side,
    unless,
    zero_filled,
)
from window_pipeline.records.formats.nacha.ascii import in_ascii, whole
from window_pipeline.records.formats.nacha.batches import Identities
from window_pipeline.records.formats.nacha.codes import LIVE, LOAN_DEBIT, PURPOSES, REMITTANCE
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.write.bank_rules import BankRule, Columns, DateRules
from window_pipeline.windows.calendars import banking_day_after, banking_day_from

# The staged columns.
ENTRY = "entry"  # the record, up to its trace number
ADDENDA = "addenda"  # null for an entry without
HEIGHT = "height"  # the number of records: the entry and its addenda
IS_DEBIT = "is_debit"  # also true of a debit of nothing
DEBIT, CREDIT = "debit", "credit"  # cents
BANK = "bank"  # what the entry adds to the hash
DAY = "day"  # the effective date
IDENTITY = "identity"  # the number of the rest of its batch header, in `Entries.identities`

LARGEST_AMOUNT = 10**10 - 1
ADDENDA_WIDTH = 80
_CALENDAR = "US_FED"
_YEARS = range(2000, 2069)
_CODES = pa.array(map(str, PURPOSES))
_CODE_PURPOSES = pa.array(PURPOSES.values())
_CODE_IS_DEBIT = pa.array(code % 10 >= 5 for code in PURPOSES)
_CLASSES = pa.array([str(code) for code in SecCode])
_MOST_ADDENDA = pa.array([{"TEL": 0, "CTX": 9_999}.get(code, 1) for code in SecCode])
_TYPE_CODES = {PaymentType.SINGLE: "S", PaymentType.RECURRING: "R", PaymentType.STANDING: "ST"}
_PAYMENT_TYPES = pa.array([*map(str, PaymentType), *(_TYPE_CODES[kind] for kind in PaymentType)])
# By payment type, with none as the last, and then by whether there are addenda.
_TAILS = pa.array(
    [f"{code:<2}{flag}" for code in (*map(_TYPE_CODES.get, PaymentType), "") for flag in "01"],
    pa.binary(3),
)
_LARGEST = pa.scalar(Decimal(LARGEST_AMOUNT).scaleb(-2))


class Entries:
    def __init__(self, settings: NachaSettings, closing_day: date, today: date) -> None:
        self._settings = settings
        self._closing_day = closing_day
        self._today = today
        self._banking_day = cache(self._effective_day)
        self.identities = Identities(settings)
        self._dates = DateRules(settings, "effectiveDate", today)
        self._latest_credit = self._dates.latest(_CALENDAR, settings.banking_days_ahead)
        self._latest_debit = self._dates.latest(_CALENDAR, max(settings.banking_days_ahead - 1, 1))
        self._no_name = BankRule("missingName", settings.missing_name, "individualName", "is empty")
        reason = f"is above {settings.same_day_limit:,f}, the most that settles on the same day"
        self._same_day = BankRule(
            "aboveSameDayLimit", settings.above_same_day_limit, "amount", reason
        )
        reason = "or companyName is another company's, and the settings fill in the other"
        self._half = BankRule("partialCompany", settings.partial_company, "companyId", reason)
        self.bank_rules = (*self._dates.rules, self._no_name, self._same_day, self._half)

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        classes = _Classes(pc.coalesce(columns["secCode"], scalar(str(self._settings.sec_code))))
        reason = f"is not one of {', '.join(SecCode)}"
        faults.reject(classes.index.is_null(), "secCode", reason)
        cents = _cents(columns["amount"], faults)
        addenda, count = _addenda(columns["addenda"], classes, faults)
        code = columns["transactionCode"]
        is_debit = _check_codes(code, cents, count, classes, faults)
        identity, is_reversal = self.identities.stage(columns, faults)
        is_tel_credit = pc.and_not(classes.are(SecCode.TEL), is_debit)
        reason = "is a credit, and TEL entries are debits"
        faults.reject(pc.and_not(is_tel_credit, is_reversal), "transactionCode", reason)
        reason = "is 55, a debit to a loan, which needs a batch described as REVERSAL, in capitals"
        is_loan_debit = pc.equal(code, scalar(str(LOAN_DEBIT)))
        faults.reject(pc.and_not(is_loan_debit, is_reversal), "transactionCode", reason)
        names = pc.ascii_ltrim(in_ascii(columns["individualName"], "individualName", faults), " ")
        is_nameless = pc.fill_null(pc.equal(names, scalar("")), True)
        reason = "is empty, and a WEB or TEL entry needs it"
        faults.reject(pc.and_(is_nameless, classes.are_web_or_tel), "individualName", reason)
        entry = side_by_side(
            "6",
            of_width(code, 2),
            of_width(columns["routingNumber"], 9),
            whole(columns["accountNumber"], "accountNumber", 17, faults),
            of_width(zero_filled(cents, 10), 10),
            whole(columns["individualId"], "individualId", 15, faults),
            of_width(_name_field(names, count, classes), 22),
            self._tail(columns["paymentType"], count, classes, faults),
        )
        return {
            ENTRY: entry,
            ADDENDA: addenda,
            HEIGHT: pc.add(count, scalar(1)),
            IS_DEBIT: is_debit,
            DEBIT: pc.if_else(is_debit, cents, scalar(0)),
            CREDIT: pc.if_else(is_debit, scalar(0), cents),
            BANK: pc.divide(columns["routingNumber"].cast(pa.int64()), scalar(10)),
            IDENTITY: identity,
            **self._dated(columns["effectiveDate"], cents, is_debit, faults),
            **self._no_name.check(is_nameless, faults),
            **self._company(columns["companyName"], columns["companyId"], faults),
        }

    def _company(self, names: pa.Array, ids: pa.Array, faults: Faults) -> Columns:
        """One company's name over another's id may debit the wrong one."""
        if names.null_count == ids.null_count == len(ids):
            return {}
        names, ids = (blank_to_null(pc.utf8_trim_whitespace(text)) for text in (names, ids))
        name, id_ = self._settings.company_name.strip().upper(), self._settings.company_id.strip()
        is_other = pc.coalesce(
            pc.not_equal(pc.utf8_upper(names), scalar(name)), pc.not_equal(ids, scalar(id_))
        )
        is_half = pc.and_(pc.xor(names.is_null(), ids.is_null()), pc.fill_null(is_other, False))
        return self._half.check(is_half, faults)

    def _tail(self, own: pa.Array, count: pa.Array, classes: _Classes, faults: Faults) -> pa.Array:
        """Discretionary data, which WEB and TEL use for the payment type, and the addenda flag."""
        kind = scalar(list(PaymentType).index(self._settings.payment_type))
        if own.null_count < len(own):
            own = blank_to_null(pc.ascii_upper(pc.ascii_trim_whitespace(own)))
            given = pc.modulo(pc.index_in(own, _PAYMENT_TYPES), scalar(len(PaymentType)))
            is_wrong = pc.and_(classes.are_web_or_tel, pc.and_(own.is_valid(), given.is_null()))
            faults.reject(is_wrong, "paymentType", f"is not one of {', '.join(PaymentType)}")
            kind = pc.coalesce(given, kind)
        kind = pc.if_else(classes.are_web_or_tel, kind, scalar(len(PaymentType)))
        has_addenda = pc.greater(count, scalar(0)).cast(pa.int64())
        return _TAILS.take(pc.add(pc.multiply(kind, scalar(2)), has_addenda))

    def _dated(
        self, asked: pa.Array, cents: pa.Array, is_debit: pa.Array, faults: Faults
    ) -> Columns:
        encoded = asked.dictionary_encode(null_encoding="encode")
        moved = [self._banking_day(day) for day in encoded.dictionary.to_pylist()]
        days = pa.array(moved, pa.date32()).take(encoded.indices)
        reason = f"is not in the years {_YEARS[0]} to {_YEARS[-1]}, which two digits can tell apart"
        faults.reject(days.is_null(), "effectiveDate", reason)
        limit = min(int(self._settings.same_day_limit * 100), LARGEST_AMOUNT)
        is_large, notes = pc.greater(cents, scalar(limit)), {}
        if is_large.true_count:
            today = pa.scalar(self._today)
            # A close that runs late must not turn an undated entry into a same-day one.
            is_undated = pc.and_(asked.is_null(), pc.less_equal(days, today))
            next_day = banking_day_after(_CALENDAR, self._today)
            days = pc.if_else(pc.and_(is_large, is_undated), pa.scalar(next_day), days)
            eves = pc.subtract(days.view(pa.int32()), pa.scalar(1, pa.int32())).view(pa.date32())
            is_later = pc.and_(is_large, pc.greater(days, today))
            notes = {
                **self._same_day.check(pc.and_(is_large, pc.equal(days, today)), faults),
                **self._same_day.holds_until(unless(pc.invert(is_later), eves)),
            }
        latest = pc.if_else(is_debit, self._latest_debit, self._latest_credit)
        return {DAY: days, **notes, **self._dates.check(days, latest, faults)}

    def _effective_day(self, day: date | None) -> date | None:
        if day is None:
            return banking_day_after(_CALENDAR, self._closing_day)
        return banking_day_from(_CALENDAR, day) if day.year in _YEARS else None


class _Classes:
    def __init__(self, text: pa.Array) -> None:
        self.index = pc.index_in(text, _CLASSES)
        self.are_web_or_tel = pc.or_(self.are(SecCode.WEB), self.are(SecCode.TEL))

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
    return is_debit


def _name_field(names: pa.Array, count: pa.Array, classes: _Classes) -> pa.Array:
    is_ctx = classes.are(SecCode.CTX)
    if not is_ctx.true_count:
        return names
    shortened = cut(pc.coalesce(names, scalar("")), 0, 16)
    return pc.if_else(is_ctx, joined(zero_filled(count, 4), shortened), names)


def _addenda(text: pa.Array, classes: _Classes, faults: Faults) -> tuple[pa.Array, pa.Array]:
    if text.null_count == len(text):
        return text, pa.repeat(scalar(0), len(text))
    text = pc.ascii_rtrim(in_ascii(text, "addenda", faults), " ")
    length = pc.coalesce(pc.binary_length(text).cast(pa.int64()), scalar(0))
    count = pc.divide(pc.add(length, scalar(ADDENDA_WIDTH - 1)), scalar(ADDENDA_WIDTH))
    reason = (
        "is too long, and is never shortened: TEL takes none, PPD, CCD and WEB take 80 characters, "
        "and CTX 9,999 times as many"
    )
    faults.reject(pc.greater(count, _MOST_ADDENDA.take(classes.index)), "addenda", reason)
    return unless(pc.equal(count, scalar(0)), text), count
