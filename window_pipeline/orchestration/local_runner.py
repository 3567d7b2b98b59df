"""Runs jobs in this process, recorded in the same instance that the UI shows."""

from __future__ import annotations

import fcntl
from collections.abc import Callable
from functools import lru_cache

import dagster as dg

# The UI re-executes only runs that name their code location, and no public call can name one.
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run_iterator
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteJobOrigin,
    RemoteRepositoryOrigin,
)

from window_pipeline.config.project import Project
from window_pipeline.config.settings import SETTINGS_FILE
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.ledger.firings import DUE_NOW, FIRINGS
from window_pipeline.ledger.states import Status
from window_pipeline.orchestration import names, partitions
from window_pipeline.orchestration.definitions import definitions_of
from window_pipeline.orchestration.instance_home import dagster_home
from window_pipeline.orchestration.run_state import InstanceView, tags_of
from window_pipeline.runtime import launcher
from window_pipeline.runtime.launcher import Launch
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def open_instance(project: Project) -> dg.DagsterInstance:
    home = dagster_home(project)
    # Two processes that create Dagster's tables at once trip over each other.
    (home / ".lock").touch(0o600)
    with (home / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            instance = dg.DagsterInstance.from_config(str(home))
            instance.all_instigator_state()
        except Exception as error:
            if type(error).__name__ != "DagsterPostgresException":
                raise
            raise TransientError(
                "Dagster's database does not answer, or refuses the login. "
                f"Check `state` in {SETTINGS_FILE}, and the network."
            ) from None
    return instance


class LocalRunner(InstanceView):
    def __init__(self, pipeline: Pipeline, clock: Clock, on_retry: Callable[[str], None]) -> None:
        self.instance = open_instance(pipeline.project)
        super().__init__(self.instance, pipeline.project.settings, trusts_queue=False)
        self._pipeline = pipeline
        self._clock = clock
        self._on_retry = on_retry
        # Only the profiles that have work are compiled.
        self._definitions = lru_cache(maxsize=64)(
            lambda profile_id: definitions_of(pipeline.project, {profile_id})
        )

    def run(self, launch: Launch, run_id: str | None = None) -> None:
        with launcher.starting(self._pipeline, launch):
            self._run(launch, run_id)

    def _run(self, launch: Launch, run_id: str | None) -> None:
        instance, clock = self.instance, self._clock
        partitions.ensure(instance, self._pipeline, launch.profile, launch.window, clock.now())
        job = self._definitions(launch.profile.id).resolve_job_def(
            names.job_name(launch.profile, launch.firing.condition)
        )
        tags = tags_of(launch)
        if not launch.profile.is_feed:
            tags["dagster/partition"] = launch.window.partition_key
        if clock.fixed:
            tags[names.NOW_TAG] = clock.fixed.isoformat()
        location = self._pipeline.project.settings.location_of(launch.profile.id)
        repository = RemoteRepositoryOrigin(
            RegisteredCodeLocationOrigin(location), "__repository__"
        )
        run = instance.create_run_for_job(
            job,
            run_id=run_id,
            run_config=_QUIET,
            tags=tags,
            remote_job_origin=RemoteJobOrigin(repository, job.name),
        )
        failure = None
        for event in execute_run_iterator(InMemoryJob(job), run, instance):
            if event.is_step_up_for_retry:
                self._on_retry(f"{str(event.step_key).rpartition('.')[2]} failed; trying again.")
            if event.is_step_failure:
                error = event.step_failure_data.error
                failure = (error.cause or error).message.strip() if error else event.message
        with self._pipeline.ledger.read() as db:
            firing = FIRINGS.get(db, launch.firing.id)
        # One that met a halt has been put back.
        is_recorded = firing.status is Status.FAILED or firing.watch_at == DUE_NOW
        if failure and not is_recorded:
            raise PipelineError(f"Dagster run {run.run_id} failed: {failure}")
