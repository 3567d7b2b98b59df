"""KAFKA: topics of JSON messages."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.base import Channel
from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.streams.kafka_settings import KafkaSettings


class Kafka(KafkaSettings):
    def open(self, root: Path) -> Channel:
        with needs_extra("kafka"):
            from window_pipeline.channels.streams.kafka_client import KafkaChannel

        return KafkaChannel(self, root)
