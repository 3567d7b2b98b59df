"""Finds the answers among newly accepted records, and records them in the same commit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.actions.answers import acknowledgements, entries, match
from window_pipeline.actions.answers.acknowledgements import Word
from window_pipeline.actions.answers.acting import record_returns
from window_pipeline.actions.answers.entries import NewStatement
from window_pipeline.actions.answers.match import Matches
from window_pipeline.config.spec import FileSpec
from window_pipeline.ledger import inputs, returns
from window_pipeline.ledger.acknowledgements import ACCEPTED, REJECTED_FILES, Acknowledgement
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.segments import NewSegment
from window_pipeline.ledger.statements import STATEMENTS
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan


@dataclass(frozen=True)
class Answers:
    matches: Matches
    words: Sequence[Word]
    statements: Sequence[NewStatement] = ()

    def __bool__(self) -> bool:
        return bool(self.matches.returns or self.words or self.statements)

    def as_released(self, input_id: int) -> Answers:
        """The entries of a statement were matched while they were duplicates."""
        rows = [replace(one, input_id=input_id) for one in self.matches.returns]
        words = [replace(one, input_id=input_id) for one in self.words]
        return Answers(replace(self.matches, returns=rows), words)

    def record(self, db: Connection, pipeline: Pipeline, window: WindowRow, now: datetime) -> None:
        """`window` has just taken their inputs. Call `reconcile.catch_up` after the commit."""
        refused = {(one.input_id, one.delivery_id) for one in self.words if one.word != ACCEPTED}
        rows = [
            replace(row, payment=row.payment | {returns.WITH_ITS_FILE: True})
            if row.kind == returns.REJECTION and (row.input_id, row.delivery_id) in refused
            else row
            for row in self.matches.returns
        ]
        record_returns(db, pipeline, replace(self.matches, returns=rows), now)
        proofs = {
            row.delivery_id: Word(row.input_id, row.line, ACCEPTED, None, row.delivery_id)
            for row in self.matches.proofs
        }
        in_doubt = [
            word
            for delivery_id, word in proofs.items()
            if DELIVERIES.last(db, id=delivery_id, delivered_at=None)
        ]
        returned = {r.delivery_id: r for r in self.matches.proofs if r.kind != returns.REJECTION}
        too_late = [
            Word(row.input_id, row.line, ACCEPTED, row.code or row.kind, delivery_id)
            for delivery_id, row in returned.items()
            if REJECTED_FILES.last(db, id=delivery_id)
        ]
        for word in (*self.words, *in_doubt, *too_late):
            _record_word(db, pipeline, window, word, now)
        for statement in self.statements:
            STATEMENTS.add(
                db, window_id=window.id, **vars(statement), unmatched=statement.entries, untried=1
            )


def read_answers(
    pipeline: Pipeline,
    plan: Plan,
    spec: FileSpec,
    window_id: str,
    stored: Sequence[NewSegment],
    now: datetime,
) -> Answers:
    events = [one.blob for one in stored if one.kind is SegmentKind.EVENTS]
    return Answers(
        match.match(pipeline, plan, spec, events, now),
        acknowledgements.words_in(pipeline, plan, spec, events),
        entries.statements_in(pipeline.store, plan, spec, window_id, stored, now),
    )


def _record_word(
    db: Connection, pipeline: Pipeline, window: WindowRow, word: Word, now: datetime
) -> None:
    source = f"{inputs.name_of(db, word.input_id)}:{word.line}"
    known_as = word.delivery_id
    file = known_as and (DELIVERIES.last(db, id=known_as) or REJECTED_FILES.last(db, id=known_as))
    why = None if file else word.why or "its file has been withdrawn"
    delivery_id, window_id = (file.id, file.window_id) if file else (None, window.id)
    said = Acknowledgement(delivery_id, window_id, word.word, word.code, now, source, reason=why)
    acknowledgements.record(db, pipeline, said, now)
    if why:
        message = (
            f"The acknowledgement {source} is not matched: {why}. If it is about a file of ours: "
            "window-pipeline confirm DELIVERY, or reject DELIVERY --reason WHY"
        )
        subject = f"{word.input_id}:{word.line}"
        item = Item(AttentionKind.UNMATCHED_ANSWER, window.profile_key, window.id, subject, message)
        raise_items(db, pipeline, [item], now)
