"""Prometheus metrics. They are read from the ledger, so they cover every process."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from window_pipeline.config.project import Kind
from window_pipeline.ledger import metrics
from window_pipeline.reports.attention import listed
from window_pipeline.runtime.partial_project import PartialProject
from window_pipeline.runtime.pipeline import Pipeline

_GAUGES = (
    ("windows", "Windows, by state.", "state", metrics.windows_by_state),
    ("deliveries", "Deliveries, by state.", "state", metrics.deliveries_by_state),
    ("action_results", "Steps, by status.", "status", metrics.results_by_status),
)


def exposition(pipeline: Pipeline) -> bytes:
    return generate_latest(_LedgerCollector(pipeline))


class _LedgerCollector(Collector):
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def collect(self) -> Iterator[Metric]:
        profile = partial(self._pipeline.ids.shown, Kind.PROFILE)
        errors = len(PartialProject.of(self._pipeline.project).errors)
        yield GaugeMetricFamily("window_pipeline_project_errors", "Errors in the files.", errors)
        items = listed(self._pipeline)
        # Always there, so that an alert can tell "none" from "no data".
        yield GaugeMetricFamily("window_pipeline_attention", "Open attention items.", len(items))
        by_kind = GaugeMetricFamily(
            "window_pipeline_attention_by_kind",
            "Open attention items, by kind.",
            labels=["profile", "kind"],
        )
        for labels, many in Counter(
            (item["profileId"] or "", item["kind"]) for item in items
        ).items():
            by_kind.add_metric(labels, many)
        yield by_kind
        with self._pipeline.ledger.read() as db:
            for name, about, label, query in _GAUGES:
                gauge = GaugeMetricFamily(
                    f"window_pipeline_{name}", about, labels=["profile", label]
                )
                for key, value, count in query(db):
                    gauge.add_metric([profile(key), value], count)
                yield gauge
            records = CounterMetricFamily(
                "window_pipeline_records", "Records received.", labels=["profile", "outcome"]
            )
            for outcome in ("accepted", "rejected", "duplicates"):
                for key, count in metrics.records(db, outcome):
                    records.add_metric([profile(key), outcome], count)
            yield records
            withheld = CounterMetricFamily(
                "window_pipeline_withheld", "Records withheld.", labels=["profile"]
            )
            for key, count in metrics.withheld(db):
                withheld.add_metric([profile(key)], count)
            yield withheld
            closed = GaugeMetricFamily(
                "window_pipeline_last_closed_timestamp_seconds",
                "When a window was last CLOSED.",
                labels=["profile"],
            )
            for key, moment in metrics.last_closed(db):
                closed.add_metric([profile(key)], moment.timestamp())
            yield closed
