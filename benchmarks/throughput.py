"""One `window-pipeline run` on a workload, beside other tools and beside its own other shapes."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial

import workloads
from measuring import Figures, Goal, measure, take_turns
from projects import entry_totals, require, run_afresh, scratch
from workloads import HERE, Workload

OURS, SCRIPT = "window-pipeline", "best_script.py"
MIB_IN_A_GIB = 1024

races: dict[int, dict[str, Figures]] = {}
"""By the number of rows, for the chart."""


def _other(name: str, workload: Workload) -> Figures:
    with scratch() as out:
        theirs, source = [sys.executable, HERE / "payment_contenders.py"], workload.folder
        miller = ["mlr", "--csv", "--infer-none", "put", "-q", "-f", HERE / "payments.mlr"]
        command = {
            SCRIPT: [sys.executable, HERE / SCRIPT, source, out],
            "dlt": [*theirs, "dlt_merge", source, out],
            "pandas": [*theirs, "pandas", source, out],
            "Miller": [*miller, *workload.files],
        }[name]
        figures = measure(command, out)
        totals = json.loads((out / "totals.json").read_text())
        require(name, totals | entry_totals([out / "entries.txt"]), workload.totals)
    return figures


def race(rows: int, files: int, others: list[str], runs: int) -> dict[str, Figures]:
    workload = workloads.payments(rows, files)
    contenders: dict[str, Callable[[], Figures]] = {
        OURS: partial(run_afresh, workload),
        f"{OURS}, one file": partial(run_afresh, workloads.in_one_file(workload)),
    }
    contenders |= {name: partial(_other, name, workload) for name in (SCRIPT, *others)}
    races[rows] = take_turns(f"{rows:,} rows in {files} files", contenders, runs, once=["Miller"])
    return races[rows]


def _memory(title: str, found: dict[str, Figures]) -> Goal:
    peak = max(figures.memory for name, figures in found.items() if name.startswith(OURS))
    return Goal(f"{title}: peak MiB, in ten files or one", peak, MIB_IN_A_GIB)


def million(runs: int) -> Iterator[Goal]:
    if not (has_miller := bool(shutil.which("mlr"))):
        print("Miller is left out, since `mlr` is not installed.")
    found = race(10**6, 10, ["dlt", "pandas", *["Miller"] * has_miller], runs)
    yield Goal("1 million rows: times pandas", found[OURS].wall / found["pandas"].wall, 0.8)
    yield _memory("1 million rows", found)


def ten_million(runs: int) -> Iterator[Goal]:
    found, title = race(10**7, 10, ["dlt"], runs), "10 million rows"
    yield Goal(f"{title}: times as fast as dlt", found["dlt"].wall / found[OURS].wall, 2, True)
    yield Goal(f"{title}: times the script", found[OURS].wall / found[SCRIPT].wall, 1.25)
    yield _memory(title, found)


def shapes(runs: int) -> Iterator[Goal]:
    """A record's cost leaves out what a run of twenty rows takes."""
    clean = workloads.payments(10**6, 10)
    every = {
        "CSV": clean,
        "quoted, CRLF, 1% broken": workloads.messy(clean),
        "fixed-width": workloads.fixed_width(clean),
        "JSON Lines": workloads.json_lines(clean),
        "NACHA": workloads.nacha(clean, partial(run_afresh, clean)),
        "20 rows of CSV": workloads.payments(20, 1),
    }
    contenders = {name: partial(run_afresh, workload) for name, workload in every.items()}
    found = take_turns("1,000,000 rows in other shapes", contenders, runs)
    _, messy, *formats, least = every
    yield Goal(f"{messy}: times the clean run", found[messy].wall / found["CSV"].wall, 2)
    each = {name: (found[name].wall - found[least].wall) / every[name].records for name in every}
    for name in formats:
        yield Goal(f"{name}: times CSV per record", each[name] / each["CSV"], 2)


def small_files(runs: int) -> Iterator[Goal]:
    many = workloads.payments(100_000, 5_000)
    every = {"in one file": workloads.in_one_file(many), "in 5,000 files": many}
    contenders = {name: partial(run_afresh, workload) for name, workload in every.items()}
    one, scattered = take_turns("100,000 rows", contenders, runs).values()
    allowed = 3 * one.wall + 0.002 * len(many.files)
    yield Goal("5,000 files of 20 rows: seconds", scattered.wall, allowed)
