"""Profiles over several code locations, and ours inside someone else's."""

import shutil
import time
from collections import Counter
from contextlib import contextmanager

import dagster as dg
import pytest
from sqlalchemy import Engine, event

from window_pipeline import build_definitions
from window_pipeline.config.problems import ConfigError
from window_pipeline.errors import NotFoundError
from window_pipeline.ledger import schema
from window_pipeline.orchestration.definitions import compile_location
from window_pipeline.orchestration.local_runner import open_instance
from window_pipeline.orchestration.run_state import InstanceView, tags_of
from window_pipeline.project.load import load_project
from window_pipeline.runtime import launcher, run_until_idle, scheduler
from window_pipeline.runtime.launcher import Fate
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import CUT_OFF, MORNING, at, payments
from window_pipeline_tests.many import add_history, write_profiles

NOON = "2026-03-02T12:00:00-05:00"


@pytest.fixture
def instance(tmp_path):
    (tmp_path / "home").mkdir()
    with dg.DagsterInstance.local_temp(str(tmp_path / "home")) as instance:
        yield instance


class Location:
    def __init__(self, definitions, instance, monkeypatch):
        self._repository, self._instance = definitions.get_repository_def(), instance
        self._monkeypatch, self._cursors = monkeypatch, {}

    def tick(self, now):
        """The jobs that its sensors ask for."""
        self._monkeypatch.setattr(Clock, "real_now", lambda _: at(now))
        jobs = []
        for name in ("clock", "thresholds", "duplicates"):
            context = dg.build_sensor_context(
                cursor=self._cursors.get(name),
                instance_ref=self._instance.get_ref(),
                repository_def=self._repository,
            )
            sensor = self._repository.get_sensor_def(f"window_pipeline_{name}")
            result = sensor.evaluate_tick(context)
            self._cursors[name] = result.cursor
            jobs += [request.job_name for request in result.run_requests or ()]
        return jobs


def run_directly(root, now):
    pipeline, clock = Pipeline(load_project(root)), Clock(at(now))
    with pipeline.ledger.write() as db:
        db.execute(schema.firings.update().where(schema.firings.c.watch_at > 0).values(watch_at=0))
    return run_until_idle.tick(
        pipeline, clock, run_until_idle.DirectRunner(pipeline, clock, lambda *_: None)
    )


@contextmanager
def on_each_query(listener):
    event.listen(Engine, "before_cursor_execute", listener)
    try:
        yield
    finally:
        event.remove(Engine, "before_cursor_execute", listener)


def test_each_location_launches_its_own_profiles_once(tmp_path, instance, monkeypatch):
    write_profiles(tmp_path, 4, groups=3)
    (tmp_path / "settings.yaml").write_text("codeLocations: {a: ['group0-*'], b: ['*-[01]']}")
    locations = [
        Location(compile_location(tmp_path, name), instance, monkeypatch)
        for name in ("a", "b", "window_pipeline")
    ]
    shares = [["group0_0", "group0_3"], ["group1_1"], ["group2_2"]]
    for now, chain in ((NOON, "on_open"), ("2026-03-02T19:00-05:00", "on_closing")):
        asked = [sorted(location.tick(now)) for location in locations]
        assert asked == [[f"{name}_{chain}" for name in share] for share in shares]
        assert [location.tick(now) for location in locations] == [[], [], []]
        assert len(run_directly(tmp_path, now)) == 4


def test_locations_that_overlap_launch_nothing_twice(tmp_path, instance, monkeypatch):
    write_profiles(tmp_path, 2)
    asked = [
        Location(build_definitions(tmp_path, profiles=ids), instance, monkeypatch).tick(NOON)
        for ids in (["group0-0"], ["*"])
    ]
    assert asked == [["group0_0_on_open"], ["group0_1_on_open"]]
    with pytest.raises(NotFoundError, match="Did you mean 'group0-1'"):
        build_definitions(tmp_path, profiles=["group0_1"])


def test_a_location_goes_on_when_another_gets_a_new_profile_but_not_past_a_careless_rename(
    tmp_path, instance, monkeypatch
):
    def location(root):
        return Location(build_definitions(root, profiles=["group0-*"]), instance, monkeypatch)

    root, later = tmp_path / "project", tmp_path / "later"
    write_profiles(root, 2, groups=2)
    write_profiles(later, 3, groups=3)
    stale = location(root)
    shutil.copytree(later, root, dirs_exist_ok=True)
    run_directly(root, NOON)
    assert stale.tick("2026-03-02T17:01-05:00") == ["group0_0_on_closing"]
    for file in root.glob("*/group0-0.yaml"):
        file.write_text(file.read_text().replace("group0-0-bank", "new-bank"))
    with pytest.raises(ConfigError, match="'group0-0-bank' has history"):
        location(root).tick(NOON)


def test_an_idle_tick_costs_the_same_queries_for_any_number_of_profiles(
    tmp_path, instance, monkeypatch
):
    queries = Counter()
    for count in (2, 12):
        root = tmp_path / str(count)
        write_profiles(root, count)
        run_directly(root, NOON)
        location = Location(build_definitions(root), instance, monkeypatch)
        location.tick(NOON)
        with on_each_query(lambda *_, count=count: queries.update([count])):
            assert location.tick(NOON) == []
    assert queries[2] == queries[12] > 0


def test_an_idle_tick_reads_no_history(tmp_path):
    def steps():
        taken = []

        def count_steps(_db, cursor, *_):
            cursor.connection.set_progress_handler(lambda: taken.append(1), 1)

        with on_each_query(count_steps):
            assert run_directly(tmp_path, NOON) == []
        return len(taken)

    write_profiles(tmp_path, 1)
    run_directly(tmp_path, NOON)
    new = steps()
    add_history(Pipeline(load_project(tmp_path)), 1000, at("2026-03-01T00:00Z"))
    assert steps() < 1.2 * new


def test_it_merges_with_a_location_that_has_its_own_executor_and_resources(site):
    class Unused(dg.IOManager):
        def handle_output(self, context, obj):
            pytest.fail("our assets have no value to store")

        load_input = handle_output

    @dg.asset(deps=[["payroll", "window"]])
    def report(): ...

    theirs = dg.Definitions(
        [report], resources={"io_manager": Unused()}, executor=dg.multiprocess_executor
    )
    merged = dg.Definitions.merge(theirs, build_definitions(site.root))
    dg.Definitions.validate_loadable(merged)
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    instance, key = open_instance(site.pipeline().project), "2026-03-02T08:00-0500"
    instance.add_dynamic_partitions("payroll_windows", [key])
    job = merged.resolve_job_def("payroll_on_closing")
    assert job.executor_def.name == "in_process"
    job.execute_in_process(instance=instance, partition_key=key)
    assert site.paid() == ["P1", "P2"]


@pytest.mark.parametrize(
    ("executor", "has_joined", "fate"),
    [
        (dg.in_process_executor, False, Fate.WAITING),
        (dg.in_process_executor, True, Fate.DIED),
        (dg.multiprocess_executor, True, Fate.WAITING),
    ],
)
def test_a_run_between_processes_is_waited_for_but_not_for_ever(
    site, instance, monkeypatch, executor, has_joined, fate
):
    @dg.job(executor_def=executor)
    def job(): ...

    pipeline, now = site.pipeline(), at(MORNING)
    scheduler.advance(pipeline, pipeline.project.profiles.values(), now, lambda *_: False)
    (launch,) = launcher.due(pipeline, at(CUT_OFF), None, lambda _: True)
    tags = tags_of(launch) | {"dagster/sensor_name": "window_pipeline_clock"}
    run = instance.create_run_for_job(job, tags=tags, status=dg.DagsterRunStatus.STARTING)
    instance.report_engine_event("Starting a pod.", run)
    # The default launcher starts a run at once, so it is not waited for.
    monkeypatch.setattr(type(instance), "run_launcher", object())
    object.__setattr__(launch.firing, "run_id", run.run_id if has_joined else None)
    view = InstanceView(instance, pipeline.project.settings, trusts_queue=True)
    assert view.fate_of(launch) is fate
    later = time.time() + 200
    monkeypatch.setattr(time, "time", lambda: later)
    assert view.fate_of(launch) is Fate.DIED
