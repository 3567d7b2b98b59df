"""Runs that `dev` forks, on the real clock."""

import subprocess
import sys
import time

import dagster as dg
import httpx
import psutil
import pytest

from window_pipeline.ledger.leases import hold
from window_pipeline.orchestration.local_runner import open_instance
from window_pipeline.runtime import worker
from window_pipeline.runtime.chain import records_lease
from window_pipeline_tests.harness import payments
from window_pipeline_tests.servers.programs import free_port

PATIENCE_SECONDS = 180


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_forked_run_can_be_stopped_or_killed_sees_edits_and_leaves_nothing(site, tmp_path):
    site.open_all_year(recurring="PT1S")
    port, log = free_port(), tmp_path / "dev.log"
    instance = open_instance(site.pipeline().project)
    command = [sys.executable, "-m", "window_pipeline", "dev", f"--port={port}", "--api-port=0"]
    seen = set()

    def wait_for(find):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := find()):
            assert dev.poll() is None and time.monotonic() < deadline, log.read_text()[-5000:]
            time.sleep(0.3)
        return found

    def stuck_poll():
        """Its run's id, and its worker, its own process and the fork server."""
        polls = dg.RunsFilter(
            job_name="payroll_recurring_while_open", statuses=[dg.DagsterRunStatus.STARTED]
        )
        (run,) = wait_for(lambda: instance.get_runs(polls))
        wait_for(lambda: "RUNNING" in [one["status"] for one in site.windows()[0]["actionResults"]])
        started = instance.all_logs(run.run_id, dg.DagsterEventType.ENGINE_EVENT)
        data = (entry.dagster_event.engine_event_data.metadata for entry in started)
        process = psutil.Process(next(int(one["pid"].value) for one in data if "pid" in one))
        (action,) = (child for child in process.children() if child.name() == worker.PROCESS_NAME)
        seen.update(dev.children(recursive=True))
        return run.run_id, (action, process, process.parent())

    def ends(run_id, status, processes):
        wait_for(lambda: instance.get_run_by_id(run_id).status.value == status)
        wait_for(lambda: all(map(is_gone, processes)))

    with log.open("w") as output:
        dev = psutil.Popen(command, cwd=site.root, stdout=output, stderr=subprocess.STDOUT)
    try:
        with hold(site.pipeline().ledger, records_lease("payroll")):
            run_id, (action, process, server) = stuck_poll()
            assert "forkserver" in " ".join(server.cmdline())
            assert action.cmdline() == server.cmdline()
            assert server.num_threads() == 1
            assert not [file for file in server.open_files() if ".state" in file.path]
            stop = f'mutation {{ terminateRun(runId: "{run_id}") {{ __typename }} }}'
            url = f"http://127.0.0.1:{port}/graphql"
            httpx.post(url, json={"query": stop}, timeout=60).raise_for_status()
            ends(run_id, "CANCELED", [action, process])

            run_id, (action, process, _) = stuck_poll()
            process.kill()
            ends(run_id, "FAILURE", [action])

            run_id, processes = stuck_poll()
            server.kill()
            ends(run_id, "FAILURE", processes)
        site.drop("a.csv", payments(1))
        wait_for(lambda: site.windows()[0]["counts"]["accepted"] == 1)

        (site.root / "data" / "moved").mkdir()
        (site.root / "data" / "moved" / "b.csv").write_text(payments(1, first=2))
        site.set_integration("inbox", inboundDirectory="data/moved")
        wait_for(lambda: site.windows()[0]["counts"]["accepted"] == 2)
        seen.update(dev.children(recursive=True))
    finally:
        dev.terminate()
        dev.wait(PATIENCE_SECONDS)
    psutil.wait_procs(seen, 60)
    assert [process.cmdline() for process in seen if not is_gone(process)] == []
    assert "start slowly" not in log.read_text()
