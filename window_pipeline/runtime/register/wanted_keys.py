"""The keys that the register is kept for. Any other gets its files when an ingest first uses it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection

from window_pipeline.ledger import register
from window_pipeline.ledger.register import SENT, Series
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records.contract import TRACE
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.records.formats import FORMATS
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import former_and_present_names, source_specs

REFERENCE = Key((TRACE,))
"""A trace number or an end-to-end id, in the manifests."""


def keys_of(
    db: Connection, pipeline: Pipeline, window: WindowRow
) -> Iterator[tuple[Series[Any], Key]]:
    plan = pipeline.plan_of(db, window)
    rule, payee = plan.profile.window.deduplication, plan.profile.window.payee
    events = register.records_of(window.profile_key, SegmentKind.EVENTS)
    # `trace` asks for one field, under every name that it has had, among all that was received.
    plans = pipeline.plans_of(db, window.profile_key)
    traced = [*rule.fields, *(payee.key if payee else ())]
    for name in dict.fromkeys(n for one in traced for n in former_and_present_names(plans, one)):
        for kind in SegmentKind:
            yield register.records_of(window.profile_key, kind), Key((name,))
    for columns in (plan.profile.key_fields, payee.key if payee else ()):
        if len(columns) > 1:
            yield events, Key(columns)
    if rule.is_on and rule.lookback and not rule.fields:
        for spec in source_specs(plan.profile, plan.specs):
            yield events, Key(tuple(field.name for field in plan.fields_read_with(spec)))
    if _reads_answers(pipeline):
        yield SENT, REFERENCE


def _reads_answers(pipeline: Pipeline) -> bool:
    project = pipeline.project
    return any(
        FORMATS[project.specs[link.spec_id].format].answers
        for profile in project.profiles.values()
        for link in profile.sources()
        if link.spec_id and link.spec_id in project.specs
    )
