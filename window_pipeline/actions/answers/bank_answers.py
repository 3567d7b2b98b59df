"""Finds the inbound records that answer a payment. Their format says how."""

from __future__ import annotations

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import cast

from window_pipeline.config.spec import FileSpec
from window_pipeline.records.contract import LINE
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.answers import Answer, BankAnswers
from window_pipeline.records.specs import record_fields
from window_pipeline.spans import Source


def answers_of(format_name: str) -> BankAnswers:
    """For a format that has them, as `can_answer` tells."""
    return cast(BankAnswers, resolve_name(str(FORMATS[format_name].answers)))


def can_answer(spec: FileSpec) -> bool:
    if FORMATS[spec.format].answers is None:
        return False
    return answers_of(spec.format).marked_by in {field.column for field in record_fields(spec)}


def answers_in(spec: FileSpec, segment: Source) -> Iterator[Answer]:
    # Compiling a profile asks `can_answer`, and must not wait for Arrow.
    import pyarrow as pa
    import pyarrow.compute as pc

    from window_pipeline.records import segments

    answers = answers_of(spec.format)
    names = {field.column: field.name for field in record_fields(spec)}
    mark = names[answers.marked_by]
    if all(batch[mark].null_count == len(batch) for batch in segments.read(segment, [mark])):
        return
    for batch in segments.read(segment):
        wanted = pc.is_valid(batch[mark])
        for column, allowed in answers.only_where.items():
            texts = batch[names[column]].cast(pa.string())
            wanted = pc.and_(wanted, pc.is_in(texts, pa.array(allowed)))
        for row in batch.filter(wanted).to_pylist():
            values = {column: row[name] for column, name in names.items()}
            yield answers.read(row[segments.INPUT], row[LINE], values)
