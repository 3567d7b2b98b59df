"""How events become the files of one destination."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

import pyarrow as pa

from window_pipeline.actions.deliver.file_settings import DEFAULT_BATCH_SIZE, EmptyFilePolicy
from window_pipeline.channels.streams import RecordIntegration
from window_pipeline.config import patterns
from window_pipeline.config.action import Link
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.spec import FileSpec
from window_pipeline.engines.embedded import Engine
from window_pipeline.records import segments, specs, totals
from window_pipeline.records.contract import RenderedFile, Rendering, RenderRequest
from window_pipeline.records.read.objects import as_objects
from window_pipeline.records.write.archive import archive_extension, write_archive
from window_pipeline.records.write.render import render, render_empty
from window_pipeline.records.write.targets import outbound_of
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan


@dataclass(frozen=True)
class Output:
    render: Callable[[pa.RecordBatchReader, RenderRequest, Engine], Rendering]
    name_pattern: str
    extension: str
    batch_size: int = DEFAULT_BATCH_SIZE
    render_empty: Callable[[pa.Schema, RenderRequest, Engine], RenderedFile] | None = None
    retention_days: int | None = None
    """How long after its delivery a file must be kept. Only then may `prune` remove it."""
    spec: FileSpec | None = None
    separates_debits: bool = False
    max_total: Decimal | None = None


def spec_output(
    pipeline: Pipeline,
    plan: Plan,
    link: Link,
    batch_size: int,
    when_empty: EmptyFilePolicy = EmptyFilePolicy.SKIP,
    name_pattern: str | None = None,
) -> Output:
    spec = plan.spec(link.spec_id or "")
    if isinstance(pipeline.integration(link.integration_id), RecordIntegration):
        spec, when_empty = as_objects(spec), EmptyFilePolicy.SKIP
    name_pattern = name_pattern or specs.name_pattern(spec)
    if ORIGINATOR in patterns.placeholders(name_pattern):
        apart = outbound_of(spec).model_copy(update={"aggregation_key": ORIGINATOR})
        spec, when_empty = spec.model_copy(update={"outbound": apart}), EmptyFilePolicy.SKIP

    def empty(schema: pa.Schema, request: RenderRequest, engine: Engine) -> RenderedFile:
        trailer_only = when_empty is EmptyFilePolicy.GENERATE_TRAILER
        return render_empty(spec, request, engine, trailer_only=trailer_only, schema=schema)

    return Output(
        partial(render, spec),
        name_pattern,
        specs.extension(spec),
        batch_size,
        None if when_empty is EmptyFilePolicy.SKIP else empty,
        spec=spec,
    )


def archive_output(kind: str, compression: str, name_pattern: str, retention_days: int) -> Output:
    """One file with every field of the events, even when there are none."""

    def write(events: pa.RecordBatchReader, request: RenderRequest, engine: Engine) -> RenderedFile:
        fields, path, sums = segments.fields_of(events.schema), request.folder / "archive", []

        def summed() -> Iterator[pa.RecordBatch]:
            for batch in events:
                sums.append(segments.sum_amounts(batch, request.amount_fields))
                yield batch.select(fields.names)

        reader = pa.RecordBatchReader.from_batches(fields, summed())
        records = write_archive(reader, path, kind, compression, engine)
        return RenderedFile(path, records, totals.add(sums), None)

    def whole(events: pa.RecordBatchReader, request: RenderRequest, engine: Engine) -> Rendering:
        file = write(events, request, engine)
        return Rendering((file,) if file.records else ())

    def empty(schema: pa.Schema, request: RenderRequest, engine: Engine) -> RenderedFile:
        return write(schema.empty_table().to_reader(), request, engine)

    extension = archive_extension(kind, compression)
    return Output(whole, name_pattern, extension, render_empty=empty, retention_days=retention_days)
