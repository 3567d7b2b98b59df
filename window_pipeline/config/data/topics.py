"""A Kafka topic as a data object, and its connection."""

from __future__ import annotations

from enum import auto
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from window_pipeline.config.base import Choice, Invalid
from window_pipeline.config.data.connections import Connection
from window_pipeline.config.data.data_objects import DataObject, Ddl
from window_pipeline.config.data.expectations import Text

MessagePart = Literal["key", "value", "topic", "partition", "offset", "timestamp"]


class Encoding(Choice):
    STRING = auto()
    BINARY = auto()
    JSON = auto()


class KafkaConnection(Connection):
    """For TLS or a login, name a KAFKA integration instead."""

    type_names = ("KAFKA", "KafkaConnection")

    brokers: Text


class KafkaTopic(DataObject):
    type_names = ("KAFKA", "KafkaTopicDataObject")
    kind = "kafka"
    takes_rows: ClassVar[bool] = False

    connection_id: str
    topic_name: Text
    key_type: Encoding = Encoding.STRING
    key_schema: Ddl | None = None
    value_type: Encoding = Encoding.STRING
    value_schema: Ddl | None = None
    select_cols: Annotated[tuple[MessagePart | Literal["value.*"], ...], Field(min_length=1)] = (
        "key",
        "value",
    )
    fail_on_data_loss: bool = True

    @property
    def has_watermark(self) -> bool:
        return True

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        for part, encoding, ddl in (
            ("key", self.key_type, self.key_schema),
            ("value", self.value_type, self.value_schema),
        ):
            if (encoding is Encoding.JSON) != bool(ddl):
                cause = f"`{part}Type: Json` and a `{part}Schema` go together"
                raise Invalid(
                    cause, "Set both, or neither", f"{part}Schema" if ddl else f"{part}Type"
                )
        if "value.*" in self.select_cols and not self.value_schema:
            raise Invalid("only a JSON value has columns", "Set `valueType: Json`", "selectCols")
        if self.partitions:
            raise Invalid("a topic has no partition columns", "Remove this", "partitions")
        return self
