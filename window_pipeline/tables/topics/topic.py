"""A topic as rows. Its watermark is an offset for each partition, which the ledger keeps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from window_pipeline.channels.streams.kafka_cluster import Cluster, digest_of, place_of
from window_pipeline.channels.streams.kafka_settings import KafkaSettings
from window_pipeline.config.data.topics import KafkaTopic
from window_pipeline.engines.frames import Source
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Load, Metrics, PartitionValues, Rows, Selection
from window_pipeline.tables.topics.messages import as_rows

Mark = dict[str, Any]
"""`offsets` has each partition's next one, and `last` the offset and digest of a late message."""

_LOOK_BACK = 10
"""The last offsets may be those of commit markers, which are no messages."""


class Topic(Rows):
    settings: KafkaTopic

    def __init__(self, settings: KafkaTopic, server: KafkaSettings, root: Path) -> None:
        self.settings = settings
        self._server = server
        self._root = root

    @property
    def location(self) -> str:
        return self.settings.topic_name

    def probe(self) -> str:
        return f"{self.location} has {len(self._bounds())} partitions"

    def partitions(self) -> list[PartitionValues]:
        return []

    def watermark(self, previous: Any, within: Sequence[PartitionValues] = ()) -> Any:
        bounds = self._bounds()
        offsets = {str(number): held.stop for number, held in bounds.items() if held.stop}
        if offsets == (previous["offsets"] if previous else {}):
            return previous
        tails = {number: held[-_LOOK_BACK:] for number, held in bounds.items()}
        last = {
            str(place_of(message)[0]): [place_of(message)[1], digest_of(message)]
            for message in self._messages(tails)
        }
        return {"offsets": offsets, "last": last}

    def source(self, selection: Selection) -> Source:
        before, after = selection.state or (None, self.watermark(None))
        parts = [partial(self._read, before, after)] if before != after else []
        return Source(as_rows(self.settings, []).schema, parts)

    def exists(self) -> bool:
        return True

    def committed(self, load_id: str) -> Metrics | None:
        return None

    def write(self, rows: pa.RecordBatchReader, load: Load) -> Metrics:
        raise PipelineError(f"{self.settings.id!r} is only read. Deliver with a KAFKA integration.")

    def _read(self, before: Mark | None, after: Mark) -> Iterator[pa.RecordBatch]:
        messages = self._messages(self._unread(before, after))
        while some := list(islice(messages, self._server.max_poll_records)):
            yield as_rows(self.settings, some)

    def _unread(self, before: Mark | None, after: Mark) -> dict[int, range]:
        bounds, ranges = self._bounds(), {}
        replaced = self._replaced(before, bounds) if before else set()
        for number, held in bounds.items():
            start = before["offsets"].get(str(number), 0) if before else held.start
            stop = after["offsets"].get(str(number), 0)
            is_replaced = number in replaced or max(start, stop) > held.stop
            if self.settings.fail_on_data_loss and (is_replaced or start < held.start):
                raise PipelineError(
                    f"Partition {number} of {self.location} has expired or been replaced at "
                    f"offset {start}, so messages may be lost. Recover them from their sender; "
                    "then run once with `failOnDataLoss: false`."
                )
            ranges[number] = range(
                max(0 if is_replaced else start, held.start), min(stop, held.stop)
            )
        return ranges

    def _replaced(self, mark: Mark, bounds: dict[int, range]) -> set[int]:
        """In a topic that was made anew, the same offsets have other messages."""
        known = {int(number): pair for number, pair in mark["last"].items()}
        asked = {n: range(at, at + 1) for n, (at, _) in known.items() if at in bounds.get(n, ())}
        found = ((place_of(message)[0], digest_of(message)) for message in self._messages(asked))
        return {number for number, digest in found if digest != known[number][1]}

    def _bounds(self) -> dict[int, range]:
        """They end before the first open transaction, so that what lies within them is final."""
        cluster = Cluster(self._server, self._root)
        with cluster.trying(f"reach {self.location}"):
            return cluster.bounds(self.location, "read_committed")

    def _messages(self, ranges: dict[int, range]) -> Iterator[Any]:
        cluster = Cluster(self._server, self._root)
        starts, stops = (
            {n: getattr(one, end) for n, one in ranges.items()} for end in ("start", "stop")
        )
        with cluster.trying(f"read {self.location}"):
            yield from cluster.read(self.location, starts, stops, waits=True)
