"""TRANSFORM_AND_ROUTE: deliver the window's events to several destinations."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from enum import auto
from functools import partial
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from window_pipeline.actions.deliver.approval import Approval
from window_pipeline.actions.deliver.file_settings import RECORDS_PER_FILE
from window_pipeline.actions.deliver.sending import Sending
from window_pipeline.config.action import Action, Link
from window_pipeline.config.base import Choice, Finding, KeyPath, Model
from window_pipeline.config.environment import has_variable
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.errors import (
    HaltedError,
    InDoubtError,
    PipelineError,
    TimedOutError,
    TransientError,
)
from window_pipeline.records.expressions import ExpressionError
from window_pipeline.records.rules.conditions import compile_filter
from window_pipeline.runtime.action_type import Outcome
from window_pipeline.runtime.plan import event_fields

if TYPE_CHECKING:
    from window_pipeline.actions.deliver.outputs import Output
    from window_pipeline.runtime.pipeline import Pipeline
    from window_pipeline.runtime.plan import Plan
    from window_pipeline.runtime.step import Step

MAX_PARALLEL_ROUTES = 8


class FanOutStrategy(Choice):
    PARALLEL = auto()
    SEQUENTIAL = auto()
    BEST_EFFORT = auto()


class Route(Model):
    integration_id: str
    filter: str | None = None
    spec_id_override: str | None = None
    approval: Approval | None = None


class TransformAndRoute(Sending):
    spec_id: str
    routes: Annotated[tuple[Route, ...], Field(min_length=1)]
    fan_out_strategy: FanOutStrategy = FanOutStrategy.PARALLEL

    def destinations(self) -> tuple[Link, ...]:
        return tuple(
            Link(
                route.integration_id,
                route.spec_id_override or self.spec_id,
                route.filter,
                ("routes", index, "integrationId"),
                ("routes", index, "specIdOverride") if route.spec_id_override else ("specId",),
            )
            for index, route in enumerate(self.routes)
        )

    def approval_for(self, link: Link) -> Approval | None:
        return self.routes[self.destinations().index(link)].approval or self.approval

    def approvals(self) -> dict[KeyPath, Approval]:
        return super().approvals() | {
            ("routes", index, "approval"): route.approval
            for index, route in enumerate(self.routes)
            if route.approval
        }

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        yield from super().check(action, profile, project)
        for index, route in enumerate(self.routes):
            try:
                if route.filter and not has_variable(route.filter):
                    compile_filter(route.filter, event_fields(profile, project.specs))
            except ExpressionError as error:
                yield Finding(("routes", index, "filter"), error.cause, error.remedy)

    def spec_output(self, pipeline: Pipeline, plan: Plan, link: Link) -> Output:
        from window_pipeline.actions.deliver.outputs import spec_output

        return spec_output(pipeline, plan, link, RECORDS_PER_FILE)

    def run(self, step: Step) -> Outcome:
        """A route that has delivered finds nothing left to send, so a retry repeats no other."""
        from window_pipeline.actions.deliver.unrouted import tell_of_unrouted
        from window_pipeline.runtime.action_type import WaitingError

        links, follow = self.destinations(), partial(_follow, step, self)
        answers: list[Outcome | PipelineError] = []
        if self.fan_out_strategy is FanOutStrategy.SEQUENTIAL:
            for link in links:
                answers.append(follow(link))
                if isinstance(answers[-1], PipelineError):
                    break
        else:
            with ThreadPoolExecutor(1 if step.pipeline.is_dry_run else MAX_PARALLEL_ROUTES) as pool:
                answers += pool.map(follow, links)
        done = [answer for answer in answers if isinstance(answer, Outcome)]
        waits = [answer for answer in answers if isinstance(answer, WaitingError)]
        errors = [a for a in answers if isinstance(a, PipelineError) and a not in waits]
        step.report(delivered=[name for outcome in done for name in outcome.details["delivered"]])
        if halted := [error for error in errors if isinstance(error, HaltedError)]:
            raise halted[0]
        tell_of_unrouted(step)
        notes = [
            f"Route to {link.integration_id}: {note}"
            for link, answer in zip(links, answers, strict=False)
            if (note := answer.warning if isinstance(answer, Outcome) else answer)
        ]
        if errors and (failure := self._failure(step, errors, some_arrived=bool(done or waits))):
            raised = failure("\n".join(notes))
            if isinstance(raised, TransientError):
                pauses = [one.retry_after for one in errors if isinstance(one, TransientError)]
                raised.retry_after = max(pauses)
            raise raised
        if waits:
            raise WaitingError([held for wait in waits for held in wait.delivery_ids])
        records = sum(outcome.records for outcome in done)
        return Outcome(records, warning="\n".join(notes) or None, is_partial=bool(errors))

    def _failure(
        self, step: Step, errors: list[PipelineError], *, some_arrived: bool
    ) -> type[PipelineError] | None:
        has_tries_left = step.result.retry_count + 1 < step.action.retry_rule.max_attempts
        if has_tries_left and any(isinstance(error, TransientError) for error in errors):
            return TransientError
        if any(isinstance(error, InDoubtError) for error in errors):
            return InDoubtError
        is_enough = self.fan_out_strategy is FanOutStrategy.BEST_EFFORT and some_arrived
        if is_enough:
            return None
        timed_out = all(isinstance(error, TimedOutError) for error in errors)
        return TimedOutError if timed_out else PipelineError


def _follow(step: Step, settings: Sending, link: Link) -> Outcome | PipelineError:
    from window_pipeline.actions.deliver.prepare import deliver

    try:
        return deliver(step, link, settings.output_for(step.pipeline, step.plan, link))
    except PipelineError as error:
        return error
