"""What a look-up costs after 100 million payments, beside the same with little history."""

from __future__ import annotations

import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import workloads
from measuring import COMMAND, Figures, Goal, measure, take_turns
from projects import SAMPLE, hand_in, new_project, read_answers, run_window, scratch
from workloads import CACHE, Workload

from window_pipeline_tests.answering import returned
from window_pipeline_tests.copied import count_as_original

DAYS = [f"2026-03-{day:02}T23:00:00Z" for day in (2, 3, 4, 5, 6, 9, 10, 11, 12, 13)]
NEXT_DAY = "2026-03-16T23:00:00Z"
RETURNS = 1_000
_LETTERS = "ABCDEFGHIJ"


@dataclass(frozen=True)
class History:
    """A project that has paid a workload on ten days, each day's ids with another letter."""

    root: Path
    daily: Workload

    @contextmanager
    def copy(self) -> Iterator[Path]:
        """Stored files never change, so they are only linked."""
        with scratch() as copy:
            shutil.copytree(self.root, copy, copy_function=_link_or_copy, dirs_exist_ok=True)
            count_as_original(copy)
            yield copy


def _link_or_copy(source: str, target: str) -> None:
    (os.link if "segments" in Path(source).parts else shutil.copy)(source, target)


def paid(rows: int) -> History:
    """It is made once, and kept. The 100 million take 8 GB."""
    daily, root = workloads.payments(rows // len(DAYS), 10), CACHE / f"paid-{rows}"
    if not (root / "returns.txt").exists():
        shutil.rmtree(root, ignore_errors=True)
        _read_returns(new_project(root))
        sent = [_pay(root, daily, *one) for one in zip(DAYS, _LETTERS, strict=True)]
        entries = (entry for day in sent for entry in day)
        (root / "returns.txt").write_text(
            "".join(returned(e, number=n) for n, e in enumerate(entries, 1))
        )
    return History(root, daily)


def _pay(root: Path, daily: Workload, now: str, letter: str) -> list[str]:
    """Return some of the entries that the bank got."""
    for path in daily.files:
        content = path.read_bytes().replace(b"\nP", f"\n{letter}".encode())
        (root / "data" / "inbox" / path.name).write_bytes(content)
    figures = run_window(root, daily.totals, now)
    print(f"Paid {daily.records:,} on {now[:10]} in {figures.wall:.1f} s", flush=True)
    choices, files, entries = random.Random(now), sorted((root / "data" / "bank").iterdir()), set()
    while len(entries) < RETURNS // len(DAYS):
        with (path := choices.choice(files)).open() as file:
            file.seek(choices.randrange(path.stat().st_size // 95) * 95)
            if (line := file.readline().rstrip("\n")).startswith("6"):
                entries.add(line)
    for folder in (root / "data").iterdir():
        shutil.rmtree(folder)
        folder.mkdir()
    return sorted(entries)


def _read_returns(root: Path) -> None:
    read_answers(root, format="NACHA", controlRecord={"required": False})


def tracing(runs: int) -> Iterator[Goal]:
    def trace(root: Path, key: str) -> Figures:
        command = [*COMMAND, "trace", "payroll", f"paymentId={key}"]
        if b"DELIVERED" not in subprocess.check_output(command, cwd=root):
            sys.exit(f"`trace` did not find {key} delivered.")
        return measure(command, root)

    with scratch() as sample, paid(10**8).copy() as large:
        shutil.copytree(SAMPLE, sample, dirs_exist_ok=True)
        (key,) = (
            sorted((sample / "data" / "inbox").iterdir())[0]
            .read_text()
            .split("\n")[1]
            .split(",")[:1]
        )
        subprocess.run([*COMMAND, "run", "payroll"], cwd=sample, check=True, capture_output=True)
        keys = (f"{letter}{n * 891_234:010}" for n in range(1, 11) for letter in "EAJ")
        contenders = {
            "the sample": partial(trace, sample, key),
            "among 100 million": lambda: trace(large, next(keys)),
        }
        few, many = take_turns("`trace` by key", contenders, min(3 * runs, 30)).values()
    yield Goal("trace among 100 million: times on the sample", many.wall / few.wall, 1.3)


def lookback(runs: int) -> Iterator[Goal]:
    """Both projects have run before, and 2% more lines repeat payments from all over history."""
    history = paid(10**8)
    new, repeats = workloads.following(history.daily, 100_000, _LETTERS)

    def run_in_copy(project: History, expected: dict[str, int]) -> Figures:
        with project.copy() as copy:
            hand_in(copy, new.files)
            return run_window(copy, expected, NEXT_DAY)

    with scratch() as root:
        _read_returns(new_project(root))
        run_window(root, {"accepted": 0}, DAYS[-1])
        all_new = {"accepted": new.totals["accepted"] + repeats}
        repeated = new.totals | {"duplicates": new.totals["duplicates"] + repeats}
        contenders = {
            "an empty history": partial(run_in_copy, History(root, new), all_new),
            "100 million in the lookback": partial(run_in_copy, history, repeated),
        }
        first, second = take_turns("100,000 new rows", contenders, 2 * runs).values()
    yield Goal("100 million in the lookback: times none", second.wall / first.wall, 1.3)


def returns(runs: int) -> Iterator[Goal]:
    """Trace numbers wrap at ten million, so among 100 million ten payments have each."""

    def match(history: History) -> Figures:
        with history.copy() as copy:
            hand_in(copy, [copy / "returns.txt"])
            figures = measure([*COMMAND, "run", "answers", "--now", NEXT_DAY], copy)
            status = subprocess.run([*COMMAND, "status", "--json"], cwd=copy, capture_output=True)
            found = json.loads(status.stdout)["windows"][-1]["returns"]
            if [one["state"] for one in found] != ["MATCHED"] * RETURNS:
                sys.exit(f"Not all returns were matched: {found[0]}")
        return figures

    contenders = {f"among {rows:,}": partial(match, paid(rows)) for rows in (10**5, 10**8)}
    few, many = take_turns(f"Matching {RETURNS:,} returns", contenders, runs).values()
    yield Goal("returns among 100 million: times among 100,000", many.wall / few.wall, 2)


def state_size(_runs: int) -> Iterator[Goal]:
    """With the register of keys and of trace numbers, and Dagster's history."""
    history = paid(10**8)
    stored = sum(path.stat().st_size for path in (history.root / ".state").rglob("*"))
    taken = len(DAYS) * sum(path.stat().st_size for path in history.daily.files)
    print(f"\nThe state has {stored:,} bytes for {taken:,} of CSV.")
    yield Goal("the state's size: times its CSV input", stored / taken, 1.5)
