"""Who asks for an operation, and how a window goes on after one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from window_pipeline.config.profile import Profile
from window_pipeline.errors import UsageError
from window_pipeline.ledger.firings import Firing
from window_pipeline.ledger.operations import OPERATIONS, STATE_OPERATIONS
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.attention.raising import refresh
from window_pipeline.runtime.halts import require_not_halted
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.resuming import resume_window
from window_pipeline.windows.clock import Clock


@dataclass(frozen=True)
class Operator:
    """Who asks, why, and when. Every operation is recorded with these."""

    pipeline: Pipeline
    clock: Clock
    who: str
    reason: str | None = None

    def record(self, db: Connection, window_id: str, operation: str, **details: Any) -> None:
        OPERATIONS.add(
            db,
            window_id=window_id,
            at=self.clock.now(),
            who=self.who,
            operation=operation,
            reason=self.reason,
            details={name: value for name, value in details.items() if value},
        )

    def record_on_state(
        self, db: Connection, profile_key: str | None, operation: str, **details: Any
    ) -> None:
        """For an operation on a profile, or with None on the whole state."""
        entry = {"at": self.clock.now(), "who": self.who, "reason": self.reason, "details": details}
        STATE_OPERATIONS.add(db, profile_key=profile_key, operation=operation, **entry)

    def require_not_halted(self, db: Connection, profile: Profile) -> None:
        """For what asks to take or send now. A decision on a file is recorded even in a halt."""
        require_not_halted(db, self.pipeline, self.pipeline.key_of(profile))

    def refresh_attention(self, db: Connection, window_id: str) -> None:
        refresh(db, self.pipeline, window_id, self.clock.now())

    def require_reason(self, operation: str) -> None:
        if not (self.reason and self.reason.strip()):
            raise UsageError(f"To {operation}, give a reason (--reason). It is kept in the ledger.")

    @contextmanager
    def changing(self, window_id: str) -> Iterator[tuple[Connection, WindowRow, Profile]]:
        profile, opens_at = window_lifecycle.locate(self.pipeline, window_id)
        window_lifecycle.require_writable(self.pipeline, profile)
        with self.pipeline.ledger.write() as db:
            window = window_lifecycle.find(db, self.pipeline, profile, opens_at, self.clock.now())
            yield db, window, profile
            self.refresh_attention(db, window.id)


def resume(
    db: Connection,
    operator: Operator,
    window: WindowRow,
    closing: Firing | None,
    *,
    anew: bool = False,
    files: Sequence[str] = (),
    override: Sequence[str] = (),
) -> None:
    resume_window(
        db,
        operator.pipeline,
        window,
        closing,
        operator.clock.now(),
        anew=anew,
        files=files,
        override=override,
    )
