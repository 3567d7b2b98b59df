"""A feed's `schedule`, as a Dagster schedule or sensor. The ledger decides whether a run is due."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from window_pipeline.config.action import Condition
from window_pipeline.config.feed import FeedSchedule
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.orchestration import names
from window_pipeline.orchestration.run_state import InstanceView
from window_pipeline.orchestration.schedules_sensors import SENSOR_SECONDS, on_cron, run_requests
from window_pipeline.runtime import scheduler
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock
from window_pipeline.windows.cron import Cron

ON_INPUT_SECONDS = 30
_WHILE_STOPPED = "While it is stopped, nothing else does so unasked."


def trigger(
    project: Project, feed: Profile, schedule: FeedSchedule, job: Any
) -> dg.ScheduleDefinition | dg.SensorDefinition:
    def requests(instance: dg.DagsterInstance) -> Iterator[dg.RunRequest]:
        pipeline, now = Pipeline(project), Clock().now()
        view = InstanceView(instance, project.settings, trusts_queue=True)
        scheduler.advance(pipeline, [feed], now, view.is_stopped)
        yield from run_requests(
            instance,
            pipeline,
            now,
            lambda due: due.profile.id == feed.id and due.firing.condition is Condition.ON_CLOSING,
        )

    def at_its_time(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest]:
        yield from requests(context.instance)

    def look(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
        yield from requests(context.instance)

    name = names.schedule_name(feed, Condition.ON_CLOSING)
    if schedule.cron:
        return on_cron(
            Cron(schedule.cron, schedule.zone),
            lambda expression, when: dg.ScheduleDefinition(
                name=name,
                description=f"Runs {feed.id}{when}. {_WHILE_STOPPED}",
                job=job,
                cron_schedule=expression,
                execution_timezone=schedule.timezone,
                execution_fn=at_its_time,
                default_status=dg.DefaultScheduleStatus.RUNNING,
            ),
        )
    when = "continuously" if schedule.continuous else "when an input has new data"
    return dg.SensorDefinition(
        name=name,
        description=f"Runs {feed.id} {when}. {_WHILE_STOPPED}",
        job=job,
        evaluation_fn=look,
        minimum_interval_seconds=SENSOR_SECONDS if schedule.continuous else ON_INPUT_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
