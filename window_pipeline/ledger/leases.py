"""Leases keep two workers from doing the same work. Fencing keeps a late one from committing."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, Select, bindparam, select

from window_pipeline.errors import TransientError
from window_pipeline.ledger.database import Ledger, database_time
from window_pipeline.ledger.processes import has_died, this_process
from window_pipeline.ledger.schema import leases

LEASE_SECONDS = 30.0
_POLL_SECONDS = 0.05
_HELD = select(leases.c.name).filter_by(name=bindparam("name"), token=bindparam("token"))
_GRANT = leases.insert()
_CLEAR = leases.delete().filter_by(name=bindparam("name"))
_RELEASE = _CLEAR.filter_by(token=bindparam("token"))


class LeaseLostError(TransientError):
    pass


@dataclass(frozen=True)
class Lease:
    name: str
    token: str

    def fence(self, db: Connection) -> None:
        """Call inside every write that rests on the lease."""
        if db.scalar(_HELD, vars(self)) is None:
            raise LeaseLostError(
                f"This worker stalled and another took over {self.name}, so it stored nothing more."
            )

    @property
    def is_held(self) -> ColumnElement[bool]:
        return (leases.c.name == self.name) & (leases.c.token == self.token)


@contextmanager
def hold(ledger: Ledger, name: str) -> Iterator[Lease]:
    """Wait for the lease, and keep it alive until the block ends."""
    lease = Lease(name, uuid4().hex)
    while not _acquire(ledger, lease):
        # Waiting only reads, so it holds up no writer.
        while _is_taken(ledger, name):
            time.sleep(_POLL_SECONDS)

    def renew(db: Connection) -> None:
        expiry = database_time(db) + LEASE_SECONDS
        db.execute(leases.update().where(lease.is_held).values(expires_at=expiry))

    try:
        with heartbeat(ledger, renew):
            yield lease
    finally:
        # It expires by itself if the ledger is out of reach.
        with suppress(TransientError), ledger.write() as db:
            db.execute(_RELEASE, vars(lease))


@contextmanager
def heartbeat(ledger: Ledger, beat: Callable[[Connection], None]) -> Iterator[None]:
    done = threading.Event()

    def keep_beating() -> None:
        while not done.wait(LEASE_SECONDS / 4):
            with suppress(TransientError), ledger.write() as db:
                beat(db)

    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def in_force(db: Connection, **equal: str) -> list[str]:
    held = db.execute(_of(*equal), equal).all()
    now = database_time(db) if held else 0
    return [row.name for row in held if row.expires_at > now and not has_died(row.owner)]


@cache
def _of(*columns: str) -> Select[Any]:
    return select(leases).filter_by(**{name: bindparam(name) for name in columns})


def forget_all(db: Connection) -> None:
    """For a copy of the ledger, which the holders do not know."""
    db.execute(leases.delete())


def _is_taken(ledger: Ledger, name: str) -> bool:
    with ledger.read() as db:
        return bool(in_force(db, name=name))


def _acquire(ledger: Ledger, lease: Lease) -> bool:
    with ledger.write() as db:
        if in_force(db, name=lease.name):
            return False
        now = database_time(db)
        db.execute(_CLEAR, {"name": lease.name})
        expiry = now + LEASE_SECONDS
        db.execute(_GRANT, {**vars(lease), "owner": this_process(), "expires_at": expiry})
    return True
