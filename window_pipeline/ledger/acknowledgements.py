"""What receivers have said of whole files, and the rejected files that have been replaced."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.ledger import inputs, restores
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.column_types import Amounts
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.operations import OPERATIONS
from window_pipeline.ledger.returns import MATCHED, REJECTION, RETURNS, WITH_ITS_FILE
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import acknowledgements, rejected_files
from window_pipeline.ledger.settlements import BOOKINGS
from window_pipeline.ledger.windows import WINDOWS

ACCEPTED, REJECTED = "ACCEPTED", "REJECTED"
SECOND_COPY = "SECOND_COPY"
"""Refused, but perhaps only because the receiver had the file already. Its records may be paid."""
SETTLED_CODES = ("ACSC", "ACCC")
"""They say that the money has moved, so no rejection can have come after them."""


@dataclass(frozen=True)
class Acknowledgement:
    delivery_id: str | None
    window_id: str
    word: str
    code: str | None
    at: datetime
    source: str | None = None
    who: str | None = None
    reason: str | None = None
    """The person's. For an answer that fits no file, why it does not."""
    id: int | None = None

    def __str__(self) -> str:
        code = f" ({self.code})" if self.code else ""
        return f"{self.source}{code}" if self.source else f"{self.who}: {self.reason or 'by hand'}"


@dataclass(frozen=True)
class RejectedFile:
    id: str
    """The delivery's."""
    window_id: str
    integration_key: str
    day: str
    name: str
    message_id: str | None
    records: int
    totals: Amounts
    blob: Blob
    manifest: Blob | None


ACKNOWLEDGEMENTS = Rows(acknowledgements, Acknowledgement)
REJECTED_FILES = Rows(rejected_files, RejectedFile)


def add(db: Connection, word: Acknowledgement) -> None:
    ACKNOWLEDGEMENTS.add(db, **{name: value for name, value in vars(word).items() if name != "id"})


def of_file(db: Connection, file: Delivery) -> list[Acknowledgement]:
    return ACKNOWLEDGEMENTS.all(db, window_id=file.window_id, delivery_id=file.id)


def keep_rejected(db: Connection, file: Delivery, message_id: str | None) -> None:
    """Call it before the delivery is removed, so that a later answer about it is still known."""
    kept = ("id", "window_id", "integration_key", "day", "name", "records", "totals", "blob")
    values = {name: getattr(file, name) for name in (*kept, "manifest")}
    REJECTED_FILES.add(db, **values, message_id=message_id)


def was_resent(db: Connection, file: Delivery) -> bool:
    """Whether a person had the same bytes sent again after they were delivered."""
    resends = OPERATIONS.all(db, window_id=file.window_id, operation="resend")
    return any(file.id in one.details["deliveries"] for one in resends)


def was_queued_in_doubt(db: Connection, file: Delivery) -> bool:
    """Whether a person had it sent again while an earlier try may have arrived."""
    verdicts = OPERATIONS.all(db, window_id=file.window_id, operation="resolve")
    return any(one.details == {"delivery": file.id, "verdict": "resend"} for one in verdicts)


def signs_of_payment(db: Connection, file: Delivery | RejectedFile) -> dict[str, str]:
    """What gainsays a rejection, in words, each under a name that lasts."""
    signs = {}
    words = ACKNOWLEDGEMENTS.all(db, window_id=file.window_id, delivery_id=file.id)
    is_rejected, before = False, set[str]()
    for one in words:
        is_rejected |= one.word == REJECTED
        # An acceptance that came first is taken back by the rejection, even if it comes again.
        if one.word == ACCEPTED and one.source and one.code and one.code not in before:
            before.add(one.code)
            if is_rejected or one.code in SETTLED_CODES:
                signs[f"word {one.id}"] = f"{one} shows that it is accepted"
    answered = RETURNS.all(db, delivery_id=file.id, state=MATCHED)
    if singly := [one for one in answered if not one.payment.get(WITH_ITS_FILE)]:
        back = singly[-1]
        # Only a payment that went on to the payee's bank can be returned or corrected there.
        did = "returned or corrected payments of it"
        if back.kind == REJECTION:
            did = "rejected single payments of it, which may have been paid again since"
        signs[f"return {back.id}"] = f"{inputs.name_of(db, back.input_id)} has {did}"
    if booking := BOOKINGS.last(db, delivery_id=file.id):
        signs[f"booking {booking.id}"] = f"{booking.source} has booked payments of it"
    return signs


def doubts_of_rejection(db: Connection, file: Delivery) -> dict[str, str]:
    """All that speaks against paying its records anew, named as the signs are."""
    doubts = {}
    if restore := restores.doubt_over(db, WINDOWS.get(db, file.window_id)):
        doubts[f"restore {restore.id}"] = "a restore may have forgotten a file that replaced it"
    return doubts | signs_of_payment(db, file)


def why_it_may_be_paid(db: Connection, file: Delivery) -> str | None:
    """Of a rejected file."""
    return last_not_overruled(db, file, doubts_of_rejection(db, file))


def last_not_overruled(db: Connection, file: Delivery, signs: dict[str, str]) -> str | None:
    """None if a person has said, in spite of each, that the file is unpaid."""
    verdicts = OPERATIONS.all(db, window_id=file.window_id, operation="reject") if signs else ()
    overruled = {
        name
        for one in verdicts
        if one.details["delivery"] == file.id
        for name in one.details.get("despite", ())
    }
    return next((signs[name] for name in reversed(signs) if name not in overruled), None)
