"""Kafka as a source whose offsets the ledger keeps, and as a destination that is asked first."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

from confluent_kafka import KafkaException, Message, TopicPartition

from window_pipeline.channels.streams import (
    Batch,
    Json,
    RecordSink,
    RecordSource,
    Shipment,
    Unreadable,
    as_item,
    read_json,
)
from window_pipeline.channels.streams.kafka_cluster import Cluster, Offsets, digest_of, place_of
from window_pipeline.channels.streams.kafka_dead_letters import send_dead_letters
from window_pipeline.channels.streams.kafka_settings import KafkaSettings, OffsetReset
from window_pipeline.errors import InDoubtError, PipelineError

EVENT_HEADER = "eventId"
DELIVERY_HEADER = "deliveryToken"


class KafkaChannel(RecordSource, RecordSink):
    def __init__(self, settings: KafkaSettings, root: Path) -> None:
        self._settings = settings
        self._cluster = Cluster(settings, root)

    def probe(self) -> str:
        settings, found = self._settings, []
        for topic in filter(
            None, (settings.consumer_topic, settings.producer_topic, settings.dlq_topic)
        ):
            with self._cluster.trying(f"reach {topic}"):
                found.append(f"{topic} has {len(self._cluster.bounds(topic))} partitions")
        return "; ".join(found) or "no topic is named"

    def batches(self, position: Json) -> Iterator[Batch]:
        topic, position = self._settings.consumer_topic or "", position or {}
        stream = f"{self._settings.consumer_group_id} {topic}"
        state = position.get(stream, {"offsets": {}, "last": {}})
        known, last = _by_number(state["offsets"]), _by_number(state["last"])
        # In a position without `lastAt`, each offset is the one after its last message.
        last_at = {n: known[n] - 1 for n in last} | _by_number(state.get("lastAt", {}))
        with self._cluster.trying(f"read {topic}"):
            bounds = self._cluster.bounds(topic)
            offsets = {number: held.start for number, held in bounds.items()}
            offsets |= known or self._first_offsets(topic, bounds)
            ends: dict[int, int] = {}
            messages = self._unread(topic, bounds, offsets, last, last_at, ends)
            while True:
                taken = list(islice(messages, self._settings.max_poll_records))
                places = [place_of(message) for message in taken]
                offsets = offsets | {number: offset + 1 for number, offset in places}
                # Commit markers and aborted messages have offsets too. Were we to stay before
                # them, their expiry would look like a loss.
                offsets |= {number: max(end, offsets[number]) for number, end in ends.items()}
                if offsets == known:
                    return
                newest = {place_of(message)[0]: message for message in taken}
                last = last | {number: digest_of(message) for number, message in newest.items()}
                known, last_at = offsets, last_at | dict(places)
                yield Batch(
                    [_item(message) for message in taken],
                    position | {stream: {"offsets": offsets, "last": last, "lastAt": last_at}},
                    {"topic": topic, "places": places} if taken else None,
                )

    def _unread(
        self,
        topic: str,
        bounds: Mapping[int, range],
        offsets: Offsets,
        last: Mapping[int, str],
        last_at: Offsets,
        ends: dict[int, int],
    ) -> Iterator[Message]:
        """The last message taken is read again: in a topic made anew, offsets mean other ones."""

        def lost(number: int) -> PipelineError:
            return PipelineError(
                f"Partition {number} of {topic} has expired or been replaced at offset "
                f"{offsets[number]}, so messages may be lost. Recover them from their sender; "
                "a new `consumerGroupId` then starts afresh."
            )

        for number, held in bounds.items():
            if not held.start <= offsets[number] <= held.stop:
                raise lost(number)
        starts = {n: max(held.start, last_at.get(n, offsets[n])) for n, held in bounds.items()}
        stops = {number: held.stop for number, held in bounds.items()}
        for message in self._cluster.read(topic, starts, stops, waits=False, ends=ends):
            number, offset = place_of(message)
            if offset >= offsets[number]:
                yield message
            elif digest_of(message) != last[number]:
                raise lost(number)

    def acknowledge(self, receipt: Json, rejected: Mapping[int, str]) -> None:
        topic, places = receipt["topic"], [tuple(place) for place in receipt["places"]]
        if rejected and self._settings.dlq_topic:
            with self._cluster.trying(f"write to {self._settings.dlq_topic}"):
                reasons = {places[index]: reason for index, reason in rejected.items()}
                send_dead_letters(self._cluster, topic, self._settings.dlq_topic, reasons)
        # Only so that the usual tools can show the lag.
        with suppress(KafkaException), self._cluster.consumer() as consumer:
            read = [
                TopicPartition(topic, number, last + 1) for number, last in dict(places).items()
            ]
            consumer.commit(offsets=read, asynchronous=False)

    def ticket(self) -> str:
        topic = self.location()
        with self._cluster.trying(f"reach {topic}"):
            ends = {number: held.stop for number, held in self._cluster.bounds(topic).items()}
        return json.dumps({"token": uuid4().hex, "topic": topic, "from": ends})

    def ship(self, shipment: Shipment) -> None:
        ticket, cluster = json.loads(shipment.ticket), self._cluster
        token, topic = ticket["token"], ticket["topic"]
        with cluster.trying(f"write to {topic}"):
            producer = cluster.producer(f"window-pipeline-{token}")
            # This fences every earlier try and settles its transaction, so what we read is final.
            producer.init_transactions(cluster.seconds)
            there = self._events_sent(topic, token, _by_number(ticket["from"]))
            messages = [
                {
                    "key": record.event_id,
                    "value": record.text,
                    "headers": {EVENT_HEADER: record.event_id, DELIVERY_HEADER: token},
                }
                for record in shipment.records
                if record.event_id.encode() not in there
            ]
            producer.begin_transaction()
            try:
                cluster.produce(producer, topic, messages)
            except KafkaException:
                with suppress(KafkaException):
                    producer.abort_transaction(cluster.seconds)
                raise
            producer.commit_transaction(cluster.seconds)

    def location(self) -> str:
        return self._settings.producer_topic or ""

    def _first_offsets(self, topic: str, bounds: Mapping[int, range]) -> dict[int, int]:
        """Where the group stands, if it was in use before; else as `autoOffsetReset` says."""
        with self._cluster.consumer() as consumer:
            asked = [TopicPartition(topic, number) for number in bounds]
            committed = consumer.committed(asked, self._cluster.seconds)
        is_latest = self._settings.auto_offset_reset is OffsetReset.LATEST
        offsets = {
            number: held.stop if is_latest else held.start for number, held in bounds.items()
        }
        return offsets | {place.partition: place.offset for place in committed if place.offset >= 0}

    def _events_sent(self, topic: str, token: str, since: Offsets) -> set[Any]:
        bounds = self._cluster.bounds(topic)
        starts = {number: since.get(number, 0) for number in bounds}
        if any(not held.start <= starts[number] <= held.stop for number, held in bounds.items()):
            raise InDoubtError(f"{topic} no longer holds what was written since the first try.")
        stops = {number: held.stop for number, held in bounds.items()}
        messages = self._cluster.read(topic, starts, stops, waits=True)
        headers = (dict(message.headers() or ()) for message in messages)
        return {own[EVENT_HEADER] for own in headers if own.get(DELIVERY_HEADER) == token.encode()}


def _by_number(stored: Mapping[str, Any]) -> dict[int, Any]:
    return {int(number): value for number, value in stored.items()}


def _item(message: Message) -> Mapping[str, Any] | Unreadable:
    if (value := message.value()) is None:
        return Unreadable("is a tombstone, which has no value", "")
    try:
        return as_item(read_json(value))
    except ValueError as error:
        return Unreadable(str(error), value.decode(errors="backslashreplace"))
