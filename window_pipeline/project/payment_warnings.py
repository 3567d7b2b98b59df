"""Warnings of profiles that are valid, and likely to pay twice or not at all."""

from __future__ import annotations

import re
from collections.abc import Iterator

from window_pipeline.channels.files import FileIntegration
from window_pipeline.config.action import Action, Condition, Link
from window_pipeline.config.base import Finding
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.config.spec import FieldType
from window_pipeline.config.window import Strategy
from window_pipeline.project.bank_warnings import risks_at_the_bank
from window_pipeline.records.specs import is_payment_output, output_currency, output_format
from window_pipeline.runtime.plan import event_fields


def risks_of(project: Project, profile: Profile) -> Iterator[Finding]:
    if risk := _differing_by_export(project, profile):
        yield Finding(("window",), *risk, is_warning=True)
    for index, action in enumerate(profile.actions):
        for link in action.config.destinations():
            path = ("actions", index, "config", *link.integration_path)
            if risk := _risk(project, profile, action, link):
                yield Finding(path, *risk, is_warning=True)
            if spec := project.specs.get(link.spec_id or ""):
                for risk in risks_at_the_bank(spec, event_fields(profile, project.specs)):
                    yield Finding(path, *risk, is_warning=True)


def _risk(project: Project, profile: Profile, action: Action, link: Link) -> tuple[str, str] | None:
    """The cause and the remedy."""
    live = [(other, to) for other in profile.live_actions for to in other.config.destinations()]
    if action not in profile.live_actions:
        return None if live else ("with this off, records are taken and go nowhere", "Enable it")
    if _feeds_own_inbox(project, profile, link):
        return "files go into this profile's own inbox", "Use another folder"
    payments = [
        (other, to)
        for other, to in live
        if to.integration_id == link.integration_id
        if (spec := project.specs.get(to.spec_id or "")) and is_payment_output(spec)
    ]
    if (action, link) not in payments:
        return None
    if risk := _unchecked_currency(project, profile, link):
        return risk
    first = payments[0][1]
    if first.spec_id != link.spec_id and not (first.filter and link.filter):
        return (
            f"each payment goes there as {first.spec_id!r}, and again as {link.spec_id!r}",
            "Use one spec, or routes whose filters exclude each other",
        )
    if action.sends_all and (payments[1:] or action.condition is not Condition.ON_CLOSING):
        return "this sends payments that may have been sent", "Remove `scope: ALL`"
    return None


def _differing_by_export(project: Project, profile: Profile) -> tuple[str, str] | None:
    """A time in a record is mostly that of its export, and a bank's formats number each anew."""
    rule = profile.window and profile.window.deduplication
    if not (rule and rule.is_on and rule.strategy is Strategy.PAYLOAD_HASH):
        return None
    links = (link for action in profile.live_actions for link in action.config.destinations())
    specs = (project.specs.get(link.spec_id or "") for link in links)
    if not any(spec and is_payment_output(spec) for spec in specs):
        return None
    for field in event_fields(profile, project.specs):
        if field.type is FieldType.DATETIME or field.name in ("traceNumber", "messageId"):
            return (
                f"duplicates are found by all fields, so a payment that comes again with another "
                f"{field.name!r} is paid again",
                "Under `deduplication`, set `strategy: FIELD_BASED` and the payment's id as "
                "`fields`",
            )
    return None


def _unchecked_currency(project: Project, profile: Profile, link: Link) -> tuple[str, str] | None:
    spec = project.specs[link.spec_id or ""]
    if (currency := output_currency(spec)) is None:
        return None
    code, name = currency
    for field in event_fields(profile, project.specs):
        is_checked = field.allowed_values == (code,) or field.name in (link.filter or "")
        if re.search("currency|ccy", field.name, re.IGNORECASE) and not is_checked:
            return (
                f"{output_format(spec)} pays {name}, whatever {field.name!r} says",
                f"Give that field `allowedValues: [{code}]`, or filter on it in a route",
            )
    return None


def _feeds_own_inbox(project: Project, profile: Profile, link: Link) -> bool:
    target = project.integrations.get(link.integration_id)
    if not (isinstance(target, FileIntegration) and target.has_outbox):
        return False
    outbox = target.model_copy(update={target.inbound_key: target.outbox}).inbox_location(
        project.root
    )
    sources = (project.integrations.get(source.integration_id) for source in profile.sources())
    return any(
        isinstance(source, FileIntegration)
        and source.has_inbox
        and source.inbox_location(project.root) == outbox
        for source in sources
    )
