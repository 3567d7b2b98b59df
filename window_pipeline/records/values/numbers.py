"""Numbers from text. Nothing is rounded, and nothing passes through a float."""

from __future__ import annotations

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.config.spec_fields import Sign
from window_pipeline.records.arrays import arrow_type, joined, mismatches, scalar, unless, where
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.java_patterns import number_pattern
from window_pipeline.records.rules.literals import INTEGER_BITS, digits_of
from window_pipeline.records.values import spellings
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.overpunch import without_overpunch

_EITHER_MARK = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_SCIENTIFIC = r"^-?[0-9][.,][0-9]{1,38}[Ee][-+]?[0-9]{1,2}$"
_SET_FORMAT = "Set the field's format to #,##0.00 (decimal point) or #.##0,00 (decimal comma)"


def reject_other_currencies(field: FieldSpec, text: pa.Array, faults: Faults) -> None:
    if not field.currency:
        return
    frames = _frames(text).dictionary_encode()
    wrong = [spellings.contradicts(one, field.currency) for one in frames.dictionary.to_pylist()]
    is_wrong = pa.array(wrong, pa.bool_()).take(frames.indices)
    faults.reject(is_wrong, field.name, spellings.other_currency(field.currency))


def reject_unlike(field: str, text: pa.Array, currencies: pa.Array, faults: Faults) -> None:
    """Amounts whose sign or code contradicts the currency that their own record states."""
    at = where(pc.match_substring_regex(text, "[^0-9.,+ -]"))
    if not len(at):
        return
    codes = pc.ascii_upper(pc.utf8_trim_whitespace(currencies.take(at)))
    codes = unless(mismatches(codes, "^[A-Z]{3}$"), codes)
    pairs = joined(codes, _frames(text.take(at))).dictionary_encode()
    wrong = [spellings.contradicts(one[3:], one[:3]) for one in pairs.dictionary.to_pylist()]
    reason = spellings.other_currency("its record states")
    faults.within(at).reject(pa.array(wrong, pa.bool_()).take(pairs.indices), field, reason)


def _frames(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, "[0-9.,]+", " ")


class NumberParser:
    def __init__(self, field: FieldSpec, pattern: str | None) -> None:
        self._field = field
        self._mark = number_pattern(pattern).mark if pattern else None
        self._type = arrow_type(field)
        self._precision, self._scale = digits_of(field)
        self._bits = INTEGER_BITS.get(field.type)
        whole = {32: 9, 64: 18, None: self._precision - self._scale}[self._bits]
        has_point = self._scale and self._mark != ","
        decimals = rf"(?:\.[0-9]{{1,{self._scale}}})?" if has_point else ""
        self._plain = f"^-?[0-9]{{1,{whole}}}{decimals}$"

    def __call__(self, text: pa.Array, faults: Faults, habits: Habits) -> pa.Array:
        if self._field.sign is Sign.OVERPUNCH:
            text = without_overpunch(text)
        if self._field.implied_decimal:
            return self._implied(pc.utf8_trim_whitespace(text), faults)
        unusual = mismatches(text, self._plain)
        if self._scale >= 3 and self._mark is None:
            unusual = pc.or_(unusual, pc.match_substring_regex(text, _EITHER_MARK))
        values = unless(unusual, text).cast(self._type)
        if not unusual.true_count:
            return values
        at = where(unusual)
        others = self._unusual(pc.utf8_trim_whitespace(text.take(at)), faults.within(at), habits)
        if others.null_count == len(others):
            return values
        return pc.replace_with_mask(values, pc.fill_null(unusual, False), others)

    def _implied(self, text: pa.Array, faults: Faults) -> pa.Array:
        if pc.ascii_is_decimal(text).false_count:
            signed = r"^(?:([0-9]+)([-+])|([-+]) +([0-9]+))$"
            text = pc.replace_substring_regex(text, signed, r"\2\1\3\4")
        wrong = mismatches(text, f"^[-+]?0{{0,30}}[0-9]{{1,{self._precision}}}$")
        reason = (
            f"is not up to {self._precision} digits, of which the last {self._scale} are decimals"
        )
        faults.reject(wrong, self._field.name, reason)
        return unless(wrong, text).cast(pa.decimal128(self._precision, 0)).view(self._type)

    def _unusual(self, text: pa.Array, faults: Faults, habits: Habits) -> pa.Array:
        reject_other_currencies(self._field, text, faults)
        text = self._without_exponents(text, faults)
        before, digits, after = spellings.number_parts(text).flatten()
        if digits.null_count == len(digits):
            faults.reject(text.is_valid(), self._field.name, "is not a number")
            return pa.nulls(len(text), self._type)
        signs = self._signs(joined(before, "n", after), faults, habits)
        point, comma = (spellings.fits_mark(digits, mark) for mark in ".,")
        wrong = pc.or_kleene(signs.is_null(), pc.invert(pc.or_(point, comma)))
        faults.reject(wrong, self._field.name, "is not a number")
        if wrong.true_count == len(text):
            return pa.nulls(len(text), self._type)
        digits, point, comma = (unless(wrong, column) for column in (digits, point, comma))
        has_comma = self._has_decimal_comma(digits, point, comma, faults, habits)
        plain = pc.replace_substring_regex(digits, "[^0-9.]", "")
        if has_comma.true_count:
            with_comma = pc.replace_substring_regex(digits, "[^0-9,]", "")
            plain = pc.if_else(has_comma, pc.replace_substring(with_comma, ",", "."), plain)
        return self._exact(signs, unless(has_comma.is_null(), plain), faults)

    def _without_exponents(self, text: pa.Array, faults: Faults) -> pa.Array:
        """A spreadsheet rounds to fit its column, so the digits must reach to the cents."""
        has_exponent = pc.fill_null(pc.match_substring_regex(text, _SCIENTIFIC), False)
        if not has_exponent.true_count:
            return text
        spelled: list[str | None] = []
        for value in text.filter(has_exponent).to_pylist():
            number = f"{Decimal(value.replace(',', '.')):f}"
            mantissa, _, exponent = value.upper().lstrip("-").partition("E")
            decimals = len(mantissa[2:]) - int(exponent)
            # With three decimals, 1.250 could be taken for thousands.
            number += "0" if decimals == 3 else ""
            is_whole = decimals >= min(self._scale, 2)
            spelled.append(number.replace(".", self._mark or ".") if is_whole else None)
        numbers = pa.array(spelled, pa.string())
        reason = "is written like 1.23E+05, which has lost digits. Export it as a plain number"
        faults.within(where(has_exponent)).reject(numbers.is_null(), self._field.name, reason)
        return pc.replace_with_mask(text, has_exponent, numbers)

    def _signs(self, frames: pa.Array, faults: Faults, habits: Habits) -> pa.Array:
        encoded = frames.dictionary_encode()
        read = [spellings.sign_and_currency(frame) for frame in encoded.dictionary.to_pylist()]
        for n, (_, currency) in enumerate(read):
            if currency and habits.currencies.setdefault(self._field.name, currency) != currency:
                reason = "is in more than one currency. Send a file for each"
                faults.doubt(pc.equal(encoded.indices, n), self._field.name, reason)
        return pa.array([sign for sign, _ in read], pa.string()).take(encoded.indices)

    def _has_decimal_comma(
        self, digits: pa.Array, point: pa.Array, comma: pa.Array, faults: Faults, habits: Habits
    ) -> pa.Array:
        """Null for a value that is rejected."""
        name = self._field.name
        if self._mark:
            wrong = pc.invert(comma if self._mark == "," else point)
            reason = f"is not a number with '{self._mark}' as its decimal mark"
            faults.reject(wrong, name, reason)
            return unless(wrong, comma if self._mark == "," else pc.invert(point))
        has_comma = pc.and_not(comma, point)
        if has_comma.true_count and not habits.favours_comma(name):
            reason = f"has a decimal comma, unlike the rest of its column. {_SET_FORMAT}"
            faults.reject(has_comma, name, reason)
            has_comma = unless(has_comma, has_comma)
        either = pc.match_substring_regex(digits, _EITHER_MARK)
        if not either.true_count:
            return has_comma
        mark = habits.decimal_mark(name)
        if mark and habits.is_well_shown(mark):
            return pc.if_else(either, mark == ",", has_comma)
        # With three decimals declared, 1.234 is just what the spec describes. With fewer, it is
        # rejected below for having too many. Only the rest could be taken for the wrong number.
        zeros = "0" * (3 - self._scale)
        risky = "," if self._scale == 3 else f",|{zeros}$"
        doubtful = pc.and_(either, pc.match_substring_regex(digits, risky))
        if mark:
            if mark == ",":
                doubtful = either
            elif self._scale > 3 and self._field.type is not FieldType.AMOUNT:
                # A rate such as 1.085 is ordinary.
                doubtful = pc.and_(either, pc.match_substring(digits, ","))
            reason = (
                "is written like 1,234 or 1.234, and only one other value, which may be a slip, "
                f"tells thousands from decimals. {_SET_FORMAT}"
            )
            faults.reject(doubtful, name, reason)
            return unless(doubtful, has_comma)
        reason = (
            "is written like 1,234 or 1.234, and the file shows no one decimal mark "
            f"that tells thousands from decimals. {_SET_FORMAT}"
        )
        faults.doubt(doubtful, name, reason)
        return unless(doubtful, has_comma)

    def _exact(self, signs: pa.Array, plain: pa.Array, faults: Faults) -> pa.Array:
        name = self._field.name
        whole, decimals = pc.extract_regex(plain, r"^0*(?P<w>[0-9]*)\.?(?P<d>[0-9]*?)0*$").flatten()
        too_fine = pc.greater(pc.binary_length(decimals), scalar(self._scale))
        reason = f"has more than {self._scale} decimals, and is never rounded"
        faults.reject(too_fine, name, reason if self._scale else "is not a whole number")
        too_large = pc.greater(pc.binary_length(whole), scalar(self._precision - self._scale))
        faults.reject(too_large, name, f"is too large for the type {self._field.type}")
        text = unless(pc.or_(too_fine, too_large), joined(signs, "0", whole, ".", decimals))
        values = text.cast(pa.decimal128(self._precision, self._scale))
        if not self._bits:
            return values
        limit = Decimal(2 ** (self._bits - 1))
        too_large = pc.or_(pc.less(values, -limit), pc.greater_equal(values, limit))
        faults.reject(too_large, name, f"is too large for the type {self._field.type}")
        return unless(too_large, values).cast(self._type)
