"""The people who can prove who they are, and their sessions on the review page."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.config.roles import Role
from window_pipeline.config.settings import Settings
from window_pipeline.ledger import schema
from window_pipeline.ledger.rows import Rows

TOKEN_PREFIX = "wp_"


@dataclass(frozen=True)
class Person:
    id: int
    name: str
    role: str | None
    token_sha256: str | None = field(repr=False)
    subject: str | None
    """The issuer, a space, and what it calls them."""
    known_as: list[str] | None
    """Their subject, verified email address and groups, as of their last sign-in."""
    added_at: datetime
    removed_at: datetime | None

    def role_under(self, settings: Settings) -> Role | None:
        """None if they may do nothing. A role through OIDC is as today's settings give it."""
        if self.removed_at:
            return None
        if self.subject is None:
            return Role(self.role)
        oidc = settings.auth.oidc if settings.auth else None
        if oidc is None or self.subject.partition(" ")[0] != oidc.issuer:
            return None
        return oidc.roles.highest_of(self.known_as or ())

    def is_same_as(self, other: Person) -> bool:
        """One who is removed and added again, or has a token and signs in too, is one person."""
        is_same_subject = self.subject is not None and self.subject == other.subject
        return is_same_subject or self.name.casefold() == other.name.casefold()


@dataclass(frozen=True)
class Session:
    id: str
    person_id: int
    began_at: datetime
    used_at: datetime
    notice: str | None
    """What the next page says of the last form."""


PEOPLE = Rows(schema.people, Person)
SESSIONS = Rows(schema.sessions, Session)


def digest_of(secret: str) -> str:
    """Tokens and cookies are 256 random bits, so a plain hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def with_token(db: Connection, token: str) -> Person | None:
    return PEOPLE.last(db, token_sha256=digest_of(token.strip()), removed_at=None)


def named(db: Connection, name: str) -> list[Person]:
    present = PEOPLE.all(db, removed_at=None)
    return [one for one in present if one.name.casefold() == name.casefold()]


def end_sessions(db: Connection, **equal: object) -> None:
    db.execute(schema.sessions.delete().filter_by(**equal))
