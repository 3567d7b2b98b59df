"""PAIRS: a record on each line of UTF-8, as in `claim=C1&amount=9.50`."""

from itertools import islice
from urllib.parse import parse_qsl, urlencode

import pyarrow as pa

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.text_file import TEXT, TextFile

BATCH_LINES = 10_000


def read(spec, source):
    lines = _numbered_lines(source)
    while batch := list(islice(lines, BATCH_LINES)):
        numbers, texts = zip(*batch, strict=True)
        records = [dict(parse_qsl(text)) for text in texts]
        columns = {
            field.name: pa.array([record.get(field.name) for record in records], pa.string())
            for field in spec.fields
        }
        yield TextBatch(pa.array(numbers, pa.int64()), columns, pa.array(texts))


def _numbered_lines(source):
    with source.seekable() as file:
        for number, line in enumerate(file, 1):
            try:
                text = line.decode("utf-8-sig").strip()
            except UnicodeDecodeError:
                raise FileRefusedError("this is not UTF-8. Save it as that", number) from None
            if text:
                yield number, text


class Writer:
    def __init__(self, output):
        self._output = output

    def stage(self, columns, faults):
        texts = {name: column.cast(pa.string()).fill_null("") for name, column in columns.items()}
        lines = [urlencode(record) + "\n" for record in pa.table(texts).to_pylist()]
        return {TEXT: pa.array(lines, pa.string())}

    def open(self, path, manifest):
        layout = {"encoding": "utf-8", "line_end": "\n", "titles": [], "plain_trailer": ""}
        return TextFile(self._output, path, manifest, **layout)
