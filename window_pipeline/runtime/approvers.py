"""Whose approvals count for a file that needs several proven people."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from window_pipeline.config.access import lists
from window_pipeline.config.roles import Role
from window_pipeline.config.settings import Settings
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.holds import HOLDS, Quorum
from window_pipeline.ledger.operations import OPERATIONS, Operation
from window_pipeline.ledger.people import PEOPLE, Person
from window_pipeline.ledger.reversals import REVERSALS
from window_pipeline.ledger.segments import carried_from

TOKEN_VARIABLE = "WINDOW_PIPELINE_TOKEN"
ADD_USER, REMOVE_USER = "add user", "remove user"


def as_recorded(person: Person) -> dict[str, Any]:
    """With enough of the token's hash for `audit` to notice another token."""
    proof = (person.token_sha256 or "")[:32]
    return {"user": person.id, "name": person.name, "role": person.role, "proof": proof}


def quorum_now(db: Connection, settings: Settings, approvers: int) -> Quorum:
    last = PEOPLE.last(db)
    listed = settings.auth.oidc.roles.approver if settings.auth else ()
    return Quorum(approvers, last.id if last else 0, list(listed))


@dataclass(frozen=True)
class Approvals:
    quorum: Quorum
    _settings: Settings
    _askers: list[tuple[Person, str]]
    _said_yes: list[Person]

    @staticmethod
    def of(db: Connection, settings: Settings, file: Delivery) -> Approvals | None:
        """None if the file needs no proof."""
        held = HOLDS.last(db, id=file.id)
        if held is None or held.quorum is None:
            return None
        said_yes: list[Person] = []
        for one in OPERATIONS.all(db, window_id=file.window_id):
            if _is_resend_of(one, file):
                said_yes = []
            elif one.operation == "approve" and one.person_id and is_about(one, file):
                said_yes.append(PEOPLE.get(db, one.person_id))
        return Approvals(held.quorum, settings, _askers(db, file), said_yes)

    @property
    def given(self) -> list[Person]:
        """Those that still count, each person once."""
        counted: list[Person] = []
        for person in self._said_yes:
            if not (self._bar(person) or any(map(person.is_same_as, counted))):
                counted.append(person)
        return counted

    @property
    def is_complete(self) -> bool:
        return len(self.given) >= self.quorum.approvers

    def why_not(self, person: Person) -> str | None:
        """Why their approval would not count."""
        if any(map(person.is_same_as, self.given)):
            return f"{person.name} has approved it already, and another person must"
        return self._bar(person)

    def _bar(self, person: Person) -> str | None:
        if person.role_under(self._settings) is not Role.APPROVER:
            return f"{person.name} is no approver"
        if person.subject:
            was_there = lists(self.quorum.listed, person.known_as or ())
        else:
            was_there = person.id <= self.quorum.last_person
        if not was_there:
            return f"{person.name} became an approver after it was made"
        asked = (what for asker, what in self._askers if asker.is_same_as(person))
        return next((f"{person.name} asked for {what}" for what in asked), None)

    def __str__(self) -> str:
        names = ", ".join(one.name for one in self.given)
        return f"{len(self.given)} of {self.quorum.approvers}" + (f" ({names})" if names else "")


def is_about(decision: Operation, file: Delivery) -> bool:
    said = decision.details
    return (said.get("delivery"), said.get("sha256")) == (file.id, file.blob.sha256)


def _is_resend_of(operation: Operation, file: Delivery) -> bool:
    return operation.operation == "resend" and file.id in operation.details["deliveries"]


def _askers(db: Connection, file: Delivery) -> list[tuple[Person, str]]:
    """Those without whose request the file would not be as it is, and what each asked for."""
    windows = carried_from(db, file.window_id)
    reversals = {one.name for one in REVERSALS.all(db, dispatch_id=file.dispatch_id)}
    asked: list[tuple[Operation, str]] = []
    for one in OPERATIONS.all(db, window_id=file.window_id):
        if _is_resend_of(one, file):
            asked.append((one, "it to be sent again"))
        elif one.operation == "reject":
            asked.append((one, "a file of its window to count as rejected"))
    for window_id in windows:
        overrides = OPERATIONS.all(db, window_id=window_id, operation="reprocess")
        asked += [(one, "a check to be passed") for one in overrides if one.details.get("override")]
    for one in OPERATIONS.all(db, operation="release"):
        if one.details["into"] in windows:
            asked.append((one, "duplicates to be released into it"))
    if reversals:
        requests = OPERATIONS.all(db, operation="reverse")
        asked += [(one, "its reversal") for one in requests if one.details["id"] in reversals]
    return [(PEOPLE.get(db, one.person_id), what) for one, what in asked if one.person_id]
