"""SPARK_STREAMING: the execution mode that runs transformers as a Spark streaming query."""

from __future__ import annotations

from enum import auto
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from window_pipeline.config.base import Choice, Invalid
from window_pipeline.config.data.execution_modes import StateIncremental
from window_pipeline.config.data.expectations import Text

_BatchSize = Literal["maxFilesPerTrigger", "maxBytesPerTrigger", "maxOffsetsPerTrigger"]


class TriggerType(Choice):
    ONCE = auto()
    PROCESSINGTIME = auto()
    CONTINUOUS = auto()


class OutputMode(Choice):
    APPEND = auto()
    UPDATE = auto()
    COMPLETE = auto()


def _check_folder(path: str) -> str:
    if "://" in path:
        raise Invalid("checkpoints are kept in a folder", "Give one that the executors mount too")
    return path


class SparkStreaming(StateIncremental):
    """Each load is what is new in the inputs, and gives one micro-batch."""

    type_names = ("SPARK_STREAMING", "SparkStreamingMode")

    checkpoint_location: Annotated[Text, AfterValidator(_check_folder)]
    output_mode: OutputMode = OutputMode.APPEND
    trigger_type: TriggerType = TriggerType.ONCE
    """Accepted for SDLB's sake. The feed's `schedule` says when it runs."""
    trigger_time: str | None = None
    input_options: dict[_BatchSize, str] = Field(default_factory=dict)
    """Accepted for SDLB's sake. A load takes all that is new."""
    output_options: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _leaves_writing_to_the_output(self) -> Self:
        if self.output_options:
            remedy = "Set them on the data object, such as in its `csvOptions`"
            raise Invalid("the output is written by its own options", remedy, "outputOptions")
        return self
