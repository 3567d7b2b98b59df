"""Merged cells. A sheet stores the value once, and shows it in all of them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from window_pipeline.records.formats.xlsx.workbook import Area, Cell, Kind, SheetRow
from window_pipeline.records.read.source import damaged_workbook


def with_merged_cells(
    rows: Iterable[SheetRow],
    areas: Iterable[Area],
    columns: Collection[int],
    summed: Collection[int],
) -> Iterator[SheetRow]:
    """The rows as they show in `columns`. What stands in a `summed` one must count only once."""
    waiting = sorted(areas, reverse=True)
    shown: dict[int, tuple[Area, Cell | None]] = {}
    for row in rows:
        while waiting and waiting[-1].top <= row.number:
            area = waiting.pop()
            first = row.cells.get(area.left) if area.top == row.number else None
            for column in columns:
                if area.left <= column <= area.right:
                    if column in shown and shown[column][0].bottom >= area.top:
                        raise damaged_workbook()
                    shown[column] = area, first
        shown = {column: own for column, own in shown.items() if own[0].bottom >= row.number}
        if not shown:
            yield row
            continue
        cells, is_record = dict(row.cells), not row.cells.keys() <= shown.keys()
        for column, (area, first) in shown.items():
            # Some programs keep the values that merging has covered.
            cells.pop(column, None)
            if first is None:
                continue
            is_record |= row.number == area.top
            if any(area.left <= other < column for other in columns):
                cells[column] = Cell(Kind.MERGED_ACROSS, first.text)
            elif column in summed and row.number > area.top:
                cells[column] = Cell(Kind.MERGED_DOWN, first.text)
            else:
                cells[column] = first
        if is_record:
            yield row._replace(cells=cells)
