"""Execution modes: which part of its input a data action takes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from pydantic import PositiveInt

from window_pipeline.config.base import Model
from window_pipeline.config.data.expectations import Text
from window_pipeline.config.typed import Typed

_SCALA = "Use PARTITION_DIFF with a `selectExpression`"


class DescribedCondition(Model):
    expression: Text
    description: str | None = None


class ExecutionMode(Typed):
    noun: ClassVar[str] = "execution mode"
    suffix: ClassVar[str] = "Mode"
    refused: ClassVar[Mapping[str, str]] = {
        "CustomMode": _SCALA,
        "CustomPartitionMode": _SCALA,
    }


class PartitionDiff(ExecutionMode):
    type_names = ("PARTITION_DIFF",)

    partition_col_nb: PositiveInt | None = None
    nb_of_partition_values_per_run: PositiveInt | None = None
    alternative_output_id: str | None = None
    apply_condition: str | None = None
    fail_condition: str | None = None
    fail_conditions: tuple[DescribedCondition, ...] = ()
    select_expression: str | None = None
    select_additional_input_expression: str | None = None
    apply_partition_values_transform: bool = False
    """Accepted for SDLB's sake, where only Scala transformers change partition values."""


class DataFrameIncremental(ExecutionMode):
    type_names = ("DATA_FRAME_INCREMENTAL", "SparkIncrementalMode")

    compare_col: Text
    alternative_output_id: str | None = None
    apply_condition: DescribedCondition | None = None


class StateIncremental(ExecutionMode):
    type_names = ("DATA_OBJECT_STATE_INCREMENTAL", "KafkaStateIncrementalMode")


class FileIncrementalMove(ExecutionMode):
    type_names = ("FILE_INCREMENTAL_MOVE",)

    archive_path: Text | None = None
    archive_inside_partition: bool = False


class FailIfNoPartitionValues(ExecutionMode):
    type_names = ("FAIL_IF_NO_PARTITION_VALUES",)


class ProcessAll(ExecutionMode):
    type_names = ("PROCESS_ALL",)
