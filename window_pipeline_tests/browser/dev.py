"""One `window-pipeline dev` on the example project, with the example plug-in installed."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx

from window_pipeline_tests import plugin
from window_pipeline_tests.harness import Site
from window_pipeline_tests.servers.programs import free_port

PATIENCE_SECONDS = 300

_TOKEN = "token"


class Example(Site):
    """What `init` writes. No window is near today, so the daemon runs only what is asked for."""

    def __init__(self, folder):
        self.root = folder / "project"
        self.inbox, self.bank = self.root / "data" / "inbox", self.root / "data" / "bank"
        command = [sys.executable, "-m", "window_pipeline", "init", self.root]
        subprocess.run(command, check=True, capture_output=True)
        (self.inbox / "payments-1.csv").unlink()
        self.environment = plugin.install(folder / "plugin", self.root)
        now = datetime.now(UTC)
        holidays = [now.date() + timedelta(days=days) for days in range(-1, 2)]
        self.set_window(startDate="2026-03-02", calendar=holidays, deadline="PT30M")
        self.set_action("send-to-bank", retry={"maxAttempts": 1})
        with self.editing("profiles/expenses.yaml") as profile:
            profile["window"]["calendar"] = holidays
        cron = f"0 0 1 {(now.month + 5) % 12 + 1} *"
        window = {"frequency": {"startCronExpression": cron, "endCronExpression": cron}}
        self.write("profiles/yearly.yaml", {"id": "yearly", "status": "DISABLED", "window": window})

    def shown(self, data_object):
        lines = self.spawn("show", data_object, **self.environment).stdout.splitlines()
        return [json.loads(line) for line in lines]


class Dev:
    def __init__(self, port, api_port, log, process):
        self.url, self._api = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{api_port}"
        self._log, self._process = log, process

    def windows(self, profile_id):
        """What the ledger holds. This process could not load a project that needs the plug-in."""
        token = {"Authorization": f"Bearer {_TOKEN}"}
        answer = httpx.get(f"{self._api}/windows", headers=token, timeout=PATIENCE_SECONDS)
        every = answer.raise_for_status().json()["windows"]
        return {window["id"]: window for window in every if window["profileId"] == profile_id}

    def runs(self):
        """Each run's status, newest first."""
        found = self.ask("{ runsOrError { ... on Runs { results { id status } } } }")
        return {run["id"]: run["status"] for run in found["runsOrError"]["results"]}

    @contextmanager
    def awaiting(self, *statuses):
        """Wait for the runs that the block launches to end so. Their ids are then in the list."""
        before, ids = self.runs(), []
        yield ids

        def ended():
            new = {run: status for run, status in self.runs().items() if run not in before}
            is_over = set(new.values()) <= {"SUCCESS", "FAILURE"}
            return is_over and (len(new) >= len(statuses) or "FAILURE" in new.values()) and new

        new = self.wait_for(ended)
        assert tuple(new.values()) == statuses, self._failures()
        ids += new

    def ask(self, query):
        answer = httpx.post(f"{self.url}/graphql", json={"query": query}, timeout=PATIENCE_SECONDS)
        return answer.raise_for_status().json()["data"]

    def wait_for(self, find):
        """Return the first thing that `find` gives."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := find()):
            assert self._process.poll() is None and time.monotonic() < deadline, self._failures()
            time.sleep(1)
        return found

    def partitions(self, profile_id):
        asset = f'assetNodeOrError(assetKey: {{path: ["{profile_id}", "window"]}})'
        try:
            found = self.ask(f"{{ {asset} {{ ... on AssetNode {{ partitionKeys }} }} }}")
        except httpx.TransportError:
            return None
        return found["assetNodeOrError"].get("partitionKeys")

    def _failures(self):
        lines = self._log.read_text().splitlines()
        return "\n".join(line for line in lines if not re.search("INFO|DEBUG|^  ", line))[-5000:]


@contextmanager
def running(site, log):
    port, api_port = free_port(), free_port()
    command = [sys.executable, "-m", "window_pipeline", "dev"]
    command += [f"--port={port}", f"--api-port={api_port}"]
    environment = os.environ | site.environment | {"WINDOW_PIPELINE_API_TOKEN": _TOKEN}
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=site.root, env=environment, stdout=output, stderr=output
        )
    try:
        dev = Dev(port, api_port, log, process)
        dev.wait_for(lambda: dev.partitions("payroll") and dev.partitions("expenses"))
        yield dev
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)
