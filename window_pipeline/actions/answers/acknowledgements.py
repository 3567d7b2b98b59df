"""A receiver's word on a whole file: finding the file, and what the word does to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from window_pipeline.actions.answers.bank_answers import answers_of, can_answer
from window_pipeline.actions.answers.sent_files import SentFile, SentFiles
from window_pipeline.config import spec as specs
from window_pipeline.ledger import acknowledgements, deliveries, schema
from window_pipeline.ledger.acknowledgements import (
    ACCEPTED,
    ACKNOWLEDGEMENTS,
    REJECTED,
    REJECTED_FILES,
    SECOND_COPY,
    Acknowledgement,
)
from window_pipeline.ledger.attention import AttentionKind, Item, end_all
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.reversals import REVERSALS
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records import segments, totals
from window_pipeline.records.contract import LINE
from window_pipeline.records.formats.answers import SECOND_COPY_CODES
from window_pipeline.records.specs import record_fields
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.attention.of_answers import refresh_file
from window_pipeline.runtime.attention.raising import raise_items, refresh
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan
from window_pipeline.runtime.resuming import resume_window


@dataclass(frozen=True)
class Word:
    """As an answer has it. Without a delivery, `why` says why none fits."""

    input_id: int
    line: int
    word: str
    code: str | None
    delivery_id: str | None = None
    why: str | None = None


def words_in(
    pipeline: Pipeline, plan: Plan, spec: specs.FileSpec, events: Sequence[Blob]
) -> list[Word]:
    if not (spec.acknowledgement or can_answer(spec)):
        return []
    with pipeline.ledger.read() as db:
        if spec.acknowledgement:
            files = SentFiles(db, pipeline, plan.profile.client_id)
            rows = (
                r
                for b in events
                for x in segments.read(pipeline.store.source(b))
                for r in x.to_pylist()
            )
            return [
                _described(files, spec.acknowledgement, row, plan.sensitive_fields) for row in rows
            ]
        files = SentFiles(db, pipeline, plan.profile.client_id, spec.format)
        return [word for blob in events for word in _of_the_format(files, spec, blob)]


def _of_the_format(files: SentFiles, spec: specs.FileSpec, blob: Blob) -> Iterator[Word]:
    answers = answers_of(spec.format)
    names = {f.name: f.column for f in record_fields(spec) if f.column in answers.file_columns}
    if not names:
        return
    for batch in segments.read(files.pipeline.store.source(blob), [*names, segments.INPUT, LINE]):
        batch = batch.rename_columns(names)
        for row, message_id, is_rejected, code in answers.words_on_files(batch):
            place = batch[segments.INPUT][row].as_py(), batch[LINE][row].as_py()
            word = Word(*place, _rejection(code) if is_rejected else ACCEPTED, code)
            if found := _with_message_id(files, message_id):
                yield replace(word, delivery_id=found)
            # An unknown file's rejection is among the unmatched returns.
            elif not is_rejected:
                yield replace(word, why="no message that we sent has its id")


def _rejection(code: str | None, more: Sequence[str] = ()) -> str:
    said = set((code or "").upper().split())
    return SECOND_COPY if said.intersection([*SECOND_COPY_CODES, *more]) else REJECTED


def _with_message_id(files: SentFiles, message_id: str) -> str | None:
    if replaced := REJECTED_FILES.last(files.db, message_id=message_id):
        return replaced.id
    file = files.with_message_id(message_id)
    return file.delivery.id if file else None


def _described(
    files: SentFiles, rule: specs.Acknowledgement, row: Mapping[str, Any], hidden: frozenset[str]
) -> Word:
    def text(field: str | None) -> str:
        return "" if row.get(field or "") is None else str(row[field or ""]).strip()

    status, *more = text(rule.status).upper().split() or [""]
    code = text(rule.code) if rule.code else next(iter(more), "")
    again = [one.upper() for one in rule.duplicate]
    shown = None if (rule.code or rule.status) in hidden else code[:40] or None
    word = Word(row[segments.INPUT], row[LINE], ACCEPTED, shown)
    if status in again or status in _first_words(rule.rejected):
        word = replace(word, word=_rejection(f"{status} {code}", again))
    elif rule.status and status not in _first_words(rule.accepted):
        return replace(word, why="its status is in none of the spec's lists")
    else:
        word = replace(word, code=None if rule.status in hidden else status[:40] or None)
    name = text(rule.file)
    fitting, is_known = _named(files, name, rule, row)
    if not is_known and name and (found := _with_message_id(files, name)):
        fitting = [found]
    if len(fitting) == 1:
        return replace(word, delivery_id=fitting[0])
    said = "rejects" if word.word == REJECTED else "is about"
    if fitting:
        why = f"it {said} one of several files of that name: {', '.join(fitting[-5:])}"
    elif is_known:
        why = f"it {said} a file with a name of ours, but another count, total or date"
    else:
        why = f"it {said} a file that we have not sent"
    return replace(word, why=why)


def _first_words(statuses: Sequence[str]) -> list[str]:
    return [one.upper().split()[0] for one in statuses if one.strip()]


def _named(
    files: SentFiles, name: str, rule: specs.Acknowledgement, row: Mapping[str, Any]
) -> tuple[list[str], bool]:
    """The ids of the files that fit, and whether any has the name."""
    # A receiver gives its own path, and the name that is left once it has decrypted the file.
    plain = name.replace("\\", "/").rpartition("/")[2]
    names = [plain + suffix for suffix in ("", ".pgp", ".gpg", ".asc")]

    def has_name(table: Any) -> Any:
        column = table.c.name
        return column.in_(names) | column.endswith(f"/{plain}", autoescape=True)

    sent = list(
        filter(None, map(files.file, DELIVERIES.all(files.db, has_name(schema.deliveries))))
    )
    replaced = REJECTED_FILES.all(files.db, has_name(schema.rejected_files))
    fitting = [one.id for one in replaced] + [
        one.delivery.id for one in sent if _agrees(one, rule, row)
    ]
    return fitting, bool(sent or replaced)


def _agrees(file: SentFile, rule: specs.Acknowledgement, row: Mapping[str, Any]) -> bool:
    delivery = file.delivery
    count, total, day = (row.get(name or "") for name in (rule.records, rule.total, rule.date))
    sums = [*delivery.written.values(), *totals.net(delivery.totals).values()]
    sums += [totals.gross(delivery.written)] if delivery.written else []
    return (
        count in (None, delivery.records)
        and (total is None or abs(total) in map(abs, sums))
        and day in (None, file.sent_on)
    )


def record(db: Connection, pipeline: Pipeline, said: Acknowledgement, now: datetime) -> None:
    """Keep the word, and act on it. An answer that comes again does nothing more."""
    file = DELIVERIES.last(db, id=said.delivery_id) if said.delivery_id else None
    if file and said.source and said.word == REJECTED and _may_have_gone_twice(db, file):
        said = replace(said, word=SECOND_COPY)
    earlier = ACKNOWLEDGEMENTS.all(db, delivery_id=said.delivery_id) if file else []
    acknowledgements.add(db, said)
    if file is None and said.delivery_id:
        _tell_if_withdrawn_too_soon(db, pipeline, said.delivery_id, now)
    if file is None or (
        said.source
        and any(one.source and (one.word, one.code) == (said.word, said.code) for one in earlier)
    ):
        return
    window = WINDOWS.get(db, file.window_id)
    # It may be about the first sending, and a person has asked for the second.
    is_proof = said.who is not None or not acknowledgements.was_resent(db, file)
    if was_in_doubt := file.delivered_at is None and is_proof:
        file = deliveries.mark_delivered(db, file, now, by_hand=said.who is not None)
    if said.word == REJECTED and file.state is DeliveryState.DELIVERED:
        deliveries.mark_rejected(db, file)
        WINDOWS.set(db, window.id, unsettled=True)
        raise_items(db, pipeline, list(_of_its_reversals(db, window.profile_key, file)), now)
    elif said.word == ACCEPTED and said.who and file.state is DeliveryState.REJECTED:
        deliveries.mark_accepted_after_all(db, file)
    if said.who:
        end_all(db, AttentionKind.SECOND_COPY, subject=file.id)
    elif said.word == SECOND_COPY:
        message = (
            f"The receiver has refused {file.name}, says {said}, and perhaps only as a second "
            "copy. Its records may well be paid, so they are not owed again. Ask. If it took one "
            f"copy: window-pipeline confirm {file.id}\n"
            f"  If it took none: window-pipeline reject {file.id} --reason WHY"
        )
        item = Item(AttentionKind.SECOND_COPY, window.profile_key, window.id, file.id, message)
        raise_items(db, pipeline, [item], now)
    if was_in_doubt:
        resume_window(db, pipeline, window, window_lifecycle.closing_of(db, window.id), now)
    refresh(db, pipeline, window.id, now)
    refresh_file(db, pipeline, file.id, now)


def _tell_if_withdrawn_too_soon(
    db: Connection, pipeline: Pipeline, delivery_id: str, now: datetime
) -> None:
    file = REJECTED_FILES.last(db, id=delivery_id)
    said = ACKNOWLEDGEMENTS.last(db, delivery_id=delivery_id)
    sign = file and said and acknowledgements.signs_of_payment(db, file).get(f"word {said.id}")
    if file and sign:
        message = (
            f"{file.name} was rejected, and has been replaced or declined. Yet {sign}, so its "
            "records may be paid twice. Ask the bank at once to stop one of the two files, and "
            "pay none of them again, even if one comes back."
        )
        place = WINDOWS.get(db, file.window_id).profile_key, file.window_id
        item = Item(AttentionKind.PAID_THOUGH_REJECTED, *place, f"{file.id} withdrawn", message)
        raise_items(db, pipeline, [item], now)


def _of_its_reversals(db: Connection, profile_key: str, file: Delivery) -> Iterator[Item]:
    for one in REVERSALS.all(db, window_id=file.window_id, delivery_id=file.id):
        if one.dispatch_id and DELIVERIES.last(db, dispatch_id=one.dispatch_id):
            message = (
                f"{file.name} is rejected, and a file with its reversal {one.name} has been made, "
                "which takes back what was never paid. Decline that file if it still waits. If it "
                "has gone, sending the rejected records again evens it out; declining them does "
                "not."
            )
            kind = AttentionKind.REVERSED_AND_RETURNED
            yield Item(kind, profile_key, file.window_id, f"{file.id} {one.name}", message)


def _may_have_gone_twice(db: Connection, file: Delivery) -> bool:
    was_queued = acknowledgements.was_queued_in_doubt(db, file)
    return acknowledgements.was_resent(db, file) or (
        was_queued and file.state is not DeliveryState.PENDING
    )
