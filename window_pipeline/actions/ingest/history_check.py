"""For `validate`: whether today's specs can still be compared with what the profiles have taken."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.config.environment import expanded
from window_pipeline.config.problems import Problem
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind
from window_pipeline.ledger import windows
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan, source_specs


def incomparable_history(pipeline: Pipeline, now: datetime) -> Iterator[Problem]:
    for profile in pipeline.project.profiles.values():
        if profile.is_feed or not profile.window.deduplication.is_on:
            continue
        plan = Plan.of(pipeline.project, profile)
        with pipeline.ledger.read() as db:
            since, key = _reach(db, pipeline, profile, now), pipeline.key_of(profile)
            earlier = windows.closing_after(db, key, since) if since else []
            if not (since and any(_differs(pipeline.plan_of(db, one), plan) for one in earlier)):
                continue
            # Only now, since these load Arrow.
            from window_pipeline.actions.ingest.comparison import IncomparableError
            from window_pipeline.actions.ingest.lookback import Lookback, StoredHistory

            for spec in source_specs(profile, plan.specs):
                try:
                    StoredHistory(db, pipeline, Lookback(key, since), plan, expanded(spec))
                except IncomparableError as error:
                    yield pipeline.project.problem(Kind.SPEC, spec.id, error.cause, error.remedy)


def _reach(db: Connection, pipeline: Pipeline, profile: Profile, now: datetime) -> datetime | None:
    """Counted from the profile's latest window, since those after it may still be caught up."""
    key, lookback = pipeline.key_of(profile), profile.window.deduplication.lookback
    latest = WINDOWS.last(db, profile_key=key)
    if latest is None or lookback is None:
        return None
    return min(now, latest.closes_at) - lookback


def _differs(then: Plan, now: Plan) -> bool:
    rules = [plan.profile.window.deduplication for plan in (then, now)]
    return then.specs != now.specs or rules[0] != rules[1]
