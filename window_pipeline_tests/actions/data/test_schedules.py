import shutil

import dagster as dg
import pytest

from window_pipeline import build_definitions
from window_pipeline.actions.data.loads import Loads
from window_pipeline.orchestration.local_runner import open_instance
from window_pipeline.runtime import scheduler
from window_pipeline_tests.actions.data.lake import copy, csv, delta
from window_pipeline_tests.harness import Crash, at
from window_pipeline_tests.runtime.test_crashes import restart

STATE = "type = DataObjectStateIncrementalMode"
OBJECTS = csv("src") + csv("tgt", "saveMode = Append")
DAYS = "dailyPartitions { start = 2026-03-01, columns.day = yyyyMMdd }"
BY_DAY = csv("src", "partitions = [day]") + csv("tgt", "partitions = [day]")


@pytest.fixture(autouse=True)
def _only_feeds(lake):
    (lake.site.root / "profiles/payroll.yaml").unlink()


def define(lake, head, objects=OBJECTS, actions=None, feed="lake"):
    lake.define(objects, actions or copy(STATE), feed)
    path = lake.site.root / f"profiles/{feed}.conf"
    path.write_text(f"{head}\n{path.read_text()}")


def runs(lake, time):
    """The feeds that a tick at that time in March runs."""
    return [launch.profile.id for launch in lake.site.tick(f"2026-03-{time}Z")]


def test_a_cron_runs_once_for_each_time_and_once_for_all_that_were_missed(lake):
    define(lake, 'schedule { cron = "0 2 * * *", timezone = Europe/Zurich }')
    times = ["02T00:59", "02T01:00", "02T01:00", "02T23:00", "06T12:00", "06T12:01"]
    assert [len(runs(lake, time)) for time in times] == [0, 1, 0, 0, 1, 0]


def test_new_input_runs_a_feed_and_then_the_one_that_reads_it(lake):
    define(lake, "schedule.onInput = true", actions=copy("type = FileIncrementalMoveMode"))
    reader = copy("", "next", "tgt", "end")
    define(lake, "schedule.onInput = true", delta("end", "saveMode = Append"), reader, "other")
    assert runs(lake, "02T10:00") == []
    for number in (1, 2):
        lake.put(f"src/{number}.csv", f"id\n{number}\n")
        assert runs(lake, "02T10:01") == ["lake", "other"]
    assert (runs(lake, "02T10:02"), lake.rows("end", "id")) == ([], ["1", "2"])


def test_an_input_that_cannot_be_reached_fails_one_run(lake):
    source = (
        "src { type = DATABASE, connectionId = db, table.name = a, incrementalOutputExpr = id }"
    )
    head = 'schedule.onInput = true\nconnections.db { type = DATABASE, url = "sqlite:///x.db" }'
    define(lake, head, f"{source}\n" + csv("tgt", "saveMode = Append"))
    lake.site.write("x.db", "not a database, " * 100)
    assert [runs(lake, "02T10:00"), runs(lake, "02T10:01")] == [["lake"], []]
    assert lake.site.kinds() == ["FAILED"]


def test_a_continuous_feed_works_off_its_backlog_and_then_rests(lake):
    mode = "type = PartitionDiffMode, nbOfPartitionValuesPerRun = 1"
    define(lake, "schedule { continuous = true, interval = PT30S }", BY_DAY, copy(mode))
    for day in (1, 2):
        lake.put(f"src/day={day}/a.csv", f"id\n{day}\n")
    times = ["02T10:00:00", "02T10:00:29", "02T10:00:30", "02T10:01:00", "02T11:00:00"]
    assert [len(runs(lake, time)) for time in times] == [1, 0, 1, 1, 0]
    assert lake.rows("tgt", "id") == ["1", "2"]


def test_a_continuous_feed_that_dies_ten_times_has_each_row_once(lake, monkeypatch):
    define(lake, "schedule.continuous = true")

    def die(*_):
        raise Crash

    for number in range(10):
        lake.put(f"src/{number}.csv", f"id\n{number}\n")
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(Loads, ("save", "finish")[number % 2], die)
            runs(lake, f"02T10:0{number}")
        restart(lake.site)
    runs(lake, "02T11:00")
    assert lake.rows("tgt", "id") == [str(number) for number in range(10)]


@pytest.mark.parametrize("schedule", ['cron = "0 * * * *"', "onInput = true"])
def test_nothing_starts_in_a_pause_a_dry_run_a_copy_or_while_it_is_stopped(
    lake, tmp_path, schedule
):
    define(lake, f"schedule {{ {schedule} }}")
    lake.run(now="2026-03-02T09:00Z")
    assert runs(lake, "02T09:30") == []
    lake.put("src/a.csv", "id\n1\n")
    now, site = "2026-03-02T10:00Z", lake.site
    assert "1 rows to" in site.cli("tick", "--now", now, "--dry-run").stdout
    pipeline = site.pipeline()
    scheduler.advance(pipeline, pipeline.project.profiles.values(), at(now), lambda *_: True)
    assert (site.kinds(), len(site.windows())) == (["SCHEDULE_STOPPED"], 1)
    original, site.root = site.root, shutil.copytree(site.root, tmp_path / "copy")
    assert (runs(lake, "02T10:00"), len(site.windows())) == ([], 1)
    site.root = original
    assert site.cli("pause", "lake", "--reason", "a test").returncode == 0
    assert (runs(lake, "02T10:00"), len(site.windows())) == ([], 1)
    site.cli("resume", "lake", "--reason", "a test")
    assert (runs(lake, "02T10:05"), lake.rows("tgt", "id"), site.kinds()) == (["lake"], ["1"], [])


@pytest.mark.parametrize(
    ("head", "objects", "told"),
    [
        ('schedule.cron = "0 25 * * *"', OBJECTS, "0 25"),
        ('schedule { cron = "0 2 * * *", onInput = true }', OBJECTS, "of one kind"),
        (DAYS, OBJECTS, "nothing that is partitioned by day"),
        (DAYS.replace("yyyyMMdd", "yyyyMM"), BY_DAY, "a year, a month and a day"),
    ],
)
def test_a_faulty_schedule_is_named(lake, head, objects, told):
    define(lake, head, objects, copy(""))
    [problem] = lake.site.problems()
    assert problem.startswith("profiles/lake.conf:1") and told in problem


def test_a_day_may_not_overwrite_a_table_of_all_days(lake):
    define(lake, DAYS, BY_DAY + csv("end"), copy("") + copy("", "next", "tgt", "end"))
    assert "would replace other days' rows in 'end'" in lake.site.problems()[0]


@pytest.mark.parametrize("schedule", ['cron = "* * * * *"', "onInput = true"])
def test_dagster_asks_for_one_run_of_a_feed_that_is_due(lake, schedule):
    define(lake, f"schedule {{ {schedule} }}\n{DAYS}", BY_DAY, copy(""))
    lake.put("src/day=20260302/a.csv", "id\n1\n")
    definitions = build_definitions(lake.site.root)
    repository = definitions.get_repository_def()
    with open_instance(lake.site.pipeline().project) as instance:
        if "cron" in schedule:
            trigger, build = repository.get_schedule_def("lake_schedule"), dg.build_schedule_context
        else:
            trigger, build = repository.get_sensor_def("lake_schedule"), dg.build_sensor_context
        asked = [
            trigger.evaluate_tick(build(instance=instance, repository_def=repository)).run_requests
            for _ in range(2)
        ]
        assert [len(requests) for requests in asked] == [1, 0]
        job = definitions.resolve_job_def("lake_feed")
        assert job.execute_in_process(instance=instance, tags=asked[0][0].tags).success
    assert (lake.rows("tgt", "id"), len(lake.site.windows())) == (["1"], 1)


def test_days_are_backfilled_and_a_scheduled_run_marks_those_that_it_loads(lake):
    define(lake, f"schedule.onInput = true\n{DAYS}", BY_DAY, copy("type = PartitionDiffMode"))
    for day in (1, 2, 3, 4):
        lake.put(f"src/day=2026030{day}/a.csv", f"id\n{day}\n")
    definitions = build_definitions(lake.site.root)
    # The UI backfills through the job of all assets.
    every = definitions.resolve_implicit_global_asset_job_def().get_subset(
        asset_selection={dg.AssetKey("tgt")}
    )
    with open_instance(lake.site.pipeline().project) as instance:
        for day, job in ((1, definitions.resolve_job_def("lake_feed")), (3, every)):
            assert job.execute_in_process(
                partition_key=f"2026-03-0{day}", instance=instance
            ).success
    assert lake.rows("tgt", "id") == ["1", "3"]
    instance = lake.site.tick_on_dagster("2026-03-05T00:00Z")
    assert lake.rows("tgt", "id") == ["1", "2", "3", "4"]
    days = instance.get_materialized_partitions(dg.AssetKey("tgt"))
    assert sorted(days) == [f"2026-03-0{day}" for day in (1, 2, 3, 4)]
