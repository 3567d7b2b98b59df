"""What must hold for a load: constraints on each row, and expectations of all rows together."""

from __future__ import annotations

from collections.abc import Mapping
from enum import auto
from typing import Annotated, ClassVar

from pydantic import Field

from window_pipeline.config.base import Choice, Model
from window_pipeline.config.typed import Typed

Text = Annotated[str, Field(min_length=1)]


class Severity(Choice):
    ERROR = auto()
    WARN = auto()


class Scope(Choice):
    JOB = auto()
    JOBPARTITION = auto()
    ALL = auto()


class Constraint(Model):
    name: Text
    description: str | None = None
    expression: Text
    error_msg_cols: tuple[str, ...] = ()
    """Accepted for SDLB's sake. No message quotes a row."""


class Expectation(Typed):
    noun: ClassVar[str] = "expectation"
    suffix: ClassVar[str] = "Expectation"
    refused: ClassVar[Mapping[str, str]] = {
        "SQLQueryExpectation": "Use an SQLExpectation, whose `aggExpression` may be any aggregate",
        "AvgCountPerPartitionExpectation": "Use a CountExpectation with `scope: JobPartition`",
        "TransferRateExpectation": "Use the action's `metricsFailCondition`",
        "CompletenessExpectation": "Use the action's `metricsFailCondition`",
    }

    name: Text
    description: str | None = None
    expectation: str | None = None
    """What follows the value in a comparison, such as `> 0`. Without it the value is only shown."""
    scope: Scope = Scope.JOB
    failed_severity: Severity = Severity.ERROR


class SqlExpectation(Expectation):
    type_names = ("SQL", "SQLExpectation")

    agg_expression: Text


class FractionExpectation(Expectation):
    type_names = ("SQL_FRACTION", "SQLFractionExpectation")

    count_condition_expression: Text
    global_condition_expression: str | None = None
    precision: Annotated[int, Field(ge=0, le=15)] | None = None


class CountExpectation(Expectation):
    type_names = ("COUNT", "CountExpectation")

    name: Text = "count"


class UniqueKeyExpectation(Expectation):
    type_names = ("UNIQUE_KEY", "UniqueKeyExpectation")

    key: tuple[str, ...] = ()
    expectation: str | None = "= 1"
    approximate: bool = False
    """Accepted for SDLB's sake. Keys are always counted exactly."""
    precision: Annotated[int, Field(ge=0, le=15)] | None = None
