"""Takes a group of arrivals into a window: all of them in one transaction, or none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from window_pipeline.actions.answers import reconcile
from window_pipeline.actions.answers.intake import read_answers
from window_pipeline.actions.ingest import cancelled, classify_on_spark
from window_pipeline.actions.ingest.classify import Classified, Classifier, ClassifyInput
from window_pipeline.actions.ingest.corrections import refresh_corrections
from window_pipeline.actions.ingest.lookback import NO_HISTORY, Lookback, StoredHistory
from window_pipeline.actions.ingest.parse import Arrival, ParsedInput, amount_fields, parse_all
from window_pipeline.actions.ingest.repeated_files import repeat_item, split_repeats
from window_pipeline.config.action import Condition
from window_pipeline.config.project import Kind
from window_pipeline.config.spec import FileSpec
from window_pipeline.engines.embedded import Engine
from window_pipeline.errors import PipelineError, WrongStateError
from window_pipeline.ledger import counters, inputs, journal
from window_pipeline.ledger.firing_models import Cause
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.leases import Lease
from window_pipeline.ledger.segments import NewSegment
from window_pipeline.ledger.segments import add as add_segment
from window_pipeline.ledger.states import InputState, SegmentKind
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.records import segments
from window_pipeline.records.specs import may_be_statement
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.attention import of_inputs
from window_pipeline.runtime.attention.raising import raise_items, refresh
from window_pipeline.runtime.currencies import with_currencies
from window_pipeline.runtime.executor_files import exchange_in
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan
from window_pipeline.runtime.register import upkeep
from window_pipeline.runtime.register.search import Register
from window_pipeline.windows.clock import Clock

MAX_SOURCES_NAMED = 100

_ON_DUPLICATES = Condition.ON_DUPLICATE_DETECTED
_COUNTS = ("accepted", "rejected", "duplicates", "conflicts", "warnings")


@dataclass(frozen=True)
class Intake:
    pipeline: Pipeline
    window: WindowRow
    plan: Plan
    spec: FileSpec
    integration_id: str
    clock: Clock
    lease: Lease
    """The profile's `records_lease`."""
    result_id: int | None = None
    parallelism: int | None = None
    are_files: bool = True
    """Otherwise they are batches, which their bytes do not identify. A refusal is raised."""
    register: Register | None = None
    """It keeps what it has learnt of files, which never change, from one ingest to the next."""

    def history(self) -> None:
        """Raise if new records could not be compared with the earlier ones."""
        if self.plan.profile.window.deduplication.is_on:
            with self.pipeline.ledger.read() as db:
                self.history_in(db, None)

    def history_in(self, db: Connection, searched: Register | None) -> StoredHistory:
        lookback = Lookback.of(db, self.window, self.plan)
        return StoredHistory(db, self.pipeline, lookback, self.plan, self.spec, searched)


def ingest(
    intake: Intake, arrivals: Sequence[Arrival], within_commit: Callable[[Connection], None]
) -> list[Input]:
    """`within_commit` runs in the one transaction, to fence it or to store a source's offsets."""
    pipeline = intake.pipeline
    if intake.result_id is None:
        # A step has done so already.
        pipeline.compare_with_bucket()
    with pipeline.ledger.write() as db:
        first_id = counters.advance(db, "inputs", len(arrivals)) + 1
    day = intake.plan.local_day(intake.window.closes_at)
    searched = intake.register or Register(pipeline.store)
    read_as = with_currencies(intake.spec, intake.plan)
    with pipeline.executors() as frames:
        if frames:
            with exchange_in(pipeline.store) as exchange:
                files = classify_on_spark.parse_all(
                    frames, exchange, read_as, day, first_id, arrivals
                )
                given = _classify_input(intake, files)
                with pipeline.ledger.read() as db:
                    history = intake.history_in(db, None).listed() if given.keys else NO_HISTORY
                is_alike = given.is_like(history)
                done = classify_on_spark.classify(frames, exchange, given, history)
        else:
            with pipeline.store.scratch() as folder, closing(Engine(folder).on(day)) as engine:
                files = parse_all(read_as, engine, first_id, arrivals, intake.parallelism)
                given = _classify_input(intake, files)
                with pipeline.ledger.read() as db:
                    stored = intake.history_in(db, searched) if given.keys else NO_HISTORY
                    is_alike, found = given.is_like(stored), given.duplicates(stored, folder)
                upkeep.mend(pipeline, searched)
                done = Classifier.run(given, folder, found)
    repeats = {file.id: original_id for file, original_id in given.repeated}
    # Posted events are read with a spec that has lost its format.
    spec, now = intake.plan.specs[intake.spec.id], intake.clock.now()
    answers = read_answers(pipeline, intake.plan, spec, intake.window.id, done.segments, now)
    with pipeline.ledger.write() as db:
        intake.lease.fence(db)
        within_commit(db)
        pipeline.count_commit(db)
        taken = [_record(db, intake, file, done, repeats.get(file.id)) for file in files]
        window = name_in_ledger(db, intake.window.id, done.segments)
        if answers:
            answers.record(db, pipeline, window, now)
        window_lifecycle.fire_thresholds(db, pipeline, window, intake.clock.now())
        _fire_duplicates(db, intake, window, taken, done)
        _raise_attention(db, intake, given, taken, done, is_alike=is_alike)
    if answers and intake.result_id is None:
        # A step does so once it has taken all that waits.
        reconcile.catch_up(pipeline, now)
    return taken


def name_in_ledger(db: Connection, window_id: str, stored: Sequence[NewSegment]) -> WindowRow:
    window = WINDOWS.get(db, window_id)
    if window.sealed_at:
        raise WrongStateError(f"Window {window_id} was sealed meanwhile, so it took nothing.")
    accepted = window.accepted
    for segment in stored:
        first = accepted if segment.kind is SegmentKind.EVENTS else None
        add_segment(db, window, segment, first)
        accepted += 0 if first is None else segment.records
    return WINDOWS.set(db, window_id, accepted=accepted)


def _classify_input(intake: Intake, files: Sequence[ParsedInput]) -> ClassifyInput:
    pipeline, window, spec = intake.pipeline, intake.window, intake.spec
    rule, fields = (
        intake.plan.profile.window.deduplication,
        segments.schema_with(intake.plan.fields_read_with(spec)),
    )
    if not intake.are_files and (refusals := [file.refusal for file in files if file.refusal]):
        raise refusals[0]
    fresh = [file for file in files if not file.refusal]
    repeated: list[tuple[ParsedInput, int]] = []
    if intake.are_files:
        fresh, repeated = split_repeats(
            pipeline, window.profile_key, rule, fresh, intake.clock.now()
        )
    keys = (intake.plan.profile.key_fields or fields.names) if rule.is_on and fresh else ()
    if missing := set(keys) - set(fields.names):
        raise PipelineError(f"Spec {spec.id!r} lacks the key field {min(missing)!r}.")
    with pipeline.ledger.read() as db:
        copies = cancelled.recent(db, window.profile_key, rule, intake.clock.now())
    return ClassifyInput(
        pipeline.store,
        window.id,
        fields,
        amount_fields(spec),
        fresh,
        repeated,
        keys,
        intake.are_files,
        cancelled.Cancelled(pipeline.store, copies, intake.plan.renames),
    )


def _record(
    db: Connection, intake: Intake, file: ParsedInput, done: Classified, repeats: int | None
) -> Input:
    state = (
        InputState.REPEATED
        if repeats and not done.counts[file.id]["accepted"]
        else InputState.TAKEN
    )
    return INPUTS.add(
        db,
        id=file.id,
        window_id=intake.window.id,
        result_id=intake.result_id,
        integration_key=intake.pipeline.ids.key(Kind.INTEGRATION, intake.integration_id),
        spec_key=intake.pipeline.ids.key(Kind.SPEC, intake.spec.id),
        claim=file.arrival.claim,
        name=file.arrival.name,
        size=file.size,
        sha256=file.sha256,
        state=InputState.REFUSED if file.refusal else state,
        # A declined file is known even after its window has been pruned.
        repeats=repeats if repeats and INPUTS.last(db, id=repeats) else None,
        taken_at=intake.clock.now(),
        received=file.received,
        totals=file.totals,
        control_count=file.control.count,
        control_totals=file.control.totals,
        originator=file.arrival.originator,
        error=str(file.refusal) if file.refusal else None,
        **{name: done.counts[file.id][name] for name in _COUNTS},
    )


def _originals(db: Connection, done: Classified, taken: Input) -> list[Input]:
    numbers = sorted(done.originals[taken.id])[:MAX_SOURCES_NAMED]
    return [one for number in numbers if (one := INPUTS.last(db, id=number))]


def _raise_attention(
    db: Connection,
    intake: Intake,
    given: ClassifyInput,
    taken: list[Input],
    done: Classified,
    *,
    is_alike: bool,
) -> None:
    pipeline, window, now = intake.pipeline, intake.window, intake.clock.now()
    rule = intake.plan.profile.window.deduplication
    having = [one for one in taken if one.duplicates]
    first = min((number for one in having for number in done.originals[one.id]), default=None)
    may_correct = first is not None and (
        inputs.is_any_withheld_since(db, window.profile_key, first)
        or journal.cancelled_since(db, window.profile_key, now - rule.cancellations_kept_for)
    )
    again = [
        (one, done.cancelled_lines[one.id]) for one in having if one.id in done.cancelled_lines
    ]
    raise_items(db, pipeline, [cancelled.item(window.profile_key, *one) for one in again], now)
    unpaid = refresh_corrections(
        db, pipeline, window.profile_key, having if may_correct else (), now
    )
    if not intake.are_files:
        # A chain's end sees to its window's items, but posted events have no chain.
        if intake.result_id is None and any(one.rejected or one.conflicts for one in taken):
            raise_items(db, pipeline, of_inputs.set_aside(db, window), now)
        return
    is_by_key = bool(rule.fields) and is_alike
    repeats = {file.id: original_id for file, original_id in given.repeated}
    items = [
        repeat_item(
            db,
            window.profile_key,
            replace(one, repeats=repeats.get(one.id)),
            _originals(db, done, one),
            is_by_key=is_by_key and not done.counts[one.id]["keyless"],
            doubtful=done.counts[one.id]["doubtful"],
            are_payments=not may_be_statement(intake.spec),
        )
        for one in having
        if unpaid.get(one.id, 0) + len(done.cancelled_lines.get(one.id, ())) < one.duplicates
    ]
    raise_items(db, pipeline, filter(None, items), now)
    # A file that an earlier window refused may have been taken now.
    for window_id in inputs.windows_that_refused(
        db, {one.sha256 for one in taken if not one.error}
    ):
        refresh(db, pipeline, window_id, now)


def _fire_duplicates(
    db: Connection, intake: Intake, window: WindowRow, taken: list[Input], done: Classified
) -> None:
    having = [item for item in taken if item.duplicates]
    if not (having and intake.pipeline.plan_of(db, window).profile.chain(_ON_DUPLICATES)):
        return
    sources = []
    for item in having[:MAX_SOURCES_NAMED]:
        originals = _originals(db, done, item)
        sources.append(
            {
                "file": item.name,
                "duplicates": item.duplicates,
                "conflicts": item.conflicts,
                "isRepeatedFile": item.state is InputState.REPEATED,
                "originals": [{"file": one.name, "windowId": one.window_id} for one in originals],
            }
        )
    window_lifecycle.fire_if_heeded(
        db,
        intake.pipeline,
        window,
        _ON_DUPLICATES,
        str(having[0].id),
        intake.clock.now(),
        Cause(duplicates=sum(item.duplicates for item in having), sources=sources),
    )
