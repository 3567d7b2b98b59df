"""What Dagster knows that the ledger does not: which schedules are stopped, and how runs ended."""

from __future__ import annotations

import time
from functools import cached_property

import dagster as dg

from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile
from window_pipeline.config.settings import Settings
from window_pipeline.ledger.processes import has_died, this_process
from window_pipeline.orchestration import names
from window_pipeline.runtime.chain import Stage
from window_pipeline.runtime.launcher import Fate, Launch

_Status = dg.DagsterRunStatus
_BY_THE_DAEMON = {"dagster/sensor_name", "dagster/schedule_name"}
_QUEUE_DAEMON = "QUEUED_RUN_COORDINATOR"
_HEARTBEAT_LAPSES_SECONDS = 120
"""The daemon writes one every 30 seconds."""
_LONGEST_START_SECONDS = 1800
"""For a process that is seen to be alive. It may hang, or its number may have passed on."""


def tags_of(launch: Launch) -> dict[str, str]:
    firing = launch.firing
    return {
        names.WINDOW_TAG: firing.window_id,
        names.FIRING_TAG: f"{firing.condition}:{firing.key}",
    }


def fate_of_failed(instance: dg.DagsterInstance, run: dg.DagsterRun, profile: Profile) -> Fate:
    """A run that was asked for only some assets is not resumed, since that would do them all.

    A feed's selection is in the ledger, so its run can be. Keys may be translated; steps are not.
    """
    if profile.is_feed or not run.asset_selection:
        return Fate.DIED
    plan = instance.get_execution_plan_snapshot(run.execution_plan_snapshot_id or "")
    last = f"{names.graph_name(profile)}.{Stage.FINISH.name.lower()}"
    return Fate.DIED if plan and any(step.key == last for step in plan.steps) else Fate.STOPPED


class InstanceView:
    def __init__(
        self,
        instance: dg.DagsterInstance,
        settings: Settings,
        *,
        trusts_queue: bool,
        location: str | None = None,
    ) -> None:
        """A queued run starts only under the daemon. Others must look whether that is alive."""
        self._instance = instance
        self._settings = settings
        self._trusts_queue = trusts_queue
        self._location = location

    def is_stopped(self, profile: Profile, condition: Condition) -> bool:
        """A stop follows a profile to another location, until the switch is used there."""
        switches = self._switches.get(names.schedule_name(profile, condition), {})
        own = switches.get(self._location or self._settings.location_of(profile.id))
        return "STOPPED" in switches.values() if own is None else own == "STOPPED"

    def fate_of(self, launch: Launch) -> Fate:
        run = self._latest_run(launch)
        if run is None:
            return Fate.DIED
        if run.status is _Status.QUEUED:
            return Fate.WAITING if self._is_queue_served(run) else Fate.DIED
        if run.status in (_Status.CANCELING, _Status.CANCELED):
            return Fate.STOPPED
        if run.status is _Status.SUCCESS:
            return Fate.ENDED
        is_alive = self._is_between_processes if launch.firing.run_id else self._is_starting
        if not run.is_finished and is_alive(launch, run):
            return Fate.WAITING
        if run.run_id == launch.firing.run_id and not run.is_finished:
            # Dagster leaves a run STARTED for ever when its whole process tree is killed.
            self._instance.report_run_failed(run, "Its process is gone. Another run takes over.")
        return fate_of_failed(self._instance, run, launch.profile)

    def _is_between_processes(self, launch: Launch, run: dg.DagsterRun) -> bool:
        """An executor may start each step anew."""
        plan = self._instance.get_execution_plan_snapshot(run.execution_plan_snapshot_id or "")
        if plan is None or plan.executor_name == dg.in_process_executor.name:
            return False
        return self._was_heard_from(run, self._instance.run_monitoring_start_timeout_seconds)

    def _is_starting(self, launch: Launch, run: dg.DagsterRun) -> bool:
        """No op has begun. A command that is starting its own run renews its claim instead."""
        if not run.tags.keys() & _BY_THE_DAEMON:
            return False
        if isinstance(self._instance.run_launcher, dg.DefaultRunLauncher):
            # The code server that asked for the run starts its process, on its own host.
            server = run.tags.get(names.ASKED_BY_TAG, "")
            host, pid = server.partition("@")[2], self._pid_of(run)
            if pid and host == this_process().partition("@")[2]:
                is_alive = not has_died(f"{pid}.@{host}")
                return is_alive and self._was_heard_from(run, _LONGEST_START_SECONDS)
            if has_died(server):
                return False
        # More each time, so that however slow the start is, one run is given long enough.
        patience = self._instance.run_monitoring_start_timeout_seconds
        return self._was_heard_from(run, patience * max(launch.firing.launches, 1))

    def _is_queue_served(self, run: dg.DagsterRun) -> bool:
        if self._trusts_queue:
            return True
        beat = self._instance.get_daemon_heartbeats().get(_QUEUE_DAEMON)
        is_recent = beat is not None and time.time() - beat.timestamp < _HEARTBEAT_LAPSES_SECONDS
        return is_recent and not has_died(run.tags.get(names.ASKED_BY_TAG))

    def _pid_of(self, run: dg.DagsterRun) -> str | None:
        for entry in self._instance.all_logs(run.run_id, dg.DagsterEventType.ENGINE_EVENT):
            if pid := entry.get_dagster_event().engine_event_data.metadata.get("pid"):
                return str(pid.value)
        return None

    def _was_heard_from(self, run: dg.DagsterRun, seconds: float) -> bool:
        events = self._instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        return any(time.time() - event.timestamp < seconds for event in events)

    def _latest_run(self, launch: Launch) -> dg.DagsterRun | None:
        if launch.firing.run_id:
            return self._instance.get_run_by_id(launch.firing.run_id)
        # No op of the latest launch has started.
        latest = self._instance.get_runs(dg.RunsFilter(tags=tags_of(launch)), limit=1)
        if not latest or latest[0].status is _Status.SUCCESS or names.REFUSED_TAG in latest[0].tags:
            return None
        return latest[0]

    @cached_property
    def _switches(self) -> dict[str, dict[str, str]]:
        """What people have set, by schedule and code location."""
        switches: dict[str, dict[str, str]] = {}
        for state in self._instance.all_instigator_state():
            if state.status.value in ("RUNNING", "STOPPED"):
                location = state.origin.repository_origin.code_location_origin.location_name
                switches.setdefault(state.instigator_name, {})[location] = state.status.value
        return switches
