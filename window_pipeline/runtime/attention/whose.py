"""Which attention items concern one originator alone."""

from __future__ import annotations

from sqlalchemy import Connection

from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.inputs import INPUTS

_OF_AN_INPUT = (
    AttentionKind.REFUSED_FILE,
    AttentionKind.REPEATED_FILE,
    AttentionKind.DUPLICATES_OF_WITHHELD,
    AttentionKind.CANCELLED_AGAIN,
)


def subject_of(whose: str, rest: object) -> str:
    return f"originator {whose} {rest}"


def concerns(db: Connection, item: Item, whose: str) -> bool:
    """Whether it is about this originator, and so names nothing of another."""
    if item.kind in _OF_AN_INPUT and item.subject.isdecimal():
        return INPUTS.last(db, id=int(item.subject), originator=whose) is not None
    return item.subject.startswith(subject_of(whose, ""))
