"""One poll of a record source: store a batch with its position, then tell the source."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from dataclasses import replace
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.actions.ingest.commit import Intake, ingest
from window_pipeline.actions.ingest.parse import Arrival
from window_pipeline.channels.streams import Batch, RecordSource, Unreadable
from window_pipeline.config.project import Kind
from window_pipeline.errors import FileRefusedError, PipelineError
from window_pipeline.ledger import restores
from window_pipeline.ledger.cursors import CURSORS, Cursor
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.states import Origin, SegmentKind
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE
from window_pipeline.records.read.objects import as_json_lines, object_spec
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.step import Step

MAX_REFUSALS = 50


class StreamPoller:
    def __init__(self, step: Step, intake: Intake, source: RecordSource) -> None:
        self._step = step
        self._spec = intake.spec
        self._intake = replace(intake, spec=object_spec(intake.spec), are_files=False)
        self._source = source
        integration_key = step.pipeline.ids.key(Kind.INTEGRATION, intake.integration_id)
        self._name = f"{step.window.profile_key} {integration_key}"
        # After a restore, the stream gives again what may have been taken and sent since the copy.
        self._is_rewound = False

    def poll(self) -> None:
        if self._step.window.origin is Origin.BACKFILL:
            self._step.log(
                logging.INFO, "A backfill takes nothing from a stream, which has no past."
            )
            return
        with self._step.write() as db:
            cursor = CURSORS.last(db, id=self._name) or CURSORS.add(db, id=self._name)
            restore = restores.RESTORES.last(db)
        self._is_rewound = restore is not None and cursor.caught_up_with != restore.id
        cursor = self._acknowledge(cursor)
        for batch in self._source.batches(cursor.position):
            # A dry run marks nothing, so a table gives it the same rows again.
            if batch.receipt is not None and batch.receipt == cursor.receipt:
                return
            cursor = self._acknowledge(self._store(batch))
        if restore and self._is_rewound:
            with self._step.write() as db:
                CURSORS.set(db, self._name, caught_up_with=restore.id)

    def _store(self, batch: Batch) -> Cursor:
        claim = uuid4().hex

        def move_cursor(db: Connection) -> None:
            self._step.permit(db)
            waiting = {"claim": claim, "receipt": batch.receipt} if batch.receipt else {}
            CURSORS.set(db, self._name, position=batch.position, **waiting)
            if self._is_rewound and batch.items:
                restores.set_doubt(db, self._step.window.id)

        if batch.items:
            self._ingest(batch, claim, move_cursor)
        else:
            with self._step.write() as db:
                move_cursor(db)
        with self._step.pipeline.ledger.read() as db:
            return CURSORS.get(db, self._name)

    def _ingest(self, batch: Batch, claim: str, move_cursor: Callable[[Connection], None]) -> None:
        """What would have a whole file refused costs a stream only that record."""
        items, name = list(batch.items), f"{self._intake.integration_id}-{claim[:8]}"
        with self._step.pipeline.store.scratch() as folder:
            for _ in range(MAX_REFUSALS):
                bad = {n: item for n, item in enumerate(items, 1) if isinstance(item, Unreadable)}
                path = folder / "batch"
                objects = ({} if isinstance(item, Unreadable) else item for item in items)
                path.write_bytes(as_json_lines(self._spec, objects))
                try:
                    ingest(self._intake, [Arrival(claim, name, path, unreadable=bad)], move_cursor)
                    return
                except FileRefusedError as error:
                    cause = error.cause
                    if error.line is None or error.line in bad:
                        break
                    text = json.dumps(items[error.line - 1], default=str)
                    items[error.line - 1] = Unreadable(cause, text)
        raise PipelineError(
            f"A batch from {self._intake.integration_id!r} was refused, and waits there: {cause}"
        )

    def _acknowledge(self, cursor: Cursor) -> Cursor:
        pipeline = self._step.pipeline
        if cursor.claim is None or pipeline.is_dry_run:
            return cursor
        with pipeline.ledger.read() as db:
            (taken,) = INPUTS.all(db, claim=cursor.claim)
            kind, columns = SegmentKind.REJECTS, [LINE, ERROR_FIELD, ERROR]
            rejected = {
                row[LINE] - 1: ": ".join(filter(None, (row[ERROR_FIELD], row[ERROR])))
                for batch in stored_records.set_aside_from(
                    db, pipeline.store, [taken], kind, columns
                )
                for row in batch.to_pylist()
            }
        self._source.acknowledge(cursor.receipt, rejected)
        with self._step.write() as db:
            return CURSORS.set(db, self._name, claim=None, receipt=None)
