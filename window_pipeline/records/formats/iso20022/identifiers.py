"""What accounts, banks and references look like. Python and Arrow both take these patterns."""

from __future__ import annotations

import re
import string
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from schwifty.domain import IBANSpec

IBAN = "[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}"
# The stricter of the two versions' patterns.
BIC = "[A-Z]{6}[A-Z2-9][A-NP-Z0-9](?:[A-Z0-9]{3})?"
CURRENCY = "[A-Z]{3}"
COUNTRY = "[A-Z]{2}"
CODE = "[A-Z0-9]{1,4}"
REFERENCE = "[!-~](?:[ -~]{0,33}[!-~])?"
# A Swiss or Liechtenstein IBAN whose bank number is from 30000 to 31999.
QR_IBAN = "(?:CH|LI)[0-9]{2}3[01]"
OTHER_ACCOUNT = "[A-Za-z0-9][A-Za-z0-9 -]{0,33}"
# ISO 4217's minor units, where they are not two.
NO_DECIMALS = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"
THREE_DECIMALS = "BHD IQD JOD KWD LYD OMR TND"

_AS_DIGITS = str.maketrans({c: str(n) for n, c in enumerate(string.ascii_uppercase, 10)})
_IBAN = re.compile(IBAN)


@cache
def decimals_of(currency: str) -> int:
    return 0 if currency in NO_DECIMALS.split() else 3 if currency in THREE_DECIMALS.split() else 2


def compact(account: str) -> str:
    """An IBAN is printed in groups, and sent without them."""
    return account.replace(" ", "").upper()


def looks_like_iban(account: str) -> bool:
    return account.isascii() and bool(_IBAN.fullmatch(compact(account)))


def is_iban(account: str) -> bool:
    iban = compact(account)
    if not looks_like_iban(account) or not "02" <= iban[2:4] <= "98":
        return False
    return int((iban[4:] + iban[:4]).translate(_AS_DIGITS)) % 97 == 1


def is_creditor_id(text: str) -> bool:
    """SEPA's. Its check digits leave out the three characters that the creditor chooses."""
    if not re.fullmatch("[A-Z]{2}[0-9]{2}[A-Z0-9]{4,31}", text):
        return False
    return int((text[7:] + text[:4]).translate(_AS_DIGITS)) % 97 == 1


def iban_fault(iban: str, *, is_sepa: bool) -> str | None:
    """Why no bank would pay into this compact IBAN, if none would."""
    if not is_iban(iban):
        return "is an IBAN with wrong check digits"
    if (country := _country(iban[:2])) is None:
        return "is written as an IBAN, but its country has none"
    if not country.regex.match(iban[4:]):
        return "is an IBAN without the length or the form that its country has"
    if is_sepa and not country.in_sepa_zone:
        return "is an IBAN of a country outside SEPA"
    return None


def is_mistyped_iban(account: str) -> bool:
    """For what is not written as an IBAN: whether it has one's label, or its country and length."""
    bare = re.sub("[^A-Z0-9]", "", account.upper())
    country = re.match("[A-Z]{2}[0-9OIL]{2}", bare) and _country(bare[:2])
    return bare.startswith("IBAN") or bool(country and country.iban_length == len(bare))


@cache
def _country(code: str) -> IBANSpec | None:
    import schwifty.exceptions

    try:
        return schwifty.IBAN(code, allow_invalid=True).spec
    except schwifty.exceptions.InvalidCountryCode:
        return None


def is_qr_reference(text: str) -> bool:
    """27 digits, the last of them a check digit by the recursive modulo 10."""
    if not re.fullmatch("[0-9]{27}", text):
        return False
    carry = 0
    for digit in text:
        carry = (0, 9, 4, 6, 8, 2, 7, 1, 3, 5)[(carry + int(digit)) % 10]
    return carry == 0
