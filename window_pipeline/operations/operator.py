"""Who asks for an operation, and how a window goes on after one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from window_pipeline.actions.deliver.approval import needs_approvers
from window_pipeline.config.profile import Profile
from window_pipeline.config.roles import Role
from window_pipeline.errors import NotAllowedError, UsageError
from window_pipeline.ledger import operations
from window_pipeline.ledger.firings import Firing
from window_pipeline.ledger.people import Person
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.approvers import TOKEN_VARIABLE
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
    person: Person | None = None
    """Set if they have proved who they are."""

    @staticmethod
    def of(person: Person, pipeline: Pipeline, clock: Clock, reason: str | None) -> Operator:
        operator = Operator(pipeline, clock, person.name, reason, person)
        operator.require_role(Role.OPERATOR, "change anything")
        return operator

    def require_role(self, needed: Role, to_do: str) -> None:
        """It binds only those who are proven. Others are trusted where no proof is needed."""
        if self.person is None:
            return
        role = self.person.role_under(self.pipeline.project.settings)
        if role is None or not role.covers(needed):
            raise NotAllowedError(f"{self.who} is no {needed.value}, and so may not {to_do}.")

    def require_proof_where_approvers_are(self, profile: Profile, to_do: str) -> None:
        """Or else an approver could ask under no name, and then approve what they had asked for."""
        if self.person is None and needs_approvers(profile):
            raise NotAllowedError(
                f"Files of {profile.id} need proven approvers, so whoever would {to_do} must be "
                f"proven too. Use the command with your token in {TOKEN_VARIABLE}, or the API with "
                "your own token."
            )

    def record(self, db: Connection, window_id: str, operation: str, **details: Any) -> None:
        operations.add(
            db,
            person_id=self.person.id if self.person else None,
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
        person_id = self.person.id if self.person else None
        operations.add_on_state(
            db, profile_key=profile_key, operation=operation, person_id=person_id, **entry
        )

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
