"""Works out from the ledger what a window needs a person for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from window_pipeline.config.action import WHILE_OPEN, Condition
from window_pipeline.ledger import acknowledgements, holds, restores, reversals
from window_pipeline.ledger.acknowledgements import REJECTED
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.decisions import DECLINED_INPUTS
from window_pipeline.ledger.deliveries import DISPATCHES, Delivery
from window_pipeline.ledger.firings import FIRINGS, Firing
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.journal import EntryKind
from window_pipeline.ledger.states import DeliveryState, Status, WindowState
from window_pipeline.ledger.windows import OPEN_STATES
from window_pipeline.runtime import attempts, window_lifecycle
from window_pipeline.runtime.action_type import type_of
from window_pipeline.runtime.approvers import Approvals
from window_pipeline.runtime.attention import of_inputs
from window_pipeline.runtime.attention.whose import subject_of
from window_pipeline.runtime.balance import Balance, FaultKind, Tally, contents
from window_pipeline.runtime.pipeline import Pipeline

USUAL_WAIT_DAYS = 45
KINDS = (
    AttentionKind.IN_DOUBT,
    AttentionKind.FILE_REJECTED,
    AttentionKind.WAITING_FOR_APPROVAL,
    AttentionKind.FAILED,
    AttentionKind.UNFINISHED,
    AttentionKind.UNBALANCED,
    AttentionKind.REFUSED_FILE,
    AttentionKind.REJECTED,
    AttentionKind.CONFLICTS,
    AttentionKind.WITHHELD,
    AttentionKind.OVER_LIMIT,
    AttentionKind.FAR_AHEAD,
    AttentionKind.WARNING,
    AttentionKind.RETURNS,
    AttentionKind.RESTORED,
)
"""All that `concerns` can find. An item of these kinds ends once it is no longer found."""


@dataclass(frozen=True)
class Concern:
    item: Item
    is_problem: bool = False
    """Whether it keeps the window from being finished, whatever a person dismisses."""


def concerns(db: Connection, pipeline: Pipeline, balance: Balance) -> list[Concern]:
    finder = _Finder(db, pipeline, balance)
    return [
        *(Concern(item, is_problem=True) for item in finder.problems()),
        *map(
            Concern,
            (
                *finder.of_chains(),
                *finder.of_deliveries(),
                *finder.of_waiting(),
                *of_inputs.items(db, balance.window, balance.inputs),
            ),
        ),
    ]


class _Finder:
    def __init__(self, db: Connection, pipeline: Pipeline, balance: Balance) -> None:
        self._db = db
        self._pipeline = pipeline
        self._balance = balance
        self._window = balance.window
        self._closing = window_lifecycle.closing_of(db, balance.window.id)

    def problems(self) -> Iterator[Item]:
        db, window_id, closing = self._db, self._window.id, self._closing
        doubtful = [one for one in self._balance.deliveries if one.state is DeliveryState.IN_DOUBT]
        rejected = [one for one in self._balance.deliveries if one.state is DeliveryState.REJECTED]
        yield from map(self._of_rejected, rejected)
        waits = bool(doubtful or rejected or holds.waiting(db, window_id))
        for number, fault in enumerate(self._balance.faults()):
            if fault.kind is FaultKind.UNACCOUNTED:
                yield self._item(
                    AttentionKind.UNBALANCED, number, f"{fault.text} Run: window-pipeline audit"
                )
            elif not waits:
                remedy = f"To send them: window-pipeline reprocess {window_id}"
                yield self._item(AttentionKind.UNBALANCED, number, f"{fault.text} {remedy}")
        restore = restores.doubt_over(db, self._window) if doubtful else None
        for delivery in doubtful:
            causes = (delivery.doubt, restore.caution if restore else None)
            caution = "".join(f" {cause}" for cause in causes if cause)
            yield self._item(
                AttentionKind.IN_DOUBT,
                delivery.id,
                f"Delivery {delivery.id} is IN_DOUBT.{caution}{self._forgotten_decline()} Ask the "
                "receiver, then: "
                f"window-pipeline resolve {delivery.id} --delivered|--resend",
            )
        if doubtful or closing is None:
            return
        if closing.status is Status.FAILED and not attempts.is_superseded(
            db, self._pipeline, closing
        ):
            remedy = f"Once that is mended: window-pipeline reprocess {window_id}"
            failure = str(closing.cause.failure)
            # A refused file's own item tells why.
            for taken in self._balance.inputs:
                if taken.error:
                    failure = failure.replace(f": {taken.error}", ", which stopped the close.")
            yield self._item(AttentionKind.FAILED, closing.condition, f"{failure}\n{remedy}")
        elif missed := attempts.missed_parts(db, self._pipeline, closing):
            yield self._item(
                AttentionKind.FAILED,
                closing.condition,
                f"{missed[0]} has not had this run's part of its input, and no later run brings "
                "it.\n"
                f"Once it is mended: window-pipeline reprocess {window_id} --latest-config",
            )

    def _of_rejected(self, file: Delivery) -> Item:
        db = self._db
        word = [one for one in acknowledgements.of_file(db, file) if one.word == REJECTED][-1]
        decline = f"window-pipeline decline {file.id} --reason WHY"
        if sign := acknowledgements.why_it_may_be_paid(db, file):
            remedy = (
                f"Yet {sign}, so nothing is sent again. Ask the "
                f"bank. If it paid: window-pipeline confirm {file.id}\n"
                f"  If it did not: window-pipeline reject {file.id} --force --reason WHY"
            )
        elif DISPATCHES.get(db, file.dispatch_id).lane == reversals.LANE:
            remedy = f"Nothing is reversed. To reverse them anew, first: {decline}"
        else:
            remedy = (
                "They are unpaid. Mend the cause.\n"
                f"  To send them in a new file: window-pipeline reprocess {file.window_id} "
                "(with --latest-config if you mended a spec)\n"
                f"  To hand in corrected ones instead, first: {decline}"
            )
        records = contents(file, self._balance.accepted.sensitive)
        message = f"{file.name} was rejected, says {word}. Records: {records}. {remedy}"
        return self._item(AttentionKind.FILE_REJECTED, file.id, message)

    def of_chains(self) -> Iterator[Item]:
        db, window, closing = self._db, self._window, self._closing
        failed = {
            one.condition: one for one in FIRINGS.all(db, window_id=window.id, status=Status.FAILED)
        }
        for condition, firing in failed.items():
            if firing != closing and self._still_matters(firing):
                message = f"Its {condition} chain failed. {firing.cause.failure}"
                yield self._item(AttentionKind.FAILED, condition, message)
        if closing is None:
            return
        if closing.watch_at is None and not closing.status.is_final:
            yield self._item(
                AttentionKind.UNFINISHED,
                "",
                f"Only part of its close was run, and nothing runs the rest unasked. It holds "
                f"{self._balance.accepted} records. To finish it: window-pipeline reprocess "
                f"{window.id}",
            )
        if closing.status is Status.SUCCESS:
            yield from self._of_closing_steps(closing)

    def _still_matters(self, failed: Firing) -> bool:
        """Not if later work has made up for it, or if another item tells its cause."""
        db, window, closing = self._db, self._window, self._closing
        if closing and window.state is WindowState.CLOSED:
            is_earlier = failed.condition is Condition.ON_MANUAL_TRIGGER and failed.id < closing.id
            if failed.condition in WHILE_OPEN or is_earlier:
                return False
        # The close takes and sends what they would have, and its own item tells why it cannot.
        if closing and closing.status is Status.FAILED and failed.condition in WHILE_OPEN:
            return False
        later = FIRINGS.last(
            db, window_id=window.id, condition=failed.condition, status=Status.SUCCESS
        )
        if later and later.id > failed.id:
            return False
        results = {one.id for one in attempts.latest_results(db, failed).values()}
        if any(one.error and one.result_id in results for one in self._balance.inputs):
            return False
        own = {one.id for one in self._balance.dispatches if one.firing_id == failed.id}
        return not any(
            one.state is DeliveryState.IN_DOUBT
            and (one.dispatch_id in own or one.id in failed.cause.deliveries)
            for one in self._balance.deliveries
        )

    def _of_closing_steps(self, closing: Firing) -> Iterator[Item]:
        """What the close went on past: `continueOnFailure`, a lenient check, a file left behind."""
        db, window = self._db, self._window
        results, profile = (
            attempts.latest_results(db, closing),
            self._pipeline.plan_of(db, window).profile,
        )
        refusers = {one.result_id for one in self._balance.inputs if one.error}
        for action in profile.chain(closing.condition):
            if (result := results.get(action.id)) is None or result.id in refusers:
                continue
            # Records that a failed delivery left unsent are among the balance's faults.
            if result.status.is_failure and not action.config.destinations():
                if not attempts.is_superseded(db, self._pipeline, closing):
                    remedy = f"Once that is mended: window-pipeline reprocess {window.id}"
                    yield self._item(
                        AttentionKind.FAILED, action.id, f"{action.id}: {result.error}\n{remedy}"
                    )
            elif result.details.warning and (action.config.sources() or type_of(action).is_check):
                yield self._item(
                    AttentionKind.WARNING, action.id, f"{action.id}: {result.details.warning}"
                )

    def of_deliveries(self) -> Iterator[Item]:
        db, window, balance = self._db, self._window, self._balance
        for file in holds.waiting(db, window.id):
            so_far = Approvals.of(db, self._pipeline.project.settings, file)
            more = f" Approvals by proven people: {so_far}." if so_far else ""
            if self._pipeline.plan_of(db, window).profile.window.payee:
                more += f"\n  To compare it with history: window-pipeline review {file.id}"
            yield self._item(
                AttentionKind.WAITING_FOR_APPROVAL,
                file.id,
                f"{file.name} waits for approval, since {HOLDS.get(db, file.id).why}. "
                "Records: "
                f"{contents(file, balance.accepted.sensitive)}.{self._forgotten_decline()}"
                f"{more}\n"
                f"  To read it: window-pipeline export {file.id}\n"
                f"  To send it: window-pipeline approve {file.id} --sha256 {file.blob.sha256}",
            )
        if withheld := sum(dispatch.withheld for dispatch in balance.dispatches):
            parts = [
                f"Withheld from {one.integration_id}: {one.withheld}."
                for one in balance.destinations
                if one.withheld
            ]
            remedy = (
                "They are not sent. Hand in corrected records; for the reasons: "
                f"window-pipeline status {window.id}"
            )
            message = " ".join([*(parts or [f"Withheld: {withheld:,}."]), remedy])
            yield self._item(AttentionKind.WITHHELD, "", message, withheld)
        if window.state in OPEN_STATES and (restore := restores.doubt_over(db, window)):
            yield self._item(
                AttentionKind.RESTORED,
                restore.id,
                f"{restore.caution} So its files will be IN_DOUBT. If the receiver has none of "
                "them: "
                f"window-pipeline resolve {window.id} --resend",
            )

    def of_waiting(self) -> Iterator[Item]:
        held = [one for one in self._balance.entries if one.kind is EntryKind.WAITING]
        far = [e for e in held if e.due_on and (e.due_on - e.at.date()).days > USUAL_WAIT_DAYS]
        if count := sum(one.records for one in far):
            message = (
                f"{count:,} records wait for over {USUAL_WAIT_DAYS} days, until as late as "
                f"{max(str(one.due_on) for one in far)}. If a date is mistyped, `cancel` its "
                "record "
                "and hand in the right one. For the lines: window-pipeline status "
                f"{self._balance.window.id}"
            )
            yield self._item(AttentionKind.FAR_AHEAD, "", message, count)
        for whose in dict.fromkeys(one.originator for one in held if one.originator):
            own = [(one.records, one.totals) for one in held if one.originator == whose]
            tally = Tally.of(self._balance.accepted.sensitive, own)
            message = (
                f"The payments of {whose} would pass its daily limit, so they all wait: "
                f"{tally}. If they are above it by themselves, they go only once it is "
                "raised in the table, or some are cancelled."
            )
            yield self._item(
                AttentionKind.OVER_LIMIT, subject_of(whose, "limit"), message, tally.records
            )

    def _forgotten_decline(self) -> str:
        """A restore keeps which inbound files had declined records, but not which records."""
        db, window = self._db, self._window
        declined = DECLINED_INPUTS.last(db, window_id=window.id)
        if not (declined and restores.doubt_over(db, window)):
            return ""
        if declined.was_cancelled:
            return f" {declined.name} was cancelled, and its records may be in this very file."
        return (
            f" Records of {declined.name} were declined, perhaps in this very file, and their "
            "correction may be paid. If so, decline it again."
        )

    def _item(self, kind: AttentionKind, subject: object, message: str, extent: int = 0) -> Item:
        return Item(kind, self._window.profile_key, self._window.id, str(subject), message, extent)
