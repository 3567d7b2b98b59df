"""What encryption costs, and the review page on a large file."""

from __future__ import annotations

import base64
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import workloads
from fastapi.testclient import TestClient
from measuring import COMMAND, Figures, Goal, measure, take_turns
from projects import editing, hand_in, new_project, run_window, scratch

from window_pipeline.api.app import create_app
from window_pipeline.api.service import Service
from window_pipeline.windows.clock import Clock

PAGES = 10
FILE = "/review/files/payroll_20260303T130000Z-1"


def encryption(runs: int) -> Iterator[Goal]:
    workload = workloads.payments(10**7, 10)

    def run(*, is_encrypted: bool) -> Figures:
        with scratch() as root:
            hand_in(new_project(root), workload.files)
            if is_encrypted:
                (root / "key").write_bytes(base64.b64encode(os.urandom(32)))
                (root / "settings.yaml").write_text("encryption: {keyRef: 'file:key'}")
            return run_window(root, workload.totals)

    contenders = {
        "plain": partial(run, is_encrypted=False),
        "encrypted": partial(run, is_encrypted=True),
    }
    plain, encrypted = take_turns("10,000,000 rows", contenders, runs).values()
    yield Goal("10 million rows encrypted: times plain", encrypted.wall / plain.wall, 1.15)


def review_page(_runs: int) -> Iterator[Goal]:
    small, large = (_seconds_for_a_page(rows) for rows in (1_000, 510_000))
    yield Goal("a page of 500,000 payments: times one of 1,000", large / small, 3)


def _seconds_for_a_page(rows: int) -> float:
    """The same payees were paid the day before. The first view compares the two days."""
    workload = workloads.payments(rows, 1)
    with scratch() as root:
        hand_in(new_project(root), workload.files)
        run_window(root, workload.totals, "2026-03-02T12:00-05:00")
        _let_the_next_file_wait(root, workload.files[0])
        browser = TestClient(create_app(Service(root, runs_work=False), "unused", Clock()))
        token = subprocess.check_output(
            [*COMMAND, "users", "add", "ann", "--role", "approver"], cwd=root, text=True
        )
        browser.post("/review/sign-in", data={"token": token.split()[-1]}).raise_for_status()
        seconds = []
        for page in range(PAGES, 0, -1):
            started = time.perf_counter()
            shown = browser.get(FILE, params={"show": "all", "page": max(1, page * rows // 1200)})
            seconds.append(time.perf_counter() - started)
            if shown.text.count("Cancel this payment") != 100:
                sys.exit("The page does not show a hundred payments.")
    usual = median(seconds[1:])
    print(
        f"{workload.totals['accepted']:,} payments: the first view {seconds[0]:.2f} s, a "
        f"later one {usual:.3f} s"
    )
    return usual


def _let_the_next_file_wait(root: Path, earlier: Path) -> None:
    with editing(root / "profiles" / "payroll.yaml") as profile:
        profile["window"]["payee"] = {"key": ["name"], "account": ["accountNumber"]}
        profile["actions"][-1]["config"]["approval"] = {"approvers": 2}
    (root / "data" / "inbox" / "next.csv").write_bytes(earlier.read_bytes().replace(b"\nP", b"\nQ"))
    measure([*COMMAND, "run", "payroll", "--now", "2026-03-03T12:00-05:00"], root)
