"""A CSV file's cells, with the line on which each row starts."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from window_pipeline.config.data.file_options import CsvOptions
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.formats.headers import folded
from window_pipeline.records.read.source import Source
from window_pipeline.tables.files.codecs.characters import text_chunks

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20
_BATCH_ROWS = 32_768
_LONGEST_VALUE = 2**24
_ANNOUNCEMENT = re.compile(rb'"?sep=(.)"?[,;\t]*\s*', re.I)


@dataclass(frozen=True)
class Cells:
    lines: Sequence[int]
    columns: Sequence[pa.Array]


class CsvFile:
    """Reads once. `first` is the first row that is not blank, which is usually the header.

    Given the `names` that a header must have, it passes over a title above that.
    """

    def __init__(self, path: Path, options: CsvOptions, names: Sequence[str] = ()) -> None:
        self._options = options
        self._chunks = _whole_lines(text_chunks(Source(path), options))
        self._line = 0
        self._waiting: list[bytes] = []
        self._delimiter = options.delimiter or options.sep or ""
        self._is_padded = False
        self._skip_preamble()
        if names and options.header:
            self._skip_title(names)
        self.first_line, self.first = next(self._rows(), (0, []))
        if options.header:
            if not self.first:
                raise FileRefusedError("the file is empty, without even a header. Ask for it again")
            rest = self.first[1:]
            self._is_padded = bool(rest) and all(name.startswith(" ") for name in rest)
            while self.first and not self.first[-1].strip():
                self.first.pop()

    def batches(self) -> Iterator[Cells]:
        if not self._options.header and self.first:
            yield self._cells([(self.first_line, self.first)])
        rest = chain([b"".join(reversed(self._waiting))], self._chunks)
        self._waiting = []
        for chunk in filter(None, rest):
            if (cells := self._plain(chunk)) is None:
                self._waiting = chunk.splitlines(keepends=True)[::-1]
                rows = self._rows()
                while some := list(islice(rows, _BATCH_ROWS)):
                    yield self._cells(some)
                return
            yield cells

    def _skip_preamble(self) -> None:
        for line in self._lines():
            text = line.decode()
            if announced := _ANNOUNCEMENT.fullmatch(line):
                self._delimiter = announced[1].decode()
            elif text.strip().strip(_DELIMITERS + '" ') and not self._is_comment(text):
                self._line -= 1
                self._waiting.append(line)
                bare = re.sub(r'"[^"]*"', "", text)
                likeliest = "," if "," in bare else max(_DELIMITERS, key=bare.count)
                self._delimiter = self._delimiter or likeliest
                return

    def _skip_title(self, names: Sequence[str]) -> None:
        wanted, given = set(map(folded, names)), self._options.delimiter or self._options.sep
        head = [line.decode().rstrip("\r\n") for line in self._waiting[: -_TITLE_LINES - 1 : -1]]
        for n, line in enumerate(head):
            for delimiter in given or dict.fromkeys(self._delimiter + _DELIMITERS):
                cells = [cell for cell in line.split(delimiter) if cell.strip()]
                if wanted <= set(map(folded, cells)):
                    # A line that is as full as the header may be a row.
                    above = (sum(map(bool, text.split(delimiter))) for text in head[:n])
                    if n and all(count < len(cells) and count <= 2 for count in above):
                        self._line, self._delimiter = self._line + n, delimiter
                        del self._waiting[-n:]
                    return

    def _plain(self, chunk: bytes) -> Cells | None:
        """Arrow's reader is quick, but guesses at anything irregular and counts no lines."""
        options = self._options
        special = filter(None, (options.quote, options.escape, options.comment))
        if (
            any(c.encode() in chunk for c in special)
            or self._is_padded
            or not self._delimiter.isascii()
        ):
            return None
        names = list(map(str, range(len(self.first))))
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(chunk),
                arrow_csv.ReadOptions(column_names=names),
                arrow_csv.ParseOptions(delimiter=self._delimiter, quote_char=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        count = chunk.count(b"\n") + chunk.count(b"\r") - chunk.count(b"\r\n")
        if len(table) != count + (not chunk.endswith((b"\n", b"\r"))):
            return None
        lines = range(self._line + 1, self._line + 1 + len(table))
        self._line += len(table)
        return Cells(lines, [column.combine_chunks() for column in table.columns])

    def _lines(self) -> Iterator[bytes]:
        while self._waiting or (chunk := next(self._chunks, None)) is not None:
            if not self._waiting:
                self._waiting = (chunk or b"").splitlines(keepends=True)[::-1]
            while self._waiting:
                self._line += 1
                yield self._waiting.pop()

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        options, start = self._options, 0

        def texts() -> Iterator[str]:
            nonlocal start
            for text in map(bytes.decode, self._lines()):
                if start or not self._is_comment(text):
                    start = start or self._line
                    yield text

        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_VALUE))
        reader = csv.reader(
            texts(),
            delimiter=self._delimiter or ",",
            quotechar=options.quote,
            escapechar=None if options.escape == options.quote else options.escape,
            skipinitialspace=self._is_padded or options.ignore_leading_white_space,
            strict=True,
        )
        try:
            for row in reader:
                if any(map(str.strip, row)):
                    yield start, row
                start = 0
        except csv.Error:
            raise FileRefusedError(
                "a quote is not closed, or has text after it. "
                "Inside quotes, write a quote twice, or set `escape`",
                start,
            ) from None

    def _is_comment(self, line: str) -> bool:
        return bool(self._options.comment and line.startswith(self._options.comment))

    def _cells(self, rows: list[tuple[int, list[str]]]) -> Cells:
        width = len(self.first)
        for line, row in rows:
            if len(row) < width or (len(row) > width and any(map(str.strip, row[width:]))):
                raise FileRefusedError(
                    f"the row has {len(row)} values, but line {self.first_line} has {width}. "
                    "Put quotes around a value that holds the delimiter, or check `delimiter`. "
                    "To pass over a title, give a `schema`",
                    line,
                )
        columns = islice(zip(*(row for _, row in rows), strict=False), width)
        return Cells([line for line, _ in rows], [pa.array(c, pa.string()) for c in columns])


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in chunks:
        held += chunk
        # A CR at the very end may be half of a CRLF.
        if end := max(held.rfind(b"\n"), held.rfind(b"\r", 0, -1)) + 1:
            yield held[:end]
            held = held[end:]
    # DOS ends a file with Ctrl-Z.
    yield held.rstrip(b"\x1a\0")
