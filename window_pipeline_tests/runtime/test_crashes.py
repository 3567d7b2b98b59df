import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

import pytest

from window_pipeline.channels.files.local import LocalChannel
from window_pipeline.ledger import schema
from window_pipeline.ledger.database import Ledger
from window_pipeline.ledger.windows import begin_closing
from window_pipeline.operations import deliveries, windows
from window_pipeline.reports.audit import audit_state
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, Crash, Site, entries, payments

CALLS = ("claim", "fetch", "put_away", "upload", "publish")


class Fuse:
    """Crashes at the nth point. Everything after it crashes too, as nothing runs after a kill."""

    def __init__(self, patch, blows_at, after_call):
        self.left = blows_at
        write = Ledger.write

        @contextmanager
        def fused_write(ledger):
            with write(ledger) as db:
                yield db
                self.burn()

        def fused(call):
            def run(*arguments):
                self.burn()
                answer = call(*arguments)
                after_call()
                self.burn()
                return answer

            return run

        patch.setattr(Ledger, "write", fused_write)
        for name in CALLS:
            patch.setattr(LocalChannel, name, fused(getattr(LocalChannel, name)))

    def burn(self):
        self.left -= 1
        if self.left < 0:
            raise Crash


def restart(site):
    """The crash was simulated in this process, which lives on, so its holds are aged by hand."""
    with site.pipeline().ledger.write() as db:
        db.execute(schema.leases.update().values(expires_at=0))
        db.execute(schema.firings.update().where(schema.firings.c.watch_at > 0).values(watch_at=1))


@pytest.mark.parametrize("bank_collects", [False, True])
@pytest.mark.slow
def test_a_crash_at_any_commit_or_call_pays_everyone_once(tmp_path, monkeypatch, bank_collects):
    doubts = 0
    for point in count():
        site, paid = Site(tmp_path / str(point)), []

        def collect(site=site, paid=paid, always=False):
            for file in site.bank.glob("*.ach") if bank_collects or always else ():
                paid += [entry[39:54].strip() for entry in entries(file)]
                file.unlink()

        site.set_window(deduplication={"strategy": "NONE"})
        site.set_action("send-to-bank", {"batchSize": 2})
        site.tick("2026-03-02T08:00-05:00")
        site.drop("a.csv", payments(2))
        site.drop("b.csv", payments(1, first=3))
        try:
            with monkeypatch.context() as patch:
                Fuse(patch, point, collect)
                site.tick(CUT_OFF)
            break
        except Crash:
            restart(site)
        site.tick(CUT_OFF)
        for delivery in site.window()["deliveries"]:
            if delivery["state"] == "IN_DOUBT":
                doubts += 1
                site.operate(deliveries.resolve, delivery["id"], delivered=True)
        collect(always=True)
        window = site.window()
        assert sorted(paid) == ["P1", "P2", "P3"], point
        assert (window["state"], window["problems"]) == ("CLOSED", []), point
        assert site.files() == site.files(site.inbox) == [], point
    assert point > 30
    assert (doubts > 0) == bank_collects


KILLED_BEFORE_THE_FILE_IS_PUT_AWAY = f"""
import os, signal
from window_pipeline.runtime import worker
from window_pipeline.runtime.step import perform_here
from window_pipeline.channels.files.local import LocalChannel
from window_pipeline.cli.main import app

worker.perform_in_worker = perform_here
LocalChannel.put_away = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
app(["tick", "--now", "{CUT_OFF}"])
"""


@pytest.mark.slow
def test_scenarios_p_and_k_a_killed_run_is_reported_and_resumed(site):
    alarms = site.add_marker_chain("ON_ERROR")
    site.set_window(deduplication={"strategy": "NONE"})
    site.set_action("send-to-bank", executionOrder=3)
    check = {"expectedCountSource": {"type": "FIXED", "fixedCount": 1000}}
    site.add_action("complete", "ON_CLOSING", "VALIDATE_COMPLETENESS", 2, check)
    site.tick(MORNING)
    site.drop("a.csv", payments(1000))
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_BEFORE_THE_FILE_IS_PUT_AWAY], cwd=site.root
    )
    assert (killed.returncode, site.window()["state"]) == (-signal.SIGKILL, "CLOSING")
    instance = site.tick_on_dagster(CUT_OFF)
    assert (site.counts(), len(site.paid())) == ((1000, 1000, 0, 0), 1000)
    assert (site.window()["state"], len(site.files(alarms))) == ("CLOSED", 1)
    assert sorted(run.status.value for run in instance.get_runs()) == [
        "FAILURE",
        "SUCCESS",
        "SUCCESS",
    ]


def test_run_finishes_a_close_that_was_killed(site, monkeypatch):
    def die(*_):
        raise Crash

    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(LocalChannel, "upload", die)
        site.tick(CUT_OFF)
    restart(site)
    Commands(site, monkeypatch)("run", "payroll")
    assert (site.paid(), len(site.windows())) == (["P1", "P2"], 1)


def test_a_poll_counts_what_it_took_before_a_crash_though_its_window_has_closed(site, monkeypatch):
    def crash(*_):
        raise Crash

    source = {"specId": "payments", "integrationId": "inbox"}
    site.add_action("by-hand", "ON_MANUAL_TRIGGER", "FILE_TO_EVENTS", 1, source)
    site.tick(MORNING)
    site.drop("a.csv", payments(3))
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr("window_pipeline.actions.answers.reconcile.catch_up", crash)
        site.operate(windows.trigger, WINDOW, now=MORNING)
    with site.pipeline().ledger.write() as db:
        begin_closing(db, WINDOW)
    restart(site)
    site.tick(CUT_OFF)
    assert (site.counts()[1], audit_state(site.pipeline()).findings) == (3, [])
