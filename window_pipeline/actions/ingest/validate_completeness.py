"""VALIDATE_COMPLETENESS: compare what a window received with what it should have."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from enum import auto
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import Field, NonNegativeInt, model_validator

from window_pipeline.channels.streams.database import Database
from window_pipeline.channels.streams.database_settings import parameters_of
from window_pipeline.config.action import Action, Link
from window_pipeline.config.base import Choice, Finding, Invalid, Model
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind, Project
from window_pipeline.config.spec import OnMismatch
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.states import InputState
from window_pipeline.records import totals
from window_pipeline.records.specs import has_control_record
from window_pipeline.runtime.action_type import ActionType, BlockedError, Outcome
from window_pipeline.runtime.plan import source_specs

if TYPE_CHECKING:
    from window_pipeline.ledger.inputs import Input
    from window_pipeline.runtime.step import Step

PARAMETERS = ("windowId", "profileId", "clientId", "opensAt", "closesAt", "closingDay")

_BRACED = re.compile(r"('?)\{\{?\s*(\w+)\s*\}\}?\1")


class SourceType(Choice):
    CONTROL_RECORD = auto()
    DATABASE_QUERY = auto()
    FIXED = auto()


class MismatchPolicy(Choice):
    BLOCK_AND_NOTIFY = auto()
    WARN_AND_CONTINUE = auto()
    FAIL_WINDOW = auto()


class ExpectedCountSource(Model):
    type: SourceType
    integration_id: str | None = None
    query: str | None = None
    fixed_count: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _keys_fit_the_type(self) -> Self:
        given = {
            "query": self.query,
            "fixedCount": self.fixed_count,
            "integrationId": self.integration_id,
        }
        needed, optional = {
            SourceType.CONTROL_RECORD: ((), ("integrationId",)),
            SourceType.DATABASE_QUERY: (("integrationId", "query"), ()),
            SourceType.FIXED: (("fixedCount",), ()),
        }[self.type]
        for key, value in given.items():
            if value is None and key in needed:
                raise Invalid(f"{self.type} needs {key!r}", "Add it")
            if value is not None and key not in (*needed, *optional):
                raise Invalid(f"{self.type} would ignore {key!r}", "Remove it", key)
        return self

    @property
    def statement(self) -> str:
        """The query, with `'{{windowId}}'` and the like turned into bound parameters too."""
        return _BRACED.sub(
            lambda found: f":{found[2]}" if found[2] in PARAMETERS else found[0], self.query or ""
        )


class Tolerance(Model):
    absolute_tolerance: NonNegativeInt = 0
    percent_tolerance: Annotated[Decimal, Field(ge=0, le=100)] = Decimal(0)

    def admits(self, expected: int, received: int) -> bool:
        is_near = abs(received - expected) <= self.absolute_tolerance
        return is_near or self.admits_share(Decimal(expected), Decimal(received))

    def admits_share(self, expected: Decimal, received: Decimal) -> bool:
        return abs(received - expected) * 100 <= abs(expected) * self.percent_tolerance


class ValidateCompleteness(ActionType):
    precedes_seal: ClassVar[bool] = True
    is_check: ClassVar[bool] = True

    expected_count_source: ExpectedCountSource
    tolerance: Tolerance = Field(default_factory=Tolerance)
    on_mismatch: MismatchPolicy = MismatchPolicy.BLOCK_AND_NOTIFY

    def calls(self) -> tuple[Link, ...]:
        name, path = (
            self.expected_count_source.integration_id,
            ("expectedCountSource", "integrationId"),
        )
        return (Link(name, integration_path=path),) if name else ()

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        kind = self.expected_count_source.type
        if kind is SourceType.DATABASE_QUERY:
            yield from (found.under("expectedCountSource") for found in self._check_query(project))
        if kind is SourceType.CONTROL_RECORD:
            yield from self._check_controls(profile, project)

    def run(self, step: Step) -> Outcome:
        from window_pipeline.ledger.inputs import INPUTS

        source = self.expected_count_source
        with step.pipeline.ledger.read() as db:
            taken = INPUTS.all(db, window_id=step.window.id, state=InputState.TAKEN)
        if source.type is SourceType.CONTROL_RECORD and source.integration_id:
            key = step.pipeline.ids.key(Kind.INTEGRATION, source.integration_id)
            taken = [item for item in taken if item.integration_key == key]
        received, expected = sum(item.received for item in taken), self._expected(step, taken)
        step.report(expected=expected, received=received)
        mismatch = self._mismatch(taken, expected, received, step.plan.sensitive_fields)
        if mismatch is None:
            return Outcome(received)
        if self.on_mismatch is MismatchPolicy.WARN_AND_CONTINUE:
            return Outcome(received, warning=mismatch)
        failure = (
            BlockedError if self.on_mismatch is MismatchPolicy.BLOCK_AND_NOTIFY else PipelineError
        )
        raise failure(
            f"{mismatch} Get what is missing and reprocess the window, or pass the check with "
            f"`reprocess --override {step.action.id} --reason ...`."
        )

    def _expected(self, step: Step, taken: Sequence[Input]) -> int | None:
        source = self.expected_count_source
        if source.type is SourceType.DATABASE_QUERY:
            return self._ask_database(step)
        if source.type is SourceType.FIXED:
            return source.fixed_count
        counts = [item.control_count for item in taken if item.control_count is not None]
        return sum(counts) if counts else None

    def _mismatch(
        self, taken: Sequence[Input], expected: int | None, received: int, sensitive: frozenset[str]
    ) -> str | None:
        uses_controls = self.expected_count_source.type is SourceType.CONTROL_RECORD
        stated = totals.add(item.control_totals for item in taken) if uses_controls else {}
        if expected is None and not stated:
            return f"Received {received:,} records, and no control record says how many to expect."
        if expected is not None and expected != received:
            # The records that the tolerance lets be missing take their amounts with them.
            is_admitted = self.tolerance.admits(expected, received)
            return None if is_admitted else f"Expected {expected:,} records, received {received:,}."
        found = totals.add(item.totals for item in taken)
        for field, amount in stated.items():
            if not self.tolerance.admits_share(amount, got := found.get(field, Decimal(0))):
                if field in sensitive:
                    return f"The control records' total of {field} is not that of the records."
                return f"The control records total {amount:,f} in {field}, the records {got:,f}."
        return None

    def _ask_database(self, step: Step) -> int:

        from window_pipeline.channels.streams.database_client import DatabaseChannel

        source, window, profile = self.expected_count_source, step.window, step.plan.profile
        day = window.closes_at.astimezone(profile.window.zone).date()
        values = (window.id, profile.id, profile.client_id, window.opens_at, window.closes_at, day)
        with step.pipeline.open(source.integration_id or "", DatabaseChannel) as database:
            return database.count(source.statement, dict(zip(PARAMETERS, values, strict=True)))

    def _check_query(self, project: Project) -> Iterator[Finding]:
        source = self.expected_count_source
        integration = project.integrations.get(source.integration_id or "")
        if integration and not isinstance(integration, Database):
            cause = f"{integration.id!r} is of type {integration.type}"
            yield Finding(("integrationId",), cause, "Name a DATABASE integration")
        for name in parameters_of(source.statement) + re.findall(r"\{\{\s*(\w+)", source.statement):
            if name not in PARAMETERS:
                yield Finding(
                    ("query",), f"{name!r} is not a parameter", choose_from(name, PARAMETERS)
                )

    def _check_controls(self, profile: Profile, project: Project) -> Iterator[Finding]:
        specs, path = source_specs(profile, project.specs), ("expectedCountSource", "type")
        if not any(map(has_control_record, specs)):
            cause = "no spec that this profile reads has a control record"
            yield Finding(path, cause, "Give one a `controlRecord`")
        is_lenient = (
            self.tolerance != Tolerance() or self.on_mismatch is MismatchPolicy.WARN_AND_CONTINUE
        )
        for spec in specs if is_lenient else ():
            if spec.control_record and spec.control_record.on_mismatch is OnMismatch.REFUSE:
                cause = f"spec {spec.id!r} refuses a file that disagrees, before this check sees it"
                remedy = "Set its `controlRecord.onMismatch: ACCEPT`"
                yield Finding(path, cause, remedy, is_warning=True)
