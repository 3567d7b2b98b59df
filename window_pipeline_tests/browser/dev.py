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

SALES_DAYS = [datetime.now(UTC).date() - timedelta(days=back) for back in range(5, 0, -1)]

_TOKEN = "token"
# Once it is enabled, it runs each minute.
_SALES = """status = DISABLED
schedule.cron = "* * * * *"
dailyPartitions { start = FIRST_DAY, columns.day = yyyyMMdd }
dataObjects {
  tills { type = CSV, path = data/tills, partitions = [day] }
  takings { type = CSV, path = data/takings, partitions = [day] }
}
actions.load { type = COPY, inputId = tills, outputId = takings }
actions.load.executionMode.type = PARTITION_DIFF
"""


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
        self._add_bonus(holidays)
        self._add_dues(window)
        self.write("profiles/sales.conf", _SALES.replace("FIRST_DAY", str(SALES_DAYS[0])))

    def _add_bonus(self, holidays):
        """Its close makes two files, which both wait for approval."""
        crons = {"startCronExpression": "0 8 * * *", "endCronExpression": "0 17 * * *"}
        window = {"frequency": crons, "startDate": "2026-03-02", "calendar": holidays}
        routes = [
            {"integrationId": "bonus-east", "filter": "paymentId == 'P1'"},
            {"integrationId": "bonus-west", "filter": "paymentId != 'P1'"},
        ]
        self._add_profile(
            {"id": "bonus", "window": window},
            ("ON_CLOSING", "FILE_TO_EVENTS", {"integrationId": "bonus-in"}),
            ("ON_CLOSING", "TRANSFORM_AND_ROUTE", {"routes": routes, "approval": "ALWAYS"}),
        )

    def _add_dues(self, all_year):
        """Once it is enabled, it would send at each interval, and for each record."""
        frequency = all_year["frequency"] | {"recurringInterval": "PT1M"}
        window = {"frequency": frequency, "thresholds": [{"eventCountThreshold": 1}]}
        self._add_profile(
            {"id": "dues", "status": "DISABLED", "window": window},
            ("RECURRING_WHILE_OPEN", "FILE_TO_EVENTS", {"integrationId": "dues-in"}),
            ("RECURRING_WHILE_OPEN", "EVENTS_TO_FILE", {"integrationId": "dues-out"}),
            ("ON_THRESHOLD_REACHED", "EVENTS_TO_FILE", {"integrationId": "dues-out"}),
        )

    def _add_profile(self, profile, *steps):
        actions = [
            {"id": f"step-{order}", "condition": condition, "type": type_, "executionOrder": order}
            | {"config": {"specId": "payments", **config}}
            for order, (condition, type_, config) in enumerate(steps, 1)
        ]
        self.write(f"profiles/{profile['id']}.yaml", profile | {"actions": actions})
        for _, type_, config in steps:
            for name in (link["integrationId"] for link in config.get("routes", [config])):
                key = "inboundDirectory" if type_ == "FILE_TO_EVENTS" else "outboundDirectory"
                self.set_integration(name, **{key: f"data/{name}"})
                (self.root / "data" / name).mkdir(exist_ok=True)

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

    def post(self, path, body):
        token = {"Authorization": f"Bearer {_TOKEN}"}
        answer = httpx.post(self._api + path, json=body, headers=token, timeout=PATIENCE_SECONDS)
        assert answer.is_success, answer.text

    def attention(self, profile_id):
        """The headline of the profile's check, or None before its first result."""
        asset = f'assetNodeOrError(assetKey: {{path: ["{profile_id}", "attention"]}})'
        latest = "executionForLatestMaterialization { evaluation { description } }"
        checks = f"assetChecksOrError {{ ... on AssetChecks {{ checks {{ {latest} }} }} }}"
        found = self.ask(f"{{ {asset} {{ ... on AssetNode {{ {checks} }} }} }}")
        (check,) = found["assetNodeOrError"]["assetChecksOrError"]["checks"]
        execution = check["executionForLatestMaterialization"]
        return execution and execution["evaluation"]["description"]

    def has_ticked(self, sensor, since):
        """Whether a tick that began after `since` has found nothing to launch."""
        place = 'repositoryLocationName: "window_pipeline", repositoryName: "__repository__"'
        selector = f'{{{place}, name: "window_pipeline_{sensor}"}}'
        ticks = "... on InstigationState { ticks(limit: 1, statuses: [SKIPPED]) { timestamp } }"
        found = self.ask(
            f"{{ instigationStateOrError(instigationSelector: {selector}) {{ {ticks} }} }}"
        )
        return any(tick["timestamp"] > since for tick in found["instigationStateOrError"]["ticks"])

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
        assert tuple(new.values()) == statuses, f"{self._failures()}\nThe runs ended so: {new}"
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
