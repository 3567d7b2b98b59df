"""`window-pipeline dev` itself, on the real clock."""

import os
import subprocess
import sys
import time

import httpx
import pytest

from window_pipeline_tests.harness import entries, payments
from window_pipeline_tests.servers.programs import free_port

PATIENCE_SECONDS = 300


@pytest.mark.slow
def test_the_daemon_collects_flushes_and_closes_with_no_command_typed(site, tmp_path):
    site.open_all_year(recurring="PT1S")
    site.set_window(thresholds=[{"eventCountThreshold": 1000, "triggerLimit": None}])
    config = {"specId": "payments", "integrationId": "bank"}
    site.add_action("flush", "ON_THRESHOLD_REACHED", "EVENTS_TO_FILE", 1, config)
    api, log = free_port(), tmp_path / "dev.log"
    command = [
        sys.executable,
        "-m",
        "window_pipeline",
        "dev",
        f"--port={free_port()}",
        f"--api-port={api}",
    ]
    environment = os.environ | {"WINDOW_PIPELINE_API_TOKEN": "token"}

    def wait_for(is_done):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not any(map(is_done, site.windows())):
            assert dev.poll() is None and time.monotonic() < deadline, log.read_text()[-5000:]
            time.sleep(0.5)

    with log.open("w") as output:
        dev = subprocess.Popen(
            command, cwd=site.root, env=environment, stdout=output, stderr=output
        )
    try:
        for number, flushed in enumerate([0, 1000, 1000, 2000, 2000]):
            site.drop(".next", payments(500, first=number * 500)).rename(site.inbox / "pay.csv")
            expected = {"delivered": flushed, "pending": 500 * (number + 1) - flushed}.items()
            wait_for(
                lambda window, due=expected: due <= window["destinations"][0]["counts"].items()
            )
        close = f"http://127.0.0.1:{api}/windows/{site.windows()[0]['id']}/close"
        assert (
            httpx.post(close, headers={"Authorization": "Bearer token"}, timeout=60).status_code
            == 202
        )
        wait_for(lambda window: window["state"] == "CLOSED")
    finally:
        dev.terminate()
        dev.wait(PATIENCE_SECONDS)
    sent = [site.bank / delivery["name"] for delivery in site.windows()[0]["deliveries"]]
    assert [len(entries(file)) for file in sent] == [1000, 1000, 500]
    assert sorted(site.paid()) == sorted(f"P{n}" for n in range(2500))
