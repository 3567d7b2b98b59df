"""Files that were taken before: within `repeatedFilesWithin`, or ever if declined or cancelled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from shlex import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.ingest.parse import ParsedInput
from window_pipeline.config.window import Deduplication
from window_pipeline.ledger import inputs
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.decisions import DECLINED_INPUTS, DeclinedInput
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records import segments, totals
from window_pipeline.records.contract import LINE, POSITION
from window_pipeline.records.dedupe.key_hashes import hashes_of
from window_pipeline.records.segments import INPUT
from window_pipeline.runtime import declines, stored_records
from window_pipeline.runtime.pipeline import Pipeline

DECLINES_COMPARED = 20
LONGER_THAN_A_RESEND = timedelta(days=5)


def split_repeats(
    pipeline: Pipeline,
    profile_key: str,
    rule: Deduplication,
    files: Sequence[ParsedInput],
    now: datetime,
) -> tuple[list[ParsedInput], list[tuple[ParsedInput, int]]]:
    """Return what is new, and what repeats an input, with that input's id.

    The lines of a repeated file that a rule withheld everywhere are new: they were never sent.
    A file that was declined or cancelled is a repeat for ever, even where deduplication is off.
    """
    fresh: list[ParsedInput] = []
    repeated: list[tuple[ParsedInput, int]] = []
    first_here: dict[tuple[str | None, str], int] = {}
    with pipeline.ledger.read() as db:
        declined = DECLINED_INPUTS.all(db, profile_key=profile_key)
        for file in files:
            whose = file.arrival.originator
            own = [one for one in declined if one.originator in (None, whose)]
            if original := _declined_before(db, pipeline, own, file):
                repeated.append((file, original.input_id))
            elif not rule.is_on:
                fresh.append(file)
            elif first_here.setdefault((whose, file.sha256), file.id) != file.id:
                repeated.append((file, first_here[whose, file.sha256]))
            elif earlier := inputs.same_content(
                db, profile_key, file.sha256, now - rule.repeated_files_within, whose
            ):
                unsent = replace(file, only_lines=_freed_lines(db, pipeline, earlier))
                # Where one line holds several records, a line does not say which is meant.
                if 0 < len(unsent.only_lines) == sum(batch.num_rows for batch in unsent.valid()):
                    fresh.append(unsent)
                    file = replace(file, not_lines=unsent.only_lines)
                repeated.append((file, earlier.id))
            else:
                fresh.append(file)
    return fresh, repeated


def _declined_before(
    db: Connection, pipeline: Pipeline, declined: Sequence[DeclinedInput], file: ParsedInput
) -> DeclinedInput | None:
    for one in declined:
        if one.sha256 == file.sha256:
            return one
    # Only those of the last few declines, so that the cost does not grow with them.
    for one in declined[-DECLINES_COMPARED:]:
        earlier = INPUTS.last(db, id=one.input_id, sha256=one.sha256)
        if earlier and _is_saved_again(db, pipeline, earlier, file):
            return one
    return None


def _is_saved_again(db: Connection, pipeline: Pipeline, earlier: Input, file: ParsedInput) -> bool:
    """Whether it has the same records in other bytes, as after a new export."""
    if earlier.received != file.received or totals.net(earlier.totals) != totals.net(file.totals):
        return False
    valid = list(file.valid())
    if not valid or sum(map(len, valid)) != earlier.received - earlier.rejected:
        return False
    fields = segments.fields_of(valid[0].schema)
    new = np.concatenate([hashes_of(segments.conform(batch, fields)) for batch in valid])
    for batch in stored_records.read_as_received(
        db, pipeline.store, earlier.window_id, fields.names
    ):
        own = batch.filter(pc.equal(batch[INPUT], earlier.id))
        if len(own) and (
            segments.fields_of(own.schema) != fields
            or not np.isin(hashes_of(own.select(fields.names)), new).all()
        ):
            return False
    return True


def repeat_item(
    db: Connection,
    profile_key: str,
    taken: Input,
    originals: Sequence[Input],
    *,
    is_by_key: bool,
    doubtful: int = 0,
    are_payments: bool = True,
) -> Item | None:
    """For records that were set aside as those of an earlier window, and may be new all the same.

    A key of their own proves them repeats. Without one, last month's dues look like this month's.
    """
    declined = (
        DECLINED_INPUTS.last(db, profile_key=profile_key, input_id=taken.repeats)
        if taken.repeats
        else None
    )
    earlier = next((one for one in originals if one.window_id != taken.window_id), None)
    if declined:
        verb = "cancelled" if declined.was_cancelled else "declined"
        told = (
            f"is {declined.name} of {declined.window_id} again, which was {verb}, so none "
            "of it was taken"
        )
    elif earlier and not (taken.accepted or taken.conflicts):
        others = " and of other files" * (len(originals) > 1)
        what = "records of " * bool(others)
        told = (
            f"repeats {what}{earlier.name} of {earlier.window_id}{others}, so none of it was taken"
        )
        if taken.repeats:
            told += " (a file counts as a repeat for `repeatedFilesWithin`)"
    elif earlier and (not is_by_key or _is_a_new_period(taken, originals)):
        others = " and of other windows" * any(
            one.window_id != earlier.window_id for one in originals
        )
        told = (
            f"has {taken.duplicates:,} records like those of {earlier.window_id}{others}, "
            "which were "
            "set aside"
        )
    elif doubtful:
        told = (
            f"has {doubtful:,} entries that its balances prove, but that were set aside as like "
            "those of another statement. Unless the bank sent them twice, they are real"
        )
    else:
        return None
    release = release_command(taken)
    remedy = f"A release pays them once more. If they are owed again: {release} --reason WHY"
    if not are_payments:
        remedy = f"A release counts them once more. If they are real: {release} --reason WHY"
    if declined:
        # Its other records may have been approved, and releasing those would pay them twice.
        remedy = (
            f"For a line that `trace` shows unpaid, and that is owed: {release} --line N "
            "--reason WHY"
        )
    return Item(
        AttentionKind.REPEATED_FILE,
        profile_key,
        taken.window_id,
        str(taken.id),
        f"{taken.name} {told}. {remedy}",
        1,
    )


def release_command(taken: Input) -> str:
    return f"window-pipeline release {taken.window_id} --file {quote(f'{taken.name}#{taken.id}')}"


def _is_a_new_period(taken: Input, originals: Sequence[Input]) -> bool:
    """Mostly the records of a file from days ago, as when a key is a member's number."""
    waited = taken.taken_at - max(one.taken_at for one in originals)
    return 2 * taken.duplicates > taken.received and waited > LONGER_THAN_A_RESEND


def _freed_lines(db: Connection, pipeline: Pipeline, earlier: Input) -> pa.Array:
    freed = declines.freed_positions(db, pipeline, WINDOWS.get(db, earlier.window_id))
    stored = stored_records.event_segments(db, earlier.window_id) if len(freed) else []
    lines = [
        batch[LINE].filter(
            pc.and_(pc.equal(batch[INPUT], earlier.id), pc.is_in(batch[POSITION], freed))
        )
        for batch in stored_records.read_events(pipeline.store, stored, [INPUT, LINE])
    ]
    return pa.concat_arrays([pa.array([], pa.int64()), *lines])
