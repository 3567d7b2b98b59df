"""Whole commands on a shared state."""

import runpy
import stat

from dagster._core.scheduler import instigation

from window_pipeline.api.token import api_token
from window_pipeline.orchestration.instance_home import dagster_home
from window_pipeline.orchestration.local_runner import open_instance
from window_pipeline_tests.harness import CUT_OFF, MORNING, ROOT, payments


def stop(instance, schedule):
    repository = instance.get_runs()[0].remote_job_origin.repository_origin
    instance.add_instigator_state(
        instigation.InstigatorState(
            repository.get_instigator_origin(schedule),
            instigation.InstigatorType.SCHEDULE,
            instigation.InstigatorStatus.STOPPED,
            instigation.ScheduleInstigatorData("0 8 * * MON-FRI"),
        )
    )


def test_state_is_private_and_after_a_move_is_all_in_the_database_and_the_bucket(site, places):
    site.drop("a.csv", payments(2))
    old = site.tick_on_dagster(MORNING)
    stop(old, "payroll_open")
    token, folder = api_token(site.pipeline().project)[0], site.root / ".state"
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))}
    assert {".sqlite", ".zst", ".db", ".yaml"} <= {path.suffix for path in modes}
    assert [path for path, mode in modes.items() if mode & 0o077] == []

    site.write("settings.yaml", places.settings)
    moved = site.spawn("move-state")
    assert (moved.returncode, moved.stderr) == (0, "")
    folder.rename(site.root.with_name("put-away"))
    new = site.tick_on_dagster(CUT_OFF)
    site.tick_on_dagster("2026-03-03T09:00-05:00")
    project = site.pipeline().project
    assert (site.paid(), len(site.windows()), folder.exists()) == (["P1", "P2"], 1, False)
    assert site.files()[0].stat().st_mode & 0o044, "what we deliver is not closed to its reader"
    assert api_token(project)[0] == token
    partitions = "payroll_windows"
    assert len(open_instance(project).get_dynamic_partitions(partitions)) > 30
    (run,) = new.get_runs()
    assert any(key.startswith("logs/") and run.run_id in key for key in places.objects())
    with places.connect() as db:
        events = db.execute("SELECT string_agg(event, '') FROM public.event_logs").fetchone()[0]
    written = events + (dagster_home(project) / "dagster.yaml").read_text() + moved.stdout
    assert run.run_id in events
    assert places.postgres.password not in written and places.minio.secret not in written


def test_two_hosts_race_while_one_is_killed(tmp_path, places):
    race = runpy.run_path(str(ROOT / "benchmarks" / "race.py"))["Race"](tmp_path, places, 2, 2)
    assert race.run(seed=1, kills=1, skips_waits=True) == []
    assert (race.figures["kills"], race.figures["files"]) == (1, 4)
