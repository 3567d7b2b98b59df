"""`window-pipeline dev` on PostgreSQL and MinIO, with two code locations and a broken profile."""

import subprocess
import sys
import time
from contextlib import suppress

import httpx
import yaml

from window_pipeline.project.load_partial import load_partial
from window_pipeline.reports import status
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline_tests.harness import payments
from window_pipeline_tests.servers.programs import free_port
from window_pipeline_tests.shared_state import move

PATIENCE_SECONDS = 300
RUNS = """{runsOrError {... on Runs {results {
    id jobName status repositoryOrigin {repositoryLocationName}
}}}}"""
RELOAD = "mutation {reloadWorkspace {__typename}}"
ASSETS = "{assetNodes {assetKey {path}}}"


def test_each_location_runs_its_own_and_a_reload_takes_a_mended_profile(site, places, tmp_path):
    site.open_all_year(recurring="P400D")
    site.set_action("collect", condition="ON_OPEN")
    site.drop("a.csv", payments(2))
    window = yaml.safe_load((site.root / "profiles" / "payroll.yaml").read_text())["window"]
    site.write("settings.yaml", places.settings | {"codeLocations": {"wages": ["pay*"]}})
    move(site)
    site.write("profiles/rent.yaml", {"id": "rent", "window": window, "colour": "red"})
    port, log = free_port(), tmp_path / "dev.log"

    def ask(query):
        url = f"http://127.0.0.1:{port}/graphql"
        return httpx.post(url, json={"query": query}, timeout=PATIENCE_SECONDS).json()["data"]

    def wait_for_runs(count):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while dev.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.ConnectError):
                runs = ask(RUNS)["runsOrError"]["results"]
                if sum(run["status"] == "SUCCESS" for run in runs) >= count:
                    return runs
            time.sleep(0.5)
        raise AssertionError(log.read_text()[-5000:])

    command = [sys.executable, "-m", "window_pipeline", "dev", f"--port={port}", "--api-port=0"]
    with log.open("w") as output:
        dev = subprocess.Popen(command, cwd=site.root, stdout=output, stderr=output)
    try:
        wait_for_runs(1)
        assert {"assetKey": {"path": ["rent", "BROKEN"]}} in ask(ASSETS)["assetNodes"]
        site.write("profiles/rent.yaml", {"id": "rent", "window": window})
        ask(RELOAD)
        runs = wait_for_runs(2)
    finally:
        dev.terminate()
        dev.wait(PATIENCE_SECONDS)
    assert [(run["jobName"], *run["repositoryOrigin"].values()) for run in runs] == [
        ("rent_on_open", "window_pipeline"),
        ("payroll_on_open", "wages"),
    ]
    windows = status.overview(Pipeline(load_partial(site.root)))
    assert [window["counts"]["accepted"] for window in windows] == [2, 0]
    assert any(key.startswith("logs/") and runs[1]["id"] in key for key in places.objects())
    assert not (site.root / ".state").exists()
    assert places.postgres.password not in log.read_text()
