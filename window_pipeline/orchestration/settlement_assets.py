"""The assets `PROFILE/settled`, `returned` and `outstanding`, and the check that they add up.

They have no partitions and no op: any window of any profile may change them, so a sensor does.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from window_pipeline.config.base import plain_name
from window_pipeline.config.data.data_objects import Payments
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.settlements import OUTSTANDING, RETURNED, SETTLED
from window_pipeline.orchestration import names
from window_pipeline.orchestration.runless import report_with_check
from window_pipeline.orchestration.translation import Translation
from window_pipeline.project.on_disk import on_disk
from window_pipeline.reports.profile_settlement import ProfileSettlement, settlement_of
from window_pipeline.runtime.answering import is_same_client, payment_links, statement_readers
from window_pipeline.runtime.partial_project import PartialProject
from window_pipeline.runtime.pipeline import Pipeline

CHECK = "reconciled"
SENSOR_SECONDS = 30
MOST_FAULTS = 20

_ABOUT = {
    SETTLED: "The payments that a statement has booked, and that have not come back.",
    RETURNED: "The payments that the bank has returned or rejected.",
    OUTSTANDING: "The payments that are sent, and neither settled nor returned.",
}
_ABOUT_CHECK = (
    "delivered = settled + returned + outstanding, and no file is rejected, unanswered, overdue "
    "or booked twice."
)


def settlement_specs(project: Project, profile: Profile) -> list[dg.AssetSpec]:
    """None unless the profile pays, and some profile reads statements."""
    deliveries = [names.delivery_key(profile, link) for link in payment_links(project, profile)]
    readers = statement_readers(project, profile.client_id) if deliveries else {}
    statements = [names.asset_key(project.profiles[name], "events") for name in readers]
    return [
        dg.AssetSpec(
            names.asset_key(profile, name),
            description=description,
            deps={*deliveries, *statements},
            group_name=plain_name(profile.id),
            owners=profile.owners,
        )
        for name, description in _ABOUT.items()
        if statements
    ]


def payment_keys(project: Project, owner: Profile, settings: Payments) -> set[dg.AssetKey]:
    """The assets that a PAYMENTS data object shows."""
    keys: set[dg.AssetKey] = set()
    for profile in project.profiles.values():
        is_in_reach = is_same_client(owner.client_id, profile.client_id)
        if is_in_reach and settings.profile_id in (None, profile.id):
            own = {spec.key.path[-1]: {spec.key} for spec in settlement_specs(project, profile)}
            files = {names.delivery_key(profile, link) for link in payment_links(project, profile)}
            keys |= own.get(settings.show.lower(), files)
    return keys


def settlement_definitions(
    project: PartialProject, profiles: Mapping[str, Profile], translation: Translation
) -> dg.Definitions:
    specs = {
        name: dict(zip(_ABOUT, map(translation.spec, own), strict=True))
        for name, profile in profiles.items()
        if (own := settlement_specs(project, profile))
    }
    if not specs:
        return dg.Definitions()
    checked = {name: own[OUTSTANDING].key for name, own in specs.items()}

    def look() -> dict[str, ProfileSettlement]:
        pipeline = Pipeline(on_disk(project))
        with pipeline.ledger.read() as db:
            return {
                n: settlement_of(db, pipeline, n) for n in specs if n in pipeline.project.profiles
            }

    @dg.multi_asset_check(
        name="window_pipeline__settlement",
        specs=[
            dg.AssetCheckSpec(CHECK, asset=key, description=_ABOUT_CHECK)
            for key in checked.values()
        ],
        can_subset=True,
    )
    def check(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        for name, found in look().items():
            if dg.AssetCheckKey(checked[name], CHECK) in context.selected_asset_check_keys:
                yield dg.AssetCheckResult(
                    asset_key=checked[name], check_name=CHECK, **_verdict(found)
                )

    @dg.sensor(
        name="window_pipeline_settlement",
        description="Keeps the assets settled, returned and outstanding up to date.",
        minimum_interval_seconds=SENSOR_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def follow(context: dg.SensorEvaluationContext) -> dg.SkipReason | None:
        """The cursor has a digest of what each profile shows, so only a change is written."""
        try:
            every = look()
        except PipelineError as error:
            # The attention check tells of it.
            return dg.SkipReason(str(error))
        before = json.loads(context.cursor or "{}")
        digests = {
            n: hashlib.sha256(repr((checked[n], one)).encode()).hexdigest()[:16]
            for n, one in every.items()
        }
        for name, found in every.items():
            if digests[name] != before.get(name):
                _report(context.instance, specs[name], found)
        context.update_cursor(json.dumps(digests))
        return None

    assets = [spec for own in specs.values() for spec in own.values()]
    return dg.Definitions(assets=assets, asset_checks=[check], sensors=[follow])


def _report(
    instance: dg.DagsterInstance, specs: Mapping[str, dg.AssetSpec], found: ProfileSettlement
) -> None:
    for name, spec in specs.items():
        sides = {f"window_pipeline/{side}": total for side, total in found.figures[name].items()}
        metadata = {"dagster/row_count": sides.pop("window_pipeline/records"), **sides}
        if name == OUTSTANDING:
            report_with_check(instance, spec.key, metadata, CHECK, _verdict(found))
        else:
            instance.report_runless_asset_event(
                dg.AssetMaterialization(spec.key, metadata=metadata)
            )


def _verdict(found: ProfileSettlement) -> dict[str, Any]:
    """A file's name goes only into a text value, which the UI never reads as markup."""
    parts = " + ".join(f"{name} {figure['records']:,}" for name, figure in found.figures.items())
    trouble = f" Needs a person: {len(found.faults):,}." if found.faults else ""
    return {
        "passed": not found.faults,
        "severity": dg.AssetCheckSeverity.ERROR,
        "description": f"delivered {found.delivered:,} = {parts}.{trouble}",
        "metadata": {f"{n:02}": text for n, text in enumerate(found.faults[:MOST_FAULTS], 1)},
    }
