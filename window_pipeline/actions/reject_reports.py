"""Tells a file's sender what was wrong with it, in a CSV beside the file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.step import Step
from window_pipeline.channels.files import FileIntegration, PostProcessing
from window_pipeline.engines.embedded import Engine
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.inputs import SEGMENTS, Input
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records import segments
from window_pipeline.records.archive import write_archive
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, MASK
from window_pipeline.records.segments import INPUT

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
    with step.pipeline.store.scratch() as folder, closing(Engine(folder)) as engine:
        for file in files:
            path = folder / str(file.taken.id)
            write_archive(
                _report(file.taken, rejects, shown).to_reader(), path, "CSV", "NONE", engine
            )
            _place(step, source, file, path)


def _rejects(
    step: Step, inputs: Sequence[Input], shown: Mapping[str, bool]
) -> list[pa.RecordBatch]:
    ids, missing = pa.array([item.id for item in inputs]), sum(item.rejected for item in inputs)
    with step.pipeline.ledger.read() as db:
        stored = [
            segment
            for window_id in {item.window_id for item in inputs}
            for segment in SEGMENTS.all(db, window_id=window_id, kind=SegmentKind.REJECTS)
        ]
    found = []
    while missing and stored:
        path = step.pipeline.store.path(stored.pop().blob)
        for batch in segments.read(path, [INPUT, *_HEADINGS, *shown]):
            found.append(batch.filter(pc.is_in(batch[INPUT], ids)))
            missing -= found[-1].num_rows
    return found


def _report(taken: Input, rejects: Sequence[pa.RecordBatch], shown: Mapping[str, bool]) -> pa.Table:
    if taken.error:
        refusal = ["", "", f"The whole file was refused: {taken.error}"]
        return pa.table([[text] for text in refusal], names=list(_HEADINGS.values()))
    own = [batch.filter(pc.equal(batch[INPUT], taken.id)) for batch in rejects]
    table = pa.Table.from_batches([batch for batch in own if batch.num_rows])
    columns = {heading: table[name] for name, heading in _HEADINGS.items()}
    for name, is_sensitive in shown.items():
        if name in table.schema.names:
            masked = pc.if_else(table[name].is_valid(), MASK, pa.scalar(None, pa.string()))
            columns[f"record.{name}"] = masked if is_sensitive else table[name]
    return pa.table(columns)


def _place(step: Step, source: FileIntegration, file: Handled, report: Path) -> None:
    folder = source.folder_for(file.how, source.inbox)
    name, token = file.place.rpartition("/")[2] + SUFFIX, uuid4().hex
    with source.model_copy(update={source.outbound_key: folder}).open(
        step.pipeline.project.root
    ) as channel:
        try:
            token = channel.upload(report, name, token, None)
            channel.publish(name, token)
        except PipelineError:
            with suppress(PipelineError):
                channel.withdraw(name, token)
            raise
