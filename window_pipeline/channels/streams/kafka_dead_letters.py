"""Copies rejected messages to the dead-letter topic. None is too large to be told of there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from window_pipeline.channels.streams.kafka_cluster import Cluster, place_of

LARGEST_LETTER = 1_000_000_000
"""The most that the client allows, so that the topic's own limit decides."""
_LONGEST_REASON = 500

Reasons = Mapping[tuple[int, ...], str]
"""By partition and offset."""


def send_dead_letters(cluster: Cluster, source: str, target: str, reasons: Reasons) -> None:
    producer = cluster.producer(largest_message=LARGEST_LETTER)
    refused: list[dict[str, Any]] = []
    cluster.produce(producer, target, _letters(cluster, source, reasons), refused.append)
    # A broker refuses a whole batch, so each gets a try of its own.
    too_large: list[dict[str, Any]] = []
    for letter in refused:
        cluster.produce(producer, target, [letter], too_large.append)
    cluster.produce(producer, target, map(_without_content, too_large))


def _letters(cluster: Cluster, topic: str, reasons: Reasons) -> Iterator[dict[str, Any]]:
    """Read again, so that they go on exactly as they came, also after a crash."""
    held = cluster.bounds(topic)
    starts = {
        place[0]: max(place[1], held[place[0]].start) for place in sorted(reasons, reverse=True)
    }
    stops = {place[0]: place[1] + 1 for place in sorted(reasons)}
    for message in cluster.read(topic, starts, stops, waits=False):
        if reason := reasons.get(place := place_of(message)):
            source = f"{topic}/{place[0]}/{place[1]}"
            notes = [("dlqReason", reason[:_LONGEST_REASON]), ("dlqSource", source)]
            headers = [*(message.headers() or ()), *notes]
            yield {"key": message.key(), "value": message.value(), "headers": headers}


def _without_content(letter: Mapping[str, Any]) -> dict[str, Any]:
    """Its key or its own headers may be what is large, so only our two are kept."""
    reason, source = letter["headers"][-2:]
    size = ("dlqOmittedBytes", str(len(letter["value"] or b"")))
    return {"key": source[1], "value": b"", "headers": [reason, source, size]}
