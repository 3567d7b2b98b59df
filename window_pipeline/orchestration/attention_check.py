"""The asset `PROFILE/attention`, whose check fails while the profile has an open item.

It is an asset of its own because an item may belong to any window or to none, and because each
window's close would hide the latest result of a check on `window`.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence

import dagster as dg

from window_pipeline.config.base import plain_name
from window_pipeline.config.project import Kind
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.orchestration import attention_metadata, names
from window_pipeline.orchestration.runless import report_with_check
from window_pipeline.project.on_disk import on_disk
from window_pipeline.reports.attention import open_items
from window_pipeline.runtime.partial_project import PartialProject
from window_pipeline.runtime.pipeline import Pipeline

CHECK = "nothing_open"
SENSOR_SECONDS = 10
PROFILES_IN_A_TICK = 50
"""Each takes two writes to Dagster's storage. The next tick takes the rest."""

_ABOUT_ASSET = "What needs a person. The **Checks** tab lists each item, with what to press."
_ABOUT_CHECK = "Fails while anything of this profile needs a person."


def attention_spec(profile_id: str, owners: Sequence[str] = ()) -> dg.AssetSpec:
    return dg.AssetSpec(
        names.attention_key(profile_id),
        description=_ABOUT_ASSET,
        group_name=plain_name(profile_id),
        owners=owners,
    )


def attention_definitions(
    project: PartialProject, specs: Mapping[str, dg.AssetSpec]
) -> dg.Definitions:
    """`specs` holds the asset of each profile that this location serves, broken or not."""
    if not specs:
        return dg.Definitions()
    keys = {name: spec.key for name, spec in specs.items()}

    # Dagster has no check without an op. This one serves the button Execute.
    @dg.multi_asset_check(
        name="window_pipeline__attention",
        specs=[dg.AssetCheckSpec(CHECK, asset=k, description=_ABOUT_CHECK) for k in keys.values()],
        can_subset=True,
    )
    def check(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        pipeline, items = _look(project, list(keys))
        origin = context.run.remote_job_origin
        for name, key in keys.items():
            if dg.AssetCheckKey(key, CHECK) in context.selected_asset_check_keys:
                location = origin.location_name if origin else None
                found = attention_metadata.listing(pipeline, items[name], location)
                yield dg.AssetCheckResult(asset_key=key, check_name=CHECK, **vars(found))

    @dg.sensor(
        name="window_pipeline_attention",
        description=f"Keeps each profile's check {CHECK} up to date.",
        minimum_interval_seconds=SENSOR_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def follow(context: dg.SensorEvaluationContext) -> None:
        """The cursor has a digest of what each check shows, so only a change is written."""
        pipeline, items = _look(project, list(keys))
        before = json.loads(context.cursor or "{}")
        digests = {name: _digest(keys[name], own) for name, own in items.items()}
        changed = [name for name in keys if digests[name] != before.get(name)]
        changed.sort(key=lambda name: not items[name])
        origin = context.code_location_origin
        location = origin.location_name if origin else None
        for name in changed[:PROFILES_IN_A_TICK]:
            found = attention_metadata.listing(pipeline, items[name], location)
            _report(context.instance, keys[name], found)
        digests |= {name: before.get(name) for name in changed[PROFILES_IN_A_TICK:]}
        context.update_cursor(json.dumps(digests))

    return dg.Definitions(assets=list(specs.values()), asset_checks=[check], sensors=[follow])


def _look(
    loaded: PartialProject, profile_ids: Sequence[str]
) -> tuple[Pipeline | None, dict[str, list[Item]]]:
    """Each profile's items. A run reads the files anew, so they count, not what was loaded."""
    try:
        latest = on_disk(loaded)
        pipeline = Pipeline(latest)
        found = open_items(pipeline)
    except PipelineError as error:
        # The check must not go on passing while nothing can run.
        message = f"No profile can run.\n{error}"
        return None, {n: [Item(AttentionKind.BROKEN, n, None, "", message)] for n in profile_ids}
    by_key: dict[str | None, list[Item]] = {None: []}
    for item in found:
        by_key.setdefault(item.profile_key, []).append(item)
    items = {}
    for name in profile_ids:
        key = pipeline.ids.key(Kind.PROFILE, name)
        items[name] = [*by_key[None], *by_key.get(key, ())]
        if name in latest.profiles and name not in loaded.profiles:
            message = f"{name} is mended, but does nothing until its definitions are reloaded."
            items[name].append(Item(AttentionKind.BROKEN, key, None, "", message))
    return pipeline, items


def _digest(key: dg.AssetKey, items: Sequence[Item]) -> str:
    shown = (key.path, [(item.id, item.message) for item in items])
    return hashlib.sha256(repr(shown).encode()).hexdigest()[:16]


def _report(
    instance: dg.DagsterInstance, key: dg.AssetKey, found: attention_metadata.Listing
) -> None:
    """Without a materialization the asset would show as missing, and never as green."""
    headline = {"window_pipeline/needs_attention": dg.MetadataValue.md(found.description)}
    report_with_check(instance, key, headline, CHECK, vars(found))
