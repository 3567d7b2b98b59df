"""Which destinations a bank answers for, and which profiles read its statements."""

from __future__ import annotations

from collections.abc import Iterator

from sqlalchemy import Connection

from window_pipeline.config.action import Link
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.config.sending import AnswerRule
from window_pipeline.config.spec import FileSpec
from window_pipeline.ledger.deliveries import Dispatch
from window_pipeline.ledger.statements import STATEMENTS
from window_pipeline.records.specs import is_payment_output, may_be_statement, record_fields
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan, source_specs

_USUAL = AnswerRule()


def answer_rule(pipeline: Pipeline, plan: Plan, dispatch: Dispatch) -> AnswerRule:
    """It holds for the destination, whichever step sends there."""
    keys = dispatch.integration_key, dispatch.spec_key
    rules = (
        rule
        for action in plan.profile.live_actions
        if (rule := action.config.answer_rule())
        if keys in map(pipeline.keys_of, action.config.destinations())
    )
    return next(rules, _USUAL)


def has_payments(spec: FileSpec | None, rule: AnswerRule) -> bool:
    return spec is not None and (is_payment_output(spec) or rule.reference is not None)


def payment_links(project: Project, profile: Profile) -> Iterator[Link]:
    for action in profile.live_actions:
        for link in action.config.destinations():
            if has_payments(
                project.specs.get(link.spec_id or ""), action.config.answer_rule() or _USUAL
            ):
                yield link


def is_same_client(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one == other


def statement_readers(project: Project, client_id: str | None) -> dict[str, list[FileSpec]]:
    """The profiles whose statements may hold this client's payments, with those specs."""
    return {
        profile.id: specs
        for profile in project.profiles.values()
        if is_same_client(profile.client_id, client_id) and any(profile.sources())
        if (specs := list(filter(may_be_statement, source_specs(profile, project.specs))))
    }


def expects_statements(db: Connection, project: Project, client_id: str | None) -> bool:
    """A spec that takes payments as well does not count, until a statement has come."""
    specs = [spec for own in statement_readers(project, client_id).values() for spec in own]
    if any("executionDate" not in {one.column for one in record_fields(spec)} for spec in specs):
        return True
    return bool(specs and STATEMENTS.last(db))
