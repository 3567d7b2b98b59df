"""Excel workbooks, through the reader of file specs, and with its care for what a sheet shows."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from xml.parsers.expat import ExpatError

import pyarrow as pa

from window_pipeline.config.data.file_options import ExcelOptions, TextOptions
from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.xlsx import reader
from window_pipeline.records.formats.xlsx.parts import Parts
from window_pipeline.records.formats.xlsx.workbook import Workbook
from window_pipeline.records.read.source import ARCHIVE_FAULTS, Source
from window_pipeline.tables.files.codecs import texts
from window_pipeline.tables.files.codecs.totals import Batches, refusing_totals
from window_pipeline.tables.types import is_exact, widest

_TITLE_ROWS = 20


class ExcelCodec:
    suffix = ".xlsx"
    mixes_as_text = True

    def __init__(self, options: ExcelOptions) -> None:
        self._options = options
        # A cell that is a date comes in ISO form, whatever its format.
        self._parsing = TextOptions(rejectTotalsRows=options.reject_totals_rows)

    def columns(self, path: Path) -> pa.Schema:
        as_text = pa.schema((name, pa.string()) for name in self._header(path))
        if not self._options.infer_schema:
            return as_text
        kinds = dict.fromkeys(as_text.names, pa.null())
        for number, (lines, columns) in enumerate(self._texts(path, as_text)):
            if not number:
                texts.refuse_units(columns.values(), lines, self._parsing)
            for name, text in columns.items():
                kind = widest(kinds[name], texts.inferred(text, self._parsing))
                kinds[name] = pa.string() if kind is None else kind
        return pa.schema(kinds)

    def read(self, path: Path, schema: pa.Schema, *, is_declared: bool) -> Iterator[pa.RecordBatch]:
        if not is_declared:
            own = {name.lower() for name in self._header(path)}
            schema = pa.schema(field for field in schema if field.name.lower() in own)

        def typed() -> Batches:
            for lines, columns in self._texts(path, schema):
                values = [texts.parsed(columns[f.name], f, lines, self._parsing) for f in schema]
                yield lines, pa.record_batch(values, schema=schema)

        return refusing_totals(typed, path, self._parsing)

    def write(self, rows: pa.Table, path: Path) -> None:
        raise TypeError("Excel is only read")

    def _texts(
        self, path: Path, schema: pa.Schema
    ) -> Iterator[tuple[list[int], dict[str, pa.Array]]]:
        options = self._options
        fields = [
            {
                "name": f"c{n}",
                **({"columnName": field.name} if options.use_header else {"columnIndex": n}),
                **(
                    {"type": "DECIMAL", "scale": min(getattr(field.type, "scale", 0), 18)}
                    if is_exact(field.type)
                    else {"type": "STRING"}
                ),
            }
            for n, field in enumerate(schema)
        ]
        keys = {
            "hasHeader": options.use_header,
            "skipLinesCount": options.num_lines_to_skip,
            "sheet": options.sheet_name,
        }
        spec = FileSpec.model_validate({"id": "sheet", "format": "XLSX", "fields": fields, **keys})
        for batch in (one for one in reader.read(spec, Source(path)) if isinstance(one, TextBatch)):
            lines = batch.lines.to_pylist()
            for line, error in zip(
                lines, batch.errors.to_pylist() if batch.errors else (), strict=False
            ):
                if error:
                    own, _, cause = error.partition(" ")
                    names = {f"c{n}": repr(name) for n, name in enumerate(schema.names)}
                    raise FileRefusedError(f"{names.get(own, own)} {cause}", line)
            if missing := [
                name for n, name in enumerate(schema.names) if f"c{n}" not in batch.columns
            ]:
                raise FileRefusedError(f"there is no column {missing[0]!r}. Check `schema`")
            yield lines, {name: batch.columns[f"c{n}"] for n, name in enumerate(schema.names)}

    def _header(self, path: Path) -> list[str]:
        """The names in the first row that is not skipped. Without a header, `_c0` and so on."""
        source, wanted = Source(path), (self._options.sheet_name or "").strip().casefold()
        try:
            with source.seekable() as file, zipfile.ZipFile(file) as archive:
                workbook = Workbook(Parts(archive, source.size))
                rows = (
                    row
                    for sheet in workbook.sheets
                    if (sheet.name.strip().casefold() == wanted if wanted else not sheet.is_hidden)
                    for row in workbook.rows(sheet)
                    if row.number > self._options.num_lines_to_skip
                )
                first, below = next(rows, None), list(islice(rows, _TITLE_ROWS))
        except (*ARCHIVE_FAULTS, ExpatError, LookupError, ValueError):
            raise FileRefusedError(
                "it is no workbook, or is damaged. Save it as .xlsx, without a password"
            ) from None
        if first is None:
            raise FileRefusedError("there is no such sheet, or it is empty. Check `sheetName`")
        # A title or an export's details may take several rows, of a label and its value at most.
        for row in below if len(first.cells) <= 2 else below[:1]:
            if len(row.cells) > len(first.cells):
                remedy = "Give a `schema`, or set `numLinesToSkip`"
                raise FileRefusedError(
                    f"this row has more cells than the first. {remedy}", row.number
                )
        if not self._options.use_header:
            return [f"_c{n}" for n in range(max(first.cells) + 1)]
        names = [cell.text.strip() for cell in first.cells.values()]
        if len({name.lower() for name in names}) < len(names):
            raise FileRefusedError("two columns have one name. Rename one", first.number)
        return names
