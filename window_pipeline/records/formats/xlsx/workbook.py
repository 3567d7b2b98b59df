"""A workbook's sheets as rows of cells, with what libraries leave out: how each was stored."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from xml.etree.ElementTree import Element

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.xlsx.parts import Parts
from window_pipeline.records.read.source import damaged_workbook

_TRUE = ("1", "true")
_AREA = re.compile(r"\$?([A-Z]{1,3})\$?([0-9]{1,7})(?::\$?([A-Z]{1,3})\$?([0-9]{1,7}))?")
_CORNER = r"\$?[A-Z]{1,3}\$?[0-9]{1,7}"
_SUM = re.compile(rf"\b(?:SUM\(|SUBTOTAL\((?:10)?9, ?)({_CORNER}:{_CORNER})\)")
_BUILT_IN_DATES = {*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59)}
_PERCENTS = {9: "0%", 10: "0.00%"}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|General', re.IGNORECASE)
# Half of a surrogate pair, and NUL, are no characters and so stay escaped.
_ESCAPE = re.compile(r"_x(?!0000|[dD][89a-fA-F])([0-9a-fA-F]{4})_")


class Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    DAY_NUMBER = auto()
    ISO_DATE = auto()
    ERROR = auto()
    UNCALCULATED = auto()
    MERGED_ACROSS = auto()
    MERGED_DOWN = auto()


class Cell(NamedTuple):
    kind: Kind
    text: str
    number_format: str = ""
    is_struck: bool = False
    is_sum: bool = False
    """Whether its formula adds up cells of its own column."""


class SheetRow(NamedTuple):
    number: int
    cells: dict[int, Cell]
    """The filled ones, by column from 0."""
    is_hidden: bool = False


class Area(NamedTuple):
    """Rows from 1 and columns from 0, with both ends."""

    top: int
    bottom: int
    left: int
    right: int


class Sheet(NamedTuple):
    name: str
    part: str
    is_hidden: bool


class Workbook:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        main = dict(parts.links("").values()).get("officeDocument", "")
        if "workbook" not in main.lower() or not main.endswith(".xml"):
            raise FileRefusedError("the file is no Excel workbook. Save it as .xlsx")
        links = parts.links(main)
        self.sheets: list[Sheet] = []
        self.counts_from_1904 = self._is_uncalculated = False
        for element in parts.elements(main, {"sheet", "workbookPr", "calcPr"}):
            self.counts_from_1904 |= element.get("date1904") in _TRUE
            self._is_uncalculated |= element.get("fullCalcOnLoad") in _TRUE
            for kind, part in (links[v] for k, v in element.items() if k.endswith(":id")):
                if kind == "worksheet":
                    is_hidden = element.get("state", "visible") != "visible"
                    self.sheets.append(Sheet(element.attrib["name"], part, is_hidden))
        by_kind = dict(links.values())
        self._strings = self._shared_strings(by_kind.get("sharedStrings"))
        self._struck: set[str] = set()
        self._styles = self._number_styles(by_kind.get("styles"))

    def merged_areas(self, sheet: Sheet) -> list[Area]:
        """They are listed after the rows, so the sheet is read twice if it has any."""
        if not self._parts.may_hold(sheet.part, "mergeCell"):
            return []
        merged = islice(self._parts.elements(sheet.part, {"mergeCell"}), limits.MERGED_RANGES + 1)
        if len(areas := [_area(one.attrib["ref"]) for one in merged]) > limits.MERGED_RANGES:
            raise FileRefusedError(
                f"the sheet has more merged ranges than the limit of {limits.MERGED_RANGES:,}. "
                "Unmerge them"
            )
        return areas

    def totals_rows(self, sheet: Sheet) -> list[Area]:
        """Those that the sheet's tables declare."""
        parts = {part for kind, part in self._parts.links(sheet.part).values() if kind == "table"}
        tables = (table for part in parts for table in self._parts.elements(part, {"table"}))
        areas = [_area(t.attrib["ref"]) for t in tables if int(t.get("totalsRowCount", "0"))]
        return [area._replace(top=area.bottom) for area in areas]

    def rows(self, sheet: Sheet) -> Iterator[SheetRow]:
        """Each row that holds something."""
        number = 0
        for row in self._parts.elements(sheet.part, {"row"}):
            previous, number = number, int(row.get("r") or number + 1)
            if not previous < number <= limits.SHEET_ROWS:
                raise damaged_workbook()
            cells, column = {}, -1
            for element in row.findall("c"):
                reference = element.get("r")
                column = _column(reference.rstrip("0123456789")) if reference else column + 1
                if column in cells or column >= limits.COLUMNS:
                    raise damaged_workbook()
                if cell := self._cell(element):
                    if element.get("s") in self._struck:
                        cell = cell._replace(is_struck=True)
                    if (formula := element.findtext("f")) and _sums_column(formula, column, number):
                        cell = cell._replace(is_sum=True)
                    cells[column] = cell
            if cells:
                is_flat = float(row.get("ht") or 1) < 1
                yield SheetRow(number, cells, is_flat or row.get("hidden") in _TRUE)

    def _cell(self, element: Element) -> Cell | None:
        kind, value = element.get("t", "n"), element.findtext("v")
        if element.find("f") is not None and kind != "inlineStr":
            # Programs that cannot calculate store nothing, or 0 and a request to calculate.
            is_missing = value is None or (not value and kind != "str")
            if is_missing or (self._is_uncalculated and value == "0" and kind == "n"):
                return Cell(Kind.UNCALCULATED, "=")
        if kind == "inlineStr":
            inline = element.find("is")
            text = value or "" if inline is None else _text_of(inline)
        elif not value:
            return None
        elif kind == "n":
            stored, code = self._styles.get(element.get("s", "0"), (Kind.NUMBER, ""))
            return Cell(stored, value, code)
        elif kind in ("e", "d"):
            return Cell(Kind.ERROR if kind == "e" else Kind.ISO_DATE, value)
        elif kind == "s" and value.strip().isdigit():
            text = self._strings[int(value)]
        elif kind == "b":
            text = "true" if value in _TRUE else "false"
        elif kind == "str":
            text = _unescaped(value)
        else:
            raise damaged_workbook()
        return Cell(Kind.TEXT, text) if text.strip() else None

    def _shared_strings(self, part: str | None) -> list[str]:
        if part is None:
            return []
        if self._parts.size(part) > limits.SHARED_TEXT_BYTES:
            raise FileRefusedError(
                f"the workbook's text takes more than the limit of "
                f"{limits.SHARED_TEXT_BYTES >> 20} MiB. Split it, or save it as CSV"
            )
        return list(map(_text_of, self._parts.elements(part, {"si"})))

    def _number_styles(self, part: str | None) -> dict[str, tuple[Kind, str]]:
        codes, used, fonts = {}, list[int](), list[bool]()
        # The last two are named so that the styles inside them are not taken for cells'.
        tags = {"numFmt", "font", "xf", "cellStyleXfs", "dxf"}
        for element in self._parts.elements(part, tags) if part else ():
            if element.tag == "numFmt":
                codes[int(element.attrib["numFmtId"])] = element.get("formatCode", "")
            elif element.tag == "font":
                fonts.append(any(s.get("val", "1") in _TRUE for s in element.findall("strike")))
            elif element.tag == "xf":
                if any(fonts[(font := int(element.get("fontId", "0"))) : font + 1]):
                    self._struck.add(str(len(used)))
                used.append(int(element.get("numFmtId", "0")))
        return {str(n): _style(number, codes.get(number)) for n, number in enumerate(used)}


def _style(number: int, code: str | None) -> tuple[Kind, str]:
    if code is None:
        return Kind.DAY_NUMBER if number in _BUILT_IN_DATES else Kind.NUMBER, _PERCENTS.get(
            number, ""
        )
    if re.search("[ymdhs]", _LITERALS.sub("", code), re.IGNORECASE):
        return Kind.DAY_NUMBER, ""
    return Kind.NUMBER, code


def _area(reference: str) -> Area:
    if not (corners := _AREA.fullmatch(reference)):
        raise damaged_workbook()
    left, top = _column(corners[1]), int(corners[2])
    right, bottom = (_column(corners[3]), int(corners[4])) if corners[3] else (left, top)
    return Area(min(top, bottom), max(top, bottom), min(left, right), max(left, right))


def _sums_column(formula: str, column: int, row: int) -> bool:
    """A sum across its own row, or over another column or sheet, does not."""
    areas = map(_area, _SUM.findall(formula[:1000].upper()))
    return any(a.left == a.right == column and not a.top <= row <= a.bottom for a in areas)


@lru_cache(maxsize=limits.COLUMNS)
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise damaged_workbook()
    return sum((ord(c) - 64) * 26**n for n, c in enumerate(reversed(letters))) - 1


def _text_of(item: Element) -> str:
    """Plain or in formatted runs, without the hints on how to pronounce it."""
    runs = (item, *item.findall("r"))
    return _unescaped("".join(run.findtext("t") or "" for run in runs))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text) if "_x" in text else text
