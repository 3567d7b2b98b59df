"""`adopt`: a person says that this copy of the state is the one that sends."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.errors import WrongStateError
from window_pipeline.ledger import attention, schema, windows
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations import backup_restore, restore_search
from window_pipeline.operations.operator import Operator
from window_pipeline.runtime.attention.survey import survey
from window_pipeline.runtime.identity import copies


@dataclass(frozen=True)
class Adopted:
    in_doubt: list[str]
    strays: restore_search.Search


def adopt(operator: Operator, *, skipped_files: int = 10, force: bool = False) -> Adopted:
    """Go on as after a restore. `force` is for a copy that cannot be told from its original."""
    pipeline, now = operator.pipeline, operator.clock.now()
    state = pipeline.state

    def require_copy(db: Connection) -> None:
        if not (force or copies.why_halted(db, state)):
            raise WrongStateError(
                "This state is not known to be a copy, so there is nothing to adopt. If it comes "
                "from a snapshot of a disk or of a database server: --force"
            )

    survey(pipeline)
    copies.compare_with_store(state, pipeline.facts)
    with pipeline.ledger.read() as db:
        require_copy(db)
        copied_at = _last_known(db, now)
        search = restore_search.search(db, pipeline.project, copied_at)
    mark = state.store.mark()
    with pipeline.ledger.write() as db:
        require_copy(db)
        entry = backup_restore.mark_as_copy(db, copied_at, operator.who)
        in_doubt = backup_restore.go_on_from_copy(
            db, pipeline.project, entry, search, now, operator.who, operator.reason, skipped_files
        )
        copies.make_original(db, state, mark)
        attention.end_all(db, AttentionKind.COPIED_STATE)
        operator.record_on_state(db, None, "adopt", inDoubt=in_doubt, skipFiles=skipped_files)
        for window in WINDOWS.all(db, unsettled=True):
            operator.refresh_attention(db, window.id)
        for window in windows.awaiting_clock(db):
            operator.refresh_attention(db, window.id)
    return Adopted(in_doubt, search)


def _last_known(db: Connection, now: datetime) -> datetime:
    """The copy was made at this moment or later."""
    taken, opened = INPUTS.last(db), WINDOWS.last(db, schema.windows.c.opens_at <= now)
    return min(now, taken.taken_at if taken else opened.opens_at if opened else now)
