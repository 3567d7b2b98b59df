"""One launch while the first is alive, however slow it is to start."""

import subprocess
import sys
import time
from types import SimpleNamespace

import dagster as dg
import pytest
from dagster._core.events import EngineEventData
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteRepositoryOrigin

from window_pipeline.ledger import leases, schema
from window_pipeline.ledger.firings import FIRINGS
from window_pipeline.ledger.processes import this_process
from window_pipeline.orchestration.run_state import InstanceView, tags_of
from window_pipeline.runtime import launcher, scheduler
from window_pipeline_tests.harness import MORNING, at

HOST = this_process().partition("@")[2]
ORIGIN = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("here"), "all").get_job_origin("job")


@dg.job
def job(): ...


class SlowStart:
    """A window's opening, which is claimed and has not begun."""

    def __init__(self, site):
        self.pipeline, self.instance = site.pipeline(), dg.DagsterInstance.ephemeral()
        profiles = self.pipeline.project.profiles.values()
        scheduler.advance(self.pipeline, profiles, at(MORNING), lambda *_: False)
        (self.launch,) = self.due()

    def submit(self, status, asked_by=None):
        assert launcher.claim(self.pipeline, self.launch)
        tags = tags_of(self.launch) | {
            "dagster/sensor_name": "window_pipeline_clock",
            "window_pipeline/asked_by": asked_by or this_process(),
        }
        run = self.instance.create_run_for_job(job, tags=tags, remote_job_origin=ORIGIN)
        kinds = {"QUEUED": "PIPELINE_ENQUEUED", "STARTING": "PIPELINE_STARTING"}
        self.instance.report_dagster_event(dg.DagsterEvent(kinds[status], job.name), run.run_id)
        return run

    def let_claim_lapse(self):
        with self.pipeline.ledger.write() as db:
            db.execute(schema.firings.update().values(watch_at=1))

    def due(self, *, in_daemon=True):
        view = InstanceView(self.instance, self.pipeline.project.settings, trusts_queue=in_daemon)
        return launcher.due(self.pipeline, at(MORNING), view.fate_of, lambda _: True)

    def is_relaunched(self, **options):
        self.let_claim_lapse()
        return bool(self.due(**options))


@pytest.fixture
def slow(site, monkeypatch):
    monkeypatch.setattr(dg.DagsterInstance, "run_launcher", dg.DefaultRunLauncher())
    return SlowStart(site)


@pytest.fixture
def process():
    with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE) as child:
        yield child
        child.kill()


def end(process):
    process.kill()
    process.wait()


def wait(monkeypatch, seconds):
    later = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: later)


@pytest.mark.parametrize("in_daemon", [True, False])
def test_a_run_is_waited_for_while_its_process_lives(slow, process, monkeypatch, in_daemon):
    run = slow.submit("STARTING")
    assert not slow.is_relaunched(in_daemon=in_daemon)
    slow.instance.report_engine_event("Started.", run, EngineEventData.in_process(process.pid))
    wait(monkeypatch, 600)
    assert not slow.is_relaunched(in_daemon=in_daemon)
    end(process)
    assert slow.is_relaunched(in_daemon=in_daemon)


def test_a_run_that_died_with_its_code_server_is_not_waited_for(slow, process):
    slow.submit("STARTING", asked_by=f"{process.pid}.@{HOST}")
    assert not slow.is_relaunched()
    end(process)
    assert slow.is_relaunched()


def test_tick_leaves_a_queued_run_to_a_daemon_that_is_alive(slow, monkeypatch):
    slow.submit("QUEUED")
    beats = {"QUEUED_RUN_COORDINATOR": SimpleNamespace(timestamp=time.time())}
    monkeypatch.setattr(slow.instance, "get_daemon_heartbeats", lambda: beats)
    assert not slow.is_relaunched(in_daemon=False)
    wait(monkeypatch, 200)
    assert slow.is_relaunched(in_daemon=False)


def test_the_daemon_leaves_a_firing_to_a_tick_that_is_still_starting(slow, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.04)
    assert launcher.claim(slow.pipeline, slow.launch, runs_here=True)
    slow.let_claim_lapse()

    def is_renewed():
        with slow.pipeline.ledger.read() as db:
            return FIRINGS.get(db, slow.launch.firing.id).watch_at > 1

    deadline = time.monotonic() + 30
    with launcher.starting(slow.pipeline, slow.launch):
        while not is_renewed() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert slow.due() == []
    assert slow.is_relaunched()
