"""The ways in which people write numbers and dates."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.rules.java_patterns import ZONE
from window_pipeline.records.rules.literals import day_of

GROUP_SPACES = " '\u2019\u00a0\u202f\u2009"
_SYMBOLS = {
    "$": "USD",
    "US$": "USD",
    "€": "EUR",
    "£": "GBP",
    "¥": "JPY",
    "₹": "INR",
    "R$": "BRL",
    "C$": "CAD",
    "CA$": "CAD",
    "A$": "AUD",
    "AU$": "AUD",
    "NZ$": "NZD",
    "MX$": "MXN",
    "HK$": "HKD",
    "S$": "SGD",
}
_SHARED_SYMBOLS = {
    "$": "USD CAD AUD NZD HKD SGD TWD BBD BMD BND BSD BZD FJD GYD JMD KYD LRD NAD SBD SRD TTD XCD "
    "MXN ARS CLP COP DOP UYU",
    "£": "GBP EGP FKP GIP SHP",
    "¥": "JPY CNY",
}
CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|INR|CAD|AUD|NZD|CHF|SEK|NOK|DKK|PLN|CZK|MXN|BRL|CNY|HKD|SGD|ZAR|HUF|RON|ISK"
)
_CURRENCY = re.compile("|".join([*map(re.escape, _SYMBOLS), CURRENCY_CODES]))
_SIGNS = {"n": "", "+n": "", "-n": "-", "n+": "", "n-": "-", "(n)": "-"}
_NUMBER = (
    rf"^(?P<before>[^0-9.,]*)(?P<digits>[.,]?[0-9](?:[0-9.,{GROUP_SPACES}]*[0-9])?\.?)"
    r"(?P<after>[^0-9]*)$"
)

ORDERS = frozenset({"dmy", "mdy", "ymd"})
_MOMENT = (
    r"(?is)^(?P<day>.*?)(?:(?:T|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9}))?)?"
    rf"[ \x{{202f}}]?(?P<half>[AP]M)? ?(?P<zone>{ZONE})?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", re.IGNORECASE)
_DAY = r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_NAMED = r"(?P<m>[a-z]{3,9})\.?"
_CERTAIN = tuple(
    re.compile(form, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<y>[0-9]{4})([-/.])(?P<m>[0-9]{1,2}|[a-z]{3,9})\2(?P<d>[0-9]{1,2})",
        r"(?P<y>(?:19|20)[0-9]{2})(?P<m>[0-9]{2})(?P<d>[0-9]{2})",
        rf"{_DAY}\.?[-/ ]?{_NAMED},?[-/ ]?(?P<y>[0-9]{{4}}|[0-9]{{2}})",
        rf"{_NAMED}[-/ ]{_DAY}(?:, ?|[-/ ])(?P<y>[0-9]{{4}}|[0-9]{{2}})",
    )
)
_THREE_NUMBERS = re.compile(r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})")


def _groups(text: pa.Array, regex: str) -> pa.StructArray:
    """The named groups, each null where the text does not match."""
    found = pc.extract_regex(text, regex)
    return pa.StructArray.from_arrays(found.flatten(), fields=list(found.type))


def number_parts(text: pa.Array) -> pa.StructArray:
    return _groups(text, _NUMBER)


def moment_parts(text: pa.Array, regex: str = _MOMENT) -> pa.StructArray:
    return _groups(text, regex)


def fits_mark(digits: pa.Array, mark: str) -> pa.Array:
    """Whether the digits are a number when `mark` is the decimal mark."""
    wholes = ["[0-9]*"]
    for group in (",", f"[{GROUP_SPACES}]") if mark == "." else (r"\.", f"[{GROUP_SPACES}]"):
        wholes.append(f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+")
    if mark == ".":
        wholes.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # Lakhs and crores
    return pc.match_substring_regex(digits, f"^(?:{'|'.join(wholes)})(?:[{mark}][0-9]*)?$")


def sign_and_currency(frame: str) -> tuple[str | None, str | None]:
    """Read what surrounds a number, which stands as `n`. The sign is None if that is no frame."""
    currencies = {_SYMBOLS.get(found, found) for found in _CURRENCY.findall(frame)}
    sign = _SIGNS.get("".join(_CURRENCY.sub("", frame).replace("\u2212", "-").split()))
    if sign is None or len(currencies) > 1:
        return None, None
    return sign, next(iter(currencies), None)


def contradicts(text: str, currency: str) -> bool:
    """Whether `text` holds the sign or code of another currency."""
    return any(
        currency not in _SHARED_SYMBOLS.get(found, _SYMBOLS.get(found, found))
        for found in _CURRENCY.findall(text)
    )


def other_currency(currency: str) -> str:
    return f"is marked as another currency than {currency}. It is never converted"


def day_readings(text: str) -> Mapping[str, date]:
    """The date that `text` is in each order that it fits."""
    return _day_readings(text) if len(text) <= 40 else {}


def shape_of(day: str) -> tuple[str, int]:
    """Its separator and its last number's length. Only dates of one shape share an order."""
    match = _THREE_NUMBERS.search(day)
    return (match[2], len(match[4])) if match else ("", 0)


@lru_cache(maxsize=4096)
def _day_readings(text: str) -> Mapping[str, date]:
    text = _WEEKDAY.sub("", text)
    for form in _CERTAIN:
        if match := form.fullmatch(text):
            day = day_of(match["y"], match["m"], match["d"])
            return dict.fromkeys(ORDERS, day) if day else {}
    if not (match := _THREE_NUMBERS.fullmatch(text)):
        return {}
    first, separator, second, last = match.groups()
    readings = {"dmy": day_of(last, second, first), "mdy": day_of(last, first, second)}
    if len(first) == len(second) == len(last) and separator != ".":
        readings["ymd"] = day_of(first, second, last)
    return {order: day for order, day in readings.items() if day}
