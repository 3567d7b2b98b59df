"""The columns of delimited text, workbooks, Parquet and Avro."""

from __future__ import annotations

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from statistics import median_high
from typing import Any
from xml.parsers.expat import ExpatError

import pyarrow as pa

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.formats.headers import folded
from window_pipeline.records.infer.outline import Column, Keys, Outline
from window_pipeline.records.read.source import ARCHIVE_FAULTS, Source, damaged_workbook
from window_pipeline.records.values.spellings import day_readings

Rows = list[tuple[int, list[str]]]
"""Each row that has content, with the number of lines above it."""

_ROWS = 200
# A comma is the likeliest to be part of a value, so it loses a tie.
_DELIMITERS = "\t|;,"
_TOTALS = "(?:GRAND )?TOTALS?|TOTAAL|TOTALE|SUM|SUMA|SUMMA|SOMME|(?:GESAMT|END)?SUMME|GESAMT"
_CONTROL_WORDS = {"headerPattern": "HDR|H", "trailerPattern": f"TRL|TRAILER|FOOTER|EOF|T|{_TOTALS}"}
NO_CONTROL_VALUES = "Say in controlRecord where its count and total stand, to have them verified."


def is_name(cell: str) -> bool:
    """Whether it could be a column's name rather than a value."""
    has_letters = any(map(str.isalpha, cell)) and "@" not in cell[1:]
    is_number = re.fullmatch(r"(?:[A-Z]{3} )?\W*[0-9.,]+\W*(?:[A-Z]{3})?", cell)
    return has_letters and sum(map(str.isdigit, cell)) < 5 and not (is_number or day_readings(cell))


def delimited(lines: Sequence[str], *, is_whole: bool) -> Outline | None:
    """None if no delimiter splits most lines alike."""
    announced = re.fullmatch(r'"?sep=([^"])"?[,;\t]*', lines[0], re.IGNORECASE)
    lines = lines[1:] if announced else lines
    fits = []
    for delimiter in announced[1] if announced else _DELIMITERS:
        rows = list(islice(_rows(lines, delimiter), _ROWS))
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        if widths and 2 * widths.total() >= len(rows):
            width, count = max(widths.items(), key=lambda item: item[::-1])
            fits.append((count / len(rows), width, delimiter, rows))
    if not fits:
        return None
    _, width, delimiter, rows = max(fits, key=lambda fit: fit[0])
    control: Keys = {}
    ending = [line for line in lines if line.strip().strip(delimiter)][-1:]
    last = next(_rows(ending, delimiter), (0, [""]))[1]
    for (key, words), cells in zip(_CONTROL_WORDS.items(), (rows[0][1], last), strict=True):
        is_unlike = len(cells) != width or 2 * _filled(cells) <= width + 1
        word = cells[0].removesuffix(":")
        is_control = is_unlike and re.fullmatch(words, word, re.IGNORECASE)
        if is_control and (is_whole or key == "headerPattern"):
            control[key] = word + "\\b"
    outline = _table(rows["headerPattern" in control :] or rows, width)
    shown = "TAB" if delimiter == "\t" else delimiter
    outline.keys = {"format": "CSV", "delimiter": shown, **outline.keys}
    if control:
        outline.keys["controlRecord"] = control
        outline.doubts.append(f"The file seems to have a control record. {NO_CONTROL_VALUES}")
    if "headerPattern" in control:
        outline.keys.pop("skipLinesCount", None)
    return outline


def single_column(lines: Sequence[str]) -> Outline:
    outline = _table(list(islice(_rows(lines, "\t"), _ROWS)), 1)
    outline.keys = {"format": "CSV", "delimiter": "TAB", **outline.keys}
    outline.doubts.append("No delimiter was found, so each line is one value.")
    return outline


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    above = 0
    with suppress(csv.Error):
        for cells in reader:
            if _filled(cells):
                yield above, [cell.strip() for cell in cells]
            above = reader.line_num


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _table(rows: Rows, width: int) -> Outline:
    if not rows:
        raise FileRefusedError("the file has no rows. Use a sample with a few records")
    usual = median_high(_filled(cells) for _, cells in rows)
    fullest = 0
    for n, (above, cells) in enumerate(rows):
        # A header may leave a column unnamed, unless it is the title of a fuller header.
        is_title = any(
            _filled(row) > _filled(cells) and _is_header(row, []) for _, row in rows[n + 1 : n + 2]
        )
        is_full = _filled(cells) >= usual or (2 * _filled(cells) > usual and not is_title)
        if is_full and _filled(cells) > fullest and _is_header(cells, rows[n + 1 :]):
            outline = Outline({"skipLinesCount": above} if fullest > 1 else {})
            below = [row for _, row in rows[n + 1 :]]
            is_used = [any(row[c : c + 1] > [""] for row in below) for c in range(len(cells))]
            outline.columns = _named(cells, is_used)
            if below and all(is_name(cell) for row in below for cell in row if cell):
                outline.doubts.append("If the first row is a record, set hasHeader: false.")
            return outline
        fullest = max(fullest, _filled(cells))
        if fullest >= usual:
            break
    records = (above for above, cells in rows if 2 * _filled(cells) > usual)
    keys: Keys = {"hasHeader": False}
    if (start := next(records)) > rows[0][0]:
        keys["skipLinesCount"] = start
    columns = [Column("", {"columnIndex": n}) for n in range(width)]
    return Outline(keys, columns, ["No row looks like a header. Give the fields their names."])


def _is_header(cells: list[str], below: Rows) -> bool:
    others = [row for _, row in below if row != cells]
    repeats = any(a and a == b for row in others for a, b in zip(cells, row, strict=False))
    # A year may name a column, among others.
    named = [cell for cell in cells if cell and not re.fullmatch("20[0-9]{2}", cell)]
    return 2 * len(named) > _filled(cells) and all(map(is_name, named)) and not repeats


def _named(header: list[str], is_used: list[bool]) -> list[Column]:
    counts = Counter(map(folded, header))
    return [
        Column(cell, {"columnName": cell})
        if folded(cell) and counts[folded(cell)] == 1 and len(cell) < 200
        else Column(cell, {"columnIndex": n})
        for n, cell in enumerate(header)
        if cell or is_used[n]
    ]


def workbook(source: Source) -> Outline:
    from window_pipeline.records.formats.xlsx.parts import Parts
    from window_pipeline.records.formats.xlsx.workbook import Workbook

    sheets: dict[str, Rows] = {}
    try:
        with source.seekable() as file, zipfile.ZipFile(file) as archive:
            book = Workbook(Parts(archive, source.size))
            for sheet in (sheet for sheet in book.sheets if not sheet.is_hidden):
                sheets[sheet.name] = [
                    (
                        line - 1,
                        [
                            row[n].text[:1000].strip() if n in row else ""
                            for n in range(max(row) + 1)
                        ],
                    )
                    for line, row, _ in islice(book.rows(sheet), _ROWS)
                ]
    except (*ARCHIVE_FAULTS, ExpatError, LookupError, ValueError):
        raise damaged_workbook() from None
    name = max(sheets, key=lambda name: sum(_filled(row) for _, row in sheets[name]), default="")
    rows = sheets.get(name, [])
    outline = _table(rows, max((len(cells) for _, cells in rows), default=0))
    outline.keys = {"format": "XLSX", **outline.keys}
    if sum(map(bool, sheets.values())) > 1:
        outline.keys["sheet"] = name
        outline.doubts.append("Several sheets have content. Only the fullest is read.")
    return outline


def parquet(source: Source) -> Outline:
    import pyarrow.parquet as pq

    with source.seekable() as file:
        try:
            schema = pq.ParquetFile(file).schema_arrow
        except (pa.ArrowException, OSError, UnicodeError):
            raise FileRefusedError("the Parquet file is damaged. Ask for it again") from None
    return _typed("PARQUET", {column.name: pa.types.is_nested(column.type) for column in schema})


def avro(source: Source) -> Outline:
    import fastavro

    with source.seekable() as file:
        try:
            schema: Any = fastavro.block_reader(file).writer_schema
            nesting = {field["name"]: _is_nested(field["type"]) for field in schema["fields"]}
        except Exception:  # The library meets damage with errors of any kind.
            raise FileRefusedError("the Avro file is damaged, or holds no records") from None
    return _typed("AVRO", nesting)


def _is_nested(kind: object) -> bool:
    if isinstance(kind, list):
        return any(map(_is_nested, kind))
    return isinstance(kind, dict) and kind.get("type") in ("record", "array", "map")


def _typed(name: str, is_nested: dict[str, bool]) -> Outline:
    columns = [Column(key, {"columnName": key}) for key in is_nested if key and not is_nested[key]]
    doubts = [
        f"{key} holds lists or groups, and is left out." for key in is_nested if is_nested[key]
    ]
    return Outline({"format": name}, columns, doubts)
