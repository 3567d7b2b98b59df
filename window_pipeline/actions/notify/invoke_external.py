"""INVOKE_EXTERNAL: call an HTTP endpoint or a Lambda function. The chain does the retrying."""

from __future__ import annotations

from collections.abc import Iterator
from enum import auto
from functools import partial
from typing import TYPE_CHECKING, Annotated, cast

from pydantic import Field

from window_pipeline.actions.notify import templates
from window_pipeline.actions.notify.request_templates import (
    check_json,
    check_path,
    render_json,
    render_path,
    shown_path,
)
from window_pipeline.actions.notify.template_variables import (
    example_variables,
    idempotency_key,
    variables_of,
)
from window_pipeline.channels.calls import Call, CallableIntegration, Callee
from window_pipeline.channels.streams.rest_api import RestApi
from window_pipeline.config.action import Action, Link, Milliseconds, Retry
from window_pipeline.config.base import Choice, Finding, Invalid
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.errors import PipelineError
from window_pipeline.runtime.action_type import ActionType, Outcome
from window_pipeline.runtime.shown import Shown

if TYPE_CHECKING:
    from window_pipeline.runtime.step import Step

StatusCode = Annotated[int, Field(ge=200, le=599)]


class HttpMethod(Choice):
    GET = auto()
    POST = auto()
    PUT = auto()
    PATCH = auto()
    DELETE = auto()


class InvokeExternal(ActionType):
    integration_id: str
    method: HttpMethod = HttpMethod.POST
    path_template: str | None = None
    body_template: str | None = None
    expected_status_codes: tuple[StatusCode, ...] = (200, 201, 202)
    retry: Retry | None = None
    timeout_ms: Milliseconds | None = None
    """None is the integration's, which is 30 seconds unless it says otherwise."""

    def calls(self) -> tuple[Link, ...]:
        return (Link(self.integration_id),)

    def own_retry(self) -> Retry | None:
        return self.retry

    def captured_files(self, project: Project) -> dict[str, str]:
        return templates.captured(self.body_template, project)

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        example = example_variables(profile, project)
        try:
            check_path(self.path_template or "", example)
        except Invalid as error:
            yield error.finding.under("pathTemplate")
        if self.body_template is not None:
            check_body = partial(check_json, example=example)
            yield from templates.findings("bodyTemplate", self.body_template, project, check_body)
            if self.method is HttpMethod.GET:
                yield Finding(("bodyTemplate",), "GET has no body", "Remove it, or use POST")
        if not self.expected_status_codes:
            yield Finding(("expectedStatusCodes",), "no answer would do", "List one or more")
        if self.retry and action.retry:
            yield Finding(("retry",), "the action has a 'retry' of its own too", "Keep one of them")
        yield from self._check_integration(action, project)

    def run(self, step: Step) -> Outcome:
        pipeline, variables = step.pipeline, variables_of(step)
        integration = pipeline.integration(self.integration_id)
        if not isinstance(integration, CallableIntegration):
            raise PipelineError(
                f"Integration {integration.id!r} is now of type {integration.type}, which cannot "
                "be called. Name another, then reprocess the window with --latest-config."
            )
        source = self.body_template and templates.source_of(self.body_template, step.plan.files)
        call = Call(
            self.method.value,
            render_path(self.path_template or "", variables),
            render_json(source, variables) if source else None,
            idempotency_key(step),
            self.expected_status_codes,
            self.timeout_ms or integration.timeout_ms,
        )
        as_typed = cast(InvokeExternal, step.action.config).path_template or ""
        request = f"{call.method} {shown_path(as_typed, variables)}".rstrip()
        if pipeline.is_dry_run:
            title = f"{request} to {integration.id} (Idempotency-Key {call.idempotency_key})"
            pipeline.show(Shown.CALL, title, call.body or b"")
            return Outcome()
        step.report(request=request, idempotencyKey=call.idempotency_key)
        with pipeline.open(self.integration_id, Callee) as callee:
            return Outcome(details={"statusCode": callee.call(call)})

    def _check_integration(self, action: Action, project: Project) -> Iterator[Finding]:
        name = self.integration_id
        if (integration := project.integrations.get(name)) is None:
            return
        if not isinstance(integration, CallableIntegration):
            cause = f"integration {name!r} is of type {integration.type}, which cannot be called"
            yield Finding(("integrationId",), cause, "Use a REST_API or a LAMBDA")
        elif integration.needs_path and self.path_template is None:
            yield Finding((), "'pathTemplate' is missing", "Add one, such as /batches/{windowId}")
        own_retry = self.retry or action.retry
        if isinstance(integration, RestApi) and integration.retry and not own_retry:
            cause = f"this call is not retried by the `retry` of {name!r}, but by the default"
            yield Finding(("integrationId",), cause, "Give the action a `retry`", is_warning=True)
