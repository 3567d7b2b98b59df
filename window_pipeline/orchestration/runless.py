"""Tells Dagster, from a sensor, of an asset and its check."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

# The UI hides a result that it takes for older than the materialization, and its times are coarse.
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)


def report_with_check(
    instance: dg.DagsterInstance,
    key: dg.AssetKey,
    metadata: Mapping[str, Any],
    check: str,
    result: Mapping[str, Any],
) -> None:
    instance.report_runless_asset_event(dg.AssetMaterialization(key, metadata=metadata))
    (made,) = instance.fetch_materializations(key, limit=1).records
    target = AssetCheckEvaluationTargetMaterializationData(
        storage_id=made.storage_id, run_id=made.run_id, timestamp=made.timestamp
    )
    instance.report_runless_asset_event(
        dg.AssetCheckEvaluation(key, check, target_materialization_data=target, **result)
    )
