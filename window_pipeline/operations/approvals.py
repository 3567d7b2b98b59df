"""A person's word on files that wait: send exactly these bytes, or withhold their records."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

from sqlalchemy import Connection

from window_pipeline.config.roles import Role
from window_pipeline.errors import NotAllowedError, NotFoundError, WrongStateError
from window_pipeline.ledger import attention, deliveries, holds, inputs, restores, reversals
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.decisions import PAUSES
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.reversals import REVERSALS
from window_pipeline.ledger.states import DeliveryState, HoldState
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.operations.operator import Operator, resume
from window_pipeline.records import totals
from window_pipeline.records.write.risks import Risks
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.approvers import TOKEN_VARIABLE, Approvals
from window_pipeline.runtime.chain import records_lease, window_lease
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.review_link import PAGE_PATH, review_link

EARLIER_CORRECTIONS = 100


def approve(operator: Operator, target: str, sha256: Sequence[str] = ()) -> WindowRow:
    """Approve a delivery, or all that wait in a window. `sha256` must be theirs, if given.

    One that needs several approvers goes with the last of them.
    """
    operator.require_role(Role.APPROVER, "approve")
    pipeline = operator.pipeline
    with pipeline.ledger.read() as db:
        window_id, files = _chosen(db, target, sha256)
    for file in files:
        pipeline.store.verify(file.blob)
        _require_in_time(operator, file)
        _require_reversible(operator, file)
    with operator.changing(window_id) as (db, window, _):
        _require_unchanged(db, target, sha256, files)
        is_any_free = False
        for file in _those_open_to(db, operator, files):
            operator.record(db, window.id, "approve", **_described(file))
            so_far = Approvals.of(db, pipeline.project.settings, file)
            if so_far is None or so_far.is_complete:
                HOLDS.set(db, file.id, state=HoldState.APPROVED)
                is_any_free = True
        if is_any_free:
            resume(db, operator, window, window_lifecycle.closing_of(db, window.id))
        return window


def still_needed(operator: Operator, window: WindowRow, target: str) -> list[str]:
    """A sentence for each file of `target` that lacks approvers."""
    settings = operator.pipeline.project.settings
    with operator.pipeline.ledger.read() as db:
        return [
            f"{file.name} goes on waiting. Approvals: {so_far}."
            for file in holds.waiting(db, window.id)
            if target in (file.id, window.id) and (so_far := Approvals.of(db, settings, file))
        ]


def _those_open_to(db: Connection, operator: Operator, files: list[Delivery]) -> list[Delivery]:
    """Those for which this approval counts. It raises if there is none."""
    counted, refusals, settings = [], [], operator.pipeline.project.settings
    for file in files:
        so_far = Approvals.of(db, settings, file)
        if so_far and operator.person is None:
            page = review_link(settings, file.id) or f"{PAGE_PATH} on the API's port"
            raise NotAllowedError(
                f"{file.name} needs proven approvers, and this request proves nobody. Approve it "
                f"on the review page ({page}), or with the command and your own token in "
                f"{TOKEN_VARIABLE}."
            )
        if so_far and operator.person and (why := so_far.why_not(operator.person)):
            refusals.append(f"{file.name} is not approved, since {why}.")
        else:
            counted.append(file)
    if not counted:
        raise NotAllowedError(" ".join(refusals))
    return counted


def decline(operator: Operator, target: str, sha256: Sequence[str] = ()) -> WindowRow:
    """Never send these files. Their records count as withheld, so corrected ones may follow."""
    operator.require_reason("decline a delivery")
    pipeline = operator.pipeline
    with pipeline.ledger.read() as db:
        window_id, files = _chosen(db, target, sha256, is_decline=True)
    from window_pipeline.actions.ingest.corrections import refresh_corrections
    from window_pipeline.runtime.declines import remember_inputs

    profile = window_lifecycle.locate(pipeline, window_id)[0]
    window_lifecycle.require_writable(pipeline, profile)
    with (
        hold(pipeline.ledger, window_lease(window_id)) as lease,
        # A correction must come either before the decline or after it, and not in between.
        hold(pipeline.ledger, records_lease(pipeline.key_of(profile))) as keys_lease,
    ):
        lists = {
            dispatch_id: _withheld_list(operator, dispatch_id, files)
            for dispatch_id in dict.fromkeys(file.dispatch_id for file in files)
        }
        with operator.changing(window_id) as (db, window, _):
            lease.fence(db)
            keys_lease.fence(db)
            _require_unchanged(db, target, sha256, files, is_decline=True)
            for file in files:
                _drop(db, pipeline, file, lists[file.dispatch_id])
                operator.record(db, window.id, "decline", **_described(file))
            remember_inputs(db, pipeline, window)
            # What is declined may itself be a correction, which made an earlier one look needless.
            later = inputs.with_duplicates_since(db, window, EARLIER_CORRECTIONS)
            refresh_corrections(db, pipeline, window.profile_key, later, operator.clock.now())
            resume(db, operator, window, window_lifecycle.closing_of(db, window.id))
            return window


def _chosen(
    db: Connection, target: str, sha256: Sequence[str], *, is_decline: bool = False
) -> tuple[str, list[Delivery]]:
    named = DELIVERIES.last(db, id=target) or HOLDS.last(db, id=target)
    window = WINDOWS.last(db, id=named.window_id if named else target)
    if window is None:
        raise NotFoundError(f"There is no delivery or window {target!r}. `status` lists their ids.")
    files = holds.waiting(db, window.id)
    if named and is_decline and restores.doubt_over(db, window):
        files += DELIVERIES.all(db, id=target, state=DeliveryState.IN_DOUBT)
    if named and is_decline:
        files += DELIVERIES.all(db, id=target, state=DeliveryState.REJECTED)
    if named and is_decline and PAUSES.last(db, id=window.profile_key):
        files += _approved_and_still_here(db, target)
    files = [file for file in files if target in (file.id, window.id)]
    if not files:
        raise WrongStateError(f"{target} does not wait for approval. See `status {window.id}`.")
    given = {digest.strip().lower() for digest in sha256}
    if sha256 and given != {file.blob.sha256 for file in files}:
        raise WrongStateError(
            f"What waits in {target} does not have the sha256 that was given, so nothing was done. "
            f"Look again with `status {window.id}`, and give that of each file."
        )
    return window.id, files


def _require_in_time(operator: Operator, file: Delivery) -> None:
    """An approval that comes late must not send what the spec would withhold today."""
    if file.manifest is None:
        return
    for lapse in Risks.of(operator.pipeline.store.source(file.manifest), file.records).lapsed(
        operator.clock.now()
    ):
        if lapse.is_refused:
            raise WrongStateError(
                f"{file.name} had to leave by {lapse.last_day}. It now holds payments whose "
                f"{lapse.rule}, so nothing was approved. Decline {file.id}, and hand its records "
                "in again with a later date."
            )


def _require_reversible(operator: Operator, file: Delivery) -> None:
    """A reversal that has waited may be too late by now, or its payment may have come back."""
    with operator.pipeline.ledger.read() as db:
        for reversal in REVERSALS.all(db, dispatch_id=file.dispatch_id):
            from window_pipeline.actions.deliver.reversing import why_no_longer

            if why := why_no_longer(db, operator.pipeline, reversal, file, operator.clock.now()):
                raise WrongStateError(
                    f"{file.name} holds {reversal.name}, and {why}. So nothing was approved. "
                    f"Decline {file.id}, and reverse anew what is still to be reversed."
                )


def _approved_and_still_here(db: Connection, delivery_id: str) -> list[Delivery]:
    """An approval can be taken back for as long as a pause keeps the file from going."""
    if not HOLDS.last(db, id=delivery_id, state=HoldState.APPROVED):
        return []
    unsent = DELIVERIES.all(db, id=delivery_id, state=DeliveryState.PENDING)
    return [file for file in unsent if file.upload is None]


def _require_unchanged(
    db: Connection,
    target: str,
    sha256: Sequence[str],
    files: list[Delivery],
    *,
    is_decline: bool = False,
) -> None:
    if _chosen(db, target, sha256, is_decline=is_decline)[1] != files:
        raise WrongStateError(f"What waits in {target} changed meanwhile. See `status`.")


def _described(file: Delivery) -> dict[str, object]:
    about = {"name": file.name, "records": file.records, "sha256": file.blob.sha256}
    return {"delivery": file.id, **about}


def _drop(db: Connection, pipeline: Pipeline, file: Delivery, withheld_list: Blob | None) -> None:
    from window_pipeline.actions.deliver.remake import withdraw

    held = HOLDS.last(db, id=file.id) or holds.add(db, file, HoldState.DECLINED, None)
    if held.sent_before_at and file.state is not DeliveryState.REJECTED:
        # Only the second sending is declined; the first stands.
        attention.end_all(db, AttentionKind.STALE_DATE, subject=file.id)
        HOLDS.set(db, file.id, state=HoldState.APPROVED, sent_before_at=None)
        deliveries.mark_delivered(db, file, held.sent_before_at)
        return
    dispatch = DISPATCHES.get(db, file.dispatch_id)
    HOLDS.set(db, file.id, state=HoldState.DECLINED)
    # Reversing entries are no events, so nothing is withheld with them.
    if dispatch.lane != reversals.LANE:
        HOLDS.set(db, file.id, declined=file.manifest)
        DISPATCHES.set(
            db,
            dispatch.id,
            withheld=dispatch.withheld + file.records,
            withheld_totals=totals.add([dispatch.withheld_totals, file.totals]),
            withheld_list=withheld_list,
        )
    withdraw(db, pipeline, file)


def _withheld_list(operator: Operator, dispatch_id: int, files: Sequence[Delivery]) -> Blob | None:
    """The dispatch's list of withheld events, with those of its declined files added."""
    import pyarrow as pa

    from window_pipeline.records import segments
    from window_pipeline.records.contract import ERROR, POSITION
    from window_pipeline.records.write.render import WITHHELD

    pipeline, store = operator.pipeline, operator.pipeline.store
    with pipeline.ledger.read() as db:
        dispatch = DISPATCHES.get(db, dispatch_id)
        sent_before = {h.id for h in HOLDS.all(db, dispatch_id=dispatch_id) if h.sent_before_at}
    sent_before -= {file.id for file in files if file.state is DeliveryState.REJECTED}
    if dispatch.lane == reversals.LANE:
        return None
    with store.scratch() as folder:
        with closing(segments.SegmentWriter(folder / "withheld")) as writer:
            if dispatch.withheld_list:
                for batch in segments.read(store.source(dispatch.withheld_list)):
                    writer.write(segments.conform(batch, WITHHELD))
            for file in files:
                if file.dispatch_id == dispatch_id and file.records and file.id not in sent_before:
                    why = f"{file.name} was declined by {operator.who}: {operator.reason}"
                    for batch in segments.read(store.source(_manifest(file)), [POSITION]):
                        batch = segments.with_constant(batch, ERROR, why, pa.string())
                        writer.write(segments.conform(batch, WITHHELD))
        if not writer.records:
            return None
        return store.put(writer.path, dispatch.window_id, f"withheld.{segments.SUFFIX}")


def _manifest(file: Delivery) -> Blob:
    if file.manifest is None:
        raise WrongStateError(f"{file.id} is an archive, which cannot be declined. Use `resolve`.")
    return file.manifest
