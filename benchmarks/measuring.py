"""Times whole processes that take turns, and holds the results against their goals."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

COMMAND = [sys.executable, "-m", "window_pipeline"]
SAMPLE_SECONDS = 0.05


class Figures(NamedTuple):
    wall: float
    cpu: float
    memory: float
    """The peak sum over a process and its children, in MiB."""


class Goal(NamedTuple):
    name: str
    measured: float
    limit: float
    is_floor: bool = False

    @property
    def is_met(self) -> bool:
        return self.measured >= self.limit if self.is_floor else self.measured <= self.limit


def measure(command: Sequence[str | Path], cwd: Path | None = None) -> Figures:
    # What an earlier contender left unwritten must not slow this one's fsync.
    os.sync()
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, cwd=cwd)
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(lambda: (os.wait4(process.pid, 0), time.perf_counter()))
        while not wait([ended], timeout=SAMPLE_SECONDS).done:
            with suppress(psutil.Error, OSError):
                peak = max(peak, _resident(process.pid))
    (_, status, usage), end = ended.result()
    if status:
        sys.exit(f"{command} failed")
    return Figures(end - started, usage.ru_utime + usage.ru_stime, peak / 2**20)


def _resident(pid: int) -> int:
    """psutil would read every process of the machine to find the children."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for listed in lists for child in listed.read_text().split()]
    return psutil.Process(pid).memory_info().rss + sum(map(_resident, children))


def take_turns(
    title: str, contenders: Mapping[str, Callable[[], Figures]], runs: int, once: Sequence[str] = ()
) -> dict[str, Figures]:
    """Print and return the medians. Ratios are to the first; those in `once` are very slow."""
    results: dict[str, list[Figures]] = {name: [] for name in contenders}
    for turn in range(runs):
        for name, contender in contenders.items():
            if not (turn and name in once):
                results[name].append(contender())
    print(f"\n{title}, median of {runs}")
    return print_medians(results, next(iter(contenders)))


def print_medians(results: Mapping[str, list[Figures]], baseline: str) -> dict[str, Figures]:
    print(f"{'':30}{'wall s':>8}{'CPU s':>8}{'peak MiB':>10}{'wall ratio':>12}")
    medians = {
        name: Figures(*map(statistics.median, zip(*runs, strict=True)))
        for name, runs in results.items()
    }
    for name, (wall, cpu, memory) in medians.items():
        ratio = wall / medians[baseline].wall
        print(f"{name:30}{wall:8.2f}{cpu:8.2f}{memory:10.0f}{ratio:12.2f}", flush=True)
    return medians
