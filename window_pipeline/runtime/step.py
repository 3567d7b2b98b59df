"""What an action is given to work with."""

from __future__ import annotations

import logging
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.config.action import Action
from window_pipeline.config.environment import expanded
from window_pipeline.config.profile import Profile
from window_pipeline.errors import DEBUG_VARIABLE, PipelineError, explained
from window_pipeline.ledger.database import is_write
from window_pipeline.ledger.firing_models import Details
from window_pipeline.ledger.firings import FIRINGS, RESULTS
from window_pipeline.ledger.leases import Lease
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.runtime.action_type import Outcome, type_of
from window_pipeline.runtime.halts import require_not_halted
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock

Log = Callable[[int, str], None]
"""Takes a `logging` level and a message."""


@dataclass(frozen=True)
class StepRequest:
    """One attempt at one action, in a form that can cross to another process."""

    action: Action
    result_id: int
    lease: Lease
    clock: Clock


Performer = Callable[[Pipeline, StepRequest, Log], Outcome]


class Step:
    def __init__(self, pipeline: Pipeline, request: StepRequest, log: Log) -> None:
        self.pipeline = pipeline
        self.action = request.action
        self.clock = request.clock
        self.log = log
        self._lease = request.lease
        with pipeline.ledger.read() as db:
            self.result = RESULTS.get(db, request.result_id)
            self.firing = FIRINGS.get(db, self.result.firing_id)
            self.window = WINDOWS.get(db, self.firing.window_id)
            self.plan = pipeline.plan_of(db, self.window)
        self._unreachable_store: PipelineError | None = None
        try:
            pipeline.compare_with_bucket()
        except PipelineError as error:
            # A step that only tells of trouble must still run.
            self._unreachable_store = error

    def fence(self, db: Connection) -> None:
        """Raise if another worker has taken over from this one."""
        self._lease.fence(db)

    def permit(self, db: Connection) -> None:
        """The fence, for a write that commits to taking or sending: a halt refuses that too."""
        self.fence(db)
        require_not_halted(db, self.pipeline, self.window.profile_key)
        if self._unreachable_store:
            raise self._unreachable_store
        if is_write(db):
            self.pipeline.count_commit(db)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self.pipeline.ledger.write() as db:
            self.fence(db)
            yield db

    def report(self, **details: object) -> None:
        """Store JSON values with the result now, so that they stand even if the step fails."""
        self._change_details(lambda stored: stored.with_reported(details))

    def warn(self, text: str) -> None:
        """Add to the result's warning now, unless an earlier try has said the same."""
        if text not in (earlier := self.result.details.warning or ""):
            self._change_details(lambda old: replace(old, warning=f"{earlier} {text}".strip()))
        self.log(logging.WARNING, text)

    @property
    def done_parts(self) -> list[str]:
        """What earlier tries of this step have finished, such as the recipients notified."""
        return list(self.result.details.done_parts)

    def finish_part(self, part: str) -> None:
        self._change_details(lambda stored: replace(stored, done_parts=[*self.done_parts, part]))

    def _change_details(self, change: Callable[[Details], Details]) -> None:
        with self.write() as db:
            details = change(RESULTS.get(db, self.result.id).details)
            self.result = RESULTS.set(db, self.result.id, details=details)

    def placeholders(self, spec_id: str | None = None) -> dict[str, str]:
        return placeholders(self.plan.profile, self.window.id, self.window.closes_at, spec_id)


def placeholders(
    profile: Profile, window_id: str, close: datetime, spec_id: str | None
) -> dict[str, str]:
    year, month, day = close.astimezone(profile.window.zone).date().isoformat().split("-")
    names = {"profileId": profile.id, "windowId": window_id, "specId": spec_id or ""}
    return names | {"year": year, "month": month, "day": day}


def perform_here(pipeline: Pipeline, request: StepRequest, log: Log) -> Outcome:
    """Run the action in this process, where nothing can enforce its timeout."""
    try:
        settings = expanded(type_of(request.action), keep_unset=pipeline.is_dry_run)
        return settings.run(Step(pipeline, request, log))
    except PipelineError:
        raise
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            log(logging.ERROR, traceback.format_exc())
        raise explained(error) from error
