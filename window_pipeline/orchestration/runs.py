"""What Dagster knows that the ledger does not: which schedules are stopped, and how runs ended."""

from __future__ import annotations

from functools import cached_property

import dagster as dg

from window_pipeline.actions.launching import Fate, Launch
from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile
from window_pipeline.config.settings import Settings
from window_pipeline.orchestration import names

_Status = dg.DagsterRunStatus


def tags_of(launch: Launch) -> dict[str, str]:
    firing = launch.firing
    return {
        names.WINDOW_TAG: firing.window_id,
        names.FIRING_TAG: f"{firing.condition}:{firing.key}",
    }


def fate_of_failed(run: dg.DagsterRun) -> Fate:
    """A run that was asked for only some assets is not resumed, since that would do them all."""
    selection = run.asset_selection
    is_partial = bool(selection) and not any(key.path[1:] == ["window"] for key in selection or ())
    return Fate.STOPPED if is_partial else Fate.DIED


class InstanceView:
    def __init__(
        self, instance: dg.DagsterInstance, settings: Settings, *, trusts_queue: bool
    ) -> None:
        """Only under the daemon does a queued run ever start, so only it can trust the queue."""
        self._instance = instance
        self._settings = settings
        self._trusts_queue = trusts_queue

    def is_stopped(self, profile: Profile, condition: Condition) -> bool:
        """A stop follows a profile to another location, until the switch is used there."""
        switches = self._switches.get(names.schedule_name(profile, condition), {})
        own = switches.get(self._settings.location_of(profile.id))
        return "STOPPED" in switches.values() if own is None else own == "STOPPED"

    def fate_of(self, launch: Launch) -> Fate:
        run = self._latest_run(launch)
        if run is None:
            return Fate.DIED
        if run.status is _Status.QUEUED:
            return Fate.WAITING if self._trusts_queue else Fate.DIED
        if run.status in (_Status.CANCELING, _Status.CANCELED):
            return Fate.STOPPED
        if run.status is _Status.SUCCESS:
            return Fate.ENDED
        if run.run_id == launch.firing.run_id and not run.is_finished:
            # Dagster leaves a run STARTED for ever when its whole process tree is killed.
            self._instance.report_run_failed(run, "Its process is gone. Another run takes over.")
        return fate_of_failed(run)

    def _latest_run(self, launch: Launch) -> dg.DagsterRun | None:
        if launch.firing.run_id:
            return self._instance.get_run_by_id(launch.firing.run_id)
        # No op of the latest launch has started.
        latest = self._instance.get_runs(dg.RunsFilter(tags=tags_of(launch)), limit=1)
        return next((run for run in latest if run.status is not _Status.SUCCESS), None)

    @cached_property
    def _switches(self) -> dict[str, dict[str, str]]:
        """What people have set, by schedule and code location."""
        switches: dict[str, dict[str, str]] = {}
        for state in self._instance.all_instigator_state():
            if state.status.value in ("RUNNING", "STOPPED"):
                location = state.origin.repository_origin.code_location_origin.location_name
                switches.setdefault(state.instigator_name, {})[location] = state.status.value
        return switches
