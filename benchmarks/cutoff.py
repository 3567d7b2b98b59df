"""Under one daemon, from a cut-off to its file at the bank, and from a tick to an empty job's op.

They take turns by the minute, so neither takes a core from the other.
"""

from __future__ import annotations

import json
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import workloads
from measuring import Goal
from projects import editing, entry_totals, new_project, require, scratch

from window_pipeline.orchestration.instance_home import dev_command
from window_pipeline.project.load import load_project
from window_pipeline.runtime.pipeline import Pipeline

START_SECONDS = 45
EMPTY_JOB = """
import pathlib, time
import dagster as dg

@dg.op
def note_the_time():
    pathlib.Path({folder!r}, str(time.time())).touch()

@dg.job(executor_def=dg.in_process_executor)
def empty():
    note_the_time()

schedule = dg.ScheduleDefinition(
    job=empty, cron_schedule="1-59/2 * * * *", default_status=dg.DefaultScheduleStatus.RUNNING
)
definitions = dg.Definitions(schedules=[schedule])
"""


def cutoff(runs: int) -> Iterator[Goal]:
    small = workloads.payments(20, 1)
    with scratch() as root:
        bank, marks = root / "data" / "bank", root / "marks"
        command, environment, folder = _prepare(new_project(root), marks)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=environment, cwd=folder, **quiet) as daemon:
            try:
                first = (int(time.time()) + START_SECONDS) // 60 + 1
                seconds: dict[Path, list[float]] = {marks: [], bank: []}
                for minute in range(first, first + 2 * runs):
                    time.sleep(max(0, minute * 60 - 5 - time.time()))
                    place = marks if minute % 2 else bank
                    if place is bank:
                        text = small.files[0].read_text().replace("\nP00", f"\nP{minute % 100:02}")
                        (root / "data" / "inbox" / f"{minute}.csv").write_text(text)
                    arrived = _next_file(place)
                    # Publishing is a rename, which sets the change time.
                    seconds[place].append(arrived.stat().st_ctime - minute * 60)
                    if place is bank:
                        totals = small.totals | entry_totals([arrived])
                        require("The cut-off", totals, small.totals)
            finally:
                daemon.terminate()
    empty, ours = map(statistics.median, seconds.values())
    print(f"\nSeconds from the minute, median of {runs}")
    print(f"{'an empty Dagster job':30}{empty:8.2f}\n{'a file delivered':30}{ours:8.2f}")
    yield Goal("cut-off to delivery: times an empty job", ours / empty, 1.2)


def _prepare(root: Path, marks: Path) -> tuple[list[str], dict[str, str], Path]:
    with editing(root / "profiles" / "payroll.yaml") as profile:
        window = profile["window"]
        del window["calendar"]
        window["startDate"] = time.strftime("%Y-%m-%d", time.gmtime())
        window["timezone"] = "UTC"
        window["frequency"]["startCronExpression"] = "30 1-59/2 * * * *"
        window["frequency"]["endCronExpression"] = "0 */2 * * * *"
    marks.mkdir()
    (root / "empty.py").write_text(EMPTY_JOB.format(folder=str(marks)))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = dev_command(Pipeline(load_project(root)).project, "127.0.0.1", port)
    workspace = Path(launch[0][launch[0].index("--workspace") + 1])
    locations = json.loads(workspace.read_text())
    locations["load_from"].append({"python_file": str(root / "empty.py")})
    workspace.write_text(json.dumps(locations))
    return launch


def _next_file(folder: Path) -> Path:
    earlier, deadline = set(folder.glob("[!.]*")), time.monotonic() + 55
    while time.monotonic() < deadline:
        if new := set(folder.glob("[!.]*")) - earlier:
            return new.pop()
        time.sleep(0.5)
    sys.exit(f"Nothing came to {folder.name} within the minute.")
