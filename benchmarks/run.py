"""Time `window-pipeline run` beside a Polars script that keeps no state and guarantees nothing.

Each is a whole process, and they take turns. Memory is the peak sum over a process and its
children. The run fails if a result differs from the generator's totals.
"""

from __future__ import annotations

import argparse
import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil

HERE = Path(__file__).parent
SAMPLE = HERE.parent / "window_pipeline_tests" / "sample"
COMMAND = [sys.executable, "-m", "window_pipeline"]


def measure(command: list[str | Path]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MiB."""
    before, started, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(lambda: (process.communicate(), time.perf_counter())[1])
        # Sampling more often would take a core from a contender that uses two.
        while not wait([ended], timeout=0.1).done:
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(member.memory_info().rss for member in family))
    wall, after = ended.result() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.returncode:
        sys.exit(f"{command} failed")
    return wall, sum(after[:2]) - sum(before[:2]), peak / 2**20


def print_medians(results: dict[str, list[tuple[float, ...]]], baseline: str) -> None:
    print(f"{'':22}{'wall s':>8}{'CPU s':>8}{'peak MiB':>10}{'wall ratio':>12}")
    medians = {
        name: [statistics.median(column) for column in zip(*runs, strict=True)]
        for name, runs in results.items()
    }
    for name, (wall, cpu, memory) in medians.items():
        ratio = wall / medians[baseline][0]
        print(f"{name:22}{wall:8.1f}{cpu:8.1f}{memory:10.0f}{ratio:12.2f}")


def ours(source: Path, folder: Path) -> tuple[tuple[float, ...], dict[str, int]]:
    shutil.copytree(SAMPLE, folder, ignore=shutil.ignore_patterns("inbox"))
    shutil.copytree(source, folder / "data" / "inbox")
    profile = folder / "profiles" / "payroll.yaml"
    profile.write_text(profile.read_text().replace("bank}", "bank, batchSize: 500000}"))
    figures = measure([*COMMAND, "run", "payroll", "--project", folder])
    status = subprocess.check_output([*COMMAND, "status", "--json", "--project", folder])
    counts = json.loads(status)["windows"][0]["counts"]
    cents = entry_hash = entries = 0
    for path in (folder / "data" / "bank").iterdir():
        with path.open() as file:
            for entry in (line for line in file if line[0] == "6"):
                entries += 1
                cents += int(entry[29:39])
                entry_hash += int(entry[3:11])
    return figures, {
        "accepted": entries,
        "rejected": counts["rejected"],
        "duplicates": counts["duplicates"],
        "total_cents": cents,
        "entry_hash": entry_hash % 10**10,
    }


def script(source: Path, folder: Path) -> tuple[tuple[float, ...], dict[str, int]]:
    figures = measure([sys.executable, HERE / "best_script.py", source, folder])
    return figures, json.loads((folder / "totals.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="1000000")
    parser.add_argument("--files", default="10")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    contenders = {"best_script.py": script, "window-pipeline run": ours}
    results: dict[str, list[tuple[float, ...]]] = {name: [] for name in contenders}
    with tempfile.TemporaryDirectory() as scratch:
        source, work = Path(scratch) / "source", Path(scratch) / "work"
        size = ["--rows", options.rows, "--files", options.files]
        expected = json.loads(
            subprocess.check_output([sys.executable, HERE / "gen_payments.py", source, *size])
        )
        for _ in range(options.runs):
            for name, contender in contenders.items():
                figures, totals = contender(source, work)
                shutil.rmtree(work)
                if totals != expected:
                    sys.exit(f"{name} gave {totals}, not {expected}")
                results[name].append(figures)
    print(f"{int(options.rows):,} rows, {options.files} files, median of {options.runs}")
    print_medians(results, "best_script.py")


if __name__ == "__main__":
    main()
