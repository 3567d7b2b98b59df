"""Checks the chain, and that decisions, people and approvals are as it has them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from window_pipeline.ledger import chain, schema
from window_pipeline.ledger.chain import LINKS, Link, LinkKind
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.operations import OPERATIONS, STATE_OPERATIONS
from window_pipeline.ledger.people import PEOPLE
from window_pipeline.runtime.approvers import ADD_USER, REMOVE_USER, as_recorded, is_about

Fault = tuple[str | None, str]
"""A window's id, and a message."""

_NOUNS = {
    LinkKind.OPERATION: "An operation",
    LinkKind.STATE_OPERATION: "An operation on the state",
    LinkKind.JOURNAL: "An entry of the journal",
    LinkKind.PRUNED: "The record of its pruning",
}


def chain_faults(db: Connection, kept_heads: Sequence[str] = ()) -> Iterator[Fault]:
    links = LINKS.all(db)
    for before, link in zip([None, *links], links, strict=False):
        if not link.follows(before):
            yield None, f"Link {link.id} of the chain does not follow from the one before it."
        if link.kind == LinkKind.BREAK.value:
            yield None, f"The chain's signature did not fit when link {link.id} was added."
    signer = chain.signer_of(db)
    if (signer or links) and not (
        signer and chain.is_signed(db, links[-1] if links else None, signer)
    ):
        yield None, "The chain's last link is not the one that was signed."
    for head in set(kept_heads) - {link.head for link in links}:
        yield None, f"The chain does not have {head}. It was cut back, written anew or restored."
    yield from _rows(db, links)
    yield from _people(db)
    yield from _approvals(db)


def _rows(db: Connection, links: Sequence[Link]) -> Iterator[Fault]:
    pruned_at = {one.window_id: one.id for one in links if one.kind == LinkKind.PRUNED.value}
    for kind, noun in _NOUNS.items():
        expected = {
            link.digest: link
            for link in links
            if link.kind == kind.value and link.id >= pruned_at.get(link.window_id, 0)
        }
        for window_id, digest, row in chain.covered_rows(db, kind):
            if expected.pop(digest, None) is None:
                what = row.get("operation") or row.get("kind") or "prune"
                yield window_id, f"{noun} ({what}, by {row['who']}) is not as the chain has it."
        for link in expected.values():
            yield link.window_id, f"{noun} is gone or changed: that of link {link.id} of the chain."


def _people(db: Connection) -> Iterator[Fault]:
    added = [one.details for one in STATE_OPERATIONS.all(db, operation=ADD_USER)]
    removed = {one.details["user"] for one in STATE_OPERATIONS.all(db, operation=REMOVE_USER)}
    for person in PEOPLE.all(db, subject=None):
        if as_recorded(person) not in added or (person.id in removed and not person.removed_at):
            yield None, f"The user {person.name} is not as `users` has left them."


def _approvals(db: Connection) -> Iterator[Fault]:
    """A file that waited must not have left without its approvals."""
    for held in HOLDS.all(db, schema.holds.c.why.is_not(None)):
        file = DELIVERIES.last(db, id=held.id)
        if file is None or file.delivered_at is None or file.by_hand:
            continue
        # Only a second sending can be declined and leave its file delivered.
        declines = OPERATIONS.all(db, window_id=held.window_id, operation="decline")
        if any(is_about(one, file) for one in declines):
            continue
        decisions = OPERATIONS.all(db, window_id=held.window_id, operation="approve")
        own = [one for one in decisions if is_about(one, file)]
        given = len({one.person_id for one in own if one.person_id or not held.quorum})
        if given < (held.quorum.approvers if held.quorum else 1):
            yield held.window_id, f"{file.name} was sent with too few approvals: {given}."
