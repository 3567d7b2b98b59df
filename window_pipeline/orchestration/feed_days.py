"""A feed's `dailyPartitions` as Dagster's time partitions, keyed as 2026-03-02."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import dagster as dg

from window_pipeline.config.feed import DailyPartitions
from window_pipeline.orchestration.products import Product
from window_pipeline.orchestration.window_metadata import Facts


def definition(daily: DailyPartitions | None) -> dg.DailyPartitionsDefinition | None:
    if daily is None:
        return None
    # Today's partition is filled during the day, so it is listed before it ends.
    return dg.DailyPartitionsDefinition(
        start_date=daily.start.isoformat(), timezone=daily.timezone, end_offset=1
    )


def chosen(
    context: dg.OpExecutionContext, daily: DailyPartitions | None
) -> tuple[dict[str, str], ...]:
    """The data objects' partitions for the days that the run was launched for."""
    if daily is None or not (context.has_partition_key or context.has_partition_key_range):
        return ()
    return tuple(daily.values_of(date.fromisoformat(key)) for key in context.partition_keys)


def mark_loaded(
    context: dg.OpExecutionContext,
    daily: DailyPartitions,
    products: Sequence[Product],
    facts: Facts,
) -> None:
    """A run that is for no day in particular fills the days that its modes have chosen."""
    for product in () if chosen(context, daily) else products:
        if (metadata := product.report(facts)) is not None:
            result = facts.results[str(product.stage)]
            shown = {key: value for key, value in metadata.items() if key.startswith("dagster/")}
            for key in _keys_of(
                daily, result.details.reported["partitionValues"], facts.firing.fired_at
            ):
                context.log_event(
                    dg.AssetMaterialization(product.spec.key, metadata=shown, partition=key)
                )


def _keys_of(
    daily: DailyPartitions, loaded: Sequence[Mapping[str, str]], now: datetime
) -> Iterator[str]:
    """The days that these partitions of a load cover whole."""
    wanted = [{column.lower(): text for column, text in one.items()} for one in loaded]
    today = now.astimezone(ZoneInfo(daily.timezone)).date()
    for number in range((today - daily.start).days + 1 if wanted else 0):
        day = daily.start + timedelta(days=number)
        values = {column.lower(): text for column, text in daily.values_of(day).items()}
        if any(one.items() <= values.items() for one in wanted):
            yield day.isoformat()
