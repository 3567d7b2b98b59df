"""Recomputes the ledger's figures and hashes from what is stored. It changes nothing."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.ledger import counters, firings, pruned, windows
from window_pipeline.ledger.blobs import packing
from window_pipeline.ledger.blobs.disk import Blob, BlobChangedError, BlobMissingError
from window_pipeline.ledger.chain import LINKS, signer_of
from window_pipeline.ledger.decisions import DECLINED_INPUTS
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.pruned import PRUNED
from window_pipeline.ledger.states import Status
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.reports.audit_answers import answer_faults
from window_pipeline.reports.audit_chain import chain_faults
from window_pipeline.reports.audit_counts import Recount, differing
from window_pipeline.reports.audit_register import register_faults
from window_pipeline.runtime import declines, window_lifecycle
from window_pipeline.runtime.attention.survey import survey
from window_pipeline.runtime.balance import Balance, FaultKind, balance_of
from window_pipeline.runtime.pipeline import Pipeline


@dataclass(frozen=True)
class AuditFinding:
    window_id: str | None
    kind: str
    """MISSING, ALTERED or PENDING."""
    message: str


@dataclass
class Audit:
    windows: int = 0
    pruned_windows: int = 0
    files: int = 0
    records: int = 0
    findings: list[AuditFinding] = field(default_factory=list)
    head: str | None = None
    """Of the chain."""
    public_key: str | None = None


def audit_state(pipeline: Pipeline, kept_heads: Sequence[str] = ()) -> Audit:
    """Each window is read as of one moment, so work may go on meanwhile."""
    survey(pipeline)
    report = Audit()
    with pipeline.ledger.read() as db:
        window_ids = [window.id for window in WINDOWS.all(db)]
        latest = INPUTS.last(db)
        if latest and latest.id > counters.values(db).get("inputs", 0):
            message = "The counter of inputs is behind the inputs that it has numbered."
            report.findings.append(AuditFinding(None, "ALTERED", message))
        faults = chain_faults(db, kept_heads)
        report.findings += [AuditFinding(window_id, "ALTERED", text) for window_id, text in faults]
        last, signer = LINKS.last(db), signer_of(db)
        report.head, report.public_key = (
            last.head if last else None,
            signer.public if signer else None,
        )
    for window_id in window_ids:
        with pipeline.ledger.read() as db:
            found = _of_window(db, pipeline, WINDOWS.get(db, window_id), report)
            report.findings += [AuditFinding(window_id, kind, message) for kind, message in found]
    report.findings += [AuditFinding(None, "ALTERED", text) for text in register_faults(pipeline)]
    return report


def _of_window(
    db: Connection, pipeline: Pipeline, window: WindowRow, report: Audit
) -> Iterator[tuple[str, str]]:
    is_pruned = PRUNED.last(db, id=window.id) is not None
    report.windows += not is_pruned
    report.pruned_windows += is_pruned
    if hashlib.sha256(windows.read_plan(db, window.plan).encode()).hexdigest() != window.plan:
        yield "ALTERED", "The actions and specs that it ran by do not have their hash."
        return
    blobs = pruned.blobs_of(db, window.id)
    report.files += len(blobs)
    damage = []
    for blob in blobs:
        try:
            stated, size = blob.as_stored.size, pipeline.store.verify(blob)
            damage += [("ALTERED", m) for m in differing(blob.key, "bytes", stated, size)]
            damage += [("ALTERED", message) for message in _unpacked(pipeline, blob)]
        except (BlobMissingError, BlobChangedError) as error:
            kind = "MISSING" if isinstance(error, BlobMissingError) else "ALTERED"
            damage.append((kind, str(error)))
    yield from damage
    balance = balance_of(db, pipeline, window)
    report.records += balance.received.records
    is_recounted = False
    try:
        # Counting what is damaged would only say the same again.
        if not damage:
            recount = Recount(db, pipeline.store, balance, pipeline.plan_of(db, window).renames)
            faults = [("ALTERED", message) for message in recount.faults()]
            is_recounted = not faults
            yield from faults
    except TransientError:
        raise
    except PipelineError as error:
        yield "ALTERED", str(error)
    for message in _steps(db, balance):
        yield "ALTERED", message
    yield from _unbalanced(db, balance)
    if not damage and is_recounted:
        yield from answer_faults(db, pipeline, balance)
    if not damage:
        yield from (("ALTERED", message) for message in _forgotten_declines(db, pipeline, window))


def _unpacked(pipeline: Pipeline, blob: Blob) -> Iterator[str]:
    if blob.packed_size is not None:
        size, digest = packing.measure(pipeline.store.source(blob))
        yield from differing(blob.key, "bytes", blob.size, size)
        if digest != blob.sha256:
            yield f"{blob.key} does not hold the bytes that the ledger has the hash of."


def _forgotten_declines(db: Connection, pipeline: Pipeline, window: WindowRow) -> Iterator[str]:
    for taken in declines.inputs_with_declines(db, pipeline, window):
        if not DECLINED_INPUTS.last(db, profile_key=window.profile_key, sha256=taken.sha256):
            yield f"The ledger has forgotten that records of {taken.name} were declined."


def _steps(db: Connection, balance: Balance) -> Iterator[str]:
    """What each step said that it took or sent."""
    sent = [(delivery.name, delivery.records) for delivery in balance.deliveries]
    for result in firings.results_of_window(db, balance.window.id):
        step = f"Step {result.action_id}"
        if result.status is Status.SUCCESS and result.type == "FILE_TO_EVENTS":
            taken = sum(item.received for item in INPUTS.all(db, result_id=result.id))
            yield from differing(step, "records", result.records, taken)
        elif result.status is Status.SUCCESS and result.type in ("EVENTS_TO_FILE", "ARCHIVE"):
            names = result.details.reported.get("delivered", [])
            counts = [records for name, records in sent if name in names]
            # Two destinations may each have a file of one name.
            if len(counts) == len(names):
                yield from differing(step, "records", result.records, sum(counts))


def _unbalanced(db: Connection, balance: Balance) -> Iterator[tuple[str, str]]:
    for fault in balance.faults():
        yield "PENDING" if fault.kind is FaultKind.PENDING else "ALTERED", fault.text
    closing = window_lifecycle.closing_of(db, balance.window.id)
    if closing and closing.status is Status.FAILED:
        for item in balance.destinations:
            if item.is_unfinished:
                left = f"records for {item.integration_id} are still pending: {item.pending}"
                yield "PENDING", f"Its close has failed, and {left}."
