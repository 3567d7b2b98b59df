"""`reverse`: has the profile's next close take back payments that were sent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers import entries, reconcile
from window_pipeline.actions.answers.reversible import reversed_positions
from window_pipeline.actions.answers.sent_files import SentFile, SentFiles
from window_pipeline.actions.answers.standing import Mask, Standing
from window_pipeline.blocks import Numbers
from window_pipeline.config.action import Condition
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.profile import Profile
from window_pipeline.errors import NotFoundError, UsageError, WrongStateError
from window_pipeline.ledger import attention, restores
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.reversals import REVERSALS, Reversal
from window_pipeline.ledger.settlements import RETURNED
from window_pipeline.ledger.states import DeliveryState, SegmentKind
from window_pipeline.operations import forgotten
from window_pipeline.operations.answers import sent_delivery
from window_pipeline.operations.cancel import MOST_LISTED
from window_pipeline.operations.operator import Operator
from window_pipeline.records.contract import LINE, MASK, POSITION
from window_pipeline.records.formats.answers import BATCH, DAY
from window_pipeline.reports.find_records import find_records, hidden_fields, require_originator
from window_pipeline.runtime import declines, window_lifecycle
from window_pipeline.runtime.chain import records_lease
from window_pipeline.runtime.halts import require_original

Targets = list[tuple[SentFile, Numbers]]
"""Files, each with rows of its manifest."""


@dataclass
class Outcome:
    queued: list[Reversal] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def done(self) -> Iterator[str]:
        for one in self.queued:
            yield (
                f"{one.name}: the next close reverses {one.records:,} of the payments of "
                f"{one.delivery_id}. That file must leave by {one.last_day}."
            )
        yield from dict.fromkeys(self.cautions)


def reverse(
    operator: Operator,
    profile: Profile,
    records: str | None = None,
    delivery_id: str | None = None,
    *,
    every: bool = False,
    originator: str | None = None,
) -> Outcome:
    """`records` is FIELD=VALUE. It raises if not one payment can be reversed."""
    name, _, value = (records or "").partition("=")
    if not ((name and value) or (delivery_id and not records)):
        raise UsageError("Say what to reverse: FIELD=VALUE, such as paymentId=P17, or --delivery.")
    pipeline, now, outcome = operator.pipeline, operator.clock.now(), Outcome()
    operator.require_proof_where_approvers_are(profile, "reverse a payment")
    window_lifecycle.require_window(profile)
    window_lifecycle.require_writable(pipeline, profile)
    require_original(pipeline)
    reconcile.catch_up(pipeline, now)
    # Two people must not each find a payment not reversed yet.
    with hold(pipeline.ledger, records_lease(pipeline.key_of(profile))) as lease:
        with pipeline.ledger.read() as db:
            require_originator(db, pipeline, profile, originator)
            shown = (
                name and f"{name}={MASK if name in hidden_fields(db, pipeline, profile) else value}"
            )
            files = SentFiles(db, pipeline, None)
            if records:
                targets = _of_records(files, profile, name, value, originator, delivery_id)
                _require_one_unless(every, targets, shown)
            else:
                targets = [_of_file(files, profile, str(delivery_id), originator)]
            ready = [
                (file, *kept)
                for file, rows in targets
                if (kept := _prepare(db, operator, profile, file, rows, outcome))
            ]
        if not ready:
            raise WrongStateError(" ".join(["Nothing is reversed.", *outcome.refusals]))
        with pipeline.ledger.write() as db:
            lease.fence(db)
            for file, blob, count, last_day in ready:
                reversal = REVERSALS.add(
                    db,
                    profile_key=file.window.profile_key,
                    delivery_id=file.delivery.id,
                    window_id=file.window.id,
                    records=count,
                    blob=blob,
                    last_day=last_day,
                    at=now,
                    who=operator.who,
                    reason=operator.reason,
                )
                about = {"delivery": file.delivery.id, "records": shown, "originator": originator}
                operator.record(
                    db, file.window.id, "reverse", id=reversal.name, count=count, **about
                )
                outcome.queued.append(reversal)
                if restores.doubt_over(db, file.window):
                    outcome.cautions.append(_MAY_BE_REVERSED)
    return outcome


_MAY_BE_REVERSED = (
    "The ledger was restored since these were sent, and may have forgotten a reversal or a "
    "return of them. If the bank has one, withdraw this."
)


def withdraw(operator: Operator, profile: Profile, name: str) -> Reversal:
    """Take back one that still waits for a close."""
    pipeline = operator.pipeline
    with pipeline.ledger.write() as db:
        own = REVERSALS.all(db, profile_key=pipeline.key_of(profile))
        if (reversal := next((one for one in own if one.name == name), None)) is None:
            raise NotFoundError(
                f"{profile.id} has no reversal {name!r}. `status` lists those that wait."
            )
        if not reversal.is_waiting:
            state = (
                reversal.why_not_sent
                or "a close has put it in a file, which `decline` stops if it waits"
            )
            raise WrongStateError(f"{name} no longer waits: {state}.")
        operator.record(db, reversal.window_id, "withdraw", id=name)
        attention.end_all(db, AttentionKind.REVERSAL_NOT_SENT, subject=name)
        return REVERSALS.set(db, reversal.id, why_not_sent=f"{operator.who} withdrew it")


def _of_records(
    files: SentFiles,
    profile: Profile,
    name: str,
    value: str,
    originator: str | None,
    delivery_id: str | None,
) -> Targets:
    positions: dict[str, list[int]] = defaultdict(list)
    for window, segment, rows in find_records(
        files.db, files.pipeline, profile, name, value, originator
    ):
        if segment.kind is SegmentKind.EVENTS:
            positions[window.id] += [row[POSITION] for row in rows]
    targets = []
    for window_id, own in positions.items():
        for delivery in DELIVERIES.all(files.db, window_id=window_id):
            file = files.any_file(delivery) if delivery_id in (None, delivery.id) else None
            if file and file.has_payments:
                listed = declines.positions_in(files.pipeline.store, [delivery.manifest])
                if len(rows_of := np.flatnonzero(np.isin(listed, own))):
                    targets.append((file, rows_of))
    if not targets:
        unsent = " If it is still to be sent, `cancel` it." if positions else ""
        raise NotFoundError(
            f"No payment file of {profile.id} has such a record, so nothing is reversed.{unsent}"
        )
    return targets


def _require_one_unless(every: bool, targets: Targets, shown: str) -> None:
    if not every and (count := sum(len(rows) for _, rows in targets)) > 1:
        places = (
            f"{file.delivery.name}:{line} ({file.delivery.id})"
            for file, rows in targets
            for batch in file.manifest([LINE], rows[:MOST_LISTED])
            for line in batch[LINE].to_pylist()
        )
        raise UsageError(
            f"{count:,} payments have {shown}, so nothing is reversed:\n  "
            + "\n  ".join(islice(places, MOST_LISTED))
            + "\nGive a field that only one has, --delivery, --originator, or --all."
        )


def _of_file(
    files: SentFiles, profile: Profile, delivery_id: str, originator: str | None
) -> tuple[SentFile, Numbers]:
    file = files.file(sent_delivery(files.db, delivery_id))
    if not (
        file and file.has_payments and file.window.profile_key == files.pipeline.key_of(profile)
    ):
        raise UsageError(f"{delivery_id} is no payment file of {profile.id}.")
    if originator is None:
        return file, np.arange(file.delivery.records)
    positions = declines.positions_in(files.pipeline.store, [file.delivery.manifest]).to_numpy()
    whose = file.events(files.db, positions, [ORIGINATOR])[ORIGINATOR]
    if not len(rows := np.flatnonzero(pc.fill_null(pc.equal(whose, originator), False))):
        raise NotFoundError(f"{file.delivery.name} has no payment of {originator}.")
    return file, rows


def _prepare(
    db: Connection,
    operator: Operator,
    profile: Profile,
    file: SentFile,
    rows: Numbers,
    outcome: Outcome,
) -> tuple[Blob, int, date] | None:
    """Store the reversing entries of those that can be reversed, and say why the rest cannot."""
    name, answers = file.delivery.name, file.answers
    if (why := _why_not_at_all(db, profile, file)) or answers is None:
        outcome.refusals.append(f"{name} {why}.")
        return None
    standing, today = Standing(db, file), file.plan.local_day(operator.clock.now())
    payments = standing.payments
    days = payments[DAY].combine_chunks().dictionary_encode()
    last_days = [
        answers.last_day_to_reverse(max(day, file.sent_on)) for day in days.dictionary.to_pylist()
    ]
    last = pa.array(last_days, pa.date32()).take(days.indices)
    is_late = pc.less(last, pa.scalar(today)).to_numpy(zero_copy_only=False)
    for unfit, reason in (
        (standing.masks[RETURNED], "came back already"),
        *_reversed_before(db, standing),
        (standing.amounts == 0, "moved no money"),
        (is_late, f"had to be reversed by {pc.max(last.take(rows).filter(is_late[rows])).as_py()}"),
    ):
        if count := int(unfit[rows].sum()):
            first = payments[LINE][rows[unfit[rows]][0]]
            more = f" and {count - 1:,} more" if count > 1 else ""
            outcome.refusals.append(f"{name}:{first}{more} {reason}.")
            rows = rows[~unfit[rows]]
    if not len(rows):
        return None
    chosen = payments.take(rows)
    numbers = [chosen[column].to_pylist() for column in (LINE, BATCH)]
    lines = file.lines_at({*numbers[0], *numbers[1]})
    written = answers.reversing(
        *(pa.array([lines[n] for n in own], pa.string()) for own in numbers)
    )
    whose = file.events(db, chosen[POSITION].to_numpy(), [ORIGINATOR])[ORIGINATOR]
    kept = {column: chosen[column] for column in (POSITION, LINE, DAY)}
    if not file.plan.profile.originators:
        whose = pa.nulls(len(rows), pa.string())
    table = pa.table({**written, **kept, ORIGINATOR: whose})
    blob = entries.keep(operator.pipeline.store, file.window.id, table, "reversal")
    return blob, len(rows), pc.min(last.take(rows)).as_py()


def _why_not_at_all(db: Connection, profile: Profile, file: SentFile) -> str | None:
    state, pipeline = file.delivery.state, file.pipeline
    dispatch = DISPATCHES.get(db, file.delivery.dispatch_id)
    closing = (
        link for one in profile.chain(Condition.ON_CLOSING) for link in one.config.destinations()
    )
    if state is DeliveryState.REJECTED:
        return "was rejected, so nobody was paid"
    if state is DeliveryState.IN_DOUBT:
        return "is in doubt. `resolve` it first"
    if state is not DeliveryState.DELIVERED:
        return "has not been sent. `cancel` the payment instead"
    if item := forgotten.reversal_of(db, file.window.profile_key):
        return (
            f"may have a reversal that a restore has forgotten. {item.message} To reverse any "
            f"other, first `dismiss {item.id}`"
        )
    if file.is_of_reversals:
        return "holds reversals. To undo one, hand in the payment again"
    if not (file.answers and file.answers.can_reverse):
        return "is not a NACHA file that can be read back. Ask the bank to recall the payment"
    if (dispatch.integration_key, dispatch.spec_key) not in map(pipeline.keys_of, closing):
        return f"went to a destination that the close of {profile.id} does not send to"
    return None


def _reversed_before(db: Connection, standing: Standing) -> Iterator[tuple[Mask, str]]:
    file, positions = standing.file, standing.payments[POSITION].to_numpy()
    for reversal, sent, own, _ in reversed_positions(db, file.pipeline, file.delivery):
        where = f"in {sent.name}" if sent else "which waits for the next close"
        yield np.isin(positions, own), f"is reversed already, by {reversal.name}, {where}"
