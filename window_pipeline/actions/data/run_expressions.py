"""Evaluates the SQL expressions that are about a run, not about its rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from window_pipeline.engines.query_errors import QueryError

if TYPE_CHECKING:
    from window_pipeline.actions.data.settings import DataActionSettings
    from window_pipeline.engines.arrow_frames import ArrowFrames
    from window_pipeline.runtime.step import Step

TEXT_MAP = pa.map_(pa.string(), pa.string())
PARTITIONS = pa.list_(TEXT_MAP)


def partitions(values: Sequence[Mapping[str, str]]) -> pa.Scalar:
    return pa.scalar(values, PARTITIONS)


class Context:
    def __init__(
        self,
        step: Step,
        action: DataActionSettings,
        reference: datetime,
        engine: Callable[[], ArrowFrames],
    ) -> None:
        self._engine = engine
        profile, firing, window = step.plan.profile, step.firing, step.window
        times = {
            "referenceTimestamp": reference,
            "runStartTime": firing.fired_at,
            "attemptStartTime": step.result.started_at,
            "windowOpensAt": window.opens_at,
            "windowClosesAt": window.closes_at,
        }
        self._facts = {
            "feed": pa.scalar(action.metadata.feed or profile.id),
            "application": pa.scalar(profile.id),
            "runId": pa.scalar(firing.id, pa.int32()),
            "attemptId": pa.scalar(firing.attempt, pa.int32()),
            "windowId": pa.scalar(window.id),
            **{name: pa.scalar(time, pa.timestamp("us", "UTC")) for name, time in times.items()},
        }

    def value(self, key: str, expression: str, **more: pa.Scalar) -> pa.Scalar:
        """`key` is where the profile has the expression."""
        row = pa.table({name: pa.repeat(fact, 1) for name, fact in (self._facts | more).items()})
        return self.rows(key, f"SELECT ({expression}\n) AS value FROM context", row)[0][0]

    def holds(self, key: str, expression: str, **more: pa.Scalar) -> bool:
        answer: Any = self.value(key, expression, **more).as_py()
        if not isinstance(answer, bool | None):
            raise QueryError(f"{key} is neither true nor false", "Compare it with something.")
        return bool(answer)

    def rows(self, key: str, query: str, context: pa.Table) -> pa.Table:
        from window_pipeline.engines.dialect.queries import to_duckdb

        try:
            # Metrics are all text, and people compare them with numbers and with `true`.
            translated = to_duckdb(query, {"context": context.schema}, lenient=True)
            return self._engine().portable(translated, {"context": context})
        except QueryError as error:
            raise QueryError(f"{key}: {error.cause}", error.remedy) from None
