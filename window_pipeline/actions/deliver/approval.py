"""The `approval` key: which deliveries wait for a person, and who is told."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field, model_validator

from window_pipeline.actions.notify.notify import Notify
from window_pipeline.config.action import Action, Link
from window_pipeline.config.base import Finding, Invalid, KeyPath, Model
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.config.spec_fields import FieldType
from window_pipeline.runtime.action_type import ActionType

Limit = Annotated[Decimal, Field(ge=0)]


class Approval(Model):
    """Without any of the four rules, every file waits."""

    approvers: Annotated[int, Field(ge=1, le=9)] | None = None
    """So many different, proven people must approve."""
    above: Limit | None = None
    daily_above: Limit | None = None
    on_account_change: bool = False
    on_new_payee_above: Limit | None = None
    field: str | None = None
    notify: Notify | None = None

    @property
    def limits(self) -> dict[str, Decimal]:
        """By their keys."""
        every = {
            "above": self.above,
            "dailyAbove": self.daily_above,
            "onNewPayeeAbove": self.on_new_payee_above,
        }
        return {key: limit for key, limit in every.items() if limit is not None}

    @property
    def looks_at_payees(self) -> bool:
        return self.on_account_change or self.on_new_payee_above is not None

    @property
    def is_always(self) -> bool:
        return not (self.limits or self.on_account_change)

    @model_validator(mode="before")
    @classmethod
    def _always(cls, value: Any) -> Any:
        if isinstance(value, dict | Approval):
            return value
        if str(value).strip().upper() not in ("ALWAYS", "TRUE"):
            raise Invalid("this is not a rule", "Write ALWAYS, or a limit such as {above: 25000}")
        return {}

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        from window_pipeline.runtime.plan import event_fields

        fields = event_fields(profile, project.specs)
        amounts = [field.name for field in fields if field.type is FieldType.AMOUNT]
        if self.field and not self.limits:
            yield Finding(("field",), "'field' goes with 'above'", "Add a limit, or remove it")
        elif self.field and self.field not in amounts:
            cause = f"the events have no AMOUNT field {self.field!r}"
            yield Finding(("field",), cause, choose_from(self.field, amounts, "Use ALWAYS"))
        elif self.limits and not amounts:
            cause = "the events have no AMOUNT field, so no total would ever be above this"
            yield Finding((min(self.limits),), cause, "Give one the type AMOUNT, or use ALWAYS")
        payee = profile.window.payee
        remedy = "Give the window `payee: {key: [FIELD], account: [FIELDS]}`"
        if self.on_account_change and not (payee and payee.account):
            yield Finding(("onAccountChange",), "no fields are named as the account", remedy)
        elif self.on_account_change and payee and set(payee.account) <= set(payee.key):
            cause = "the account is part of `payee.key`, so another account is another payee"
            yield Finding(("onAccountChange",), cause, "Take it out of the key")
        if self.on_new_payee_above is not None and not payee:
            yield Finding(("onNewPayeeAbove",), "no fields say who the payee is", remedy)
        if self.notify:
            yield from (one.under("notify") for one in self.notify.check(action, profile, project))


class Approvable(ActionType):
    """An action whose deliveries can be made to wait."""

    approval: Approval | None = None

    def approval_for(self, link: Link) -> Approval | None:
        return self.approval

    def approvals(self) -> dict[KeyPath, Approval]:
        return {("approval",): self.approval} if self.approval else {}

    def calls(self) -> tuple[Link, ...]:
        return tuple(
            Link(link.integration_id, integration_path=(*path, "notify", "integrationId"))
            for path, rule in self.approvals().items()
            for link in (rule.notify.calls() if rule.notify else ())
        )

    def captured_files(self, project: Project) -> dict[str, str]:
        notices = [rule.notify for rule in self.approvals().values() if rule.notify]
        return {name: text for one in notices for name, text in one.captured_files(project).items()}

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        for path, rule in self.approvals().items():
            yield from (finding.under(*path) for finding in rule.check(action, profile, project))


def approval_rules(profile: Profile) -> list[Approval]:
    return [
        rule
        for action in profile.live_actions
        if isinstance(action.config, Approvable)
        for rule in action.config.approvals().values()
    ]


def needs_approvers(profile: Profile) -> bool:
    return any(rule.approvers for rule in approval_rules(profile))
