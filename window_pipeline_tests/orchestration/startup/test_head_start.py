"""A command's first poll, which begins before Dagster is loaded."""

import time

import pytest

from window_pipeline.errors import TransientError
from window_pipeline.ledger.decisions import PAUSES
from window_pipeline.ledger.leases import hold
from window_pipeline.orchestration import local_runner
from window_pipeline.runtime import head_start, worker
from window_pipeline.runtime.chain import records_lease
from window_pipeline_tests.harness import CUT_OFF, MORNING, payments

RUN = ("run", "payroll", "--now", "2026-03-02T16:00-05:00")


@pytest.fixture
def waiting(site):
    site.tick(MORNING)
    return site.drop("a.csv", payments(2), MORNING)


@pytest.fixture
def meanwhile(monkeypatch):
    """Has something done just before Dagster's instance opens."""
    open_instance = local_runner.open_instance

    def arrange(work):
        def delayed(project):
            monkeypatch.setattr(local_runner, "open_instance", open_instance)
            work()
            return open_instance(project)

        monkeypatch.setattr(local_runner, "open_instance", delayed)

    return arrange


def until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def until_the_poll_is_over():
    (ahead,) = head_start._under_way.values()
    until(lambda: not ahead._thread.is_alive())


def sweep_log(site):
    instance = local_runner.open_instance(site.pipeline().project)
    run = instance.get_runs()[-1]
    entries = [e for e in instance.all_logs(run.run_id) if str(e.step_key).endswith("final_sweep")]
    kinds = [e.dagster_event.event_type_value for e in entries if e.dagster_event]
    return run.status.value, kinds, "\n".join(e.user_message for e in entries)


def test_files_are_taken_before_dagster_is_there_and_its_run_shows_that(site, waiting, meanwhile):
    seen = []
    meanwhile(lambda: (until_the_poll_is_over(), seen.extend([site.counts(), site.paid()])))
    assert site.cli(*RUN).returncode == 0
    assert (seen, site.paid()) == ([(2, 2, 0, 0), []], ["P1", "P2"])
    status, kinds, text = sweep_log(site)
    assert (status, kinds.count("STEP_SUCCESS")) == ("SUCCESS", 1)
    assert len(site.results("final-sweep")) == 1
    assert "a.csv: 2 accepted" in text and "final-sweep: SUCCESS. Records: 2." in text


def test_its_timeout_holds_and_fails_its_own_op(site, meanwhile):
    site.set_action("final-sweep", timeoutMs=200)
    site.tick(MORNING)
    meanwhile(until_the_poll_is_over)
    with hold(site.pipeline().ledger, records_lease("payroll")):
        assert site.cli(*RUN).returncode == 1
    status, kinds, _ = sweep_log(site)
    assert (status, "STEP_FAILURE" in kinds) == ("FAILURE", True)
    assert [result["status"] for result in site.results("final-sweep")] == ["TIMEOUT"]


def test_its_retry_is_dagsters(site, meanwhile, monkeypatch):
    site.set_action("final-sweep", retry={"maxAttempts": 2, "backoffMs": 1})
    site.tick(MORNING)
    site.drop("a.csv", payments(1), MORNING)
    perform, faults = worker.perform_in_worker, [TransientError("The server is busy.")]

    def fail_once(*arguments):
        if faults:
            raise faults.pop()
        return perform(*arguments)

    monkeypatch.setattr(worker, "perform_in_worker", fail_once)
    meanwhile(until_the_poll_is_over)
    assert site.cli(*RUN).returncode == 0
    _, kinds, text = sweep_log(site)
    assert (kinds.count("STEP_UP_FOR_RETRY"), site.paid()) == (1, ["P1"])
    assert "The server is busy." in text


def test_a_pause_just_after_the_claim_lets_nothing_be_taken(site, waiting, monkeypatch):
    first_poll = head_start._first_poll

    def pause(*arguments):
        assert site.cli("pause", "payroll", "--reason", "a test").returncode == 0
        return first_poll(*arguments)

    monkeypatch.setattr(head_start, "_first_poll", pause)
    site.cli(*RUN)
    with site.pipeline().ledger.read() as db:
        assert PAUSES.last(db, id="payroll")
    assert (waiting.exists(), site.counts(), sweep_log(site)[0]) == (True, (0,) * 4, "CANCELED")


@pytest.mark.parametrize("fault", [TransientError("No database."), KeyboardInterrupt()])
def test_if_dagster_never_starts_the_poll_is_stopped_and_is_due_again(site, meanwhile, fault):
    alarms = site.add_marker_chain("ON_ERROR")
    site.tick(MORNING)
    site.drop("a.csv", payments(1), MORNING)
    worker.warm_up(())
    busy = worker._idle[-1]

    def fail():
        until(lambda: busy not in worker._idle)
        raise fault

    meanwhile(fail)
    with hold(site.pipeline().ledger, records_lease("payroll")):
        assert site.cli(*RUN).returncode != 0
        until(lambda: busy._status is not None)
    site.tick(CUT_OFF)
    assert (site.paid(), site.files(alarms)) == (["P1"], [])
