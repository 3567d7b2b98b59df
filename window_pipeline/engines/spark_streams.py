"""Spark's Structured Streaming, run until it has used up the rows that it is given."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, cast

from pyspark.errors import StreamingQueryException

from window_pipeline.engines.frames import Frame, Frames
from window_pipeline.engines.spark_errors import on_the_driver
from window_pipeline.engines.spark_frames import SparkFrame, SparkFrames
from window_pipeline.errors import PipelineError

# Spark's conditions for a query that is not the one whose state the checkpoint holds.
_OTHER_QUERY = re.compile(
    r"STATE_STORE_\w*(?:SCHEMA|NUM_COLUMNS)|STREAMING_STATEFUL_OPERATOR|sources in the checkpoint"
)


class QueryChangedError(PipelineError):
    """The checkpoint's state does not fit the query."""


def as_stream(frames: Frames, frame: Frame, folder: Path) -> Frame:
    """The rows as a streaming frame, by way of files in a new folder."""
    rows = cast(SparkFrame, frame).rows
    with on_the_driver():
        rows.write.parquet(_address(folder))
        # Given a pattern, Spark does not expect earlier batches' files in the same folder.
        reader = cast(SparkFrames, frames).session.readStream.schema(rows.schema)
        return SparkFrame(reader.parquet(f"{_address(folder)}/*.parquet"))


def run_stream(frame: Frame, output_mode: str, checkpoint: Path, results: Path) -> None:
    """Go on from the checkpoint, and write what the query emits to `results`."""
    failures: list[Exception] = []

    def write(batch: Any, _number: int) -> None:
        try:
            mode = "overwrite" if output_mode == "complete" else "append"
            batch.write.mode(mode).parquet(_address(results))
        except Exception as error:
            # Spark would hand on only its text.
            failures.append(error)
            raise

    rows = cast(SparkFrame, frame).rows
    with on_the_driver():
        # Each load has a checkpoint of its own, so none is ever rolled back.
        rows.sparkSession.conf.set("spark.sql.streaming.minBatchesToRetain", "2")
        writer = rows.writeStream.outputMode(output_mode).foreachBatch(write)
        query = writer.trigger(availableNow=True).start(checkpointLocation=_address(checkpoint))
        try:
            query.awaitTermination()
        except StreamingQueryException as error:
            if _OTHER_QUERY.search(str(error)):
                raise QueryChangedError("the query or its columns have changed") from None
            raise (failures[0] if failures else error) from None
        finally:
            query.stop()


def emitted(frames: Frames, results: Path) -> Frame:
    """What `run_stream` has written."""
    with on_the_driver():
        return SparkFrame(cast(SparkFrames, frames).session.read.parquet(_address(results)))


def _address(folder: Path) -> str:
    # Even if they are escaped, Spark's file source then reads each file several times.
    if found := re.search(r"[][{}*?\\]", str(folder)):
        raise PipelineError(
            f"Spark cannot stream by way of a folder with {found[0]} in its path. "
            "Give `checkpointLocation` a full path that has none."
        )
    return f"file:{folder}"
