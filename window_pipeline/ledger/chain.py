"""A hash chain over operations and the journal, whose head is signed.

Each link has the digest of one row, and a hash of itself and of the link before. The link is
written in the row's own transaction. Only the latest signature is kept, so the chain cannot be cut
back to an earlier link either.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import auto
from typing import Any

from sqlalchemy import Connection, Table, select

from window_pipeline import ciphers
from window_pipeline.config.base import Choice
from window_pipeline.ledger import facts, schema
from window_pipeline.ledger.postgres import storable
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.signing import Signer, is_signed_by


class LinkKind(Choice):
    OPERATION = auto()
    STATE_OPERATION = auto()
    JOURNAL = auto()
    PRUNED = auto()
    """The window's earlier rows are gone from here on."""
    BREAK = auto()
    """The signature did not fit when this was added. It is never signed away."""


_OF_AN_OPERATION = ("id", "at", "who", "operation", "reason", "details", "person_id")
# Digests are stored, so a column can never be added to these.
_COVERED: Mapping[LinkKind, tuple[Table, tuple[str, ...]]] = {
    LinkKind.OPERATION: (schema.operations, ("window_id", *_OF_AN_OPERATION)),
    LinkKind.STATE_OPERATION: (schema.state_operations, ("profile_key", *_OF_AN_OPERATION)),
    LinkKind.JOURNAL: (
        schema.journal,
        (
            *("id", "window_id", "kind", "why", "first", "records", "totals", "blob", "due_on"),
            *("originator", "follows", "carried_to", "at", "who", "reason"),
        ),
    ),
    LinkKind.PRUNED: (schema.pruned_windows, ("id", "pruned_at", "who", "reason", "counts")),
}


@dataclass(frozen=True)
class Link:
    id: int
    kind: str
    window_id: str | None
    digest: str
    hash: str

    @property
    def head(self) -> str:
        """What a person keeps elsewhere, to know later that the chain still has this link."""
        return f"{self.id}:{self.hash}"

    def follows(self, before: Link | None) -> bool:
        return self == _link_after(before, self.kind, self.window_id, self.digest)


LINKS = Rows(schema.chain_links, Link)


def append(db: Connection, kind: LinkKind, row_id: int | str) -> None:
    """For a row that this write has just added."""
    last = LINKS.last(db)
    signer = signer_of(db) or new_signer(db)
    if not is_signed(db, last, signer):
        last = _add(db, last, LinkKind.BREAK, None, "")
    ((window_id, digest, _),) = covered_rows(db, kind, row_id)
    sign(db, _add(db, last, kind, window_id, digest), signer)


def take_in_earlier_rows(db: Connection) -> None:
    """Once, for a ledger from a release without the chain."""
    if facts.get(db, facts.NEEDS_CHAIN) and LINKS.last(db) is None:
        last = None
        for kind in sorted(_COVERED, key=lambda one: one is not LinkKind.PRUNED):
            for window_id, digest, _ in list(covered_rows(db, kind)):
                last = _add(db, last, kind, window_id, digest)
        sign(db, last, signer_of(db) or new_signer(db))
    facts.forget(db, facts.NEEDS_CHAIN)


def covered_rows(
    db: Connection, kind: LinkKind, row_id: int | str | None = None
) -> Iterator[tuple[str | None, str, Mapping[str, Any]]]:
    """Each row's window, its digest and its values."""
    if kind not in _COVERED:
        return
    table, names = _COVERED[kind]
    query = select(*(table.c[name] for name in names)).order_by(table.c.id)
    for row in db.execute(query if row_id is None else query.filter_by(id=row_id)).mappings():
        values = {
            name: row[name].sha256 if name == "blob" else storable(row[name]) for name in names
        }
        text = json.dumps(values, sort_keys=True, default=str)
        window_id = row["id"] if kind is LinkKind.PRUNED else row.get("window_id")
        yield window_id, hashlib.sha256(text.encode()).hexdigest(), values


def signer_of(db: Connection) -> Signer | None:
    stored = facts.get(db, facts.SIGNING_KEY)
    return Signer(ciphers.decrypt_text(facts.SIGNING_KEY, stored)) if stored else None


def new_signer(db: Connection) -> Signer:
    signer = Signer.new()
    facts.write(db, facts.SIGNING_KEY, signer.secret)
    if LINKS.last(db) is None:
        sign(db, None, signer)
    return signer


def sign(db: Connection, last: Link | None, signer: Signer) -> None:
    facts.write(db, facts.CHAIN_SIGNATURE, signer.sign(_signed_text(last)))


def is_signed(db: Connection, last: Link | None, signer: Signer) -> bool:
    return is_signed_by(signer.public, _signed_text(last), facts.get(db, facts.CHAIN_SIGNATURE))


def _signed_text(last: Link | None) -> bytes:
    return f"window-pipeline chain {last.head if last else 'empty'}".encode()


def _add(
    db: Connection, before: Link | None, kind: LinkKind, window_id: str | None, digest: str
) -> Link:
    return LINKS.add(db, **vars(_link_after(before, kind.value, window_id, digest)))


def _link_after(before: Link | None, kind: str, window_id: str | None, digest: str) -> Link:
    number = before.id + 1 if before else 1
    text = json.dumps([before and before.hash, number, kind, window_id, digest])
    return Link(number, kind, window_id, digest, hashlib.sha256(text.encode()).hexdigest())
