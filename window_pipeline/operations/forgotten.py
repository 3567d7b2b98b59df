"""What a restore would forget, as far as the ledger that it replaces still knows it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection, func, select

from window_pipeline.actions.ingest.posted_events import SOURCE
from window_pipeline.config.project import Kind
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import attention, journal, reversals, schema
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.operations import OPERATIONS, Operation
from window_pipeline.ledger.restores import Restore
from window_pipeline.ledger.reversals import REVERSALS, Reversal
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations.cancel import cancel
from window_pipeline.operations.cancellation import described, subject_of
from window_pipeline.operations.operator import Operator
from window_pipeline.records.contract import MASK

Cancelled = tuple[str, Operation]
"""With its profile's key."""

_CANCELS, _POSTS = AttentionKind.CANCELS_FORGOTTEN, AttentionKind.POSTS_FORGOTTEN
_REVERSAL, _NOT_SENT = AttentionKind.REVERSAL_FORGOTTEN, AttentionKind.REVERSAL_NOT_SENT
_WHEN = "%Y-%m-%d %H:%M UTC"


@dataclass(frozen=True)
class Done:
    cancellations: Sequence[Cancelled] = ()
    posts: Sequence[tuple[str, datetime]] = ()
    """For each profile: its key, and when its last post came."""
    reversing: Sequence[tuple[Reversal, Item]] = ()
    """Each that waits or is in a file, with the item for a ledger that lacks it."""
    items: Sequence[Item] = ()
    """The open ones of earlier restores, which are now all that knows what those forgot."""

    @staticmethod
    def read(db: Connection) -> Done:
        cancellations = OPERATIONS.all(db, operation="cancel")
        keyed = [(WINDOWS.get(db, one.window_id).profile_key, one) for one in cancellations]
        told = attention.of_kinds(db, (_CANCELS, _POSTS, _REVERSAL, _NOT_SENT))
        items = [one.item for one in told if not (one.dismissed_at or one.item.window_id)]
        return Done(keyed, _posts(db), list(_reversing(db)), items)

    def tell(self, db: Connection, restore: Restore, now: datetime) -> list[Cancelled]:
        """`db` is the restored ledger. Return the cancellations that it lacks."""
        for item in self.items:
            attention.put(db, item, now)
        known = [(one.at, one.details) for one in OPERATIONS.all(db, operation="cancel")]
        lost = [(key, one) for key, one in self.cancellations if (one.at, one.details) not in known]
        for key, one in lost:
            message = (
                f"{one.who} cancelled {described(one.details)} in {one.window_id} on "
                f"{one.at:{_WHEN}}, which the backup does not know. Cancel it again before "
                "anything is sent."
            )
            attention.put(db, Item(_CANCELS, key, None, subject_of(key, one.details), message), now)
        for key, last in (one for one in self.posts if one[1] > restore.copied_at):
            message = (
                f"Events were posted between {restore.copied_at:{_WHEN}} and {last:{_WHEN}}, "
                "which the backup lacks. Their senders were told that we have them. Have them "
                "posted again BEFORE the open window closes: a later window is not in doubt, and "
                "would send again any that had left."
            )
            attention.put(db, Item(_POSTS, key, None, f"{key} {restore.id}", message), now)
        for reversal, item in self.reversing:
            kept = REVERSALS.last(db, id=reversal.id, at=reversal.at)
            if not kept or kept.dispatch_id != reversal.dispatch_id:
                attention.put(db, item, now)
        return lost


def _reversing(db: Connection) -> Iterator[tuple[Reversal, Item]]:
    asked = {one.details["id"]: one.details for one in OPERATIONS.all(db, operation="reverse")}
    for one in REVERSALS.all(db):
        what = asked.get(one.name, {}).get("records") or f"{one.records:,} payments"
        message = f"{one.who} had {what} of {one.delivery_id} reversed on {one.at:{_WHEN}}"
        subject = f"{one.delivery_id} {one.at.isoformat()} {one.name}"
        if one.is_waiting:
            message += ", which the backup does not know. It was not sent, so `reverse` anew."
            yield one, Item(_NOT_SENT, one.profile_key, None, subject, message)
        elif one.dispatch_id and (file := DELIVERIES.last(db, dispatch_id=one.dispatch_id)):
            message += (
                f", in {file.name} ({file.state.value}), which the backup does not know. Do not "
                "reverse them again if the bank has that file."
            )
            yield one, Item(_REVERSAL, one.profile_key, None, subject, message)


def reversal_of(db: Connection, profile_key: str) -> Item | None:
    """An open item for one that a restore has forgotten. Its payment may be in any file now."""
    items = (one.item for one in attention.of_kinds(db, [_REVERSAL]) if not one.dismissed_at)
    return next((one for one in items if one.profile_key == profile_key), None)


def _posts(db: Connection) -> list[tuple[str, datetime]]:
    inputs = schema.inputs.c
    query = (
        select(schema.windows.c.profile_key, func.max(inputs.taken_at))
        .join_from(schema.inputs, schema.windows)
        .where(inputs.claim.startswith(f"{SOURCE} "), inputs.accepted > 0)
        .group_by(schema.windows.c.profile_key)
    )
    return [(key, last) for key, last in db.execute(query)]


def warn_of_waiting(db: Connection, restore: Restore, now: datetime) -> None:
    """They go with a later window, which is not in doubt, so nobody would look at them again."""
    message = (
        f"Records wait for their day, as they did on {restore.copied_at:{_WHEN}}. See that any "
        "which was cancelled after that is cancelled again, or it will be paid."
    )
    for key in dict.fromkeys(one.profile_key for one in journal.still_waiting(db)):
        attention.put(db, Item(_CANCELS, key, None, f"{key} {restore.id}", message), now)


def stop_reversals(db: Connection, now: datetime) -> None:
    """The lost ledger may have sent one that waits, and the next window would not be in doubt."""
    why = (
        "it waited when the state was copied, and may have gone. Ask the bank, then `reverse` anew"
    )
    for one in reversals.waiting(db):
        attention.put(db, REVERSALS.set(db, one.id, why_not_sent=why).item(why), now)


def mend(operator: Operator, lost: Sequence[Cancelled]) -> list[str]:
    """Cancel again whatever can be. Return what was, and what is left for a person."""
    pipeline, notes = operator.pipeline, []
    for key, one in lost:
        records, whose = one.details.get("records"), one.details.get("originator")
        if records and records.endswith(f"={MASK}"):
            continue
        file = None if records else f"{one.details['file']}#{one.details['input']}"
        # Its item stays if the record came after the backup, or is in a file that is in doubt.
        with suppress(PipelineError):
            profile = pipeline.project.profile(pipeline.ids.shown(Kind.PROFILE, key))
            again = replace(operator, who=one.who, reason=one.reason)
            every = bool(one.details.get("all"))
            if cancel(again, profile, records, file, every=every, originator=whose).cancelled:
                notes.append(f"Cancelled again, as {one.who} had: {described(one.details)}.")
    with pipeline.ledger.read() as db:
        left = attention.of_kinds(db, (_CANCELS, _POSTS, _REVERSAL))
        return notes + [one.item.message for one in left]
