"""The keys of a KAFKA integration, and their checks."""

from __future__ import annotations

from collections.abc import Iterator
from enum import auto
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from window_pipeline.channels.streams import RecordIntegration
from window_pipeline.config.action import Milliseconds
from window_pipeline.config.base import Choice, Finding


class OffsetReset(Choice):
    EARLIEST = auto()
    LATEST = auto()


class CompressionType(Choice):
    NONE = auto()
    GZIP = auto()
    SNAPPY = auto()
    LZ4 = auto()
    ZSTD = auto()


class SecurityProtocol(Choice):
    PLAINTEXT = auto()
    SSL = auto()
    SASL_PLAINTEXT = auto()
    SASL_SSL = auto()


def _joined(servers: Any) -> Any:
    return ",".join(map(str, servers)) if isinstance(servers, list) else servers


class KafkaSettings(RecordIntegration):
    bootstrap_servers: Annotated[str, BeforeValidator(_joined)]
    consumer_topic: str | None = None
    consumer_group_id: str = "window-pipeline"
    auto_offset_reset: OffsetReset = OffsetReset.EARLIEST
    max_poll_records: Annotated[int, Field(ge=1, le=1_000_000)] = 10_000
    dlq_topic: str | None = None
    producer_topic: str | None = None
    compression_type: CompressionType = CompressionType.NONE
    acks: str = "all"
    security_protocol: SecurityProtocol = SecurityProtocol.PLAINTEXT
    sasl_mechanism: Annotated[str, Field(pattern="^(PLAIN|SCRAM-SHA-256|SCRAM-SHA-512)$")] = "PLAIN"
    ca_file: str | None = None
    timeout_ms: Annotated[Milliseconds, Field(ge=1_000, le=900_000)] = 30_000

    def source_fault(self) -> str | None:
        return None if self.consumer_topic else "Give it a `consumerTopic`"

    def destination_fault(self) -> str | None:
        return None if self.producer_topic else "Give it a `producerTopic`"

    def check(self) -> Iterator[Finding]:
        if self.acks.lower() not in ("all", "-1"):
            cause = "with fewer than all replicas, a broker's failure could lose a message"
            yield Finding(("acks",), cause, "Set `acks: all`")
        if self.security_protocol.startswith("SASL") != bool(self.credential_ref):
            cause = "a SASL `securityProtocol` and a `credentialRef` go together"
            yield Finding(("securityProtocol",), cause, "Set both; the secret is user:password")
        if self.dlq_topic and self.dlq_topic == self.consumer_topic:
            yield Finding(("dlqTopic",), "bad messages would be read again", "Name another topic")
