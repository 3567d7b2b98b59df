"""What the product's promises rest on, on SQLite and on PostgreSQL alike."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from window_pipeline.errors import UsageError
from window_pipeline.ledger import counters, leases, schema
from window_pipeline.ledger.migrations import alembic_config
from window_pipeline.project.load import load_project
from window_pipeline.runtime import launcher, run_until_idle, scheduler
from window_pipeline.runtime.state_location import state_of
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import CUT_OFF, MORNING, at, payments

RIVALS = 6
UPGRADE = """
import pathlib, sys
from window_pipeline.project.load import load_project
from window_pipeline.runtime.state_location import state_of
import window_pipeline.ledger.migrations
ledger = state_of(load_project(pathlib.Path(sys.argv[1]))).ledger
print(flush=True), sys.stdin.read()
ledger.upgrade()
"""


@pytest.fixture(params=["sqlite", "postgresql"])
def unbuilt(request, site):
    if request.param == "postgresql":
        site.write("settings.yaml", request.getfixturevalue("places").settings)
    else:
        (site.root / ".state").mkdir()
    return state_of(load_project(site.root)).ledger


@pytest.fixture
def ledger(unbuilt):
    unbuilt.upgrade()
    return unbuilt


def at_once(work):
    barrier = threading.Barrier(RIVALS)

    def run(_):
        barrier.wait()
        return work()

    with ThreadPoolExecutor(RIVALS) as pool:
        return list(pool.map(run, range(RIVALS)))


def differences(ledger):
    with ledger.read() as db:
        if db.dialect.name == "postgresql":
            db.dialect.default_schema_name = "window_pipeline_ledger"
        return compare_metadata(MigrationContext.configure(db), schema.metadata)


def test_first_starts_at_the_same_moment_build_one_schema(site, unbuilt):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    starts = [subprocess.Popen([sys.executable, "-c", UPGRADE, site.root], **pipes) for _ in "abc"]
    for start in starts:
        start.stdout.readline()
    for start in starts:
        start.stdin.close()
    assert [start.wait() for start in starts] == [0, 0, 0]
    assert (unbuilt.revision(), differences(unbuilt)) == (schema.REVISION, [])


def test_an_upgrade_is_all_or_nothing(unbuilt):
    with unbuilt._database.build() as db:
        command.upgrade(alembic_config(db), "0001")
        db.execute(schema.counters.insert().values(name="trace", value=7))
    with pytest.raises(ZeroDivisionError), unbuilt.upgrading():
        raise ZeroDivisionError
    assert unbuilt.revision() == "0001"
    with unbuilt.upgrading() as db:
        assert counters.advance(db, "trace", 1) == 7
    assert differences(unbuilt) == []


def test_a_newer_ledger_is_refused_untouched(site, ledger):
    def everything():
        with ledger.read() as db:
            rows = [db.execute(table.select()).all() for table in schema.metadata.sorted_tables]
        return rows, ledger.path and ledger.path.read_bytes()

    site.tick(MORNING)
    with ledger.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = everything()
    with pytest.raises(UsageError, match=r"newer release \(revision 9999"):
        site.tick(CUT_OFF)
    assert everything() == before


def test_writers_that_read_first_lose_no_update(ledger):
    def take():
        with ledger.write() as db:
            return counters.advance(db, "trace", 1)

    taken = at_once(lambda: [take() for _ in range(10)])
    assert sorted(number for numbers in taken for number in numbers) == list(range(RIVALS * 10))


def test_a_reader_has_one_view_and_holds_up_no_writer(ledger):
    with ledger.read() as reader:
        assert reader.execute(schema.counters.select()).all() == []
        with ledger.write() as db:
            counters.advance(db, "trace", 1)
        assert reader.execute(schema.counters.select()).all() == []


def test_a_lease_has_one_holder_at_a_time(ledger):
    inside = []

    def work():
        with leases.hold(ledger, "work") as lease:
            inside.append(lease)
            time.sleep(0.02)
            holders = len(inside)
            inside.remove(lease)
        return holders

    assert at_once(work) == [1] * RIVALS


def test_another_hosts_lease_is_taken_once_it_lapses_and_that_host_is_fenced_out(ledger):
    with leases.hold(ledger, "work") as stalled:
        with ledger.write() as db:
            lapse = leases.database_time(db) + 0.3
            db.execute(schema.leases.update().values(owner="1.1@elsewhere", expires_at=lapse))
        with leases.hold(ledger, "work") as successor, ledger.write() as db:
            assert leases.database_time(db) >= lapse
            successor.fence(db)
            with pytest.raises(leases.LeaseLostError):
                stalled.fence(db)


def test_rival_clocks_record_one_firing_and_one_launcher_gets_it(site, ledger):
    pipeline, now = site.pipeline(), at(MORNING)
    profiles = pipeline.project.profiles.values()
    at_once(lambda: scheduler.advance(pipeline, profiles, now, lambda *_: False))
    (launch,) = launcher.due(pipeline, now, None, lambda _: True)
    assert at_once(lambda: launcher.claim(pipeline, launch)).count(True) == 1


def test_rival_ticks_pay_everyone_once(site, ledger):
    site.set_action("send-to-bank", {"batchSize": 2})
    site.tick(MORNING)
    site.drop("a.csv", payments(5), MORNING)
    pipeline, clock = site.pipeline(), Clock(at(CUT_OFF))
    runner = run_until_idle.DirectRunner(pipeline, clock, lambda *_: None)
    at_once(lambda: run_until_idle.tick(pipeline, clock, runner))
    assert sorted(site.paid()) == ["P1", "P2", "P3", "P4", "P5"]
    assert (site.window()["state"], site.window()["problems"]) == ("CLOSED", [])
    with pytest.raises(sa.exc.IntegrityError), ledger.write() as db:
        db.execute(schema.inputs.update().values(accepted=6))
