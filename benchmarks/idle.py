"""The CPU that `dev` takes with nothing to do, and that of `dagster dev` with one default sensor.

They run at the same time, and each counts all of its processes.
"""

from __future__ import annotations

import os
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from measuring import COMMAND, Goal
from projects import editing, new_project, scratch

from window_pipeline_tests.servers.programs import free_port

START_SECONDS = 120
SETTLE_SECONDS = 30
SPAN_SECONDS = 60
ONE_SENSOR = """
import dagster as dg

@dg.job
def empty(): ...

@dg.sensor(job=empty, default_status=dg.DefaultSensorStatus.RUNNING)
def finds_nothing():
    return dg.SkipReason("Nothing is due.")

definitions = dg.Definitions(sensors=[finds_nothing])
"""


def idle(runs: int) -> Iterator[Goal]:
    with scratch() as plain, scratch() as root:
        (plain / "one_sensor.py").write_text(ONE_SENSOR)
        (plain / "dagster.yaml").write_text("telemetry: {enabled: false}\nnux: {enabled: false}\n")
        with editing(new_project(root) / "profiles" / "payroll.yaml") as profile:
            # Whenever this runs, a window is open, and its next poll is hours away.
            profile["window"] |= {"timezone": "UTC", "frequency": _around_now()}
            del profile["window"]["calendar"]
        dagster = [sys.executable, "-m", "dagster", "dev", "-f", "one_sensor.py"]
        with (
            _serving(dagster, plain, DAGSTER_HOME=str(plain)) as theirs,
            _serving([*COMMAND, "dev", "--api-port=0"], root) as ours,
        ):
            time.sleep(SETTLE_SECONDS)
            spans = []
            for _ in range(runs):
                before = _cpu_seconds(theirs), _cpu_seconds(ours)
                time.sleep(SPAN_SECONDS)
                spans.append((_cpu_seconds(theirs) - before[0], _cpu_seconds(ours) - before[1]))
    baseline, own = (100 * statistics.median(s) / SPAN_SECONDS for s in zip(*spans, strict=True))
    print(f"\nPercent of a core while idle, median of {runs}")
    print(f"{'dagster dev, one sensor':30}{baseline:8.2f}\n{'window-pipeline dev':30}{own:8.2f}")
    yield Goal("idle dev: times the CPU of dagster dev", own / baseline, 1.5)


def _around_now() -> dict[str, str]:
    hour = time.gmtime().tm_hour
    return {
        "startCronExpression": f"0 0 {hour} * * *",
        "endCronExpression": f"0 0 {(hour + 12) % 24} * * *",
        "recurringInterval": "PT6H",
    }


@contextmanager
def _serving(command: list[str], folder: Path, **variables: str) -> Iterator[psutil.Process]:
    """From its first sensor's tick on."""
    log = folder / "log"
    with log.open("w") as output:
        process = psutil.Popen(
            [*command, f"--port={free_port()}"],
            cwd=folder,
            env=os.environ | variables,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while "Checking for new runs for sensor" not in log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{command} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(1)
        yield process
        if process.poll() is not None or " - ERROR - " in log.read_text():
            sys.exit(f"{command} was not idle but failing:\n{log.read_text()[-2000:]}")
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            process.wait()


def _cpu_seconds(root: psutil.Process) -> float:
    """With that of the children that have ended."""
    total = 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total
