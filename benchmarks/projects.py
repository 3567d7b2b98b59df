"""The sample project around a workload, and what its bank received."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import yaml
from measuring import COMMAND, Figures, measure
from workloads import CACHE, FIELDS, HERE, WIDTHS, Workload

SAMPLE = HERE.parent / "window_pipeline_tests" / "sample"
_IN_NACHA = {"paymentId": "individualId", "name": "individualName"}


@contextmanager
def scratch() -> Iterator[Path]:
    """Beside the workloads, since the system's temporary folder may be in memory."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        yield Path(folder)


@contextmanager
def editing(path: Path) -> Iterator[Any]:
    content = yaml.safe_load(path.read_text())
    yield content
    path.write_text(yaml.safe_dump(content))


def new_project(root: Path, file_format: str = "CSV") -> Path:
    shutil.copytree(SAMPLE, root, ignore=shutil.ignore_patterns("*.csv"), dirs_exist_ok=True)
    with editing(root / "profiles" / "payroll.yaml") as profile:
        profile["actions"][-1]["config"]["batchSize"] = 500_000
    if file_format != "CSV":
        with editing(root / "integrations" / "folders.yaml") as folders:
            folders[0]["filePattern"] = "*"
        with editing(root / "specs" / "payments.yaml") as spec:
            _read_as(spec, file_format)
    return root


def _read_as(spec: dict[str, Any], file_format: str) -> None:
    spec["format"] = file_format
    del spec["hasHeader"]
    for field, name, width in zip(spec["fields"], FIELDS, WIDTHS, strict=True):
        field.pop("columnName", None)
        if file_format == "FIXED_WIDTH":
            field["length"] = width
        elif file_format == "NACHA" and name in _IN_NACHA:
            field["columnName"] = _IN_NACHA[name]


def read_answers(root: Path, **spec: Any) -> None:
    """Add the profile `answers`, which takes the inbox's .txt files."""
    (root / "specs" / "answers.yaml").write_text(json.dumps({"id": "answers", **spec}))
    with editing(root / "integrations" / "folders.yaml") as folders:
        folders.append({**folders[0], "id": "mailbox", "filePattern": "*.txt"})
    take = {"id": "take", "condition": "ON_CLOSING", "type": "FILE_TO_EVENTS", "executionOrder": 1}
    take["config"] = {"specId": "answers", "integrationId": "mailbox"}
    frequency = {"startCronExpression": "0 8 * * *", "endCronExpression": "0 17 * * *"}
    profile = {"id": "answers", "window": {"frequency": frequency}, "actions": [take]}
    (root / "profiles" / "answers.yaml").write_text(json.dumps(profile))


def hand_in(root: Path, files: Iterable[Path]) -> None:
    for path in files:
        os.link(path, root / "data" / "inbox" / path.name)


def run_window(root: Path, expected: dict[str, int], now: str | None = None) -> Figures:
    """Time one `run`, and require that the ledger and the bank's new files agree with it."""
    bank = root / "data" / "bank"
    earlier = set(bank.glob("*"))
    figures = measure([*COMMAND, "run", "payroll", *(["--now", now] if now else [])], root)
    status = json.loads(subprocess.check_output([*COMMAND, "status", "--json"], cwd=root))
    counts = status["windows"][-1]["counts"]
    found = {name: counts[name] for name in ("rejected", "duplicates")}
    require("window-pipeline", found | entry_totals(set(bank.glob("*")) - earlier), expected)
    return figures


def run_afresh(workload: Workload, keep_in: Path | None = None) -> Figures:
    with scratch() as root:
        hand_in(new_project(root, workload.format), workload.files)
        figures = run_window(root, workload.totals)
        if keep_in:
            shutil.copytree(root / "data" / "bank", keep_in, dirs_exist_ok=True)
    return figures


def entry_totals(files: Iterable[Path]) -> dict[str, int]:
    count = cents = banks = 0
    for path in files:
        lines = pl.scan_csv(path, has_header=False, separator="\t", quote_char=None)
        line = pl.first()
        entries = lines.filter(line.str.starts_with("6")).select(
            pl.len(),
            cents=line.str.slice(29, 10).cast(pl.Int64).sum(),
            banks=line.str.slice(3, 8).cast(pl.Int64).sum(),
        )
        more = entries.collect().row(0)
        count, cents, banks = count + more[0], cents + more[1], banks + more[2]
    return {"accepted": count, "total_cents": cents, "entry_hash": banks % 10**10}


def require(name: str, found: dict[str, int], expected: dict[str, int]) -> None:
    if any(found[key] != value for key, value in expected.items()):
        sys.exit(f"{name} gave {found}, not {expected}")
