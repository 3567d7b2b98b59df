"""Schedules and sensors. All ask the ledger what is due, so it matters little which comes first."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import dagster as dg

from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile, ProfileStatus
from window_pipeline.config.project import Project
from window_pipeline.ledger import firings
from window_pipeline.ledger.processes import this_process
from window_pipeline.orchestration import freshness, names, partitions
from window_pipeline.orchestration.run_state import InstanceView, fate_of_failed, tags_of
from window_pipeline.project.on_disk import on_disk
from window_pipeline.runtime import launcher, scheduler
from window_pipeline.runtime.launcher import Fate, Launch
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock
from window_pipeline.windows.cron import Cron
from window_pipeline.windows.cutoffs import Cutoffs
from window_pipeline.windows.schedule import Schedule

SENSOR_SECONDS = 5
UNUSED_SENSOR_SECONDS = 120
FAILURE_SENSOR_SECONDS = 30
"""The clock notices a dead run as soon: at once on this host, or else as its lease ends."""
LAUNCHES_IN_A_TICK = 25
"""More could not all be submitted before their claims lapse. The next tick takes the rest."""
SCHEDULE_HEAD_START = timedelta(seconds=10)

_EVERY_MINUTE = "* * * * *"
_OWN_SENSORS = {
    Condition.ON_THRESHOLD_REACHED: "thresholds",
    Condition.ON_DUPLICATE_DETECTED: "duplicates",
}


def schedule(
    project: Project, profile: Profile, condition: Condition, job: Any
) -> dg.ScheduleDefinition:
    def evaluate(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest]:
        pipeline, now = Pipeline(project), Clock().now()
        view = InstanceView(context.instance, project.settings, trusts_queue=True)
        scheduler.advance(pipeline, [profile], now, view.is_stopped)
        yield from run_requests(
            context.instance,
            pipeline,
            now,
            lambda due: due.profile.id == profile.id and due.firing.condition is condition,
        )

    opens, crons = condition is Condition.ON_OPEN, Schedule(profile.window)
    cron = crons.start if opens else crons.end

    def define(expression: str | list[str], when: str) -> dg.ScheduleDefinition:
        return dg.ScheduleDefinition(
            name=names.schedule_name(profile, condition),
            description=f"{'Opens' if opens else 'Closes'} the windows of {profile.id}{when}. "
            "While it is stopped, nothing else does so unasked.",
            job=job,
            cron_schedule=expression,
            execution_timezone=profile.window.timezone,
            execution_fn=evaluate,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )

    return on_cron(cron, define)


def on_cron(
    cron: Cron | Cutoffs, define: Callable[[str | list[str], str], dg.ScheduleDefinition]
) -> dg.ScheduleDefinition:
    """`define` takes an expression that Dagster reads, and words on how it differs from ours."""
    try:
        return define(cron.expressions if cron.expressions[1:] else cron.expressions[0], "")
    except dg.DagsterInvalidDefinitionError:
        # Dagster lacks some of cron, such as LW. The ledger skips the minutes with nothing due.
        return define(_EVERY_MINUTE, f", at {cron.expressions[0]}")


def sensors(
    project: Project,
    served: Mapping[str, Profile],
    jobs: Mapping[str, Any],
    timed: Mapping[str, dg.AssetKey],
) -> list[dg.SensorDefinition]:
    """They see to the `served` profiles only: other code locations have sensors of their own.

    `timed` holds the window asset of each profile that has a deadline.
    """

    def targets(conditions: Collection[Condition]) -> list[Any]:
        is_for_feeds = not _OWN_SENSORS.keys() >= set(conditions)
        profiles = [profile for profile in served.values() if is_for_feeds or not profile.is_feed]
        return [
            jobs[name]
            for name in sorted({names.job_name(p, c) for p in profiles for c in conditions})
        ]

    def define(
        name: str,
        description: str,
        conditions: Collection[Condition],
        evaluate: Any,
        seconds: int = SENSOR_SECONDS,
    ) -> dg.SensorDefinition:
        return dg.SensorDefinition(
            name=f"window_pipeline_{name}",
            description=description,
            jobs=targets(conditions) or None,
            evaluation_fn=evaluate,
            minimum_interval_seconds=seconds,
            default_status=dg.DefaultSensorStatus.RUNNING,
        )

    # Most ticks find nothing, and must not open Dagster's instance: that is their dearest part.
    def clock(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
        pipeline, now = Pipeline(project), Clock().now()
        origin = context.code_location_origin
        location = origin.location_name if origin else None

        @cache
        def view() -> InstanceView:
            return InstanceView(
                context.instance, project.settings, trusts_queue=True, location=location
            )

        def is_stopped(profile: Profile, condition: Condition) -> bool:
            return view().is_stopped(profile, condition)

        with pipeline.ledger.kept_open():
            overdue = freshness.overdue(pipeline, timed, now) if timed else []
            scheduler.advance(pipeline, served.values(), now, is_stopped, looks_at_inputs=False)
            _mirror_partitions(context, pipeline, served.values(), now)
            has_work = _has_unfinished(pipeline, Condition)
        for verdict in overdue:
            context.instance.report_runless_asset_event(verdict)
        if has_work:
            yield from run_requests(
                context.instance,
                pipeline,
                now,
                lambda due: due.profile.id in served and _is_for_clock(due, now),
            )

    def watcher(condition: Condition, name: str) -> dg.SensorDefinition:
        def evaluate(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
            if _has_unfinished(pipeline := Pipeline(project), [condition]):
                yield from run_requests(
                    context.instance,
                    pipeline,
                    Clock().now(),
                    lambda due: due.profile.id in served and due.firing.condition is condition,
                )

        # An open window may still have a chain that its profile has lost.
        is_used = any(profile.chain(condition) for profile in served.values())
        seconds = SENSOR_SECONDS if is_used else UNUSED_SENSOR_SECONDS
        return define(name, f"Launches {condition} chains.", [condition], evaluate, seconds)

    @dg.run_failure_sensor(
        name="window_pipeline_run_failures",
        description="Fires ON_ERROR for a run that was killed, which no hook sees.",
        monitor_all_code_locations=True,
        minimum_interval_seconds=FAILURE_SENSOR_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def run_failures(context: dg.RunFailureSensorContext) -> None:
        run, pipeline = context.dagster_run, Pipeline(project)
        for profile in launcher.profiles_of_run(pipeline, run.run_id):
            if profile.id in served:
                fate, now = fate_of_failed(context.instance, run, profile), Clock().now()
                feed_id = profile.id if profile.is_feed else None
                launcher.report_death(pipeline, run.run_id, fate, now, feed_id)

    about_clock = "Launches recurring, manual and alarm chains, missed ticks and abandoned runs."
    return [
        define("clock", about_clock, [c for c in Condition if c not in _OWN_SENSORS], clock),
        *(watcher(condition, name) for condition, name in _OWN_SENSORS.items()),
        run_failures,
    ]


def _has_unfinished(pipeline: Pipeline, conditions: Iterable[Condition]) -> bool:
    with pipeline.ledger.read() as db:
        return not {firing.condition for firing in firings.unfinished(db)}.isdisjoint(conditions)


def _is_for_clock(launch: Launch, now: datetime) -> bool:
    condition, window = launch.firing.condition, launch.window
    if (timing := launch.profile.schedule) and timing.cron and condition is Condition.ON_CLOSING:
        return now - launch.firing.fired_at >= SCHEDULE_HEAD_START
    moments = {Condition.ON_OPEN: window.opens_at, Condition.ON_CLOSING: window.closes_at}
    if (moment := moments.get(condition)) and moment.second == 0 and not launch.profile.is_feed:
        return now - moment >= SCHEDULE_HEAD_START
    return condition not in _OWN_SENSORS


def run_requests(
    instance: dg.DagsterInstance,
    pipeline: Pipeline,
    now: datetime,
    is_wanted: Callable[[Launch], bool],
) -> Iterator[dg.RunRequest]:
    view = InstanceView(instance, pipeline.project.settings, trusts_queue=True)

    def fate_of(launch: Launch) -> Fate:
        fate, firing, profile = view.fate_of(launch), launch.firing, launch.profile
        if fate is Fate.DIED and firing.run_id and firing.launches > 1:
            # This makes a chain that dies again and again wait longer each time.
            feed_id = profile.id if profile.is_feed else None
            launcher.report_death(pipeline, firing.run_id, fate, now, feed_id)
        return fate

    due = launcher.due(pipeline, now, fate_of, is_wanted, view.is_stopped)
    if due:
        # A run reads the files anew, and would not find the job of a profile that broke since.
        sound = on_disk(pipeline.project).profiles
        due = [launch for launch in due if launch.profile.id in sound]
    for launch in due[:LAUNCHES_IN_A_TICK]:
        partitions.ensure(instance, pipeline, launch.profile, launch.window, now)
        if launcher.claim(pipeline, launch):
            firing = launch.firing
            yield dg.RunRequest(
                run_key=f"{firing.window_id}:{firing.condition}:{firing.key}:{firing.launches}",
                job_name=names.job_name(launch.profile, firing.condition),
                partition_key=None if launch.profile.is_feed else launch.window.partition_key,
                tags=tags_of(launch) | {names.ASKED_BY_TAG: this_process()},
            )


def _mirror_partitions(
    context: dg.SensorEvaluationContext,
    pipeline: Pipeline,
    profiles: Iterable[Profile],
    now: datetime,
) -> None:
    """The cursor remembers each profile's latest opening, so an idle tick asks Dagster nothing."""
    mirrored, marks = json.loads(context.cursor or "{}"), {}
    for profile in profiles:
        if profile.status is not ProfileStatus.DRAFT and not profile.is_feed:
            latest = Schedule(profile.window).start.latest(now)
            marks[profile.id] = f"{profile.window.start_date} {latest and latest.instant}"
            is_frozen = profile.status is ProfileStatus.ARCHIVED and profile.id in mirrored
            if marks[profile.id] != mirrored.get(profile.id) and not is_frozen:
                partitions.mirror(context.instance, pipeline, profile, now)
    context.update_cursor(json.dumps(marks))
