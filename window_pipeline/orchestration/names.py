"""What a profile's parts are called in Dagster."""

from __future__ import annotations

from dagster import AssetKey

from window_pipeline.config.action import Condition, Link
from window_pipeline.config.base import plain_name
from window_pipeline.config.profile import Profile

WINDOW_TAG = "window_pipeline/window"
FIRING_TAG = "window_pipeline/firing"
NOW_TAG = "window_pipeline/now"
FEED_TAG = "window_pipeline/feed"
PARTITIONS_TAG = "window_pipeline/partitions"
ASKED_BY_TAG = "window_pipeline/asked_by"
REFUSED_TAG = "window_pipeline/refused"

_ALWAYS_COMPILED = (Condition.ON_OPEN, Condition.ON_MANUAL_TRIGGER, Condition.ON_CLOSING)


def conditions_with_jobs(profile: Profile) -> list[Condition]:
    always = (Condition.ON_CLOSING,) if profile.is_feed else _ALWAYS_COMPILED
    return [c for c in Condition if c in always or profile.chain(c)]


def job_name(profile: Profile, condition: Condition) -> str:
    """A window may have a chain that its profile has since lost; the manual job runs that."""
    if condition not in conditions_with_jobs(profile):
        condition = Condition.ON_CLOSING if profile.is_feed else Condition.ON_MANUAL_TRIGGER
    if profile.is_feed and condition is Condition.ON_CLOSING:
        return f"{plain_name(profile.id)}_feed"
    return f"{plain_name(profile.id)}_{condition.lower()}"


def graph_name(profile: Profile) -> str:
    return f"{plain_name(profile.id)}_{'steps' if profile.is_feed else 'closing'}"


def schedule_name(profile: Profile, condition: Condition) -> str:
    if profile.is_feed:
        return f"{plain_name(profile.id)}_schedule"
    return f"{plain_name(profile.id)}_{'open' if condition is Condition.ON_OPEN else 'close'}"


def partitions_name(profile: Profile) -> str:
    return f"{plain_name(profile.id)}_windows"


def asset_key(profile: Profile, name: str) -> AssetKey:
    return AssetKey([plain_name(profile.id), name])


def attention_key(profile_id: str) -> AssetKey:
    return AssetKey([plain_name(profile_id), "attention"])


def data_key(data_object_id: str) -> AssetKey:
    return AssetKey(plain_name(data_object_id))


def source_key(profile: Profile, link: Link) -> AssetKey:
    return AssetKey([plain_name(profile.id), "sources", plain_name(link.integration_id)])


def delivery_key(profile: Profile, link: Link) -> AssetKey:
    name = plain_name(f"{link.spec_id or 'archive'}_to_{link.integration_id}")
    return AssetKey([plain_name(profile.id), "deliveries", name])
