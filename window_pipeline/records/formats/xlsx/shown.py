"""What a number's format adds to it on screen: a code's zeros and prefix, or a currency."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from window_pipeline.records.values.spellings import contradicts, sign_and_currency

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|General|.', re.IGNORECASE | re.DOTALL)
_DIGIT_PLACES = ("0", "#")
# A sign that is not known, such as kr, may be that of any currency but these.
_ONLY_KNOWN_SIGNS = ("USD", "EUR", "GBP")
_LETTERED_SIGN = re.compile(r"(?:kr|zł|Kč|Ft|lei|Fr|лв|R|Rs)\.?")
_ARITHMETIC = frozenset(".,%/?Ee")


class _Part(NamedTuple):
    text: str
    is_literal: bool


@lru_cache(maxsize=512)
def _parts(code: str) -> tuple[_Part, ...]:
    """The section for positive numbers, without colours and padding."""
    parts = []
    for token in _TOKEN.findall(code):
        if token == ";":
            break
        if token.lower() in ("general", "@"):
            parts.append(_Part("#", False))
        elif token in _DIGIT_PLACES or token in _ARITHMETIC or re.match(r"\[[<>=]", token):
            parts.append(_Part(token, False))
        elif token.startswith("[$"):
            parts.append(_Part(token[2:-1].partition("-")[0], True))
        elif token[0] not in "[_*":
            parts.append(_Part(token[1:] if token[0] == "\\" else token.strip('"'), True))
    return tuple(parts)


def as_shown(digits: str, code: str) -> str | None:
    """A whole number in its format. None if that may add digits, in a way that is not followed."""
    parts = _parts(code)
    marks = [part.text for part in parts if not part.is_literal]
    if not marks or not set(marks).issubset(_DIGIT_PLACES):
        has_condition = any(mark.startswith("[") for mark in marks)
        is_padded = re.split("[.Ee]", "".join(marks))[0].count("0") > len(digits)
        has_own_digits = any(p.is_literal and re.search("[0-9]", p.text) for p in parts)
        return None if has_condition or is_padded or has_own_digits else digits
    shown, places = "", len(marks)
    for text, is_literal in reversed(parts):
        if is_literal:
            shown = text + shown
            continue
        places -= 1
        # The first place takes all the digits that are left.
        digits, own = (digits[:-1], digits[-1:]) if places else ("", digits)
        shown = (own or text.strip("#")) + shown
    return shown.strip()


def _label(code: str) -> str:
    return re.sub(r"[\s()+-]", "", "".join(p.text for p in _parts(code) if p.is_literal))


@lru_cache(maxsize=512)
def shows_other_currency(code: str, currency: str) -> bool:
    label = _label(code)
    if sign_and_currency(f"{label}n")[1] or currency not in _ONLY_KNOWN_SIGNS:
        return contradicts(label, currency)
    is_own = not contradicts(label, currency) and re.search(f"[$€£]|{currency}", label.upper())
    return bool(currency_of(code)) and not is_own


@lru_cache(maxsize=512)
def currency_of(code: str) -> str | None:
    label = _label(code)
    has_sign = "Sc" in map(unicodedata.category, label) or _LETTERED_SIGN.fullmatch(label.strip())
    is_money = has_sign or re.search(r"\[\$[^]-]", code)
    return sign_and_currency(f"{label}n")[1] or (label if is_money else None)


@lru_cache(maxsize=512)
def disguise(code: str, *, is_negative: bool) -> str | None:
    """How the format makes an amount look like another, if it does."""
    parts = _parts(code)
    marks = "".join(part.text for part in parts if not part.is_literal)
    before = "".join(part.text for part in takewhile(lambda part: part.is_literal, parts))
    if "%" in marks:
        return "shows it as a percentage"
    if re.search(r"[0#],+(?![0#,?])", marks):
        return "shows it in thousands"
    # A written point before `##0` parts thousands.
    drawn = "".join(p.text for p in parts if not p.is_literal or p.text.strip() in (".", ","))
    if "." not in marks and re.search(r"[.,](?!##[0#]$)[0#?]+$", drawn) and drawn != marks:
        return "shows a decimal point that it does not have"
    if is_negative or not code:
        return None
    if not re.search("[0#?]", marks):
        return "hides it"
    return "shows it as negative" if re.fullmatch(r"\W*[-\u2212(]\W*", before) else None
