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


class Approval(Model):
    above: Annotated[Decimal, Field(ge=0)] | None = None
    """Without it, every file waits."""
    field: str | None = None
    notify: Notify | None = None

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
        if self.field and self.above is None:
            yield Finding(("field",), "'field' goes with 'above'", "Add a limit, or remove it")
        elif self.field and self.field not in amounts:
            cause = f"the events have no AMOUNT field {self.field!r}"
            yield Finding(("field",), cause, choose_from(self.field, amounts, "Use ALWAYS"))
        elif self.above is not None and not amounts:
            cause = "the events have no AMOUNT field, so no total would ever be above this"
            yield Finding(("above",), cause, "Give one the type AMOUNT, or use ALWAYS")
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
