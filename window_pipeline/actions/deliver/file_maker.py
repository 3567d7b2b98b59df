"""Makes a destination's files from events, and gives each its name and its row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.deliver import approval_holds
from window_pipeline.actions.deliver.outputs import Output
from window_pipeline.actions.deliver.render import Render
from window_pipeline.channels.files import FileIntegration, numbered, pgp
from window_pipeline.config import patterns
from window_pipeline.config.action import Link
from window_pipeline.config.environment import expanded
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import counters, deliveries, holds, restores
from window_pipeline.ledger.blobs.disk import OUTBOUND, Blob
from window_pipeline.ledger.counters import Reservation
from window_pipeline.ledger.deliveries import Delivery, Dispatch
from window_pipeline.ledger.segments import Segment
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records import segments
from window_pipeline.records.contract import RenderedFile, Rendering, RenderRequest, Totals
from window_pipeline.records.rules.conditions import compile_filter
from window_pipeline.records.specs import output_columns
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.counter_skips import FILE_SEQUENCE, skipped_numbers
from window_pipeline.runtime.journal.paying import amounts_paid_first
from window_pipeline.runtime.journal.same_day import same_day_of
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan
from window_pipeline.runtime.step import placeholders
from window_pipeline.windows.clock import Clock
from window_pipeline.windows.naming import STAMP


@dataclass(frozen=True)
class Made:
    """It is stored, and counts only once the ledger names it."""

    rendering: Rendering
    files: Sequence[tuple[RenderedFile, Blob, Blob | None]]
    """Each with its bytes and its manifest."""
    withheld_list: Blob | None
    filtered: int
    filtered_totals: Totals
    filtered_list: Blob | None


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
        render = Render(
            store,
            stored,
            stored_records.event_schema(store, plan, stored),
            compile_filter(self._link.filter, plan.fields) if self._link.filter else None,
            self._output,
            self._request(reservation),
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
            done = render.on(frames, folder) if frames else render.here(folder)
            reservation.follow(done.reservation)
            rendering, filtered = done.rendering, done.filtered
            _require_all_placed(stored, left_out, rendering, filtered.records)
            outs = [self._wrapped(file.path) for file in rendering.files]
            lists = [(file.manifest, "manifest") for file in rendering.files]
            lists += [(rendering.withheld_list, "withheld")]
            lists += [(filtered.path if filtered.records else None, "filtered")]
            labelled = [(out, OUTBOUND) for out in outs]
            labelled += [(path, f"{label}.{segments.SUFFIX}") for path, label in lists if path]
            blobs = store.put_all(labelled, self._window.id)
        return Made(
            rendering,
            [
                (file, blobs[out], blobs[file.manifest] if file.manifest else None)
                for file, out in zip(rendering.files, outs, strict=True)
            ],
            blobs[rendering.withheld_list] if rendering.withheld_list else None,
            filtered.records,
            filtered.totals,
            blobs.get(filtered.path),
        )

    def add_deliveries(
        self, db: Connection, dispatch: Dispatch, made: Made
    ) -> tuple[list[Delivery], str | None]:
        """Return them, and why they wait for approval if they do."""
        pipeline, window, day = self._pipeline, self._window, self._day.isoformat()
        used = deliveries.names_in_use(db, dispatch.integration_key, day, window.id)
        is_in_doubt = restores.doubt_over(db, window) is not None
        added = [
            deliveries.add(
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
                blob=blob,
                manifest=manifest,
                is_in_doubt=is_in_doubt,
                retention_days=self._output.retention_days,
            )
            for number, (file, blob, manifest) in enumerate(
                made.files, holds.next_number(db, window.id)
            )
        ]
        why = approval_holds.why_held(db, pipeline, self._plan, dispatch) if added else None
        if why and not pipeline.is_dry_run:
            approval_holds.hold(db, pipeline, self._plan, added, why, self._clock.now())
        return added, why

    def _refuse_a_renamed_field(self, stored: Sequence[Segment]) -> None:
        """The window's plan may be newer than its events, whose field would then go out empty."""
        plan, store = self._plan, self._pipeline.store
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
