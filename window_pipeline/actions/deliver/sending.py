"""The keys that EVENTS_TO_FILE and TRANSFORM_AND_ROUTE share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from window_pipeline.actions.deliver.approval import Approvable
from window_pipeline.config.action import Action, Link
from window_pipeline.config.base import Finding
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.config.sending import AnswerRule, HoldUntil
from window_pipeline.config.spec import FileSpec
from window_pipeline.config.spec_fields import FieldType
from window_pipeline.records.specs import record_fields
from window_pipeline.runtime.plan import Plan, event_fields, source_specs

if TYPE_CHECKING:
    from window_pipeline.actions.deliver.outputs import Output
    from window_pipeline.runtime.pipeline import Pipeline


class Sending(Approvable):
    hold_until: HoldUntil | None = None
    answers: AnswerRule | None = None
    separate_debits: bool = False
    """Whether credits and debits go in files of their own."""
    max_file_total: Annotated[Decimal, Field(gt=0, lt=10**15)] | None = None
    """Credits and debits count alike. A record above it is withheld."""

    @abstractmethod
    def spec_output(self, pipeline: Pipeline, plan: Plan, link: Link) -> Output: ...

    def output_for(self, pipeline: Pipeline, plan: Plan, link: Link) -> Output:
        output = self.spec_output(pipeline, plan, link)
        return replace(output, separates_debits=self.separate_debits, max_total=self.max_file_total)

    def hold_rule(self) -> HoldUntil | None:
        return self.hold_until

    def answer_rule(self) -> AnswerRule | None:
        return self.answers

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        yield from super().check(action, profile, project)
        fields = event_fields(profile, project.specs)
        dates = [field.name for field in fields if field.type is FieldType.DATE]
        if self.hold_until and (name := self.hold_until.field) not in dates:
            remedy = choose_from(name, dates, "Give one the type DATE")
            yield Finding(("holdUntil", "field"), f"the events have no DATE field {name!r}", remedy)
        elif self.hold_until:
            yield from _layouts_without(self.hold_until.field, source_specs(profile, project.specs))
        reference, names = self.answers and self.answers.reference, [one.name for one in fields]
        if reference and reference not in names:
            cause = f"the events have no field {reference!r}"
            yield Finding(("answers", "reference"), cause, choose_from(reference, names))
        asked = {
            "separateDebits": self.separate_debits,
            "maxFileTotal": self.max_file_total,
            "answers": reference,
        }
        for key, value in asked.items():
            if value and not any(field.type is FieldType.AMOUNT for field in fields):
                yield Finding((key,), "the events have no AMOUNT field", "Give one that type")


def _layouts_without(name: str, specs: Sequence[FileSpec]) -> Iterator[Finding]:
    """Their records would pass for undated, and go at once."""
    dates = {s.id: {f.name for f in record_fields(s) if f.type is FieldType.DATE} for s in specs}
    usual = {one for own in dates.values() if name in own for one in own}
    for spec in (one for one in specs if name not in dates[one.id]):
        if any(field.name == name for field in record_fields(spec)):
            cause = f"in spec {spec.id!r}, {name!r} is not a DATE"
            yield Finding(("holdUntil", "field"), cause, "Give it that type")
        elif others := dates[spec.id] - usual:
            cause = f"spec {spec.id!r} has the date {min(others)!r} and no {name!r}"
            remedy = f"Call it {name!r}. If it means something else, make it a STRING"
            yield Finding(("holdUntil", "field"), cause, remedy)
