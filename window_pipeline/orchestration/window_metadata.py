"""What the ledger says of a window, as Dagster metadata. No record's value appears in it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from window_pipeline.config.action import Link
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import holds
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.firings import Firing, Result
from window_pipeline.ledger.journal import EntryKind
from window_pipeline.ledger.states import Status
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.reports import status
from window_pipeline.reports.as_json import shown_state
from window_pipeline.reports.problem_preview import first_notes
from window_pipeline.runtime import attempts
from window_pipeline.runtime.balance import Balance, Tally, balance_of, contents
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.review_link import review_link

Metadata = dict[str, Any]

ROWS = "dagster/partition_row_count"
PREVIEW_ROWS = 20


@dataclass(frozen=True)
class Facts:
    balance: Balance
    results: dict[str, Result]
    firing: Firing
    pipeline: Pipeline

    @staticmethod
    def read(pipeline: Pipeline, firing: Firing) -> Facts:
        with pipeline.ledger.read() as db:
            window = WINDOWS.get(db, firing.window_id)
            results = attempts.latest_results(db, firing)
            return Facts(balance_of(db, pipeline, window), results, firing, pipeline)


@dataclass(frozen=True)
class Verdict:
    passed: bool
    description: str
    severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR


def records(tally_name: str, facts: Facts) -> Metadata:
    tally = getattr(facts.balance, tally_name)
    if tally_name != "accepted":
        return _figures(tally) | (
            _preview(facts, tally_name, tally.records) if tally.records else {}
        )
    inputs = (
        {"name": one.name, "state": one.state.value}
        | {key: getattr(one, key) for key in ("received", "accepted", "rejected", "duplicates")}
        for one in facts.balance.inputs[-PREVIEW_ROWS:]
    )
    rest = _rest(facts, "more_inputs", len(facts.balance.inputs))
    return _figures(tally) | rest | _table("latest_inputs", inputs)


def noted(kind: EntryKind, facts: Facts) -> Metadata:
    entries = [one for one in facts.balance.entries if one.kind is kind]
    rows = (
        {"records": one.records, "why": one.why.value}
        | (
            {"falls due": str(one.due_on)}
            if one.due_on
            else {"who": one.who or "", "reason": one.reason or ""}
        )
        for one in entries[-PREVIEW_ROWS:]
    )
    rest = _rest(facts, "more_entries", len(entries))
    return _figures(getattr(facts.balance, kind.lower())) | rest | _table("entries", rows)


def delivery(link: Link, facts: Facts) -> Metadata | None:
    """Several steps may each send one destination a copy; the asset is all of their files."""
    lanes = [
        lane
        for lane in facts.balance.destinations
        if (lane.integration_id, lane.spec_id) == (link.integration_id, link.spec_id or "")
    ]
    if not lanes or any(lane.is_unfinished for lane in lanes):
        return None
    files = [
        {"name": sent.name, "records": sent.records, "sha256": sent.blob.sha256}
        for lane in lanes
        for sent in lane.deliveries
    ]
    count = lanes[-1].withheld.records
    withheld = _preview(facts, "withheld", count) if count else {}
    return _figures(lanes[-1].delivered) | {
        "window_pipeline/filtered": lanes[-1].filtered.records,
        "window_pipeline/withheld": lanes[-1].withheld.records,
        "window_pipeline/files": dg.MetadataValue.json(files),
        **withheld,
    }


def window(facts: Facts) -> Metadata:
    found, pipeline = facts.balance, facts.pipeline
    with pipeline.ledger.read() as db:
        problems, notices = status.problems_and_notices(db, pipeline, found)
        notes = [*problems, *notices, *status.remarks(db, found.window)]
        held = [file.id for file in holds.waiting(db, found.window.id)]
    # The UI breaks no word, so a digest would push all values out of sight. The check has it.
    for sent in found.deliveries:
        notes = [note.replace(sent.blob.sha256, "SHA256") for note in notes]
    if notes:
        notes.insert(0, "See this profile's asset attention for what to press.")
    page = review_link(pipeline.project.settings, held[0] if len(held) == 1 else None)
    tallies = ("received", "accepted", "rejected", "duplicates")
    shown = {
        "id": found.window.id,
        "state": found.window.state.value,
        **({"waits_for_approval": ", ".join(held)} if held else {}),
        **({"review_page": dg.MetadataValue.url(page)} if held and page else {}),
        **({"needs_attention": "\n".join(notes)} if notes else {}),
        "balance": _sums(found),
        **{name: getattr(found.without_carried_in(), name).records for name in tallies},
    }
    files = (_file(found, sent, held) for sent in found.deliveries[-PREVIEW_ROWS:])
    return (
        {f"window_pipeline/{name}": value for name, value in shown.items()}
        | _totals(found.accepted)
        | _rest(facts, "more_deliveries", len(found.deliveries))
        | _table("latest_deliveries", files)
    )


def balance(facts: Facts) -> Verdict:
    faults = [fault.text for fault in facts.balance.faults()]
    with facts.pipeline.ledger.read() as db:
        held = [file.id for file in holds.waiting(db, facts.balance.window.id)]
    if held and not faults:
        waits = f"Not sent until approved: {', '.join(held)}."
        return Verdict(False, f"{waits} {_sums(facts.balance)}", dg.AssetCheckSeverity.WARN)
    return Verdict(not faults, " ".join([*faults, _sums(facts.balance)]))


def clean_run(facts: Facts) -> Verdict:
    troubles = [
        f"{action_id}: {trouble}"
        for action_id, result in facts.results.items()
        if (trouble := result.error or result.details.warning)
    ]
    return Verdict(not troubles, "\n".join(troubles) or "All is well.", dg.AssetCheckSeverity.WARN)


def step(action_id: str, facts: Facts) -> Verdict | None:
    result = facts.results.get(action_id)
    if result is None or not result.status.is_final:
        return None
    if result.status.is_failure:
        return Verdict(False, result.error or "")
    if result.status is Status.SKIPPED:
        return Verdict(False, f"Skipped: {result.details.skipped}.", dg.AssetCheckSeverity.WARN)
    if warning := result.details.warning:
        return Verdict(False, warning, dg.AssetCheckSeverity.WARN)
    return Verdict(True, f"Passed, with {result.records:,} records.")


def _sums(found: Balance) -> str:
    noted = {
        "Fell due from earlier windows": found.carried_in,
        "Cancelled": found.cancelled,
        "Waiting": found.waiting,
        "Taken on by a later window": found.carried,
    }
    return (
        f"Received {found.received} = accepted {found.accepted.less(found.carried_in)} "
        f"+ rejected {found.rejected} + duplicates {found.duplicates}."
    ) + "".join(f" {name}: {tally}." for name, tally in noted.items() if tally)


def _file(found: Balance, sent: Delivery, held: Sequence[str]) -> dict[str, str | int]:
    """Without its id, which would make the table wider than the page."""
    state = shown_state(sent).value + " (held)" * (sent.id in held)
    return {
        "name": sent.name,
        "state": state,
        "records": contents(sent, found.accepted.sensitive),
    }


def _preview(facts: Facts, kind: str, count: int) -> Metadata:
    """Places and reasons only: in a shifted line, any field may hold a sensitive value."""
    try:
        notes = first_notes(facts.pipeline, facts.balance.window.id, kind, PREVIEW_ROWS)
    except PipelineError as error:
        # A preview must not hold up a delivery.
        return {f"window_pipeline/first_{kind}": str(error)}
    shown = _table(f"first_{kind}", (note | {"field": note["field"] or ""} for note in notes))
    return _rest(facts, f"more_{kind}", count) | shown


def _rest(facts: Facts, name: str, count: int) -> Metadata:
    """Where to find what a table of PREVIEW_ROWS leaves out."""
    if count <= PREVIEW_ROWS:
        return {}
    command = f"window-pipeline status {facts.balance.window.id} --all"
    return {f"window_pipeline/{name}": f"{PREVIEW_ROWS} of {count:,} are shown. For all: {command}"}


def _table(name: str, rows: Iterable[Mapping[str, Any]]) -> Metadata:
    """Not Markdown, which would read a file's name as markup."""
    records = [dg.TableRecord(dict(row)) for row in rows]
    return {f"window_pipeline/{name}": dg.MetadataValue.table(records)} if records else {}


def _figures(tally: Tally) -> Metadata:
    return {ROWS: tally.records, **_totals(tally)}


def _totals(tally: Tally) -> Metadata:
    # As text: a float would not be the amount.
    totals = tally.shown_totals.items()
    return {f"window_pipeline/total_{name}": f"{sum_:,f}" for name, sum_ in totals}
