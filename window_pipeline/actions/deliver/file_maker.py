"""Makes a destination's files from events, and gives each its name and its row."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers.account_rules import for_rendering
from window_pipeline.actions.deliver import approval_holds
from window_pipeline.actions.deliver.outputs import Output
from window_pipeline.actions.deliver.payee_history import PayeeHistory
from window_pipeline.actions.deliver.render import Render
from window_pipeline.channels.files import FileIntegration, numbered, pgp
from window_pipeline.config import patterns
from window_pipeline.config.action import Link
from window_pipeline.config.environment import expanded
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.spec import FileSpec
from window_pipeline.engines.embedded import Engine
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import counters, deliveries, holds, restores, settlements
from window_pipeline.ledger.blobs.disk import OUTBOUND, Blob
from window_pipeline.ledger.counters import Reservation
from window_pipeline.ledger.deliveries import Delivery, Dispatch
from window_pipeline.ledger.segments import Segment
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records import segments, totals
from window_pipeline.records.contract import RenderedFile, Rendering, RenderRequest, Totals
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.rules.conditions import compile_filter
from window_pipeline.records.specs import output_columns, output_format
from window_pipeline.records.write.render import render
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.answering import answer_rule, has_payments
from window_pipeline.runtime.attention.of_answers import first_look
from window_pipeline.runtime.counter_skips import FILE_SEQUENCE, skipped_numbers
from window_pipeline.runtime.journal.paying import amounts_paid_first
from window_pipeline.runtime.journal.same_day import same_day_of
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan
from window_pipeline.runtime.step import placeholders
from window_pipeline.windows.clock import Clock
from window_pipeline.windows.naming import STAMP


@dataclass(frozen=True)
class MadeFile:
    rendered: RenderedFile
    blob: Blob
    manifest: Blob | None
    corrected: Blob | None
    readable: Blob | None
    """If it is encrypted and a bank may answer it: its bytes as they were."""


@dataclass(frozen=True)
class Made:
    """It is stored, and counts only once the ledger names it."""

    rendering: Rendering
    files: Sequence[MadeFile]
    withheld_list: Blob | None
    filtered: int = 0
    filtered_totals: Totals = field(default_factory=dict)
    filtered_list: Blob | None = None
    concern: str | None = None
    """Why their payees make the files wait for approval, if they do."""


class FileMaker:
    def __init__(
        self,
        pipeline: Pipeline,
        window: WindowRow,
        plan: Plan,
        clock: Clock,
        link: Link,
        output: Output,
    ) -> None:
        self._pipeline, self._window, self._plan, self._clock = pipeline, window, plan, clock
        self._link, self._output = link, output
        integration = pipeline.integration(link.integration_id)
        self._pgp = integration.pgp if isinstance(integration, FileIntegration) else None
        self._day = plan.local_day(window.closes_at)
        self._placeholders = placeholders(plan.profile, window.id, window.closes_at, link.spec_id)

    def make(
        self,
        stored: Sequence[Segment],
        left_out: pa.Array,
        declined: pa.Array,
        reservation: Reservation,
        *,
        owes_empty: bool = False,
    ) -> Made:
        """Of all events in these segments but those `left_out`. The `declined` are withheld."""
        pipeline, plan, store = self._pipeline, self._plan, self._pipeline.store
        self._refuse_a_renamed_field(stored)
        with pipeline.ledger.read() as db:
            accounts = for_rendering(db, store, self._window.profile_key, self._output.spec)
        work = Render(
            store,
            stored,
            stored_records.event_schema(store, plan, stored),
            compile_filter(self._link.filter, plan.fields) if self._link.filter else None,
            self._output,
            replace(self._request(reservation), accounts=accounts),
            reservation,
            owes_empty,
            plan.renames,
            declined,
            left_out,
        )
        with store.scratch() as folder, pipeline.executors() as frames:
            if frames:
                with pipeline.ledger.read() as db:
                    reservation.detach(db)
            done = work.on(frames, folder) if frames else work.here(folder)
            reservation.follow(done.reservation)
            rendering, filtered = done.rendering, done.filtered
            _require_all_placed(stored, left_out, rendering, filtered.records)
            made = self._store(rendering, filtered.path if filtered.records else None)
        made = replace(made, concern=self._concern(made))
        return replace(made, filtered=filtered.records, filtered_totals=filtered.totals)

    def _concern(self, made: Made) -> str | None:
        """It reads history, so it is worked out before the write that needs it."""
        pipeline, destination = self._pipeline, self._pipeline.keys_of(self._link)
        rules = approval_holds.rules_for(pipeline, self._plan, destination)
        if not (made.files and any(rule.looks_at_payees for rule in rules)):
            return None
        with pipeline.ledger.read() as db:
            history = PayeeHistory(db, pipeline, self._plan, self._window, destination)
            return history.concern(rules, [file.manifest for file in made.files])

    def make_as_given(self, spec: FileSpec, records: pa.Table, reservation: Reservation) -> Made:
        """Of records that are no events, and have the very fields that the format writes."""
        with self._pipeline.store.scratch() as folder, closing(Engine(folder)) as engine:
            request = replace(self._request(reservation), folder=folder / "out", amount_fields=())
            request.folder.mkdir()
            rendering = render(spec, records.to_reader(), request, engine)
            # A file whose totals name a sensitive field shows no amounts.
            hidden = dict.fromkeys(
                self._plan.sensitive_fields.intersection(self._plan.amount_fields), Decimal(0)
            )
            files = tuple(replace(file, totals=hidden) for file in rendering.files)
            return self._store(replace(rendering, files=files), None)

    def _store(self, rendering: Rendering, filtered: Path | None) -> Made:
        outs = {file.path: self._wrapped(file.path) for file in rendering.files}
        spec = self._output.spec
        is_read_back = spec is not None and FORMATS[output_format(spec)].answers is not None
        contents = [*outs.values(), *(outs if is_read_back else ())]
        lists = [(rendering.withheld_list, "withheld"), (filtered, "filtered")]
        for file in rendering.files:
            lists += [(file.manifest, "manifest"), (file.corrected, "corrected")]
        labelled = [(path, OUTBOUND) for path in dict.fromkeys(contents)]
        labelled += [(path, f"{label}.{segments.SUFFIX}") for path, label in lists if path]
        blobs: dict[Path | None, Blob] = {}
        blobs.update(self._pipeline.store.put_all(labelled, self._window.id).items())
        files = [
            MadeFile(
                file,
                blobs[outs[file.path]],
                blobs.get(file.manifest),
                blobs.get(file.corrected),
                None if outs[file.path] == file.path else blobs.get(file.path),
            )
            for file in rendering.files
        ]
        return Made(
            rendering, files, blobs.get(rendering.withheld_list), filtered_list=blobs.get(filtered)
        )

    def add_deliveries(
        self, db: Connection, dispatch: Dispatch, made: Made
    ) -> tuple[list[Delivery], str | None]:
        """Return them, and why they wait for approval if they do."""
        pipeline, window, day = self._pipeline, self._window, self._day.isoformat()
        used = deliveries.names_in_use(db, dispatch.integration_key, day, window.id)
        is_in_doubt = restores.doubt_over(db, window) is not None
        added = []
        for number, one in enumerate(made.files, holds.next_number(db, window.id)):
            file = one.rendered
            delivery = deliveries.add(
                db,
                id=f"{window.id}-{number}",
                window_id=window.id,
                number=number,
                dispatch_id=dispatch.id,
                integration_key=dispatch.integration_key,
                day=day,
                name=self._name(db, dispatch, file, used),
                records=file.records,
                totals=file.totals,
                written=file.written,
                by_originator={
                    whose: {side: f"{amount:f}" for side, amount in sides.items()}
                    for whose, sides in file.by_originator.items()
                }
                or None,
                blob=one.blob,
                manifest=one.manifest,
                is_in_doubt=is_in_doubt,
                retention_days=self._output.retention_days,
            )
            self._await_answers(db, dispatch, delivery, one)
            added.append(delivery)
        why = None
        if added:
            why = approval_holds.why_held(
                db, pipeline, self._plan, dispatch, made.concern, self._clock.now()
            )
        if why and not pipeline.is_dry_run:
            approval_holds.hold(db, pipeline, self._plan, added, why, self._clock.now())
        return added, why

    def _await_answers(
        self, db: Connection, dispatch: Dispatch, file: Delivery, made: MadeFile
    ) -> None:
        rule, rendered = answer_rule(self._pipeline, self._plan, dispatch), made.rendered
        pays = made.manifest is not None and has_payments(self._output.spec, rule)
        if not (pays or rule.acknowledge_within):
            return
        by_day, sides = rendered.by_day, rendered.written
        if pays and not sides:
            # Its format knows no payments, so the events' amount counts, on the day of the close.
            amount = next(iter(amounts_paid_first(self._plan, self._output.spec)), "")
            by_day, sides = {self._day: file.records}, totals.sides(file.totals, amount)
        settlements.start(
            *(db, file.id, file.window_id, file.records, sides, by_day),
            has_payments=pays,
            day_starts=[(line, day.isoformat()) for line, day in rendered.day_starts],
            readable=made.readable,
            corrected=made.corrected,
            look_at=first_look(rule, self._clock.now()),
        )
        if pays and not rendered.written:
            settlements.note_answer(db, file.id, file.window_id)

    def _refuse_a_renamed_field(self, stored: Sequence[Segment]) -> None:
        """The window's plan may be newer than its events, whose field would then go out empty."""
        plan, store = self._plan, self._pipeline.store
        if self._link.spec_id is None:
            return
        present = {one.name for one in plan.fields}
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

    def _request(self, reservation: Reservation) -> RenderRequest:
        plan, output, now = self._plan, self._output, self._clock.now()
        return RenderRequest(
            folder=Path(),
            batch_size=output.batch_size,
            now=now.astimezone(plan.profile.window.zone),
            closing_day=self._day,
            take=reservation.take,
            amount_fields=amounts_paid_first(plan, output.spec),
            variables=self._placeholders,
            same_day=same_day_of(plan, self._window, output.spec, now) if output.spec else None,
            originators={n: expanded(row) for n, row in plan.profile.originators_by_id.items()},
            separates_debits=output.separates_debits,
            max_total=output.max_total,
            read_from=plan.read_from,
        )

    def _wrapped(self, path: Path) -> Path:
        """Encrypted once, before it is stored, so that every try sends the same bytes."""
        if self._pgp is None or self._pipeline.is_dry_run:
            return path
        wrapped = path.with_name(path.name + self._pgp.suffix)
        pgp.wrap(self._pgp, self._pipeline.project.root, path, wrapped)
        return wrapped

    def _name(self, db: Connection, dispatch: Dispatch, file: RenderedFile, used: set[str]) -> str:
        counter = f"{FILE_SEQUENCE}{dispatch.integration_key} {dispatch.spec_key} {self._day}"
        values = self._placeholders | {
            "timestamp": f"{self._clock.now():{STAMP}}",
            "ext": self._output.extension,
            "sequence": str(counters.advance(db, counter, 1, skipped_numbers) + 1),
            ORIGINATOR: str(file.group or "_"),
        }
        plain = patterns.fill(self._output.name_pattern, values)
        if self._pgp and not plain.endswith((".pgp", ".gpg", ".asc")):
            plain += self._pgp.suffix
        if not patterns.stays_inside(plain):
            raise PipelineError(f"{plain!r} is outside the destination. Change the pattern.")
        name = next(name for n in count(1) if (name := numbered(plain, n)) not in used)
        used.add(name)
        return name


def _require_all_placed(
    stored: Sequence[Segment], left_out: pa.Array, rendering: Rendering, filtered: int
) -> None:
    first, size = (stored[0].first or 0) if stored else 0, sum(one.records for one in stored)
    is_within = pc.and_(pc.greater_equal(left_out, first), pc.less(left_out, first + size))
    offered = size - is_within.true_count
    if (
        placed := sum(f.records for f in rendering.files) + rendering.withheld + filtered
    ) != offered:
        raise PipelineError(
            f"The output accounts for {placed:,} of {offered:,} events, so nothing was sent. "
            "Please report this bug."
        )
