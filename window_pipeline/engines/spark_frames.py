"""Spark and Spark Connect. Rows stay on the executors, which run our Arrow readers and writers."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast
from uuid import uuid4

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from window_pipeline.engines.dialect import parsing
from window_pipeline.engines.frames import Frame, Frames, Native, Source, T
from window_pipeline.engines.spark_errors import on_an_executor, on_the_driver
from window_pipeline.engines.sql import spark_identifier, spark_literal
from window_pipeline.errors import PipelineError

# Results must not depend on how a cluster is set up.
SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.variable.substitute": "false",
}

Batches = Iterator[pa.RecordBatch]


@dataclass(frozen=True, eq=False)
class SparkFrame:
    rows: Any
    """A DataFrame."""

    @cached_property
    def schema(self) -> pa.Schema:
        with on_the_driver():
            return arrow_schema(self.rows.schema)


def arrow_schema(struct: Any) -> pa.Schema:
    fields = to_arrow_schema(struct, timezone="UTC")
    return pa.schema([pa.field(field.name, _nullable(field.type)) for field in fields])


def spark_schema(schema: pa.Schema) -> Any:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True).toNullable()


def _nullable(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_nullable(kind.value_type))
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _nullable(kind.item_type))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _nullable(field.type)) for field in kind])
    return kind


class SparkFrames(Frames):
    is_remote = True

    def __init__(self, session: Any) -> None:
        self.session = session
        self._views: dict[SparkFrame, str] = {}
        self._kept: list[SparkFrame] = []

    def scan(self, source: Source) -> Frame:
        struct, parts = spark_schema(source.schema), list(source.parts)
        schema = arrow_schema(struct)

        def read(numbers: Batches) -> Batches:
            with on_an_executor():
                for number in (n for batch in numbers for n in batch[0].to_pylist()):
                    yield from (batch.cast(schema) for batch in parts[number]() if len(batch))

        with on_the_driver():
            if source.native and (frame := self._natively(source.native, schema)):
                return frame
            if not parts:
                return SparkFrame(self.session.createDataFrame([], struct))
            numbers = self.session.range(0, len(parts), 1, len(parts))
            return SparkFrame(numbers.mapInArrow(read, struct))

    def _natively(self, native: Native, schema: pa.Schema) -> SparkFrame | None:
        if native.format is None:
            return SparkFrame(self.session.sql(native.address))
        # A cluster that lacks the connector, or its credentials, says so at once.
        with suppress(PipelineError), on_the_driver():
            reader = self.session.read.format(native.format).options(**native.options)
            rows, kinds = reader.load(native.address or None), spark_schema(schema)
            casts = {n: rows[self.quoted(n)].cast(kinds[n].dataType) for n in native.as_text}
            frame = SparkFrame(rows.withColumns(casts) if casts else rows)
            return frame if frame.schema == schema else None
        return None

    def has_driver(self, name: str) -> bool:
        # Spark loads the class first, and only then finds that the address is nobody's.
        reader = self.session.read.format("jdbc").options(driver=name, url="none", dbtable="none")
        try:
            return bool(reader.load().schema)
        except Exception as error:
            return "ClassNotFoundException" not in f"{type(error).__name__} {error}"

    def append(self, frame: Frame, connector: str, options: Mapping[str, str]) -> None:
        """Have each task write its rows with one of Spark's connectors."""
        with on_the_driver():
            cast(SparkFrame, frame).rows.write.save(format=connector, mode="append", **options)

    def sql(self, query: str, views: Mapping[str, Frame]) -> Frame:
        read = parsing.tables_of(parsing.parse_query(query, views))
        result = self.portable(
            query.strip().rstrip(";"), {n: v for n, v in views.items() if n.lower() in read}
        )
        parsing.require_distinct(result.schema.names)
        return result

    def portable(self, query: str, views: Mapping[str, Frame]) -> Frame:
        with on_the_driver():
            # Spark Connect looks a view up whenever a frame is used, so no name is used twice.
            named = ", ".join(
                f"{self.quoted(name)} AS (SELECT * FROM {self._view(cast(SparkFrame, frame))})"
                for name, frame in views.items()
            )
            body = f"SELECT * FROM (\n{query}\n) AS result"
            return SparkFrame(self.session.sql(f"WITH {named} {body}" if views else body))

    def _view(self, frame: SparkFrame) -> str:
        if frame not in self._views:
            self._views[frame] = f"wp_{uuid4().hex}"
            frame.rows.createTempView(self._views[frame])
        return self._views[frame]

    def quoted(self, name: str) -> str:
        return spark_identifier(name)

    def literal(self, text: str) -> str:
        return spark_literal(text)

    def keep(self, frame: Frame) -> Frame:
        if (own := cast(SparkFrame, frame)) not in self._kept:
            self._kept.append(own)
            with on_the_driver():
                own.rows.persist().count()
        return frame

    def collect(self, frame: Frame) -> pa.Table:
        with on_the_driver():
            return cast(SparkFrame, frame).rows.toArrow().cast(frame.schema)

    def drain(self, frame: Frame, sink: Callable[[pa.RecordBatchReader], T]) -> T:
        schema = frame.schema

        def call(batches: Batches) -> T:
            rows = (batch.rename_columns(schema.names).cast(schema) for batch in batches)
            return sink(pa.RecordBatchReader.from_batches(schema, rows))

        with on_the_driver():
            # PySpark would take a dot in a name for a struct's field.
            numbered = cast(SparkFrame, frame).rows.toDF(*(f"c{n}" for n in range(len(schema))))
        answers = self._answers(numbered.repartition(1), call)
        # Spark may run no task for no rows.
        return answers[0] if answers else call(iter(()))

    def each(self, work: Callable[[Any], T], items: Sequence[Any], batch_size: int) -> list[T]:
        def call(numbers: Batches) -> list[T]:
            return [work(items[n]) for batch in numbers for n in batch[0].to_pylist()]

        with on_the_driver():
            numbers = self.session.range(0, len(items), 1, max(1, -(-len(items) // batch_size)))
        return [answer for answers in self._answers(numbers, call) for answer in answers]

    def _answers(self, rows: Any, call: Callable[[Batches], T]) -> list[T]:
        def answer(batches: Batches) -> Batches:
            with on_an_executor():
                pickled = cloudpickle.dumps(call(batches))  # type: ignore[no-untyped-call]
            yield pa.record_batch({"answer": [pickled]})

        with on_the_driver():
            found = rows.mapInArrow(answer, "answer binary").collect()
        return [pickle.loads(row.answer) for row in found]

    def to_python(self, frame: Frame) -> Any:
        return cast(SparkFrame, frame).rows

    def from_python(self, value: Any, like: Sequence[pa.Schema]) -> Frame:
        if not hasattr(value, "mapInArrow"):
            raise PipelineError(
                f"The transformer gave a {type(value).__name__}. Give a Spark DataFrame."
            )
        frame = SparkFrame(value)
        parsing.require_distinct(frame.schema.names)
        return frame

    def close(self) -> None:
        with suppress(PipelineError), on_the_driver():
            for frame in self._kept:
                frame.rows.unpersist()
            for name in self._views.values():
                self.session.catalog.dropTempView(name)
