"""An unquoted comma cuts a number in two, so that 1,250.00 would be paid as 1.

Mostly the line then has a cell too many. It has not if it leaves out a last cell that is optional.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from window_pipeline.config.spec import FieldSpec, FieldType, FileSpec

_BEFORE, _AFTER = '[^0-9,"]*', r"(?:[ )$€£¥-]|[A-Z]{3})*"
_THOUSANDS = r"[0-9]{1,3},[0-9]{3}"
_CENTS = r"[0-9]+(?:[. '][0-9]{3})*,[0-9]{1,2}"
CUT_NUMBER = rf"{_BEFORE}(?:{_THOUSANDS}(?:\.[0-9]*)?|{_CENTS}){_AFTER}"
"""Two cells that may be one number with a comma in it, as 1,250.00 or 12,50."""
_CUT_AMOUNT = rf"{_BEFORE}{_THOUSANDS}(?:,[0-9]{{3}})*\.[0-9]{{1,2}}{_AFTER}"
"""Those that can hardly be an amount and a text."""
_CELL = '(?:"(?:[^"]|"")*"|[^,"][^,]*|)'
# RE2 repeats a group at most 1,000 times.
_LAST_COLUMN = 1_000


def is_cut_number(cells: list[str], column: int) -> bool:
    """Whether that cell and the next may be one number."""
    pair = ",".join(cells[column : column + 2])
    return len(pair) < 100 and bool(re.fullmatch(CUT_NUMBER, pair))


def spill_regex(
    spec: FileSpec, delimiter: str, columns: Mapping[str, int], width: int, rows: list[list[str]]
) -> str | None:
    """For the lines whose amount seems to go on in the next column. `rows` are the first few."""
    fields = {columns[field.name]: field for field in spec.fields if field.name in columns}
    if delimiter != "," or (width - 1 in fields and not fields[width - 1].may_be_empty):
        return None
    found = [
        f"^(?:{_CELL},){{{column}}}{pattern}(?:,|$)"
        for column, field in fields.items()
        if field.type is FieldType.AMOUNT and column < min(width - 1, _LAST_COLUMN)
        if (pattern := _suspicious(column, fields.get(column + 1), rows))
    ]
    return "|".join(found) or None


def _suspicious(column: int, following: FieldSpec | None, rows: list[list[str]]) -> str | None:
    """100,40 may well be an amount and its hours, so it is judged by the rows beyond doubt."""
    sound = [row for row in rows if len(row) > column + 1 and not is_cut_number(row, column)]
    amounts = [row[column] for row in sound]
    # A program that writes 12.50 would not write 100.
    if any(re.search(r"\.[0-9]0$", amount) for amount in amounts):
        return CUT_NUMBER
    numbers = [row[column + 1] for row in sound if re.fullmatch("[0-9. -]+", row[column + 1])]
    if numbers:
        return None if any(re.search(r"\.[0-9]{2}", one) for one in numbers) else _CUT_AMOUNT
    if following is not None and following.type.is_number:
        return None
    return CUT_NUMBER if any("." in amount for amount in amounts) else _CUT_AMOUNT
