"""Time the parsing of each format in formats.yaml, at its usual size and at ten times that.

Each parse is a process of its own. The cost of a record is the difference between the two sizes,
which leaves the start of the process out.
"""

from __future__ import annotations

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from samples import CASES, spec_of, write_sample

from window_pipeline.engines.embedded import Engine
from window_pipeline.records.contract import ERROR
from window_pipeline.records.read.parse import parse_file


def parse(name: str, path: Path) -> None:
    """Print the accepted records, the CPU seconds and the peak memory in KiB."""
    batches = parse_file(spec_of(name), path, Engine(path.parent))
    accepted = sum(batch[ERROR].null_count for batch in batches)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    # Linux lets ru_maxrss start from the parent's, so the process's own figure is read.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(accepted, usage.ru_utime + usage.ru_stime, peak)


def measure(name: str, rows: int, repeats: int, folder: Path) -> tuple[float, float, float]:
    """The least wall seconds, CPU seconds and peak MiB."""
    path = folder / "sample"
    write_sample(name, rows, path)
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        command = [sys.executable, __file__, name, "--parse", str(path)]
        accepted, cpu, peak = subprocess.check_output(command).split()
        runs.append((time.perf_counter() - start, float(cpu), int(peak) / 1024))
        if int(accepted) != rows:
            sys.exit(f"{name}: {int(accepted):,} of {rows:,} records were accepted")
    wall, cpu_seconds, memory = map(min, zip(*runs, strict=True))
    return wall, cpu_seconds, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES), help="default: every format")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the usual sizes")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parse", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.parse:
        parse(arguments.names[0], arguments.parse)
        return
    print("| format | rows | wall s | CPU s | peak MiB | CPU µs a record |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names:
            rows = int(CASES[name]["rows"] * arguments.scale)
            usual, large = (
                measure(name, size, arguments.repeats, Path(folder)) for size in (rows, 10 * rows)
            )
            each = (large[1] - usual[1]) / (9 * rows) * 1e6
            print(
                f"| {name} | {rows:,} → {10 * rows:,} | {usual[0]:.2f} → {large[0]:.2f} "
                f"| {usual[1]:.2f} → {large[1]:.2f} | {usual[2]:.0f} → {large[2]:.0f} "
                f"| {each:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
