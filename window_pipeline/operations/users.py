"""Adding and removing the people who have a token."""

from __future__ import annotations

import re
import secrets
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.config.roles import Role
from window_pipeline.errors import NotFoundError, UsageError, WrongStateError
from window_pipeline.ledger import operations, people, schema
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.people import PEOPLE, Person
from window_pipeline.ledger.states import HoldState
from window_pipeline.operations.operator import Operator
from window_pipeline.runtime.approvers import ADD_USER, REMOVE_USER, as_recorded


def add_user(operator: Operator, name: str, role: Role) -> str:
    """Return their token. Only its hash is kept."""
    # Plain letters, so that no name can be made to look like another's.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+@'-]{0,99}", name):
        raise UsageError(
            f"{name!r} cannot be a user's name. Use an email address, or letters and digits."
        )
    token = people.TOKEN_PREFIX + secrets.token_urlsafe(32)
    with operator.pipeline.ledger.write() as db:
        if any(one.subject is None for one in people.named(db, name)):
            raise WrongStateError(
                f"There is a user {name} already. For another role or token, remove them first."
            )
        added = PEOPLE.add(
            db,
            name=name,
            role=role.value,
            token_sha256=people.digest_of(token),
            added_at=operator.clock.now(),
        )
        operator.record_on_state(db, None, ADD_USER, **as_recorded(added))
    return token


def remove_user(operator: Operator, name: str) -> list[Person]:
    """Their token and sessions end, and their approvals of files that still wait count no more."""
    with operator.pipeline.ledger.write() as db:
        if not (found := people.named(db, name)):
            raise NotFoundError(f"There is no user {name!r}. `users list` has them all.")
        for one in found:
            PEOPLE.set(db, one.id, removed_at=operator.clock.now())
            people.end_sessions(db, person_id=one.id)
            operator.record_on_state(db, None, REMOVE_USER, user=one.id, name=one.name)
        waiting = HOLDS.all(db, schema.holds.c.quorum.is_not(None), state=HoldState.WAITING)
        for window_id in {one.window_id for one in waiting}:
            operator.refresh_attention(db, window_id)
    return found


def carry_over(db: Connection, known: Sequence[Person], who: str, now: datetime) -> None:
    """Into a restored ledger, so that nobody who was removed since the backup comes back."""

    def record(operation: str, **details: object) -> None:
        why = "as the ledger had it that was replaced"
        operations.add_on_state(
            db, at=now, who=who, reason=why, operation=operation, details=details
        )

    for one in known:
        if one.subject:
            continue
        if (own := PEOPLE.last(db, token_sha256=one.token_sha256)) is None:
            kept = {name: getattr(one, name) for name in ("name", "role", "token_sha256")}
            own = PEOPLE.add(db, **kept, added_at=one.added_at)
            record(ADD_USER, **as_recorded(own))
        if one.removed_at and not own.removed_at:
            PEOPLE.set(db, own.id, removed_at=one.removed_at)
            record(REMOVE_USER, user=own.id, name=own.name)
