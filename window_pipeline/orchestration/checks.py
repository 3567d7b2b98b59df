"""A profile's asset checks, and the stage of the closing chain that judges each."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import dagster as dg

from window_pipeline.config.action import Condition
from window_pipeline.config.base import plain_name
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.orchestration import data_assets, freshness, names, window_metadata
from window_pipeline.orchestration.descriptions import as_text
from window_pipeline.orchestration.products import Check, Product
from window_pipeline.runtime.action_type import type_of
from window_pipeline.runtime.chain import Stage

_BALANCE = (
    "received = accepted + rejected + duplicates, and for each destination "
    "accepted = delivered + filtered + withheld + cancelled + waiting, in records and in amounts."
)
_CLEAN = "No step failed under continueOnFailure or gave a warning."

_Specify = Callable[[str, dg.AssetKey, str], dg.AssetCheckSpec]


def checks_of(
    project: Project,
    profile: Profile,
    products: Sequence[Product],
    partitions: dg.PartitionsDefinition[str] | None,
) -> list[Check]:
    def spec(name: str, asset: dg.AssetKey, description: str) -> dg.AssetCheckSpec:
        with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
            return dg.AssetCheckSpec(
                name, asset=asset, description=as_text(description), partitions_def=partitions
            )

    if profile.is_feed:
        # It also lets the feed's last op be part of the graph, which needs an output of it.
        own = [
            Check(spec("clean_run", last.spec.key, _CLEAN), Stage.FINISH, window_metadata.clean_run)
            for last in products[-1:]
        ]
    else:
        own = list(_of_window(profile, spec))
    return [*own, *_expectations(project, profile, spec)]


def _of_window(profile: Profile, spec: _Specify) -> Iterator[Check]:
    window, events = names.asset_key(profile, "window"), names.asset_key(profile, "events")
    yield Check(spec("balance", window, _BALANCE), Stage.FINISH, window_metadata.balance)
    yield Check(spec("clean_run", window, _CLEAN), Stage.FINISH, window_metadata.clean_run)
    if deadline := profile.window.deadline:
        on_time = spec(freshness.CHECK, window, f"CLOSED within {deadline} of the close.")
        yield Check(on_time, Stage.FINISH, partial(freshness.verdict, deadline))
    for action in profile.chain(Condition.ON_CLOSING):
        if type_of(action).is_check:
            name, about = f"check_{plain_name(action.id)}", f"The {action.type} step {action.id}."
            asset = events if action in profile.before_seal else window
            yield Check(
                spec(name, asset, about), action.id, partial(window_metadata.step, action.id)
            )


def _expectations(project: Project, profile: Profile, spec: _Specify) -> Iterator[Check]:
    for name, actions in data_assets.written_by(profile).items():
        is_closing = actions[-1].condition is Condition.ON_CLOSING
        for check in project.data_objects[name].check_names if is_closing else ():
            about = f"{check}, checked before each load is written."
            yield Check(
                spec(re.sub(r"[^A-Za-z\d]", "_", check), names.data_key(name), about),
                actions[-1].id,
                partial(data_assets.verdict, name, check, actions),
            )
