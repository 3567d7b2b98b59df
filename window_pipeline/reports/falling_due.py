"""What waits, by the day on which it falls due."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.project import Kind
from window_pipeline.ledger import journal
from window_pipeline.ledger.journal import Entry, Why
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records.totals import net
from window_pipeline.runtime.balance import Tally
from window_pipeline.runtime.pipeline import Pipeline


@dataclass(frozen=True)
class Due:
    profile_id: str
    day: date
    why: Why
    tally: Tally


def falling_due(pipeline: Pipeline, whose: str | None = None) -> list[Due]:
    """The earliest first."""
    groups: dict[tuple[date, str, Why], list[Tally]] = defaultdict(list)
    with pipeline.ledger.read() as db:
        for entry in journal.still_waiting(db):
            sensitive = pipeline.plan_of(db, WINDOWS.get(db, entry.window_id)).sensitive_fields
            tally: Tally | None = Tally(entry.records, entry.totals, sensitive)
            if whose:
                tally = _share(pipeline, entry, sensitive, whose)
            if tally and entry.due_on:
                profile_id = pipeline.ids.shown(Kind.PROFILE, entry.profile_key)
                groups[entry.due_on, profile_id, entry.why].append(tally)
    return [
        Due(
            profile_id,
            day,
            why,
            Tally.of(
                frozenset().union(*(t.sensitive for t in own)), ((t.records, t.totals) for t in own)
            ),
        )
        for (day, profile_id, why), own in sorted(groups.items())
    ]


def _share(pipeline: Pipeline, entry: Entry, sensitive: frozenset[str], whose: str) -> Tally | None:
    from window_pipeline.records import segments
    from window_pipeline.runtime.originator_balances import shares_of

    amounts = tuple(net(entry.totals))
    batches = segments.read(pipeline.store.source(entry.blob), [ORIGINATOR, *amounts])
    own = (batch for batch in batches if ORIGINATOR in batch.schema.names)
    return shares_of(own, amounts, sensitive).get(whose)
