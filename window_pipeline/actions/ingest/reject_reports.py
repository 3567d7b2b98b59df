"""Tells a file's sender what was wrong with it, in a CSV beside the file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.channels.files import FileChannel, FileIntegration, PostProcessing
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.inputs import Input
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records.arrays import NO_TEXT, runs_of, text_bytes
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, MASK
from window_pipeline.records.segments import INPUT
from window_pipeline.records.write.spreadsheet_csv import csv_line, csv_lines
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.step import Step

SUFFIX = ".rejects.csv"

_HEADINGS = {LINE: "line", ERROR_FIELD: "field", ERROR: "reason"}


@dataclass(frozen=True)
class Handled:
    taken: Input
    how: PostProcessing
    place: str


def write_reports(step: Step, source: FileIntegration, files: Sequence[Handled]) -> None:
    files = [file for file in files if file.taken.rejected or file.taken.error]
    if not files:
        return
    # What came encrypted must not be left beside it in the clear.
    shown = {} if source.pgp else {field.name: field.sensitive for field in step.plan.fields}
    rejects = _rejects(step, [file.taken for file in files], shown)
    with step.pipeline.store.scratch() as folder, ExitStack() as stack:

        @cache
        def beside(how: PostProcessing, whose: str | None) -> FileChannel:
            own = source.of_originator(whose) if whose else source
            settings = own.model_copy(update={own.outbound_key: own.folder_for(how, own.inbox)})
            if whose:
                # One session at a time, however many originators there are.
                stack.close()
                beside.cache_clear()
            return stack.enter_context(settings.open(step.pipeline.project.root))

        for file in files:
            path = folder / str(file.taken.id)
            path.write_bytes(_refusal(file.taken) if file.taken.error else rejects[file.taken.id])
            whose = file.taken.originator if source.has_originator_folders else None
            _place(beside(file.how, whose), path, file.place.rpartition("/")[2] + SUFFIX)


def _rejects(step: Step, inputs: Sequence[Input], shown: Mapping[str, bool]) -> dict[int, bytes]:
    store, columns = step.pipeline.store, [*_HEADINGS, *shown]
    parts: dict[int, list[bytes]] = {}
    with step.pipeline.ledger.read() as db:
        for batch in stored_records.set_aside_from(db, store, inputs, SegmentKind.REJECTS, columns):
            report = _masked(batch, shown)
            header, lines = csv_line(report.schema.names), csv_lines(report)
            for input_id, start, stop in runs_of(batch[INPUT]):
                parts.setdefault(input_id, [header]).append(text_bytes(lines[start:stop]))
    return {input_id: b"".join(texts) for input_id, texts in parts.items()}


def _masked(rejects: pa.RecordBatch, shown: Mapping[str, bool]) -> pa.RecordBatch:
    columns = {heading: rejects[name] for name, heading in _HEADINGS.items()}
    for name, is_sensitive in shown.items():
        if name in rejects.schema.names:
            masked = pc.if_else(rejects[name].is_valid(), MASK, NO_TEXT)
            columns[f"record.{name}"] = masked if is_sensitive else rejects[name]
    return pa.record_batch(columns)


def _refusal(taken: Input) -> bytes:
    refusal = ["", "", f"The whole file was refused: {taken.error}"]
    return csv_line(_HEADINGS.values()) + csv_line(refusal)


def _place(channel: FileChannel, report: Path, name: str) -> None:
    token = uuid4().hex
    try:
        token = channel.upload(report, name, token, None)
        channel.publish(name, token)
    except PipelineError:
        with suppress(PipelineError):
            channel.withdraw(name, token)
        raise
