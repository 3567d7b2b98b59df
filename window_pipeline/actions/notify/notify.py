"""NOTIFY: tell people, at least once."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import auto
from functools import partial
from typing import TYPE_CHECKING, cast

from pydantic import field_validator

from window_pipeline.actions.notify import handlebars, templates
from window_pipeline.actions.notify.template_variables import (
    Variables,
    basic,
    example_variables,
    idempotency_key,
    variables_by_originator,
    variables_of,
)
from window_pipeline.channels.messages import (
    Message,
    MessageIntegration,
    Messenger,
    Piece,
    Severity,
)
from window_pipeline.channels.messages.webhooks import Webhook
from window_pipeline.channels.net.urls import URL_REMEDY, is_url, looks_secret
from window_pipeline.config.action import Action, Link
from window_pipeline.config.base import Choice, Finding, Invalid
from window_pipeline.config.environment import expand, has_variable
from window_pipeline.config.integration import Integration
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind, Project
from window_pipeline.errors import PipelineError, TimedOutError, TransientError
from window_pipeline.runtime.action_type import ActionType, Outcome
from window_pipeline.runtime.shown import Shown

if TYPE_CHECKING:
    from window_pipeline.runtime.step import Step

MAX_SECONDS_EACH = 30.0
OWN_ADDRESS = "{email}"


class NotificationChannel(Choice):
    EMAIL = auto()
    SLACK = auto()
    PAGERDUTY = auto()
    WEBHOOK = auto()
    MS_TEAMS = auto()


@dataclass(frozen=True, repr=False)
class _Recipient:
    address: str
    name: str
    """Safe to show."""
    part: str
    """Safe to store."""
    whose: str
    """The originator that its message is about, if any."""


class Notify(ActionType):
    channel: NotificationChannel
    template: str
    recipients: tuple[str, ...] = ()
    severity: Severity = Severity.INFO
    integration_id: str | None = None
    per_originator: bool = False
    """One message for each, with its own figures. The recipient `{email}` is its address."""

    @field_validator("recipients", mode="before")
    @classmethod
    def _refuse_text_unquoted(cls, value: object) -> object:
        """The usual message would repeat the value, which may be a secret URL."""
        if isinstance(value, str):
            raise Invalid("'recipients' must be a list", "Put it in [ ], even if there is only one")
        return value

    def calls(self) -> tuple[Link, ...]:
        return (Link(self.integration_id),) if self.integration_id else ()

    def captured_files(self, project: Project) -> dict[str, str]:
        return templates.captured(self.template, project)

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        example = example_variables(profile, project)
        if self.per_originator:
            example["originator"] = dict.fromkeys(("id", "companyName"), "text")
        yield from self._check_originators(profile)
        check_text = partial(handlebars.check, example=example)
        yield from templates.findings("template", self.template, project, check_text)
        is_webhook = self.channel is NotificationChannel.WEBHOOK
        if not self.recipients and (is_webhook or self.channel is NotificationChannel.EMAIL):
            yield Finding(("recipients",), f"{self.channel} needs 'recipients'", "List one or more")
        elif is_webhook:
            yield from self._check_webhooks()
        else:
            yield from self._check_integration(profile, project)

    def run(self, step: Step) -> Outcome:
        pipeline = step.pipeline
        every = variables_by_originator(step) if self.per_originator else {"": variables_of(step)}
        messages = {whose: self._message(step, whose, own) for whose, own in every.items()}
        if not (messages := {whose: one for whose, one in messages.items() if one.text()}):
            step.log(logging.INFO, f"{step.action.id}: the message is empty, so none is sent.")
            return Outcome(details={"messages": 0})
        integration = self._integration(step)
        recipients = [
            one for whose in messages for one in self._recipients(step, integration, whose)
        ]
        waiting = [one for one in recipients if one.part not in step.done_parts]
        # Each has a share of the action's time, so one that hangs leaves time for the rest.
        shares = min(len(waiting), len(self.recipients) or 1) + 1
        seconds = min(MAX_SECONDS_EACH, step.action.timeout_ms / 1000 / shares)
        failures: dict[str, PipelineError] = {}
        with (
            pipeline.open(integration.id, Messenger)
            if integration
            else Webhook(pipeline.project.root)
        ) as messenger:
            for recipient in waiting:
                message = messages[recipient.whose]
                try:
                    if integration and (remedy := integration.recipient_fault(recipient.address)):
                        raise PipelineError(f"{integration.id!r} cannot reach it. {remedy}")
                    if pipeline.is_dry_run:
                        title = f"{self.channel} message to {recipient.name}"
                        pipeline.show(
                            Shown.MESSAGE, title, messenger.preview(message, recipient.address)
                        )
                    else:
                        messenger.send(message, recipient.address, seconds)
                except PipelineError as error:
                    failures[recipient.name] = error
                else:
                    step.finish_part(recipient.part)
        if failures:
            raise _combined(failures, len(recipients))
        return Outcome(details={"messages": len(recipients)})

    @property
    def _integration_type(self) -> str:
        return "SMTP" if self.channel is NotificationChannel.EMAIL else self.channel.value

    def _only_integration(self, profile: Profile, project: Project) -> str:
        kind, listed = self._integration_type, profile.integrations
        found = [
            name
            for name, integration in project.integrations.items()
            if integration.type == kind and _belongs_to(profile, integration)
        ]
        if not found:
            remedy = (
                "Add one under integrations/" if listed is None else "List one in `integrations`"
            )
            raise Invalid(f"the profile has no {kind} integration", remedy, "channel")
        if len(found) > 1:
            cause = f"the profile has several {kind} integrations: {', '.join(found)}"
            raise Invalid(cause, "Name one in `integrationId`", "channel")
        return found[0]

    def _check_integration(self, profile: Profile, project: Project) -> Iterator[Finding]:
        try:
            name = self.integration_id or self._only_integration(profile, project)
        except Invalid as error:
            defined = (name for kind, name in project.places if kind is Kind.INTEGRATION)
            # An integration whose own fault is reported already may be the one that is meant.
            if all(name in project.integrations for name in defined):
                yield error.finding
            return
        if (integration := project.integrations.get(name)) is None:
            return
        kind = self._integration_type
        if not (integration.type == kind and isinstance(integration, MessageIntegration)):
            cause = f"integration {name!r} is of type {integration.type}"
            yield Finding(("integrationId",), cause, f"{self.channel} needs one of type {kind}")
            return
        for index, recipient in enumerate(self.recipients or ("",)):
            if "://" in recipient:
                remedy = "Name the recipient, and keep a webhook's URL in `credentialRef`"
                yield Finding(("recipients", index), "this cannot be a URL", remedy)
            elif recipient == OWN_ADDRESS:
                continue
            elif not has_variable(recipient) and (fault := integration.recipient_fault(recipient)):
                cause = f"integration {name!r} cannot reach {recipient!r}"
                yield Finding(("recipients", index), cause, fault)

    def _check_originators(self, profile: Profile) -> Iterator[Finding]:
        if self.per_originator and not profile.originators:
            yield Finding(("perOriginator",), "the profile has no `originators`", "Remove it")
        if OWN_ADDRESS not in self.recipients:
            return
        lacking = [row.id for row in profile.originators_by_id.values() if not row.email]
        if not (self.per_originator and self.channel is NotificationChannel.EMAIL):
            cause = f"{OWN_ADDRESS} goes with the channel EMAIL and with `perOriginator`"
            yield Finding(("recipients",), cause, "Set both, or write an address")
        elif lacking:
            cause = f"{len(lacking):,} originators, such as {lacking[0]}, have no email"
            yield Finding(
                ("recipients",), cause, "Fill in that column, or they are not told", is_warning=True
            )

    def _check_webhooks(self) -> Iterator[Finding]:
        if self.integration_id:
            cause = "WEBHOOK uses no integration"
            yield Finding(("integrationId",), cause, "Remove it, or use INVOKE_EXTERNAL")
        for index, url in enumerate(self.recipients):
            if has_variable(url):
                continue
            if not is_url(url):
                yield Finding(("recipients", index), "this is not an HTTP address", URL_REMEDY)
            elif looks_secret(url):
                cause = "this URL seems to hold a secret, and each window stores it in the ledger"
                remedy = "Put it in an environment variable, and write ${NAME} here"
                yield Finding(("recipients", index), cause, remedy, is_warning=True)

    def _message(self, step: Step, whose: str, variables: Variables) -> Message:
        parts = handlebars.render(templates.source_of(self.template, step.plan.files), variables)
        return Message(
            [Piece(str(part), isinstance(part, handlebars.Value)) for part in parts],
            self.severity,
            basic(variables),
            step.action.id,
            idempotency_key(step, *filter(None, [whose])),
            step.firing.fired_at,
        )

    def _integration(self, step: Step) -> MessageIntegration | None:
        if self.channel is NotificationChannel.WEBHOOK:
            return None
        pipeline = step.pipeline
        profile = pipeline.profile_of(step.window) or step.plan.profile
        remedy = "then reprocess the window with --latest-config"
        try:
            name = self.integration_id or self._only_integration(profile, pipeline.project)
        except Invalid as error:
            raise PipelineError(f"Nobody was told, because {error}, {remedy}.") from None
        integration, kind = pipeline.integration(name), self._integration_type
        if not (integration.type == kind and isinstance(integration, MessageIntegration)):
            raise PipelineError(
                f"Integration {name!r} is no longer {kind}. Name another, {remedy}."
            )
        return integration

    def _recipients(
        self, step: Step, integration: MessageIntegration | None, whose: str
    ) -> list[_Recipient]:
        """One for each route. They are shown and stored as typed, with `${NAME}` unexpanded."""
        as_typed = cast(Notify, step.action.config).recipients or ("",)
        routes: dict[str, _Recipient] = {}
        pairs = zip(as_typed, self.recipients or ("",), strict=True)
        for number, (typed, address) in enumerate(pairs, 1):
            if typed == OWN_ADDRESS:
                if not (address := expand(step.plan.profile.originators_by_id[whose].email or "")):
                    continue
                name = whose
            else:
                name = (typed or integration.id) if integration else f"webhook {number}"
            part = hashlib.sha256((whose + typed).encode()).hexdigest()[:16]
            route = integration.route_of(address) if integration else address
            routes.setdefault(route, _Recipient(address, name, part, whose))
        return list(routes.values())


def _belongs_to(profile: Profile, integration: Integration) -> bool:
    """A profile that lists no integrations has all that are not another client's."""
    if profile.integrations is not None:
        return integration.id in profile.integrations
    clients = {profile.client_id, integration.client_id} - {None}
    return len(clients) < 2


def _combined(failures: Mapping[str, PipelineError], total: int) -> PipelineError:
    """One error for all. It is retried if any of them may pass."""
    names: dict[str, list[str]] = {}
    for name, error in failures.items():
        names.setdefault(str(error), []).append(name)
    text = f"{len(failures)} of {total} messages failed. " + " ".join(
        f"For {', '.join(those)}: {cause}" for cause, those in names.items()
    )
    passing = [error for error in failures.values() if isinstance(error, TransientError)]
    if not passing:
        return PipelineError(text)
    timed_out = all(isinstance(error, TimedOutError) for error in failures.values())
    combined = TimedOutError(text) if timed_out else TransientError(text)
    combined.retry_after = max(error.retry_after for error in passing)
    return combined
