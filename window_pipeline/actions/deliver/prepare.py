"""Fixes the records, names and bytes of what a destination is owed, before anything is sent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from sqlalchemy import Connection

from window_pipeline.actions.deliver import approval_holds
from window_pipeline.actions.deliver.outputs import Output
from window_pipeline.actions.deliver.render import Render
from window_pipeline.actions.deliver.route_filter import compile_filter
from window_pipeline.actions.deliver.send_files import send_all
from window_pipeline.channels.files import FileIntegration, numbered, pgp
from window_pipeline.config import patterns
from window_pipeline.config.action import Condition, Link
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import counters, deliveries, holds, restores
from window_pipeline.ledger.blobs.disk import OUTBOUND, Blob
from window_pipeline.ledger.counters import CounterMovedError, Reservation
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, ONCE, Dispatch, whole_lane
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.segments import Segment, is_boundary
from window_pipeline.ledger.states import DeliveryState, WindowState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records import segments
from window_pipeline.records.contract import Rendering, RenderRequest
from window_pipeline.records.specs import output_columns
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.action_type import Outcome
from window_pipeline.runtime.counter_skips import FILE_SEQUENCE, skipped_numbers
from window_pipeline.runtime.declines import declined_positions
from window_pipeline.runtime.step import Step
from window_pipeline.windows.naming import STAMP


class _MergedMeanwhileError(Exception):
    """Compaction has joined the last of these events with later ones, so render them all."""


def deliver(step: Step, link: Link, output: Output) -> Outcome:
    """Send the destination what it has not had yet, files left by earlier steps included."""
    _refuse_a_way_around_the_close(step, link)
    destination = _Destination(step, link, output)
    while True:
        with suppress(CounterMovedError, _MergedMeanwhileError):
            destination.dispatch()
            break
    with step.pipeline.ledger.read() as db:
        every = destination.dispatches(db)
        own = [dispatch for dispatch in every if destination.is_from_this_step(dispatch)]
        every_id, own_ids = ({dispatch.id for dispatch in group} for group in (every, own))
        to_send = [
            delivery.id
            for delivery in DELIVERIES.all(db, window_id=step.window.id)
            if delivery.dispatch_id in own_ids
            or (delivery.dispatch_id in every_id and delivery.state is not DeliveryState.DELIVERED)
        ]
    sent = send_all(step, to_send)
    notes = destination.warnings
    if withheld := sum(dispatch.withheld for dispatch in own):
        notes.append(f"{withheld:,} withheld; `status {step.window.id}` says why")
    return Outcome(
        sum(delivery.records for delivery in sent),
        {"delivered": [delivery.name for delivery in sent]},
        "; ".join(notes) or None,
    )


def _refuse_a_way_around_the_close(step: Step, link: Link) -> None:
    """What a check or a failed sweep holds back must not leave through another chain."""
    window, keys_of = step.window, step.pipeline.keys_of
    is_held = window.state in (WindowState.CLOSING, WindowState.ERROR) and not window.sealed_at
    closing_chain = step.plan.profile.chain(Condition.ON_CLOSING)
    owed = {keys_of(to) for action in closing_chain for to in action.config.destinations()}
    if is_held and keys_of(link) in owed:
        raise PipelineError(
            f"The close of {window.id} is held up, so nothing goes to {link.integration_id!r}. "
            "Finish it with `reprocess`."
        )


class _Destination:
    def __init__(self, step: Step, link: Link, output: Output) -> None:
        self.warnings: list[str] = []
        self._step = step
        self._link = link
        self._output = output
        self._integration_key, self._spec_key = step.pipeline.keys_of(link)
        self._lane = whole_lane(step.firing.id, step.action.id) if step.action.sends_all else ONCE
        self._amounts = step.plan.amount_fields
        integration = step.pipeline.integration(link.integration_id)
        self._pgp = integration.pgp if isinstance(integration, FileIntegration) else None
        self._zone = step.plan.profile.window.zone
        self._day = step.window.closes_at.astimezone(self._zone).date()

    def dispatches(self, db: Connection) -> list[Dispatch]:
        return DISPATCHES.all(
            db,
            window_id=self._step.window.id,
            integration_key=self._integration_key,
            spec_key=self._spec_key,
            lane=self._lane,
        )

    def is_from_this_step(self, dispatch: Dispatch) -> bool:
        step = self._step
        return (dispatch.firing_id, dispatch.action_id) == (step.firing.id, step.action.id)

    def dispatch(self) -> None:
        step, store = self._step, self._step.pipeline.store
        with step.pipeline.ledger.read() as db:
            earlier = self.dispatches(db)
            first = max((dispatch.stop for dispatch in earlier), default=0)
            stored = [
                s
                for s in stored_records.event_segments(db, step.window.id)
                if (s.first or 0) >= first
            ]
            owes_empty = self._owes_empty_file(db, earlier)
            declined = declined_positions(db, step.pipeline, step.window, step.firing.id)
        if not (stored or owes_empty) or (earlier and self._lane != ONCE):
            return
        self._refuse_a_renamed_field(stored)
        reservation = Reservation(step.pipeline.ledger, skipped_numbers)
        admits = compile_filter(self._link.filter, step.plan.fields) if self._link.filter else None
        with store.scratch() as folder, step.pipeline.executors() as frames:
            fields, request = (
                stored_records.event_schema(store, step.plan, stored),
                self._request(reservation),
            )
            render = Render(
                store,
                stored,
                fields,
                admits,
                self._output,
                request,
                reservation,
                owes_empty,
                step.plan.renames,
                declined,
            )
            if frames:
                with step.pipeline.ledger.read() as db:
                    reservation.detach(db)
            done = render.on(frames, folder) if frames else render.here(folder)
            span = range(first, first + sum(segment.records for segment in stored))
            self._commit(span, rendering := done.rendering, done.filtered, done.reservation)
        self.warnings += [f"{many:,} records: {rule}" for rule, many in rendering.warnings.items()]

    def _refuse_a_renamed_field(self, stored: Sequence[Segment]) -> None:
        """The window's plan may be newer than its events, whose field would then go out empty."""
        plan, store = self._step.plan, self._step.pipeline.store
        if self._link.spec_id is None:
            return
        present = {field.name for field in plan.fields}
        written = output_columns(plan.specs[self._link.spec_id], plan.fields)
        used = {name for sources in written.values() for name in sources} & present
        used -= set(plan.profile.window.deduplication.new_fields)
        for schema in stored_records.schemas_of(store, stored):
            names = set(segments.fields_of(segments.renamed(schema, plan.renames)).names)
            if (lacking := used - names) and (gone := names - present):
                raise PipelineError(
                    f"Nothing was sent: records that this window took earlier have {min(gone)!r} "
                    f"and no {min(lacking)!r}. "
                    "If that is its new name, give the field `renamedFrom`; if not, list it in "
                    "`deduplication.newFields`. "
                    "Then reprocess the window with --latest-config."
                )

    def _owes_empty_file(self, db: Connection, earlier: Sequence[Dispatch]) -> bool:
        """A close owes one if the window sent no file; any other firing, if it sends none."""
        if self._output.render_empty is None:
            return False
        is_close = self._step.firing.condition in (Condition.ON_CLOSING, Condition.ON_EMPTY_CLOSE)
        counted = [dispatch for dispatch in earlier if is_close or self.is_from_this_step(dispatch)]
        return not any(
            DELIVERIES.last(db, dispatch_id=dispatch.id) or HOLDS.last(db, dispatch_id=dispatch.id)
            for dispatch in counted
        )

    def _request(self, reservation: Reservation) -> RenderRequest:
        return RenderRequest(
            folder=Path(),
            batch_size=self._output.batch_size,
            now=self._step.clock.now().astimezone(self._zone),
            closing_day=self._day,
            take=reservation.take,
            amount_fields=self._amounts,
            variables=self._step.placeholders(self._link.spec_id),
        )

    def _commit(
        self,
        span: range,
        rendering: Rendering,
        filtered: segments.SegmentWriter,
        reservation: Reservation,
    ) -> None:
        step = self._step
        placed = (
            sum(file.records for file in rendering.files) + rendering.withheld + filtered.records
        )
        if placed != len(span):
            raise PipelineError(
                f"The output accounts for {placed:,} of {len(span):,} events, so nothing was sent. "
                "Please report this bug."
            )
        outs = [self._wrapped(file.path) for file in rendering.files]
        labelled = [(out, OUTBOUND) for out in outs]
        labelled += [
            (f.manifest, f"manifest.{segments.SUFFIX}") for f in rendering.files if f.manifest
        ]
        blobs = step.pipeline.store.put_all(labelled, step.window.id)
        withheld_list = self._keep(rendering.withheld_list, "withheld")
        filtered_list = self._keep(filtered.path if filtered.records else None, "filtered")
        with step.write() as db:
            if not is_boundary(db, WINDOWS.get(db, step.window.id), span.stop):
                raise _MergedMeanwhileError
            reservation.commit(db)
            dispatch = DISPATCHES.add(
                db,
                window_id=step.window.id,
                firing_id=step.firing.id,
                action_id=step.action.id,
                integration_key=self._integration_key,
                spec_key=self._spec_key,
                lane=self._lane,
                first=span.start,
                stop=span.stop,
                filtered=filtered.records,
                filtered_totals=filtered.totals,
                filtered_list=filtered_list,
                withheld=rendering.withheld,
                withheld_totals=rendering.withheld_totals,
                withheld_list=withheld_list,
            )
            numbers, names = count(holds.next_number(db, step.window.id)), self._names(db)
            is_in_doubt = restores.doubt_over(db, step.window) is not None
            for file, out in zip(rendering.files, outs, strict=True):
                number = next(numbers)
                deliveries.add(
                    db,
                    id=f"{step.window.id}-{number}",
                    window_id=step.window.id,
                    number=number,
                    dispatch_id=dispatch.id,
                    integration_key=self._integration_key,
                    day=self._day.isoformat(),
                    name=next(names),
                    records=file.records,
                    totals=file.totals,
                    written=file.written,
                    blob=blobs[out],
                    manifest=file.manifest and blobs[file.manifest],
                    is_in_doubt=is_in_doubt,
                    retention_days=self._output.retention_days,
                )
            self._hold_if_need_be(db, dispatch)

    def _hold_if_need_be(self, db: Connection, dispatch: Dispatch) -> None:
        step, files = self._step, DELIVERIES.all(db, dispatch_id=dispatch.id)
        if not (files and (why := approval_holds.why_held(db, step.pipeline, step.plan, dispatch))):
            return
        if step.pipeline.is_dry_run:
            self.warnings.append(f"a real run would wait for approval, since {why}")
        else:
            approval_holds.hold(db, step.pipeline, step.plan, files, why, step.clock.now())

    def _wrapped(self, path: Path) -> Path:
        """Encrypted once, before it is stored, so that every try sends the same bytes."""
        pipeline = self._step.pipeline
        if self._pgp is None or pipeline.is_dry_run:
            return path
        wrapped = path.with_name(path.name + self._pgp.suffix)
        pgp.wrap(self._pgp, pipeline.project.root, path, wrapped)
        return wrapped

    def _keep(self, path: Path | None, label: str) -> Blob | None:
        store, window_id = self._step.pipeline.store, self._step.window.id
        return store.put(path, window_id, f"{label}.{segments.SUFFIX}") if path else None

    def _names(self, db: Connection) -> Iterator[str]:
        step, day = self._step, self._day.isoformat()
        used = deliveries.names_in_use(db, self._integration_key, day, step.window.id)
        values = step.placeholders(self._link.spec_id)
        values |= {"timestamp": f"{step.clock.now():{STAMP}}", "ext": self._output.extension}
        while True:
            counter = f"{FILE_SEQUENCE}{self._integration_key} {self._spec_key} {day}"
            sequence = counters.advance(db, counter, 1, skipped_numbers) + 1
            plain = patterns.fill(self._output.name_pattern, values | {"sequence": str(sequence)})
            if self._pgp and not plain.endswith((".pgp", ".gpg", ".asc")):
                plain += self._pgp.suffix
            if not patterns.stays_inside(plain):
                raise PipelineError(f"{plain!r} is outside the destination. Change the pattern.")
            name = next(name for n in count(1) if (name := numbered(plain, n)) not in used)
            used.add(name)
            yield name
