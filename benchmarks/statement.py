"""A statement of a million entries, where they are our payments and where nothing was sent."""

from __future__ import annotations

import json
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import workloads
from measuring import COMMAND, Figures, Goal, measure, take_turns
from projects import hand_in, new_project, read_answers, run_window, scratch

from window_pipeline_tests.copied import count_as_original

PAID, BOOKED = "2026-03-02T12:00-05:00", "2026-03-03T12:00-05:00"


def statement(runs: int) -> Iterator[Goal]:
    workload = workloads.payments(1_030_000, 10)
    with scratch() as folder:
        paid, empty = new_project(folder / "paid"), new_project(folder / "empty")
        for root in (paid, empty):
            read_answers(root, format="BAI2")
        hand_in(paid, workload.files)
        run_window(paid, workload.totals, PAID)
        _write_bai2(folder / "statement.txt", sorted((paid / "data" / "bank").iterdir()))

        def read(original: Path, settled: int) -> Figures:
            with scratch() as root:
                shutil.copytree(original, root, dirs_exist_ok=True)
                count_as_original(root)
                hand_in(root, [folder / "statement.txt"])
                figures = measure([*COMMAND, "run", "answers", "--now", BOOKED], root)
                if (found := _settled(root)) != settled:
                    sys.exit(f"{found} payments are settled, not {settled}")
            return figures

        count = workload.totals["accepted"]
        contenders = {
            "nothing sent": partial(read, empty, 0),
            "each entry matched": partial(read, paid, count),
        }
        unmatched, matched = take_turns(f"A statement of {count:,}", contenders, runs).values()
    yield Goal("a million entries matched: times unmatched", matched.wall / unmatched.wall, 2)


def _write_bai2(path: Path, files: list[Path]) -> None:
    """An entry for each payment, under its trace number, in an order of the bank's own."""
    lines = (line for file in files for line in file.read_text().splitlines())
    entries = [(int(line[29:39]), line[79:]) for line in lines if line.startswith("6")]
    random.Random(0).shuffle(entries)
    total, count = sum(cents for cents, _ in entries), len(entries)
    with path.open("w") as file:
        file.write("01,BANK,US,260303,2300,1,,,2/\n02,US,BANK,1,260303,,USD,2/\n03,1,USD,,,,/\n")
        file.writelines(
            f"16,455,{cents},0,B{n},{trace},/\n" for n, (cents, trace) in enumerate(entries)
        )
        file.write(
            f"49,{total},{count + 2}/\n98,{total},1,{count + 4}/\n99,{total},1,{count + 6}/\n"
        )


def _settled(root: Path) -> int:
    status = json.loads(
        subprocess.run([*COMMAND, "status", "--json"], cwd=root, capture_output=True).stdout
    )
    files = [one for window in status["windows"] for one in window["deliveries"]]
    return sum(one["settlement"]["settled"]["records"] for one in files)
