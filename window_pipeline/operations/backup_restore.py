"""A backup is a folder with a SQLite ledger and its files, whatever kind of state it is from."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.ciphers import Key
from window_pipeline.config.project import Project
from window_pipeline.disk import sync
from window_pipeline.errors import PipelineError, TransientError, UsageError, WrongStateError
from window_pipeline.ledger import (
    account_rules,
    chain,
    counters,
    deliveries,
    facts,
    firings,
    leases,
    restores,
    schema,
    windows,
)
from window_pipeline.ledger.account_rules import ACCOUNT_RULES, AccountRule
from window_pipeline.ledger.blobs.disk import DiskBlobStore
from window_pipeline.ledger.copying import LEDGER_FILE, Copied, State, copy_state
from window_pipeline.ledger.database import Ledger
from window_pipeline.ledger.decisions import DECLINED_INPUTS, PAUSES, DeclinedInput, Pause
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.firings import DUE_NOW, FIRINGS
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.keyring import Keyring
from window_pipeline.ledger.people import PEOPLE, Person, end_sessions
from window_pipeline.ledger.restores import NOT_YET, RESTORES, STRAYS
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations import encrypt, forgotten, restore_search, users
from window_pipeline.operations.operator import Operator
from window_pipeline.runtime import encryption
from window_pipeline.runtime.counter_skips import skipped_numbers
from window_pipeline.runtime.identity import copies, environment
from window_pipeline.runtime.identity.damage import require_whole
from window_pipeline.runtime.identity.reading import state_to_read
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.state_location import locate_state, make_state_folder
from window_pipeline.windows.clock import Clock
from window_pipeline.windows.naming import STAMP
from window_pipeline.windows.schedule import Schedule


@dataclass(frozen=True)
class Restored:
    copied_at: datetime
    in_doubt: list[str]
    strays: restore_search.Search
    replaced: Path | None
    """Where the ledger that was in use has been kept."""
    notes: Sequence[str] = ()
    """On cancellations and posts that the backup does not know."""


@dataclass(frozen=True)
class _Carried:
    """What a restore keeps of the ledger that it replaces, if that can still be read."""

    counters: dict[str, int] = field(default_factory=dict)
    pauses: Sequence[Pause] = ()
    declined: Sequence[DeclinedInput] = ()
    rules: Sequence[AccountRule] = ()
    done: forgotten.Done = field(default_factory=forgotten.Done)
    people: Sequence[Person] = ()
    keyring: Keyring | None = None

    @staticmethod
    def read(db: Connection, project: Project, place: str) -> _Carried:
        stored, key = facts.get(db, facts.KEYRING), encryption.project_key(project)
        return _Carried(
            counters.values(db),
            PAUSES.all(db),
            DECLINED_INPUTS.all(db),
            ACCOUNT_RULES.all(db),
            forgotten.Done.read(db),
            PEOPLE.all(db),
            encryption.keyring_in(stored, f"The state at {place}", key),
        )

    def write(self, db: Connection) -> None:
        counters.raise_to(db, self.counters, skipped_numbers)
        for pause in self.pauses:
            if not PAUSES.last(db, id=pause.id):
                PAUSES.add(db, **vars(pause))
        for rule in self.rules:
            if not account_rules.add(db, rule):
                ACCOUNT_RULES.set(db, rule.id, lifted_at=rule.lifted_at)
        for one in self.declined:
            if not DECLINED_INPUTS.last(db, profile_key=one.profile_key, sha256=one.sha256):
                DECLINED_INPUTS.add(db, **{k: v for k, v in vars(one).items() if k != "id"})


def backup(project: Project, folder: Path, now: datetime, who: str) -> Copied:
    """Copy the state as of one moment. Work may go on meanwhile."""
    state = state_to_read(project)
    if state.ledger.revision() is None:
        raise UsageError("No window has run yet, so there is nothing to back up.")
    if folder.resolve().is_relative_to(project.state_folder.resolve()):
        raise UsageError(f"{folder} would be lost with the state. Name a folder outside it.")
    state.ledger.upgrade()
    with state.ledger.read() as db:
        known_as = facts.get(db, facts.ENVIRONMENT)
    environment.require_same(known_as, project.settings, state.ledger.place)
    keyring = encryption.keyring_of(state, project)
    source, target = (
        encryption.under(keyring, one, project) for one in (state, State.in_folder(folder))
    )
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(0o700)
    except OSError as error:
        raise UsageError(f"Cannot create {folder}: {error.strerror}. Name a new folder.") from None

    def mark(db: Connection) -> None:
        mark_as_copy(db, now, who)
        # Put in place by hand, it needs no `adopt`: it doubts every window, for ever.
        facts.forget(db, facts.FINGERPRINT)

    try:
        copied = copy_state(source, target, before_commit=mark)
    except Exception:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    sync(folder)
    sync(folder.parent)
    return copied


def restore(
    project: Project,
    folder: Path,
    now: datetime,
    who: str,
    reason: str | None,
    *,
    replace: bool = False,
    skipped_files: int = 10,
    old_key_ref: str | None = None,
) -> Restored:
    """Make the backup the project's state, with all that may have happened since in doubt."""
    if not (reason and reason.strip()):
        raise UsageError("To restore, give a reason (--reason). It is kept in the ledger.")
    key = encryption.project_key(project)
    old_key = encryption.read_key(old_key_ref, project.root) if key and old_key_ref else None
    with _opened(folder) as (source, entry):
        with source.ledger.read() as db:
            environment.require_same(facts.get(db, facts.ENVIRONMENT), project.settings, folder)
            its_keys = encryption.keyring_in(facts.get(db, facts.KEYRING), folder, key, old_key)
            source = encryption.under(its_keys, source, project)
            search = restore_search.search(db, project, entry.copied_at)
        target, carried, replaced = _make_way(project, now, replace=replace)
        keyring = _joined(carried.keyring, its_keys) if key else None
        target = encryption.under(keyring, target, project)
        mark = target.store.mark()
        in_doubt: list[str] = []
        lost: list[forgotten.Cancelled] = []

        def take_up(db: Connection) -> None:
            if key and keyring:
                keyring.write(db, key)
            carried.write(db)
            chain.take_in_earlier_rows(db)
            users.carry_over(db, carried.people, who, now)
            facts.write(db, facts.NEEDS_SURVEY, True)
            in_doubt.extend(
                go_on_from_copy(db, project, entry, search, now, who, reason, skipped_files)
            )
            lost.extend(carried.done.tell(db, entry, now))
            copies.make_original(db, target, mark)

        copy_state(source, target, replace=True, before_commit=take_up)
    if key:
        encrypt.finish(target, key)
    operator = Operator(Pipeline(project), Clock(now), who, reason)
    return Restored(entry.copied_at, in_doubt, search, replaced, forgotten.mend(operator, lost))


def _joined(in_use: Keyring | None, of_backup: Keyring | None) -> Keyring:
    """The state goes on under its own key, or else under a new one."""
    known = [key for one in (in_use, of_backup) if one for key in (one.current, *one.others)]
    return Keyring(in_use.current if in_use else Key.new(), tuple(known), is_finished=False)


def mark_as_copy(db: Connection, copied_at: datetime, who: str) -> restores.Restore:
    """Put in doubt all that the original may send after `copied_at`."""
    leases.forget_all(db)
    end_sessions(db)
    restores.forget_verdicts(db)
    _doubt_unsent(db)
    return RESTORES.add(
        db, copied_at=copied_at, restored_at=NOT_YET, who=who, skipped_files=0, last_close=copied_at
    )


def go_on_from_copy(
    db: Connection,
    project: Project,
    entry: restores.Restore,
    search: restore_search.Search,
    now: datetime,
    who: str,
    reason: str | None,
    skipped_files: int,
) -> list[str]:
    """End the time in doubt at `now`, and skip its numbers. Return the deliveries in doubt."""
    made = {"restored_at": now, "who": who, "reason": reason}
    skips = {"skipped_files": skipped_files, "last_close": _last_close(db, project, now)}
    entry = RESTORES.set(db, entry.id, **made, **skips)
    for name in counters.values(db):
        counters.advance(db, name, skipped_numbers(entry, name))
    # Records that were handed in early may have left through an extra window.
    for window in WINDOWS.all(db, schema.windows.c.opens_at > now):
        if window.accepted:
            restores.set_doubt(db, window.id)
    for firing in firings.unfinished(db):
        FIRINGS.set(db, firing.id, watch_at=DUE_NOW, run_id=None, owner=None)
    forgotten.warn_of_waiting(db, entry, now)
    forgotten.stop_reversals(db, now)
    latest = INPUTS.last(db)
    awaited = {(one.profile_key, one.sha256) for one in restores.awaited(db)}
    for stray in search.found:
        if (stray["profile_key"], stray["sha256"]) not in awaited:
            STRAYS.add(db, **stray, last_input=latest.id if latest else 0)
    return [one.id for one in DELIVERIES.all(db, state=DeliveryState.IN_DOUBT)]


def _doubt_unsent(db: Connection) -> None:
    """Even a file that waited for approval may have gone since."""
    for delivery in DELIVERIES.all(db, delivered_at=None):
        deliveries.mark_in_doubt(db, delivery)
        WINDOWS.set(db, delivery.window_id, unsettled=True)


@contextmanager
def _opened(folder: Path) -> Iterator[tuple[State, restores.Restore]]:
    """The backup is only read: its ledger is opened, and upgraded, as a copy."""
    refusal = UsageError(f"{folder} is not a whole backup. Name a folder that `backup` has made.")
    if not (folder / LEDGER_FILE).is_file():
        raise refusal
    with tempfile.TemporaryDirectory() as scratch:
        for name in (LEDGER_FILE, f"{LEDGER_FILE}-wal"):
            if (folder / name).is_file():
                shutil.copyfile(folder / name, Path(scratch, name))
        ledger = Ledger(Path(scratch, LEDGER_FILE))
        try:
            ledger.upgrade()
            with ledger.read() as db:
                mark = RESTORES.last(db, restored_at=NOT_YET)
                is_sound = db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        except (TransientError, UsageError):
            raise
        except PipelineError:
            raise refusal from None
        if mark is None or not is_sound:
            raise refusal
        yield State(ledger, DiskBlobStore(folder)), mark


def _make_way(
    project: Project, now: datetime, *, replace: bool
) -> tuple[State, _Carried, Path | None]:
    """The state to write to, what is kept of it, and where its ledger is kept."""
    aside = project.state_folder / f"replaced-{now:{STAMP}}-{uuid4().hex[:4]}"
    make_state_folder(project.state_folder)
    try:
        state = locate_state(project)
        if state.ledger.revision() is None:
            return state, _Carried(), None
        if state.ledger.path:
            require_whole(state)
        state.ledger.upgrade()
        with state.ledger.read() as db:
            known_as = facts.get(db, facts.ENVIRONMENT)
            environment.require_same(known_as, project.settings, state.ledger.place)
            has_history, held, carried = (
                windows.has_any(db),
                leases.in_force(db),
                _Carried.read(db, project, state.ledger.place),
            )
        if held:
            raise WrongStateError(
                f"Work is under way ({held[0]}), so nothing was restored. "
                "Stop `dev`, `serve` and `tick` on every host, then run this again."
            )
        if has_history and not replace:
            raise WrongStateError(
                f"The ledger at {state.ledger.place} can be read, and may know more than the "
                "backup, so nothing was restored. To set it aside all the same: --replace"
            )
        if not has_history:
            return state, _Carried(), None
        aside.mkdir(0o700)
        copy_state(state, State.in_folder(aside), blobs=lambda db: ())
        return state, carried, aside
    except (TransientError, UsageError):
        raise
    except PipelineError:
        if project.settings.state:
            raise
    # The file is damaged.
    aside.mkdir(0o700, exist_ok=True)
    for path in project.state_folder.glob(f"{LEDGER_FILE}*"):
        path.replace(aside / path.name)
    return locate_state(project), _Carried(), aside


def _last_close(db: Connection, project: Project, now: datetime) -> datetime:
    timed = [profile for profile in project.profiles.values() if not profile.is_feed]
    spans = filter(None, (Schedule(profile.window).containing(now) for profile in timed))
    begun = [window for window in windows.awaiting_clock(db) if window.opens_at <= now]
    return max([now, *(span.closes_at for span in spans), *(one.closes_at for one in begun)])
