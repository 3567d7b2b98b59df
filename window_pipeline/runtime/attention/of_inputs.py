"""The attention items for what a window took in, and did not accept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from window_pipeline.ledger import inputs, returns
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.operations import OPERATIONS
from window_pipeline.ledger.states import InputState
from window_pipeline.ledger.windows import WindowRow

_FILES_NAMED = 5


def items(db: Connection, window: WindowRow, taken: Sequence[Input]) -> Iterator[Item]:
    """`taken` are all of the window's inputs."""
    for one in taken:
        if one.error and not _was_taken_after_all(db, one):
            remedy = "None of its records was taken. Hand it in again once that is mended."
            message = f"{one.name} was refused: {one.error}\n  {remedy}"
            yield _item(AttentionKind.REFUSED_FILE, window, message, subject=str(one.id))
    if any(one.rejected or one.conflicts for one in taken):
        yield from set_aside(db, window)
    answers = returns.taken_by(db, window.id) if taken else []
    if answers := [one for one in answers if one.state != returns.REPEATED]:
        unmatched = sum(one.state == returns.UNMATCHED for one in answers)
        message = (
            f"The bank has returned, rejected or corrected payments: {len(answers):,}, of which "
            f"{unmatched:,} fit no one payment of ours. For each: window-pipeline status "
            f"{window.id}"
        )
        yield _item(AttentionKind.RETURNS, window, message, len(answers))


def set_aside(db: Connection, window: WindowRow) -> Iterator[Item]:
    """Rejects and conflicts. The database adds them up, since a window may have many posts."""
    rejected, files = _total_and_files(db, window, "rejected")
    if rejected:
        remedy = f"Hand in corrected ones; for the lines: window-pipeline status {window.id}"
        message = f"Rejected records: {rejected:,}, in {files}. {remedy}"
        yield _item(AttentionKind.REJECTED, window, message, rejected)
    conflicts, files = _total_and_files(db, window, "conflicts")
    releases = OPERATIONS.all(db, window_id=window.id, operation="release") if conflicts else []
    if left := conflicts - sum(one.details.get("conflicts", 0) for one in releases):
        message = (
            f"Duplicates that differ from their original: {left:,}, in {files}. They are not sent. "
            f"To send one, even if its original is paid: window-pipeline release {window.id} "
            "--file NAME --line N --reason WHY"
        )
        yield _item(AttentionKind.CONFLICTS, window, message, conflicts)


def _total_and_files(db: Connection, window: WindowRow, count: str) -> tuple[int, str]:
    total, having, names = inputs.having(db, window.id, count, _FILES_NAMED)
    more = f" and {having - len(names):,} more" if having > len(names) else ""
    return total, ", ".join(names) + more


def _was_taken_after_all(db: Connection, refused: Input) -> bool:
    same = {"sha256": refused.sha256, "integration_key": refused.integration_key}
    later = INPUTS.last(db, **same, state=InputState.TAKEN)
    return later is not None and later.id > refused.id


def _item(
    kind: AttentionKind, window: WindowRow, message: str, extent: int = 0, subject: str = ""
) -> Item:
    return Item(kind, window.profile_key, window.id, subject, message, extent)
