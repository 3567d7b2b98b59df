"""A project in a temporary folder, and four ways to run it.

`tick` runs the chains directly and is quick. `tick_on_dagster` runs the compiled jobs, with real
retries, hooks and timeouts. `cli` runs a command in this process. `spawn` starts it as a user does,
which costs seconds: use it when the process itself matters, as for its environment or its output.
"""

import io
import os
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import pytest
import yaml

from window_pipeline.cli.main import main
from window_pipeline.config.problems import ConfigError
from window_pipeline.operations.operator import Operator
from window_pipeline.project.load import load_project
from window_pipeline.reports import attention, status
from window_pipeline.runtime import run_until_idle
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.copied import count_as_original

ROOT = Path(__file__).parents[1]
SAMPLE = Path(__file__).parent / "sample"

WINDOW = "payroll_20260302T130000Z"
MORNING = "2026-03-02T08:20:00-05:00"
CUT_OFF = "2026-03-02T17:00:00-05:00"
NEXT_WINDOW = "payroll_20260303T130000Z"
NEXT_MORNING = "2026-03-03T08:20:00-05:00"
NEXT_CUT_OFF = "2026-03-03T17:00:00-05:00"
HEADER = "payment_id,name,routing_number,account_number,amount,effective_date\n"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def at(text):
    return datetime.fromisoformat(text)


def payments(count, first=1, amount="10.00"):
    """A CSV file of valid payments with the ids P<first>, P<first + 1> and so on."""
    rows = (
        f"P{n},Payee {n},011000015,{100000 + n},{amount},2026-03-03\n"
        for n in range(first, first + count)
    )
    return HEADER + "".join(rows)


def entries(path):
    return [line for line in path.read_text("ascii").splitlines() if line.startswith("6")]


class Crash(BaseException):
    """Stands for a kill: no `except Exception` sees it."""


class Site:
    def __init__(self, root):
        self.root = root
        self.inbox = root / "data" / "inbox"
        self.bank = root / "data" / "bank"
        self.log = []
        shutil.copytree(SAMPLE, root)
        (self.inbox / "payments-1.csv").unlink()

    @contextmanager
    def editing(self, file):
        path = self.root / file
        data = yaml.load(path.read_text(), _LOADER)
        yield data
        path.write_text(yaml.safe_dump(data, sort_keys=False))

    def write(self, file, data):
        path = self.root / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(data if isinstance(data, str) else yaml.safe_dump(data, sort_keys=False))

    def set_window(self, **keys):
        with self.editing("profiles/payroll.yaml") as profile:
            profile["window"].update(keys)

    def open_all_year(self, recurring):
        """For tests on the real clock: a window that opened months ago, and closes in months."""
        cron = f"0 0 1 {(datetime.now(UTC).month + 5) % 12 + 1} *"
        frequency = {"startCronExpression": cron, "endCronExpression": cron}
        self.set_window(
            frequency=frequency | {"recurringInterval": recurring}, calendar=[], startDate=None
        )

    def set_action(self, action_id, config=None, **keys):
        with self.editing("profiles/payroll.yaml") as profile:
            action = next(action for action in profile["actions"] if action["id"] == action_id)
            action.update(keys)
            action["config"].update(config or {})

    def add_action(self, action_id, condition, type_, order, config, **keys):
        with self.editing("profiles/payroll.yaml") as profile:
            head = {"id": action_id, "condition": condition, "type": type_, "executionOrder": order}
            profile["actions"].append({**head, "config": config, **keys})

    def set_integration(self, integration_id, **keys):
        """Change an integration, or add it; a new one is LOCAL unless `type` says otherwise."""
        with self.editing("integrations/folders.yaml") as integrations:
            if not any(item["id"] == integration_id for item in integrations):
                integrations.append({"id": integration_id, "type": "LOCAL"})
            next(item for item in integrations if item["id"] == integration_id).update(keys)

    def add_marker_chain(self, condition):
        """Make each firing of the condition leave one file. Return the folder that they go to."""
        name = condition.lower()
        self.set_integration(name, outboundDirectory=f"data/{name}")
        spec = {"id": "ids", "format": "CSV", "fields": [{"name": "paymentId", "type": "STRING"}]}
        self.write("specs/ids.yaml", spec)
        config = {"specId": "ids", "integrationId": name, "emptyFilePolicy": "GENERATE_EMPTY"}
        self.add_action(name, condition, "EVENTS_TO_FILE", 50, config, scope="ALL")
        return self.root / "data" / name

    def drop(self, name, content, modified=None):
        path = self.inbox / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if modified:
            os.utime(path, (at(modified).timestamp(),) * 2)
        return path

    def pipeline(self):
        return Pipeline(load_project(self.root))

    def copy_from(self, other):
        """Take over another site's files, as if its folder had been moved here."""
        shutil.copytree(other.root, self.root, dirs_exist_ok=True)
        count_as_original(self.root)

    def problems(self):
        """The errors that `validate` reports, or else its warnings."""
        try:
            return [str(warning) for warning in self.pipeline().project.warnings]
        except ConfigError as error:
            return [str(problem) for problem in error.problems]

    def tick(self, now):
        pipeline, clock = self.pipeline(), Clock(at(now))
        with pipeline.ledger.kept_open():
            return run_until_idle.tick(pipeline, clock, self._direct(pipeline, clock))

    def tick_on_dagster(self, now):
        from window_pipeline.orchestration.local_runner import LocalRunner

        pipeline, clock = self.pipeline(), Clock(at(now))
        runner = LocalRunner(pipeline, clock, self.log.append)
        with pipeline.ledger.kept_open():
            run_until_idle.tick(pipeline, clock, runner)
        return runner.instance

    def operate(self, operation, *arguments, now=CUT_OFF, reason="a test", **options):
        """Call a function of `operations`, then run what it made due."""
        pipeline, clock = self.pipeline(), Clock(at(now))
        answer = operation(Operator(pipeline, clock, "tester", reason), *arguments, **options)
        window_ids = [window["id"] for window in self.windows()]
        with pipeline.ledger.kept_open():
            run_until_idle.finish(pipeline, clock, self._direct(pipeline, clock), window_ids)
        return answer

    def cli(self, *arguments):
        command = ["window-pipeline", *map(str, arguments)]
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with (
            chdir(self.root),
            mock.patch.object(sys, "argv", command),
            mock.patch.dict(os.environ),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        printed = (stream.buffer.getvalue().decode() for stream in (out, err))
        return subprocess.CompletedProcess(command, ended.value.code, *printed)

    def spawn(self, *arguments, **environment):
        command = [sys.executable, "-m", "window_pipeline", *arguments]
        environment = os.environ | environment
        return subprocess.run(
            command, cwd=self.root, env=environment, capture_output=True, text=True
        )

    def windows(self):
        return status.overview(self.pipeline(), everything=True)

    def window(self, window_id=WINDOW):
        return status.overview(self.pipeline(), window_id)[0]

    def attention(self, kind=None):
        """The open items, or those of one kind."""
        return [item for item in attention.listed(self.pipeline()) if kind in (None, item["kind"])]

    def kinds(self):
        return sorted(item["kind"] for item in self.attention())

    def counts(self, window_id=WINDOW):
        """Received, accepted, rejected, duplicates."""
        return tuple(self.window(window_id)["counts"].values())

    def results(self, action_id, window_id=WINDOW):
        every = self.window(window_id)["actionResults"]
        return [result for result in every if result["actionId"] == action_id]

    def files(self, folder=None):
        """What lies in the bank's folder, or another, hidden files included."""
        folder = folder or self.bank
        return sorted(path for path in folder.rglob("*") if path.is_file())

    def paid(self):
        """The payment id of every entry that the bank has."""
        return [entry[39:54].strip() for path in self.files() for entry in entries(path)]

    def _direct(self, pipeline, clock):
        return run_until_idle.DirectRunner(pipeline, clock, lambda _, text: self.log.append(text))
