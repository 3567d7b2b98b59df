"""Removes old windows from the ledger, and from the store the files that nothing names."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from datetime import timedelta

from sqlalchemy import Connection, select

from window_pipeline.ledger import pruned, register, restores, schema, segments
from window_pipeline.ledger.blobs.disk import PASSING_FOLDERS, REGISTER_FOLDER, StoredKey
from window_pipeline.ledger.copying import named_blobs
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.pruned import PRUNED
from window_pipeline.ledger.register import REGISTER_FILES
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.prune_rules import Retention
from window_pipeline.runtime.attention.survey import survey
from window_pipeline.runtime.chain import records_lease, window_lease
from window_pipeline.runtime.halts import require_original

GRACE = timedelta(hours=12)
"""How long a backup, an audit or a step may take over a file that the ledger does not name."""

ForgetRuns = Callable[[Collection[str]], None]


def forget_windows(
    operator: Operator, forget_runs: ForgetRuns, *, dry_run: bool
) -> Iterator[tuple[str, str | None]]:
    """Yield each window past `retentionDays`, with why it stays if it does."""
    pipeline, now = operator.pipeline, operator.clock.now()
    if (days := pipeline.project.settings.retention_days) is None:
        return
    survey(pipeline)
    retention = Retention(pipeline, days, now)
    for window_id, why in retention.verdicts().items():
        if why is None and not dry_run:
            yield window_id, _forget(operator, retention, window_id, forget_runs)
        else:
            yield window_id, why


def _forget(
    operator: Operator, retention: Retention, window_id: str, forget_runs: ForgetRuns
) -> str | None:
    ledger = operator.pipeline.ledger
    with ledger.read() as db:
        profile_key, run_ids = WINDOWS.get(db, window_id).profile_key, pruned.run_ids(db, window_id)
    # First, since only the ledger knows which runs they are.
    forget_runs(run_ids)
    with hold(ledger, records_lease(profile_key)) as lease, ledger.write() as db:
        lease.fence(db)
        if PRUNED.last(db, id=window_id):
            return None
        if why := retention.why_kept_after_all(db, WINDOWS.get(db, window_id)):
            return why
        pruned.empty(db, window_id, operator.clock.now(), operator.who, operator.reason)
    return None


def sweep(operator: Operator, *, dry_run: bool) -> Iterator[StoredKey]:
    """Delete the files that no row names and no work can still come to name. Yield each."""
    pipeline, limit = operator.pipeline, operator.clock.now() - GRACE
    require_original(pipeline)
    if not dry_run:
        with pipeline.ledger.write() as db:
            outlived = register.forget(db, register.outlived(db))
        for one in outlived:
            pipeline.store.delete(one.blob.key)
    # Listed before the ledger is read, so that one which was named in between counts as named.
    old = [file for file in pipeline.store.stored() if file.age >= GRACE]
    with pipeline.ledger.read() as db:
        waiting = PRUNED.all(db, schema.pruned_windows.c.files.is_not(None))
        kept = {blob.key for blob in named_blobs(db)} | segments.replaced_since(db, limit)
        kept.update(file.blob.key for file in REGISTER_FILES.all(db))
        kept.update(key for one in waiting if one.pruned_at > limit for key in one.files or ())
        folders = _settled_folders(db)
    due = [one for one in waiting if one.pruned_at <= limit]
    released = {key for one in due for key in one.files or ()}
    for file in old:
        if file.key not in kept and (file.key in released or file.key.split("/")[0] in folders):
            if not dry_run:
                pipeline.store.delete(file.key)
            yield file
    if not dry_run:
        with pipeline.ledger.write() as db:
            segments.forget_replaced(db, limit)
            for emptied in due:
                PRUNED.set(db, emptied.id, files=None)


def _settled_folders(db: Connection) -> set[str]:
    """Not those of windows that this ledger lacks or doubts: a lost ledger may have named them."""
    # Even a lease that has run out lets its holder commit, until another takes it.
    held = set(db.scalars(select(schema.leases.c.name)))
    emptied = set(db.scalars(select(schema.pruned_windows.c.id)))
    return {*PASSING_FOLDERS, REGISTER_FOLDER} | {
        window.id
        for window in WINDOWS.all(db)
        if window.id in emptied
        or not (
            held & {window_lease(window.id), records_lease(window.profile_key)}
            or restores.doubt_over(db, window)
        )
    }
