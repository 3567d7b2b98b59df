import dagster as dg
import pytest
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteRepositoryOrigin
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    InstigatorType,
    ScheduleInstigatorData,
)

from window_pipeline import build_definitions
from window_pipeline.ledger import schema
from window_pipeline.orchestration.local_runner import open_instance
from window_pipeline.runtime import launcher
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, at, entries, payments


class Daemon:
    """Evaluates the real schedules and sensors at a chosen time."""

    def __init__(self, site, monkeypatch):
        self.definitions = build_definitions(site.root)
        self.instance = open_instance(site.pipeline().project)
        self._monkeypatch = monkeypatch

    def requests(self, name, now):
        self._monkeypatch.setattr(Clock, "real_now", lambda _: at(now))
        repository = self.definitions.get_repository_def()
        if name.startswith("payroll"):
            context = dg.build_schedule_context(self.instance, at(now), repository_def=repository)
            return repository.get_schedule_def(name).evaluate_tick(context).run_requests or []
        context = dg.build_sensor_context(
            instance_ref=self.instance.get_ref(), repository_def=repository
        )
        sensor = repository.get_sensor_def(f"window_pipeline_{name}")
        return sensor.evaluate_tick(context).run_requests or []

    def run(self, name, now):
        """Run what is requested, and return the jobs' names."""
        jobs = []
        for request in self.requests(name, now):
            own = request.job_name or self.definitions.resolve_schedule_def(name).job_name
            self.definitions.resolve_job_def(own).execute_in_process(
                instance=self.instance,
                partition_key=request.partition_key,
                tags={**request.tags, "window_pipeline/now": now},
            )
            jobs.append(own.removeprefix("payroll_"))
        return jobs


def stop_schedule(instance, name):
    location = RegisteredCodeLocationOrigin("window_pipeline")
    origin = RemoteRepositoryOrigin(location, "__repository__").get_instigator_origin(name)
    data = ScheduleInstigatorData("0 17 * * MON-FRI")
    instance.add_instigator_state(
        InstigatorState(origin, InstigatorType.SCHEDULE, InstigatorStatus.STOPPED, data)
    )


def test_schedules_open_and_close_and_the_clock_does_the_rest(site, monkeypatch):
    site.drop("a.csv", payments(1), MORNING)
    daemon = Daemon(site, monkeypatch)
    assert daemon.run("clock", "2026-03-02T08:00:01-05:00") == []
    assert daemon.run("payroll_open", "2026-03-02T08:00:02-05:00") == ["on_open"]
    assert daemon.run("clock", "2026-03-02T08:21-05:00") == ["recurring_while_open"]
    assert len(daemon.requests("payroll_close", CUT_OFF)) == 1
    assert daemon.requests("clock", "2026-03-02T17:00:20-05:00") == []


def test_the_clock_makes_up_for_missed_ticks(site, monkeypatch):
    daemon = Daemon(site, monkeypatch)
    assert daemon.run("clock", MORNING) == ["on_open"]
    assert daemon.run("clock", "2026-03-02T19:00-05:00") == ["on_closing"]


def test_a_stopped_schedule_stays_stopped(site, monkeypatch):
    instance = site.tick_on_dagster(MORNING)
    repository = instance.get_runs()[0].remote_job_origin.repository_origin
    state = InstigatorState(
        repository.get_instigator_origin("payroll_close"),
        InstigatorType.SCHEDULE,
        InstigatorStatus.STOPPED,
        ScheduleInstigatorData("0 17 * * MON-FRI"),
    )
    instance.add_instigator_state(state)
    assert Daemon(site, monkeypatch).requests("clock", "2026-03-02T19:00-05:00") == []
    site.tick_on_dagster("2026-03-02T19:00-05:00")
    assert site.window()["state"] == "OPEN"


@pytest.mark.parametrize(
    ("cron", "shown"), [("0 0 8 ? * FRI#3", "0 8 * * FRI#3"), ("0 0 8 LW * ?", "* * * * *")]
)
def test_every_cron_gets_a_schedule(site, cron, shown):
    frequency = {"startCronExpression": cron, "endCronExpression": "0 17 * * *"}
    site.set_window(frequency=frequency | {"recurringInterval": "PT1H"})
    assert build_definitions(site.root).resolve_schedule_def("payroll_open").cron_schedule == shown


def test_thresholds_flush_every_thousand_and_the_close_sends_the_rest(site, monkeypatch):
    site.set_window(
        thresholds=[{"eventCountThreshold": 1000, "resetAfterTrigger": True, "triggerLimit": None}]
    )
    config = {"specId": "payments", "integrationId": "bank"}
    site.add_action("flush", "ON_THRESHOLD_REACHED", "EVENTS_TO_FILE", 1, config)
    site.tick("2026-03-02T08:00-05:00")
    daemon, flushes = Daemon(site, monkeypatch), []
    for number in range(5):
        now = f"2026-03-02T{9 + number:02}:00-05:00"
        site.drop(f"{number}.csv", payments(500, first=number * 500), MORNING)
        assert daemon.run("clock", now) == ["recurring_while_open"]
        flushes.append(len(daemon.run("thresholds", now)))
    daemon.run("payroll_close", CUT_OFF)
    assert flushes == [0, 1, 0, 1, 0]
    assert [len(entries(file)) for file in site.files()] == [1000, 1000, 500]
    assert site.paid() == [f"P{n}" for n in range(2500)]


@pytest.mark.parametrize(
    ("thresholds", "fired"),
    [
        ([{"eventCountThreshold": 2}], [1, 1, 2, 3]),
        ([{"eventCountThreshold": 2, "triggerLimit": 2}], [1, 1, 2, 2]),
        ([{"eventCountThreshold": 2, "resetAfterTrigger": False}], [1, 1, 1, 1]),
        ([{"eventCountThreshold": 6, "triggerLimit": 1}, {"eventCountThreshold": 9}], [0, 1, 1, 2]),
    ],
)
@pytest.mark.slow
def test_threshold_rules(site, thresholds, fired):
    folder, seen = site.add_marker_chain("ON_THRESHOLD_REACHED"), []
    site.set_window(thresholds=thresholds)
    for hour, count in zip((10, 11, 12, 13), (5, 1, 1, 2), strict=True):
        site.drop("a.csv", payments(count, first=hour * 10))
        site.tick_on_dagster(f"2026-03-02T{hour}:00-05:00")
        seen.append(len(site.files(folder)))
    assert seen == fired


def test_scenario_i_old_content_under_a_new_name_fires_the_duplicate_sensor(site, monkeypatch):
    site.add_marker_chain("ON_DUPLICATE_DETECTED")
    for hour, first in (("09", 1), ("10", 3)):
        site.drop("pay.csv", payments(2, first=first))
        site.tick(f"2026-03-02T{hour}:00-05:00")
    site.drop("again.csv", payments(2), MORNING)
    daemon, now = Daemon(site, monkeypatch), "2026-03-02T11:00-05:00"
    daemon.run("clock", now)
    assert daemon.run("clock", now) == []
    assert daemon.run("duplicates", now) == ["on_duplicate_detected"]
    assert site.counts() == (6, 4, 0, 2)
    with site.pipeline().ledger.read() as db:
        cause = (
            db.execute(schema.firings.select().filter_by(condition="ON_DUPLICATE_DETECTED"))
            .one()
            .cause
        )
    assert cause.sources[0]["originals"] == [{"file": "pay.csv", "windowId": WINDOW}]


def test_the_run_failure_sensor_reports_a_killed_run_once_and_the_clock_resumes_it(
    site, monkeypatch
):
    alarms = site.add_marker_chain("ON_ERROR")
    site.drop("a.csv", payments(1))
    site.tick(MORNING)
    daemon, pipeline = Daemon(site, monkeypatch), site.pipeline()
    (request,) = daemon.requests("payroll_close", CUT_OFF)
    job = daemon.definitions.resolve_job_def("payroll_on_closing")
    run = daemon.instance.create_run_for_job(job, tags=request.tags)
    profile, closing = pipeline.project.profile("payroll"), launcher.Condition.ON_CLOSING
    launcher.join(
        pipeline,
        launcher.Run(run.run_id, profile, closing, at("2026-03-02T13:00Z"), "", False),
        at(CUT_OFF),
    )
    name = "window_pipeline_run_failures"
    event = daemon.instance.report_run_failed(run)
    context = dg.build_run_status_sensor_context(
        name, event, daemon.instance, run
    ).for_run_failure()
    for _ in range(2):
        daemon.definitions.resolve_sensor_def(name)(context)
    with pipeline.ledger.write() as db:
        db.execute(schema.firings.update().where(schema.firings.c.watch_at > 0).values(watch_at=1))
    assert daemon.run("clock", "2026-03-02T17:01-05:00") == ["on_closing", "on_error"]
    assert (site.paid(), len(site.files(alarms))) == (["P1"], 1)


def test_the_clock_resumes_a_dead_run_at_once_but_waits_if_that_dies_too(site, monkeypatch):
    site.tick(MORNING)
    daemon, pipeline = Daemon(site, monkeypatch), site.pipeline()
    job = daemon.definitions.resolve_job_def("payroll_on_closing")
    profile, closing = pipeline.project.profile("payroll"), launcher.Condition.ON_CLOSING
    requests, later, relaunched = (
        daemon.requests("payroll_close", CUT_OFF),
        "2026-03-02T17:01-05:00",
        [],
    )
    for _ in range(2):
        run = daemon.instance.create_run_for_job(job, tags=requests[0].tags)
        joining = launcher.Run(run.run_id, profile, closing, at("2026-03-02T13:00Z"), "", False)
        launcher.join(pipeline, joining, at(CUT_OFF))
        daemon.instance.report_run_failed(run)
        with pipeline.ledger.write() as db:
            db.execute(schema.firings.update().filter_by(run_id=run.run_id).values(watch_at=1))
        relaunched.append(len(daemon.requests("clock", later)))
    with pipeline.ledger.write() as db:
        db.execute(schema.firings.update().where(schema.firings.c.watch_at > 0).values(watch_at=1))
    assert (relaunched, len(daemon.requests("clock", later))) == ([1, 0], 1)


def test_a_sensor_that_no_profile_needs_looks_seldom(site):
    site.add_marker_chain("ON_DUPLICATE_DETECTED")
    sensor = build_definitions(site.root).resolve_sensor_def
    names = ("window_pipeline_duplicates", "window_pipeline_thresholds")
    assert [sensor(name).minimum_interval_seconds for name in names] == [5, 120]
