"""An output file of lines, between an optional header and footer."""

from __future__ import annotations

import codecs
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.errors import PipelineError
from window_pipeline.records.arrays import scalar, text_bytes, where
from window_pipeline.records.contract import POSITION, Totals
from window_pipeline.records.formats.base import Manifest, Output
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.write.header_templates import fill_line, template_lines
from window_pipeline.records.write.targets import outbound_of

TEXT = "text"
"""The staged column: each record with its line end."""


def _can_encode(text: str, encoding: str) -> bool:
    try:
        return text.encode(encoding).decode(encoding) == text
    except UnicodeError:
        return False


def reject_unwritable(columns: Mapping[str, pa.Array], encoding: str, faults: Faults) -> None:
    if codecs.lookup(encoding).name.startswith("utf"):
        return
    for name, text in columns.items():
        at = where(pc.invert(pc.string_is_ascii(text)))
        wrong = [not _can_encode(value, encoding) for value in text.take(at).to_pylist()]
        reason = f"holds a character that {encoding} lacks"
        faults.within(at).reject(pa.array(wrong, pa.bool_()), name, reason)


class TextFile:
    def __init__(
        self,
        output: Output,
        path: Path,
        manifest: Manifest,
        *,
        encoding: str,
        line_end: str,
        titles: Sequence[str],
        plain_trailer: str,
        fit: Callable[[str], str] = str,
    ) -> None:
        """`titles` follow the header. `plain_trailer` stands in when one is asked for alone.

        `fit` shapes each line that is no record.
        """
        outbound = outbound_of(output.spec)
        self._request = output.request
        self._header = template_lines(outbound.header_template)
        self._footer = template_lines(outbound.footer_template)
        self._titles = titles
        self._plain_trailer = plain_trailer
        self._fit = fit
        self._encoding = encoding
        self._line_end = line_end
        self._manifest = manifest
        self._path = path
        self._records = 0
        self._next_line = 1 + len(self._header) + sum(1 + title.count("\n") for title in titles)
        # A header may hold totals, so then the records wait in a file of their own.
        self._body_path = path.with_suffix(".body") if self._header else path
        self._body = self._body_path.open("wb")
        self._encoder = codecs.getincrementalencoder(encoding)()
        self._is_utf8 = codecs.lookup(encoding).name == "utf-8"
        self._mark = self._encoder.encode("")

    def room(self, staged: pa.RecordBatch) -> int:
        return len(staged)

    def write(self, staged: pa.RecordBatch) -> None:
        if not self._records and not self._header:
            self._body.write(self._mark + self._encoded(self._titles))
        data = text_bytes(staged[TEXT])
        self._body.write(data if self._is_utf8 else self._encoder.encode(str(data, "utf-8")))
        heights = pa.repeat(scalar(1), len(staged))
        if self._line_end in ("\n", "\r\n", "\r"):
            breaks = pc.count_substring(staged[TEXT], "\n")
            if b"\r" in data.to_pybytes():
                breaks = pc.count_substring_regex(staged[TEXT], "\r\n?|\n")
            heights = breaks.cast(pa.int64())
        ends = pc.cumulative_sum(heights, start=self._next_line)
        self._manifest(staged[POSITION], pc.subtract(ends, heights), None)
        self._next_line = ends[-1].as_py()
        self._records += len(staged)

    def finish(self, totals: Totals, *, trailer_only: bool) -> None:
        header, footer = (
            [fill_line(line, self._request, self._records, totals) for line in lines]
            for lines in (self._header, self._footer)
        )
        opening = self._mark + self._encoded([] if trailer_only else [*header, *self._titles])
        if not self._records and not self._header:
            self._body.write(opening)
        self._body.write(self._encoded(footer or ([self._plain_trailer] if trailer_only else [])))
        self._body.close()
        if self._header:
            with self._path.open("wb") as file, self._body_path.open("rb") as body:
                file.write(opening)
                shutil.copyfileobj(body, file)
            self._body_path.unlink()

    def close(self) -> None:
        self._body.close()

    def _encoded(self, lines: Sequence[str]) -> bytes:
        text = "".join(self._fit(line) + self._line_end for line in lines)
        if not _can_encode(text, self._encoding):
            raise PipelineError(
                f"The header or footer holds a character that {self._encoding} lacks. "
                "Change it, or outbound.encoding."
            )
        return self._encoder.encode(text)
