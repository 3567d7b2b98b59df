"""Each originator's returns as a share of what it sent, beside the limits of the scheme."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

import pyarrow as pa

from window_pipeline.actions.answers.payment_rows import Scope
from window_pipeline.actions.answers.standing import Standing
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.project import Kind
from window_pipeline.ledger.returns import RETURN
from window_pipeline.records.contract import POSITION
from window_pipeline.records.formats.answers import COMPANY_ID, ReturnLimit
from window_pipeline.reports.as_json import Json
from window_pipeline.runtime.pipeline import Pipeline

PERIOD = timedelta(days=60)


@dataclass
class _Tally:
    """Both are by whether the payments are debits."""

    sent: Counter[bool] = field(default_factory=Counter)
    returned: dict[bool, list[set[str | None]]] = field(default_factory=lambda: defaultdict(list))
    """The reasons that each came back with."""


def return_rates(pipeline: Pipeline, scope: Scope, now: datetime) -> list[Json]:
    """Of the payments that were sent in the last 60 days. Without originators, by company id."""
    tallies: dict[tuple[str, str, Sequence[ReturnLimit]], _Tally] = defaultdict(_Tally)
    with pipeline.ledger.read() as db:
        for file in scope.files(db, pipeline):
            if not now - PERIOD <= (file.delivery.delivered_at or now) <= now:
                continue
            standing = Standing(db, file)
            whose = standing.payments[COMPANY_ID]
            if file.plan.profile.originators:
                whose = file.events(db, standing.payments[POSITION].to_numpy(), [ORIGINATOR])[
                    ORIGINATOR
                ]
            limits = file.answers.debit_return_limits if file.answers else ()
            profile_id = pipeline.ids.shown(Kind.PROFILE, file.window.profile_key)
            sent = pa.table({"whose": whose, "is_debit": standing.amounts < 0}).filter(
                standing.amounts != 0
            )
            for one in (
                sent.group_by(["whose", "is_debit"]).aggregate([([], "count_all")]).to_pylist()
            ):
                tallies[profile_id, one["whose"] or "", limits].sent[one["is_debit"]] += one[
                    "count_all"
                ]
            reasons: dict[int, set[str | None]] = defaultdict(set)
            for answer, rows in standing.returns():
                for row in range(rows.start, rows.stop) if answer.kind == RETURN else ():
                    reasons[row].add(answer.code)
            for row, codes in reasons.items():
                if amount := standing.amounts[row]:
                    tallies[profile_id, whose[row].as_py() or "", limits].returned[
                        bool(amount < 0)
                    ].append(codes)
    return [
        {
            "profileId": profile_id,
            "originator": whose_id or None,
            "credits": _rate(len(tally.returned[False]), tally.sent[False]),
            "debits": _rate(len(tally.returned[True]), tally.sent[True]),
            "limits": {limit.name: _beside(limit, tally) for limit in own_limits},
        }
        for (profile_id, whose_id, own_limits), tally in sorted(
            tallies.items(), key=lambda one: one[0][:2]
        )
        if scope.originator in (None, whose_id)
    ]


def _rate(returned: int, sent: int) -> Json:
    percent = f"{Decimal(100 * returned) / sent:.2f}" if sent else None
    return {"sent": sent, "returned": returned, "percent": percent}


def _beside(limit: ReturnLimit, tally: _Tally) -> Json:
    count = sum(
        not limit.codes or not codes.isdisjoint(limit.codes) for codes in tally.returned[True]
    )
    is_above = 100 * count > limit.percent * tally.sent[True]
    return _rate(count, tally.sent[True]) | {"limit": f"{limit.percent:.2f}", "isAbove": is_above}
