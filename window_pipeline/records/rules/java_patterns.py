"""The Java patterns in which a spec spells dates, numbers and regular expressions."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from window_pipeline.config.base import Invalid
from window_pipeline.config.java_syntax import (
    DATE_REMEDY,
    DatePiece,
    check_classes,
    date_pieces,
    re2_replacement,
)

_DATE_PARTS = {
    "y": ("year", {1, 2, 4}),
    "u": ("year", {1, 2, 4}),
    "M": ("month", {1, 2, 3, 4}),
    "d": ("day", {1, 2}),
    "E": ("weekday", {1, 2, 3, 4}),
    "H": ("hour", {1, 2}),
    "h": ("hour12", {1, 2}),
    "a": ("half", {1}),
    "m": ("minute", {1, 2}),
    "s": ("second", {1, 2}),
    "S": ("fraction", {1, 2, 3, 4, 5, 6}),
    "X": ("zone", {1, 2, 3}),
    "Z": ("zone", {1, 2, 3}),
}
ZONE = r"Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?"


@dataclass(frozen=True)
class DateToken:
    part: str | None
    """None for text that stands as it is."""
    text: str

    @property
    def is_digits(self) -> bool:
        if self.part is None:
            return self.text[0].isdigit()
        is_name = self.part == "month" and len(self.text) > 2
        return not is_name and self.part not in ("weekday", "half", "zone")


@dataclass(frozen=True)
class DatePattern:
    tokens: tuple[DateToken, ...]
    regex: str
    """With a named group for each part. Python and RE2 read it alike."""

    @property
    def contradicts_iso(self) -> bool:
        order = [token.part for token in self.tokens if token.part in ("year", "month", "day")]
        return order == ["year", "day", "month"]


@lru_cache(maxsize=256)
def date_pattern(pattern: str) -> DatePattern:
    tokens = tuple(map(_date_token, date_pieces(pattern)))
    parts = [token.part for token in tokens if token.part]
    if len(set(parts)) < len(parts) or not {"year", "month", "day"} <= set(parts):
        cause = f"{pattern!r} needs a year (y), a month (M) and a day (d), and no part twice"
        raise Invalid(cause, DATE_REMEDY)
    if ("hour12" in parts) != ("half" in parts) or {"hour", "hour12"} <= set(parts):
        raise Invalid(f"{pattern!r} mixes the 12-hour and 24-hour clocks", "Use HH, or hh with a")
    pieces = [
        _token_regex(token, sum(other.is_digits for other in tokens[max(n - 1, 0) : n + 2]) > 1)
        for n, token in enumerate(tokens)
    ]
    return DatePattern(tokens, f"(?i)^{''.join(pieces)}$")


def _date_token(piece: DatePiece) -> DateToken:
    if piece.literal is not None:
        return DateToken(None, piece.literal)
    part, widths = _DATE_PARTS.get(piece.written[0], ("", set()))
    if len(piece.written) not in widths:
        raise Invalid(f"{piece.written} is not supported in a date pattern", DATE_REMEDY)
    return DateToken(part, piece.written)


def _token_regex(token: DateToken, touches_digits: bool) -> str:
    width = len(token.text)
    match token.part:
        case None:
            return escape(token.text)
        case "zone":
            body = ZONE
        case "half":
            body = "[AP]M"
        case _ if not token.is_digits:
            body = "[A-Z]{3,9}"
        case "year":
            body = "[0-9]{2}" if width == 2 else "[0-9]{4}"
        case "fraction":
            body = f"[0-9]{{{width}}}"
        case _:
            # Spreadsheets drop leading zeros, which does no harm between separators.
            body = "[0-9]{2}" if touches_digits else "[0-9]{1,2}"
    return f"(?P<{token.part}>{body})"


def escape(text: str) -> str:
    """`text` as a pattern for both Python and RE2, which refuses what `re.escape` gives."""
    return "".join(f"\\x{ord(c):02x}" if c.isascii() and not c.isalnum() else c for c in text)


# `#,###` and `#.##0` have thousands, while `0.000` and `#.###` have decimals.
_NUMBER = re.compile(
    r"(?P<whole>#+(?P<group>[,' ]|\.(?=##0|###[.,]))(?:###(?P=group))*[#0]{3}|[#0]+)"
    r"(?:(?P<mark>[.,])(?P<rest>0*#*))?"
)


@dataclass(frozen=True)
class NumberPattern:
    mark: str
    """The decimal mark."""
    group: str
    """What stands between thousands, or nothing."""
    whole_digits: int
    decimals: int


@lru_cache(maxsize=256)
def number_pattern(pattern: str) -> NumberPattern:
    match = _NUMBER.fullmatch(pattern)
    if not match or (match["mark"] and match["mark"] == match["group"]):
        remedy = "Write #,##0.00 or 0.00 for a decimal point, #.##0,00 or 0,00 for a decimal comma"
        raise Invalid(f"{pattern!r} is not a number pattern", remedy)
    mark = match["mark"] or ("," if match["group"] == "." else ".")
    zeros = max(match["whole"].count("0"), 1)
    return NumberPattern(mark, match["group"] or "", zeros, (match["rest"] or "").count("0"))


def whole_match(regex: str) -> str:
    return f"^(?:{regex})$"


def split_replacement(value: str) -> tuple[str, str]:
    """Split `pattern->replacement`, and turn Java's `$1` into RE2's `\\1`."""
    regex, arrow, replacement = value.rpartition("->")
    if not arrow or not regex:
        raise Invalid(f"{value!r} is not a replacement", "Write 'pattern->replacement'")
    return regex, re2_replacement(replacement)


def check_regex(regex: str, replacement: str = "") -> None:
    # Only the engine knows what it runs, and only a spec with a pattern pays for loading it.
    import pyarrow as pa
    import pyarrow.compute as pc

    check_classes(regex, allow_posix=True)
    try:
        for form in (regex, whole_match(regex)):
            pc.replace_substring_regex(pa.array(["x"]), form, replacement)
    except pa.ArrowInvalid as error:
        remedy = (
            "Correct it, and do without look-around, back-references and possessive quantifiers"
        )
        raise Invalid(f"the pattern cannot be run ({error})", remedy) from None
