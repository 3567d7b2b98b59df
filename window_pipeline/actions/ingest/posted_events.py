"""Events that a program hands in. They pass the same rules as the records of a file."""

from __future__ import annotations

import hashlib
import json
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.actions.ingest.commit import Intake, ingest
from window_pipeline.actions.ingest.parse import Arrival
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError, TransientError, UsageError, WrongStateError
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.leases import Lease, hold
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE
from window_pipeline.records.read.objects import as_json_lines, object_spec
from window_pipeline.records.segments import CONFLICT, INPUT
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.chain import records_lease
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan, source_specs
from window_pipeline.runtime.register import upkeep
from window_pipeline.runtime.register.search import Register
from window_pipeline.runtime.stored_records import set_aside_from
from window_pipeline.windows.clock import Clock

SOURCE = "(api)"
"""Stands for the integration; no id can be spelt so."""

GATHERING_SECONDS = 0.03
COMMITS_BETWEEN_UPKEEP = 16

_COUNTS = ("received", "accepted", "rejected", "duplicates")
_KEY_REUSED = "This Idempotency-Key was used for other events. Use a new one."


class _WindowClosedError(Exception):
    pass


@dataclass(frozen=True)
class Posting:
    events: Sequence[Mapping[str, Any]]
    spec_id: str | None = None
    idempotency_key: str | None = None
    originator: str | None = None

    @property
    def layout(self) -> tuple[str | None, str | None]:
        return self.spec_id, self.originator

    @cached_property
    def name(self) -> str:
        """The input's name, which also tells a repeated request from another with the same key."""
        text = json.dumps([self.spec_id, self.events], sort_keys=True)
        return f"posted-{hashlib.sha256(text.encode()).hexdigest()[:16]}"


@dataclass
class _Request:
    posting: Posting
    claim: str
    answer: dict[str, Any] | Exception | None = None


class PostingDesk:
    """One profile's requests. Those that come while others are stored share the next commit."""

    def __init__(
        self, pipeline: Pipeline, profile: Profile, after_commit: Callable[[str], None]
    ) -> None:
        """`after_commit` is given the id of each window that took something."""
        self.pipeline = pipeline
        self._after_commit = after_commit
        self._profile = profile
        self._key = pipeline.key_of(profile)
        self._register = Register(pipeline.store)
        self._commits = 0
        self._waiting: deque[_Request] = deque()
        self._turn = threading.Lock()
        self._arrival = threading.Condition()
        self._expected = 1

    def post(self, posting: Posting, clock: Clock) -> dict[str, Any]:
        """Store the events, and say what became of each. A repeated key gets the same answer."""
        window_lifecycle.require_writable(self.pipeline, self._profile)
        owner = f"{self._key}/{posting.originator}" if posting.originator else self._key
        request = _Request(posting, f"{SOURCE} {owner} {posting.idempotency_key or uuid4().hex}")
        with self._arrival:
            self._waiting.append(request)
            self._arrival.notify()
        with self._turn:
            while request.answer is None:
                group = self._next_group()
                self._answer(group, clock)
                self._expected = len(group) + len(self._waiting)
        if isinstance(request.answer, Exception):
            raise request.answer
        return request.answer

    def _next_group(self) -> list[_Request]:
        """Clients that were just answered are likely to post again, and are waited for."""
        with self._arrival:
            self._arrival.wait_for(lambda: len(self._waiting) >= self._expected, GATHERING_SECONDS)
        group = [self._waiting.popleft()]
        while self._waiting and self._waiting[0].posting.layout == group[0].posting.layout:
            group.append(self._waiting.popleft())
        return group

    def _answer(self, group: Sequence[_Request], clock: Clock) -> None:
        try:
            with self.pipeline.ledger.kept_open():
                taken = self._take(group, clock)
                with self.pipeline.ledger.read() as db:
                    receipts = _receipts(db, self.pipeline, list(taken.values()))
                for window_id in {item.window_id for item in taken.values()}:
                    self._after_commit(window_id)
                    if not self._commits % COMMITS_BETWEEN_UPKEEP:
                        upkeep.keep_up(self.pipeline, window_id, clock.now())
                self._commits += 1
        except Exception as error:
            for request in group:
                # One request's fault is not another's.
                if len(group) > 1 and not isinstance(error, TransientError):
                    self._answer([request], clock)
                else:
                    request.answer = error
            return
        for request in group:
            stored = taken[request.claim]
            is_same = stored.name == request.posting.name
            request.answer = receipts[stored.id] if is_same else WrongStateError(_KEY_REUSED)

    def _take(self, group: Sequence[_Request], clock: Clock) -> dict[str, Input]:
        ledger, taken = self.pipeline.ledger, {}
        new: dict[str, Posting] = {}
        with hold(ledger, records_lease(self._key)) as lease:
            with ledger.read() as db:
                for request in group:
                    if earlier := INPUTS.last(db, claim=request.claim):
                        taken[request.claim] = earlier
                    else:
                        new.setdefault(request.claim, request.posting)
            while not new.keys() <= taken.keys():
                with suppress(_WindowClosedError):
                    taken |= {item.claim: item for item in self._ingest(new, lease, clock)}
        return taken

    def _ingest(self, postings: Mapping[str, Posting], lease: Lease, clock: Clock) -> list[Input]:
        pipeline = self.pipeline
        with pipeline.ledger.write() as db:
            window = window_lifecycle.intake(db, pipeline, self._profile, clock.now())
            plan = pipeline.plan_of(db, window)
            spec = _spec(plan, *next(iter(postings.values())).layout)

        def still_open(db: Connection) -> None:
            # Not the seal: by then a completeness check may already have counted.
            if window_lifecycle.closing_of(db, window.id):
                raise _WindowClosedError

        place = (pipeline, window, plan, object_spec(spec), SOURCE, clock, lease)
        intake, arrivals = Intake(*place, are_files=False, register=self._register), []
        with pipeline.store.scratch() as folder:
            for number, (claim, posting) in enumerate(postings.items()):
                path = folder / str(number)
                arrivals.append(Arrival(claim, posting.name, path, originator=posting.originator))
                arrivals[-1].path.write_bytes(as_json_lines(spec, posting.events))
            try:
                return ingest(intake, arrivals, still_open)
            except FileRefusedError as error:
                at = f", because of the one at index {error.line - 1}" if error.line else ""
                raise UsageError(f"No event was taken{at}: {error.cause}") from None


def _receipts(
    db: Connection, pipeline: Pipeline, taken: Sequence[Input]
) -> dict[int, dict[str, Any]]:
    receipts: dict[int, dict[str, Any]] = {
        item.id: {
            "windowId": item.window_id,
            "counts": {name: getattr(item, name) for name in _COUNTS},
            "rejected": [],
            "duplicates": [],
        }
        for item in taken
    }
    for kind, listed, columns in (
        (SegmentKind.REJECTS, "rejected", {"field": ERROR_FIELD, "reason": ERROR}),
        (SegmentKind.DUPLICATES, "duplicates", {"conflict": CONFLICT}),
    ):
        for batch in set_aside_from(db, pipeline.store, taken, kind, [LINE, *columns.values()]):
            for row in batch.to_pylist():
                about = {key: row[column] for key, column in columns.items()}
                receipts[row[INPUT]][listed].append({"index": row[LINE] - 1, **about})
    return receipts


def _spec(plan: Plan, wanted: str | None, whose: str | None) -> FileSpec:
    rows = plan.profile.originators_by_id
    if (rows or whose) and whose not in rows:
        remedy = "Add it to the table" if rows else "Leave it out: the profile has no originators"
        raise UsageError(f"`originator` must name an originator of this window. {remedy}.")
    if whose:
        usual = next((link.spec_id for link in plan.profile.sources()), None)
        wanted = wanted or rows[whose].spec_id or usual
    names = [spec.id for spec in source_specs(plan.profile, plan.specs)]
    chosen = [name for name in names if wanted in (None, name)]
    if len(chosen) != 1:
        remedy = choose_from(wanted or "", names, "Give it an action that has one")
        raise UsageError(f"`specId` must name a spec of profile {plan.profile.id!r}. {remedy}")
    return plan.spec(chosen[0])
