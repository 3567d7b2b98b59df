"""A profile's delivered payments, beside those that are settled, returned and outstanding."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

from sqlalchemy import Connection, select

from window_pipeline.ledger import schema, settlements
from window_pipeline.ledger.attention import ITEMS, AttentionKind
from window_pipeline.ledger.settlements import Figures
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.runtime.attention import of_answers
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan


@dataclass(frozen=True)
class ProfileSettlement:
    delivered: int
    figures: Figures
    faults: list[str]
    """Why its check fails."""


def settlement_of(db: Connection, pipeline: Pipeline, profile_id: str) -> ProfileSettlement:
    """From the ledger alone. What was delivered is counted as each file was made."""
    profile = pipeline.project.profiles[profile_id]
    key, sent, known = pipeline.key_of(profile), schema.deliveries.c, schema.settlements.c
    query = (
        select(sent.id, sent.records, sent.written, known.figures)
        .join_from(schema.deliveries, schema.settlements, sent.id == known.id)
        .join(schema.windows, schema.windows.c.id == sent.window_id)
        .where(schema.windows.c.profile_key == key, sent.state == DeliveryState.DELIVERED)
    )
    rows = [row for row in db.execute(query) if row.figures]
    faults = [
        (
            f"{row.id}: what was delivered is not what is settled, returned and outstanding. "
            "Run: window-pipeline audit"
        )
        for row in rows
        if any(
            sum(Decimal(one[name]) for one in row.figures.values()) != total
            for name, total in {"records": row.records, **row.written}.items()
        )
    ]
    for kind in (AttentionKind.FILE_REJECTED, *of_answers.KINDS):
        faults += [
            one.item.message
            for one in ITEMS.all(db, kind=kind.value, profile_key=key, dismissed_at=None)
        ]
    figures, plan = (
        settlements.added(row.figures for row in rows),
        Plan(profile, pipeline.project.specs, {}),
    )
    if not plan.sensitive_fields.isdisjoint(plan.amount_fields):
        figures = {name: {"records": one["records"]} for name, one in figures.items()}
    return ProfileSettlement(sum(row.records for row in rows), figures, faults)
