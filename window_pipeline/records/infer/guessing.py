"""A column's type, from its name and its values. The product's own parsers judge what fits."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec
from window_pipeline.records.arrays import joined
from window_pipeline.records.formats.iso20022.identifiers import is_iban
from window_pipeline.records.infer.outline import Keys, words_of
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values import spellings
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.parsing import PLAIN_NUMBER, parser_of

Guess = tuple[Keys, str | None]
"""A field's keys, and what a person must decide."""

LOST_ZERO = (
    "Some have eight digits, as when a spreadsheet drops the leading zero, and are rejected. "
    "Accounts may have lost zeros too: ask for both columns as text."
)

_ROUTING = "routing aba rtn transit rdfi"
_ACCOUNT = "account acct acc accno iban bban konto kontonummer compte cuenta"
_ABOUT_AN_ACCOUNT = "type name holder owner status currency ccy description balance kind date"
_SECRET = "ssn sin tin ein nino social passport password pin secret token card pan cvv dob birth"
_AMOUNT = (
    "amount amt total sum price cost fee balance salary wage wages gross net pay paid debit credit "
    "betrag montant importe bedrag"
)
_MEASURE = "rate percent pct ratio hours quantity qty count weight days units"
_IDENTIFIER = "id no nr num number code ref reference key zip postal postcode phone tel bsb"
_DATE = "date day due datum"
_NUMBER_FORMATS = {".": "#,##0.00", ",": "#.##0,00"}
_DATE_FORMATS = {"mdy": ("MM", "dd", "y"), "dmy": ("dd", "MM", "y"), "ymd": ("y", "MM", "dd")}
_BOOLEANS = ({"true"}, {"false"}, {"true", "false"}, {"yes", "no"}, {"y", "n"})


@dataclass
class Sample:
    label: str
    values: pa.Array
    """Distinct, trimmed and not empty."""
    is_number: bool | None
    """Whether the file holds them as numbers; None if its format has only text."""

    def is_called(self, words: str) -> bool:
        return not self._words.isdisjoint(words.split())

    def all_match(self, regex: str) -> bool:
        return not pc.match_substring_regex(self.values, regex).false_count

    def any_match(self, regex: str) -> bool:
        return bool(pc.match_substring_regex(self.values, regex).true_count)

    def fits(self, **keys: object) -> bool:
        field = FieldSpec.model_validate({"name": "value", **keys})
        patterns = [PLAIN_NUMBER] if self.is_number and field.type.is_number else []
        patterns += filter(None, [field.format])
        habits = Habits(lambda: [{field.name: self.values}], [field])
        values = parser_of(field, patterns)(self.values, Faults(len(self.values)), habits)
        return not values.null_count

    @cached_property
    def _words(self) -> set[str]:
        return set(words_of(self.label))

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks under which every value is a number."""
        before, digits, after = spellings.number_parts(self.values).flatten()
        if digits.null_count:
            return set()
        frames = joined(before, "n", after).unique().to_pylist()
        if any(spellings.sign_and_currency(frame)[0] is None for frame in frames):
            return set()
        if self.is_number:
            return {"."}
        return {mark for mark in ".," if not spellings.fits_mark(digits, mark).false_count}

    @cached_property
    def days(self) -> list[str]:
        days = spellings.moment_parts(self.values).field("day").unique().to_pylist()
        return [day or "" for day in days]

    @cached_property
    def orders(self) -> frozenset[str]:
        """The orders of day, month and year under which every value is a date."""
        orders = spellings.ORDERS
        for day in self.days:
            if not (orders := orders.intersection(spellings.day_readings(day))):
                break
        return orders


def is_sensitive(sample: Sample) -> bool:
    if (
        _is_account(sample)
        or sample.is_called(_SECRET)
        or "taxid" in "".join(words_of(sample.label))
    ):
        return True
    looks_secret = "^[0-9]{3}-[0-9]{2}-[0-9]{4}$|^[3-6](?:[ -]?[0-9]){14,15}$"
    return bool(len(sample.values)) and sample.all_match(looks_secret)


def guess(sample: Sample) -> Guess:
    if not len(sample.values):
        return {}, "Empty throughout the sample, so its type is unknown."
    is_routing = sample.fits(type="ROUTING_NUMBER")
    if sample.is_called(_ROUTING) and not is_routing:
        restored = pc.replace_substring_regex(sample.values, "^([0-9]{8})$", r"0\1")
        if replace(sample, values=restored).fits(type="ROUTING_NUMBER"):
            return {"type": "ROUTING_NUMBER"}, LOST_ZERO
        return {}, _if_wrong("routing numbers", "ROUTING_NUMBER")
    # One number in ten has the right check digit by chance.
    if is_routing and (sample.is_called(f"{_ROUTING} bank") or len(sample.values) > 2):
        return {"type": "ROUTING_NUMBER"}, None
    if _is_account(sample):
        if not sample.fits(type="ACCOUNT_NUMBER"):
            return {}, _if_wrong("account numbers", "ACCOUNT_NUMBER")
        doubt = "Stored as numbers, so leading zeros may be lost. Ask for text."
        return {"type": "ACCOUNT_NUMBER"}, doubt if sample.is_number else None
    if len(sample.values) < 7 and set(pc.utf8_lower(sample.values).to_pylist()) in _BOOLEANS:
        return {"type": "BOOLEAN"}, None
    is_digits = sample.all_match("^[0-9]+$")
    is_code = sample.is_called(f"{_IDENTIFIER} {_SECRET}") and not sample.is_called(_DATE)
    if sample.orders and not (
        is_digits and (is_code or sample.is_called(_AMOUNT)) and not sample.is_called(_DATE)
    ):
        return _moment(sample)
    if is_digits and not sample.label and sample.any_match("^[0-9]{5}"):
        return {"sensitive": True}, "Digits without a name: an account, an id or an amount?"
    if sample.marks and not is_code:
        return _number(sample)
    if sample.is_called(_DATE) and sample.any_match("[0-9]") and not sample.marks:
        return {}, _if_wrong("dates", "DATE")
    if (
        sample.is_called(_AMOUNT)
        and not is_code
        and sample.any_match("^[^a-zA-Z]*[0-9][^a-zA-Z]*$")
    ):
        return {}, _if_wrong("amounts", "AMOUNT")
    return {}, None


def _if_wrong(plural: str, kind: str) -> str:
    return f"Not all values are {plural}. If those are mistakes, set type: {kind} to reject them."


def _is_account(sample: Sample) -> bool:
    if sample.is_called(_ACCOUNT) and not sample.is_called(f"{_ABOUT_AN_ACCOUNT} {_ROUTING}"):
        return not len(sample.values) or sample.any_match("[0-9]")
    return any(map(is_iban, sample.values[:100].to_pylist()))


def _moment(sample: Sample) -> Guess:
    has_time = sample.any_match("[0-9]:[0-9]") and not sample.fits(type="DATE")
    keys: Keys = {"type": "DATETIME" if has_time else "DATE"}
    unsettled = [
        day for day in sample.days if spellings.day_readings(day).keys() != spellings.ORDERS
    ]
    if unsettled:
        formats = [_date_format(unsettled[0], order) for order in sorted(sample.orders)]
        if len(formats) > 1:
            choices = " or ".join(formats) + " (and the time)" * has_time
            return {}, f"Day or month first? Set type: {keys['type']} and format: {choices}."
        if sample.fits(**keys, format=formats[0]):
            keys["format"] = formats[0]
        elif sample.fits(**keys):
            return (
                keys,
                f"Set format, starting {formats[0]}, or a file may be refused as ambiguous.",
            )
    if not sample.fits(**keys):
        return {}, _if_wrong("dates", str(keys["type"]))
    is_local = has_time and not sample.any_match("(?:Z|[+-][0-9]{2}:?[0-9]{2})$")
    return keys, "Times without an offset are taken for UTC." if is_local else None


def _date_format(day: str, order: str) -> str:
    year = "yyyy" if re.search("[0-9]{4}", day) else "yy"
    separator = next((mark for mark in "/.-" if mark in day), "/")
    return separator.join(part.replace("y", year) for part in _DATE_FORMATS[order])


def _number(sample: Sample) -> Guess:
    is_named = sample.is_called(_AMOUNT) and not sample.is_called(_MEASURE)
    if sample.all_match("^-?[0-9]+$"):
        if is_named:
            cents = "If these whole numbers are cents, add impliedDecimal: true."
            if sample.any_match("^0[0-9]"):
                return {}, f"If this is an amount, set type: AMOUNT. {cents}"
            return {"type": "AMOUNT"}, cents
        is_text = sample.is_number is False or sample.any_match("^-?0[0-9]")
        is_long = sample.is_number is None and sample.any_match("[0-9]{8}")
        return ({} if is_text or is_long else {"type": "LONG"}), None
    has_currency = sample.any_match("[$€£¥₹A-Z]")
    if not sample.any_match("[.,]") and not (has_currency or is_named):
        return {}, None
    kind = "AMOUNT" if is_named or has_currency else "DECIMAL"
    if len(sample.marks) > 1 and sample.any_match("[.,]"):
        choices = " or ".join(f'"{pattern}"' for pattern in _NUMBER_FORMATS.values())
        return {}, f"Thousands or decimals? Set type: {kind} and format: {choices}."
    mark = max(sample.marks)
    if sample.all_match(f"[{mark}][0-9]{{2}}[^0-9]*$") and not sample.is_called(_MEASURE):
        kind = "AMOUNT"
    elif kind == "DECIMAL" and sample.any_match("^0[0-9]"):
        return {}, None
    keys: Keys = {"type": kind}
    if not sample.is_number and sample.any_match("[.,]"):
        keys["format"] = _NUMBER_FORMATS[mark]
    if sample.fits(**keys):
        return keys, None
    for scale in (3, 4, 6, 18):
        if sample.fits(**keys, scale=scale):
            doubt = "Some have more than two decimals. Remove scale to reject those."
            return keys | {"scale": scale}, doubt if kind == "AMOUNT" else None
    return {}, _if_wrong("numbers in one currency", kind)
