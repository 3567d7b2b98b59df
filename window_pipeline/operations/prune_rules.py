"""Decides which windows are past `retentionDays`, and what still needs any of those."""

from __future__ import annotations

from datetime import datetime, timedelta

from sqlalchemy import Connection, select

from window_pipeline.channels.files import FileChannel, FileIntegration
from window_pipeline.config.profile import ProfileStatus
from window_pipeline.config.project import Kind
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import firings, leases, restores, returns, schema, windows
from window_pipeline.ledger.attention import ITEMS
from window_pipeline.ledger.cursors import CURSORS
from window_pipeline.ledger.firings import FIRINGS
from window_pipeline.ledger.journal import ENTRIES
from window_pipeline.ledger.statements import RETURN_TIME, STATEMENTS
from window_pipeline.ledger.states import DeliveryState, Origin, WindowState
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.operations.restore_search import LOOK_BACK
from window_pipeline.records.specs import is_payment_output
from window_pipeline.runtime import attempts, window_lifecycle
from window_pipeline.runtime.attention import of_answers
from window_pipeline.runtime.balance import Balance, balance_of
from window_pipeline.runtime.chain import window_lease
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key

_EXTRA_LEAD = timedelta(hours=1)


class Retention:
    def __init__(self, pipeline: Pipeline, days: int, now: datetime) -> None:
        self._pipeline = pipeline
        self._now = now
        self._limit = now - timedelta(days=days)
        self._claims: dict[str, set[str | None] | None] = {}
        self._links: set[tuple[str, str]] = set()

    def verdicts(self) -> dict[str, str | None]:
        """Each window that is old enough, oldest first, with why it must stay if it must."""
        table = schema.windows.c
        is_old = (table.closes_at <= self._limit) & (table.state != WindowState.PENDING)
        is_whole = table.id.not_in(select(schema.pruned_windows.c.id))
        with self._pipeline.ledger.read() as db:
            sources = list(db.scalars(select(schema.inputs.c.integration_key).distinct()))
        self._claims = {key: self._claimed_at(key) for key in sources}
        with self._pipeline.ledger.read() as db:
            verdicts = {w.id: self._why_kept(db, w) for w in WINDOWS.all(db, is_old, is_whole)}
            self._links = returns.linked_windows(db)
        links = self._links | {(sender, taker) for taker, sender in self._links}
        chosen = {window_id for window_id, why in verdicts.items() if why is None}
        # Only a window's own need keeps another, or daily returns would chain all of them for ever.
        for own, other in sorted(links):
            if own in chosen and other not in chosen:
                verdicts[own] = f"a return ties it to {other}"
        # Without its returns, a window that stays would show those payments as settled.
        for taker, sender in sorted(self._links):
            if verdicts.get(taker, "") is None and verdicts.get(sender, "") is not None:
                verdicts[taker] = f"a return ties it to {sender}"
        return verdicts

    def why_kept_after_all(self, db: Connection, window: WindowRow) -> str | None:
        """For the transaction that prunes, since work has gone on after `verdicts`."""
        for taker, sender in returns.linked_windows(db) - self._links:
            if sender == window.id:
                return f"a return ties it to {taker}"
        return self._why_kept(db, window)

    def _why_kept(self, db: Connection, window: WindowRow) -> str | None:
        profile, balance = self._pipeline.profile_of(window), balance_of(db, self._pipeline, window)
        if profile and profile.status is ProfileStatus.ARCHIVED:
            return "its profile is ARCHIVED"
        return (
            self._unfinished(db, balance)
            or self._too_recent(db, balance)
            or self._read_again(db, balance)
        )

    def _unfinished(self, db: Connection, balance: Balance) -> str | None:
        window = balance.window
        if any(one.state is DeliveryState.REJECTED for one in balance.deliveries):
            return "a rejected file is still owed"
        if any(one.state is not DeliveryState.DELIVERED for one in balance.deliveries):
            return "a delivery is pending, held or IN_DOUBT"
        items = ITEMS.all(db, window_id=window.id, dismissed_at=None)
        if any(one.item.kind in of_answers.KINDS for one in items):
            return "the bank's answer to it needs attention"
        if any(one.untried for one in STATEMENTS.all(db, window_id=window.id)):
            return "a statement in it is still to be matched"
        is_due = any(one.watch_at is not None for one in FIRINGS.all(db, window_id=window.id))
        if is_due or leases.in_force(db, name=window_lease(window.id)):
            return "work on it is under way"
        closing = window_lifecycle.closing_of(db, window.id)
        if closing is None or window.state is not WindowState.CLOSED:
            has_failed = closing and window.state is WindowState.ERROR
            if not (closing and has_failed and attempts.is_superseded(db, self._pipeline, closing)):
                return f"it is {window.state}"
        if balance.faults():
            return "it does not balance"
        if balance.waiting:
            return "records wait in it"
        if any(one.retention_days is not None and not one.pruned_at for one in balance.deliveries):
            return "its archive is still to be removed"
        return None

    def _too_recent(self, db: Connection, balance: Balance) -> str | None:
        window, plan = balance.window, self._pipeline.plan_of(db, balance.window)
        sent = {one.id: one.delivered_at or self._now for one in balance.deliveries}
        if max([window.closed_at or window.closes_at, *sent.values()]) > self._limit:
            return "it was finished within retentionDays"
        # For telling a repeated file, and for a restore's search for files that the ledger lacks.
        today = self._pipeline.profile_of(window) or plan.profile
        memory = max(today.window.deduplication.repeated_files_within, 2 * LOOK_BACK)
        if any(item.taken_at > self._now - memory for item in balance.inputs):
            return f"its files are remembered for {memory.days} days"
        memory = today.window.deduplication.cancellations_kept_for
        if any(entry.at > self._now - memory for entry in ENTRIES.all(db, window_id=window.id)):
            return f"what was cancelled or carried on is remembered for {memory.days} days"
        for dispatch in balance.dispatches:
            spec = spec_by_key(self._pipeline, plan, dispatch.spec_key)
            times = [sent[one.id] for one in balance.deliveries if one.dispatch_id == dispatch.id]
            if spec and is_payment_output(spec) and times and max(times) > self._now - RETURN_TIME:
                return f"its payments can be returned for {RETURN_TIME.days} days"
        return None

    def _read_again(self, db: Connection, balance: Balance) -> str | None:
        window = balance.window
        if window.accepted and (reader := self._deduplicated_against(db, window)):
            return f"it is within the lookback of {reader}"
        if restores.awaited(db, profile_key=window.profile_key):
            return "files are still awaited after a restore"
        cursors = CURSORS.all(db)
        for item in balance.inputs:
            # Without its input, a file that was never put away would be taken a second time.
            claimed = self._claims.get(item.integration_key)
            if claimed is None:
                return f"{item.integration_key} could not be searched for files left in it"
            if item.claim in claimed or any(one.claim == item.claim for one in cursors):
                return f"its source has yet to let go of {item.name}"
        latest = [one.position for one in cursors if one.id.startswith("load ")]
        if latest and any(one.id in latest for one in firings.results_of_window(db, window.id)):
            return "it has the latest load of a data action"
        return None

    def _deduplicated_against(self, db: Connection, window: WindowRow) -> str | None:
        """Who may yet compare new records with this window's."""
        profile, key = self._pipeline.profile_of(window), window.profile_key
        today = profile and profile.window.deduplication.lookback
        # Windows since the horizon may still be caught up.
        next_opening = min(self._now, windows.horizon_of(db, key) or self._now) - _EXTRA_LEAD
        if today and window.closes_at > next_opening - today:
            return "the windows to come"
        table = schema.windows.c
        is_unsealed = table.sealed_at.is_(None) & (table.origin != Origin.MISSED)
        for other in WINDOWS.all(db, is_unsealed, profile_key=key):
            own = self._pipeline.plan_of(db, other).profile.window.deduplication.lookback
            if any(back and window.closes_at > other.opens_at - back for back in (own, today)):
                return other.id
        return None

    def _claimed_at(self, key: str) -> set[str | None] | None:
        """None if the source cannot be asked."""
        pipeline = self._pipeline
        if pipeline.ids.current_id(Kind.INTEGRATION, key) not in pipeline.project.integrations:
            return set()
        try:
            if not isinstance(pipeline.integration(key), FileIntegration):
                return set()
            with pipeline.open(key, FileChannel) as channel:
                return {file.claim for file in channel.claimed()}
        except (PipelineError, OSError):
            return None
