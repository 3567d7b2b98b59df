"""CSV files. With a header, columns go by name, so files may differ in their order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.data.file_options import CsvOptions
from window_pipeline.errors import FileRefusedError, PipelineError
from window_pipeline.records.arrays import joined, text_bytes, unless, where
from window_pipeline.records.formats.headers import folded
from window_pipeline.records.rules.java_patterns import escape
from window_pipeline.tables.files.codecs import texts
from window_pipeline.tables.files.codecs.csv_cells import Cells, CsvFile
from window_pipeline.tables.files.codecs.totals import Batches, refusing_totals
from window_pipeline.tables.lake.location import BATCH_ROWS
from window_pipeline.tables.types import name_of, widest


class CsvCodec:
    suffix = ".csv"
    mixes_as_text = True

    def __init__(self, options: CsvOptions) -> None:
        self._options = options

    def columns(self, path: Path) -> pa.Schema:
        file = CsvFile(path, self._options)
        names = self._names(file)
        kinds = [pa.null() if self._options.infer_schema else pa.string()] * len(names)
        for number, cells in enumerate(self._batches(file) if self._options.infer_schema else ()):
            if not number:
                texts.refuse_units(cells.columns, cells.lines, self._options)
            for n, text in enumerate(cells.columns):
                kind = widest(kinds[n], texts.inferred(text, self._options))
                kinds[n] = pa.string() if kind is None else kind
        return pa.schema(zip(names, kinds, strict=True))

    def read(self, path: Path, schema: pa.Schema, *, is_declared: bool) -> Iterator[pa.RecordBatch]:
        return refusing_totals(lambda: self._typed(path, schema, is_declared), path, self._options)

    def _typed(self, path: Path, schema: pa.Schema, is_declared: bool) -> Batches:
        file = CsvFile(path, self._options, schema.names if is_declared else ())
        if not file.first:
            return
        places = self._places(file, schema, is_declared)
        for cells in self._batches(file):
            yield (
                cells.lines,
                pa.record_batch(
                    {
                        name: texts.parsed(
                            cells.columns[n], schema.field(name), cells.lines, self._options
                        )
                        for name, n in places.items()
                    }
                ),
            )

    def write(self, rows: pa.Table, path: Path) -> None:
        options = self._options
        for field in rows.schema:
            if pa.types.is_nested(field.type) or pa.types.is_binary(field.type):
                raise PipelineError(
                    f"CSV cannot hold column {field.name!r}, which is {name_of(field.type)}. "
                    "Turn it into text, or write PARQUET."
                )
        encoding = options.encoding or options.charset or "utf-8"
        try:
            with path.open("w", encoding=encoding, newline="") as file:
                if options.header:
                    file.write(self._lines([pa.array([name]) for name in rows.schema.names]))
                for batch in rows.to_batches(BATCH_ROWS):
                    file.write(self._lines([texts.written(c, options) for c in batch.columns]))
        except UnicodeEncodeError:
            raise PipelineError(
                f"A value has a character that {encoding} lacks. Write UTF-8, or replace it."
            ) from None

    def _lines(self, columns: Sequence[pa.Array]) -> str:
        options = self._options
        delimiter, quote = options.delimiter or options.sep or ",", options.quote
        mark = options.escape or quote
        # The usual delimiters are all quoted, so that no reader takes one of them for the file's.
        special = "".join(map(escape, {delimiter, quote, mark, options.comment or quote, *",;\t|"}))
        cells = []
        for text in columns:
            needs_quotes = pc.match_substring_regex(
                text, "" if options.quote_all else rf"[{special}\r\n]|^ | $"
            )
            if needs_quotes.true_count:
                inner = text if mark == quote else pc.replace_substring(text, mark, mark * 2)
                inner = pc.replace_substring(inner, quote, mark + quote)
                text = pc.if_else(needs_quotes, joined(quote, inner, quote), text)
            cells.append(text.fill_null(options.null_value))
        lines = joined(joined(*cells, separator=delimiter), options.line_sep)
        return str(text_bytes(lines), "utf-8")

    def _names(self, file: CsvFile) -> list[str]:
        header = file.first if self._options.header else [""] * len(file.first)
        names = [name.strip() or f"_c{n}" for n, name in enumerate(header)]
        seen: dict[str, int] = {}
        for n, name in enumerate(names):
            if (first := seen.setdefault(name.lower(), n)) != n:
                cause = f"columns {first + 1} and {n + 1} have one name. Rename one of them"
                raise FileRefusedError(cause, file.first_line)
        return names

    def _places(self, file: CsvFile, schema: pa.Schema, is_declared: bool) -> dict[str, int]:
        if is_declared and not self._options.header:
            if len(file.first) != len(schema):
                cause = f"the row has {len(file.first)} values, but `schema` has {len(schema)}"
                raise FileRefusedError(f"{cause}. Check it, and `delimiter`", file.first_line)
            return {name: n for n, name in enumerate(schema.names)}
        names, places = self._names(file), {}
        for wanted in schema.names:
            found = [n for n, name in enumerate(names) if name.lower() == wanted.lower()]
            if is_declared and not found:
                found = [n for n, name in enumerate(names) if folded(name) == folded(wanted)]
            if len(found) == 1:
                places[wanted] = found[0]
            elif is_declared:
                raise FileRefusedError(
                    f"the header has no column {wanted!r}. "
                    "Check `schema`, `header` and `delimiter`",
                    file.first_line,
                )
        return places

    def _batches(self, file: CsvFile) -> Iterator[Cells]:
        """Without blank rows, which spreadsheets leave, or the header of an appended file."""
        options = self._options
        for cells in file.batches():
            columns, lines = cells.columns, cells.lines
            is_blank = (pc.or_(pc.equal(c, ""), pc.utf8_is_space(c)) for c in columns)
            is_noise = reduce(pc.and_, is_blank)
            if options.header and len(columns) > 1:
                names = zip(columns, map(str.strip, file.first), strict=True)
                is_header = (pc.equal(pc.utf8_trim(c, " \ufeff"), name) for c, name in names)
                if (first := next(is_header)).true_count:
                    is_noise = pc.or_(is_noise, reduce(pc.and_, is_header, first))
            if is_noise.true_count:
                kept = where(pc.invert(is_noise))
                columns, lines = (
                    [c.take(kept) for c in columns],
                    [lines[n] for n in kept.to_pylist()],
                )
            if options.ignore_leading_white_space:
                columns = [pc.utf8_ltrim_whitespace(c) for c in columns]
            if options.ignore_trailing_white_space:
                columns = [pc.utf8_rtrim_whitespace(c) for c in columns]
            nulls = pa.array(["", options.null_value])
            yield Cells(lines, [unless(pc.is_in(c, nulls), c) for c in columns])
