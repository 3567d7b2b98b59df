"""A cell as the text of a field."""

from __future__ import annotations

import re
from datetime import datetime, timedelta

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.records.formats.rows import Moment, Number
from window_pipeline.records.formats.xlsx.shown import as_shown, disguise, shows_other_currency
from window_pipeline.records.formats.xlsx.workbook import Cell, Kind
from window_pipeline.records.values.floats import Unreadable, decimal_text
from window_pipeline.records.values.spellings import other_currency

_DAY_ZERO = {False: "1899-12-30", True: "1904-01-01"}
# Excel takes 1900 for a leap year, and this is the number of its 29 February.
_NO_SUCH_DAY = 60
_MILLISECONDS = 86_400_000
_BANK_CODES = (FieldType.ACCOUNT_NUMBER, FieldType.ROUTING_NUMBER)


def text_of(cell: Cell, field: FieldSpec, *, counts_from_1904: bool) -> str:
    if cell.is_struck:
        raise Unreadable("is struck through. Delete the row, or remove the strikethrough")
    match cell.kind:
        case Kind.MERGED_ACROSS:
            raise Unreadable("is merged with the cell of another field. Unmerge them")
        case Kind.MERGED_DOWN:
            raise Unreadable("is merged with the row above, and must not count twice. Unmerge it")
        case Kind.NUMBER if field.type is FieldType.AMOUNT and (
            how := disguise(cell.number_format, is_negative=cell.text.startswith("-"))
        ):
            raise Unreadable(f"has a format that {how}. Format it as a number")
        case Kind.NUMBER if field.currency and shows_other_currency(
            cell.number_format, field.currency
        ):
            raise Unreadable(f"has a format that {other_currency(field.currency)}")
        case Kind.TEXT:
            return cell.text
        case Kind.NUMBER:
            text = decimal_text(float(cell.text), field)
            return Number(text if field.type.is_number else _as_text(text, cell, field))
        case Kind.DAY_NUMBER | Kind.ISO_DATE if field.type in _BANK_CODES:
            raise Unreadable("is formatted as a date. Format it as text, and enter it again")
        case Kind.DAY_NUMBER:
            return _moment(float(cell.text), counts_from_1904)
        case Kind.ISO_DATE:
            return Moment(re.sub(r"T00:00:00(?:\.0+)?Z?$", "", cell.text))
        case Kind.ERROR:
            raise Unreadable("is a spreadsheet error, such as #N/A")
        case Kind.UNCALCULATED:
            raise Unreadable(
                "is a formula without a stored result. Open the workbook in Excel and save it"
            )


def _as_text(number: str, cell: Cell, field: FieldSpec) -> str:
    if not (cell.number_format and number.isdigit()):
        return number
    shown = as_shown(number, cell.number_format)
    if shown is None and field.type in _BANK_CODES:
        raise Unreadable("has a format that may show other digits than it holds. Enter it as text")
    return shown or number


def _moment(days: float, counts_from_1904: bool) -> Moment:
    wrong = Unreadable("is formatted as a date, but is none. Format it as a number or as text")
    if not days >= 0 or (not counts_from_1904 and _NO_SUCH_DAY <= days < _NO_SUCH_DAY + 1):
        raise wrong
    start = datetime.fromisoformat(_DAY_ZERO[counts_from_1904])
    shift = not counts_from_1904 and days < _NO_SUCH_DAY
    try:
        moment = start + timedelta(days=shift, milliseconds=round(days * _MILLISECONDS))
    except OverflowError:
        raise wrong from None
    if days < 1:
        return Moment(moment.time().isoformat())
    return Moment(moment.isoformat().removesuffix("T00:00:00"))
