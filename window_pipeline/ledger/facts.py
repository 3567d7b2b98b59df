"""What the state knows of itself: JSON values by name."""

from __future__ import annotations

from typing import Any

from sqlalchemy import Connection, bindparam, select

from window_pipeline.ledger.schema import facts

NEEDS_SURVEY = "needs survey"
"""After an upgrade or a restore: the windows' attention items have yet to be worked out."""
NEEDS_CHAIN = "needs chain"
"""After an upgrade: what was decided before has yet to be put in the chain."""
SIGNING_KEY = "signing key"
CHAIN_SIGNATURE = "chain signature"
KEYRING = "keyring"
"""The keys that the state is encrypted with, themselves encrypted with the project's key."""
ENVIRONMENT = "environment"
FINGERPRINT = "fingerprint"
"""Of the ledger's file or database when it became the original."""
HISTORY = "history"
"""A random name that the ledger shares with its store's mark."""
COMMITS = "commits"
"""How many writes have committed to taking or sending."""
IS_BEHIND = "is behind"
"""The store's mark was found ahead of the ledger."""
PLACE = "place "
"""Starts the name of one for each inbox and destination."""
EXPECTED = "expected by "
"""Starts the name of one for each profile whose originators have deadlines."""

_ALL = select(facts).where(~facts.c.name.startswith(PLACE), ~facts.c.name.startswith(EXPECTED))
_ONE = select(facts.c.value).filter_by(name=bindparam("name"))
_CHANGE = facts.update().where(facts.c.name == bindparam("known_as"))


def read(db: Connection) -> dict[str, Any]:
    """All but those of places and deadlines, which may be many."""
    return {row.name: row.value for row in db.execute(_ALL)}


def get(db: Connection, name: str) -> Any:
    return db.scalar(_ONE, {"name": name})


def write(db: Connection, name: str, value: object) -> None:
    if not db.execute(_CHANGE, {"known_as": name, "value": value}).rowcount:
        db.execute(facts.insert().values(name=name, value=value))


def forget(db: Connection, name: str) -> None:
    db.execute(facts.delete().filter_by(name=name))
