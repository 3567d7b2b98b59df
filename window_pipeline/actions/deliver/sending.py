"""The keys that EVENTS_TO_FILE and TRANSFORM_AND_ROUTE share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from window_pipeline.actions.deliver.approval import Approvable
from window_pipeline.config.action import Action, Link
from window_pipeline.config.base import Finding
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.config.sending import HoldUntil
from window_pipeline.config.spec_fields import FieldType
from window_pipeline.runtime.plan import Plan, event_fields

if TYPE_CHECKING:
    from window_pipeline.actions.deliver.outputs import Output
    from window_pipeline.runtime.pipeline import Pipeline


class Sending(Approvable):
    hold_until: HoldUntil | None = None
    separate_debits: bool = False
    """Whether credits and debits go in files of their own."""
    max_file_total: Annotated[Decimal, Field(gt=0, lt=10**15)] | None = None
    """Credits and debits count alike. A record above it is withheld."""

    @abstractmethod
    def output_for(self, pipeline: Pipeline, plan: Plan, link: Link) -> Output: ...

    def hold_rule(self) -> HoldUntil | None:
        return self.hold_until

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        yield from super().check(action, profile, project)
        fields = event_fields(profile, project.specs)
        dates = [field.name for field in fields if field.type is FieldType.DATE]
        if self.hold_until and (name := self.hold_until.field) not in dates:
            remedy = choose_from(name, dates, "Give one the type DATE")
            yield Finding(("holdUntil", "field"), f"the events have no DATE field {name!r}", remedy)
        asked = {"separateDebits": self.separate_debits, "maxFileTotal": self.max_file_total}
        for key, value in asked.items():
            if value and not any(field.type is FieldType.AMOUNT for field in fields):
                yield Finding((key,), "the events have no AMOUNT field", "Give one that type")
