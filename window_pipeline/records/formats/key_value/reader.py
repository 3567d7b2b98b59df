"""A file of labelled lines to one record. A field's `columnName`, or its name, is its label."""

from __future__ import annotations

import re
from collections.abc import Iterator

import pyarrow.compute as pc

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.rows import Row, batches_of
from window_pipeline.records.read.decoding import utf8_chunks
from window_pipeline.records.read.lines import read_lines
from window_pipeline.records.read.source import Source


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch]:
    # The longest first, so that `File name` is not taken for `File`.
    labels = sorted({_plain(field.column) for field in spec.fields}, key=len, reverse=True)
    either = "|".join(re.escape(label).replace("\\ ", r"\s+") for label in labels)
    labelled = re.compile(rf"\s*({either})(?:\s*[:=]|\s|$)(.*)", re.IGNORECASE)
    first_words = "|".join(re.escape(label.partition(" ")[0]) for label in labels)
    values: dict[str, str] = {}
    kept: dict[int, str] = {}
    for block in read_lines(utf8_chunks(source, spec.encoding)):
        may_be = pc.match_substring_regex(block.text, first_words, ignore_case=True)
        numbers, texts = (one.filter(may_be).to_pylist() for one in (block.numbers, block.text))
        for number, text in zip(numbers, texts, strict=True):
            if not (found := labelled.match(text)):
                continue
            label, value = _plain(found[1]), found[2].strip()
            if label not in values:
                values[label], kept[number] = value, text
            elif values[label] != value:
                raise FileRefusedError(
                    f"{label!r} comes twice, with other values. A file is one record, so hand in "
                    "each answer as a file of its own",
                    number,
                )
    if not values:
        raise FileRefusedError(
            f"no line starts with {' or '.join(map(repr, labels))}. Check the spec's labels"
        )
    cells = [values.get(_plain(field.column)) for field in spec.fields]
    yield from batches_of(spec.fields, [Row(min(kept), "\n".join(kept.values()), cells)])


def _plain(label: str) -> str:
    return " ".join(label.rstrip(":= ").lower().split())
