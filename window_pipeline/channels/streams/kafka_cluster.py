"""Clients for one Kafka cluster, and reading a known range of a topic."""

from __future__ import annotations

import hashlib
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.streams.kafka_settings import KafkaSettings
from window_pipeline.errors import PipelineError, TransientError

Offsets = Mapping[int, int]
"""By partition."""

_SILENT = logging.Logger("librdkafka", logging.CRITICAL + 1)
_LASTING = ("AUTH", "TOO_LARGE", "INVALID", "UNKNOWN_TOPIC", "UNSUPPORTED", "SSL")
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_POLL_SECONDS = 0.1


class Cluster:
    def __init__(self, settings: KafkaSettings, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._refusal: KafkaError | None = None
        self.seconds = settings.timeout_ms / 1000

    @contextmanager
    def trying(self, doing: str) -> Iterator[None]:
        try:
            yield
        except KafkaException as exception:
            # A refused login shows only in the callback; the call itself just times out.
            error = self._refusal or exception.args[0]
            is_lasting = any(word in error.name() for word in _LASTING)
            raise (PipelineError if is_lasting else TransientError)(
                f"Integration {self._settings.id!r} cannot {doing}: {error.str()} "
                f"({error.name()}). Check `bootstrapServers`, the topic and the credential."
            ) from None

    def consumer(self, isolation: str = "read_committed") -> closing[Consumer]:
        """It is assigned its partitions by hand, and never joins the group."""
        own = {
            "group.id": self._settings.consumer_group_id,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            "isolation.level": isolation,
            "fetch.wait.max.ms": 50,
        }
        return closing(Consumer(self._common() | own))

    def producer(
        self, transactional_id: str | None = None, largest_message: int = 1_000_000
    ) -> Producer:
        own: dict[str, Any] = {
            "enable.idempotence": True,
            "compression.type": self._settings.compression_type.lower(),
            "message.max.bytes": largest_message,
            "message.timeout.ms": self._settings.timeout_ms,
        }
        if transactional_id:
            own["transactional.id"] = transactional_id
            own["transaction.timeout.ms"] = max(60_000, self._settings.timeout_ms)
        return Producer(self._common() | own)

    def bounds(self, topic: str, isolation: str = "read_uncommitted") -> dict[int, range]:
        """The offsets that each partition holds: by default, those of open transactions too."""
        with self.consumer(isolation) as consumer:
            try:
                found = consumer.list_topics(topic, self.seconds).topics[topic]
            finally:
                consumer.poll(0)
            if found.error:
                raise KafkaException(found.error)
            return {
                number: range(
                    *consumer.get_watermark_offsets(TopicPartition(topic, number), self.seconds)
                )
                for number in sorted(found.partitions)
            }

    def read(
        self,
        topic: str,
        starts: Offsets,
        stops: Offsets,
        *,
        waits: bool,
        ends: dict[int, int] | None = None,
    ) -> Iterator[Message]:
        """Yield the committed messages in these ranges.

        An open transaction hides all after it. With `waits`, that is no end of the partition.
        `ends` is told, as each partition is done, the offset before which nothing is unread.
        """
        left = {number: stop for number, stop in stops.items() if starts[number] < stop}
        if not left:
            return
        with self.consumer() as consumer:
            consumer.assign([TopicPartition(topic, number, starts[number]) for number in left])
            deadline = time.monotonic() + self.seconds
            while left:
                if time.monotonic() > deadline:
                    raise KafkaException(
                        KafkaError(KafkaError._TIMED_OUT, "no message came in time")
                    )
                for message in consumer.consume(1_000, _POLL_SECONDS):
                    error, (number, offset) = message.error(), place_of(message)
                    if error and error.code() != KafkaError._PARTITION_EOF:
                        raise KafkaException(error)
                    if number not in left:
                        continue
                    if not error and offset < left[number]:
                        yield message
                        deadline = time.monotonic() + self.seconds
                    if offset + (not error) >= left[number] or (error and not waits):
                        stop = left.pop(number)
                        if ends is not None:
                            ends[number] = min(offset + (not error), stop)

    def produce(
        self,
        producer: Producer,
        topic: str,
        messages: Iterable[dict[str, Any]],
        too_large: Callable[[dict[str, Any]], None] | None = None,
    ) -> None:
        """Return once the brokers have every message, but for those that `too_large` was given."""
        errors: list[KafkaError] = []

        def note(message: dict[str, Any], error: KafkaError | None, _sent: object = None) -> None:
            if error and too_large and error.code() in _TOO_LARGE:
                too_large(message)
            elif error:
                errors.append(error)

        for message in messages:
            while not errors:
                try:
                    producer.produce(topic, on_delivery=partial(note, message), **message)
                    break
                except BufferError:
                    producer.poll(_POLL_SECONDS)
                except KafkaException as refusal:
                    note(message, refusal.args[0])
                    break
        producer.flush()
        if errors:
            raise KafkaException(errors[0])

    def _common(self) -> dict[str, Any]:
        settings = self._settings
        common: dict[str, Any] = {
            "bootstrap.servers": settings.bootstrap_servers,
            "security.protocol": settings.security_protocol.value,
            "client.id": "window-pipeline",
            "enable.metrics.push": False,
            "logger": _SILENT,
            "error_cb": self._note_error,
        }
        if settings.ca_file:
            common["ssl.ca.location"] = str(self._root / settings.ca_file)
        if settings.credential_ref:
            user, colon, password = read_secret(settings.credential_ref, self._root).partition(":")
            if not colon:
                raise PipelineError(
                    f"The credential {settings.credential_ref} must be user:password."
                )
            login = {"sasl.username": user, "sasl.password": password}
            common |= {"sasl.mechanism": settings.sasl_mechanism, **login}
        return common

    def _note_error(self, error: KafkaError) -> None:
        if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
            self._refusal = error


def digest_of(message: Message) -> str:
    return hashlib.sha256(
        repr((message.timestamp(), message.key(), message.value())).encode()
    ).hexdigest()


def place_of(message: Message) -> tuple[int, int]:
    """Its partition and offset."""
    return message.partition() or 0, message.offset() or 0
