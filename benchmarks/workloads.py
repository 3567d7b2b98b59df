"""The generator's payments, and the same payments in other shapes. Each is made once, and kept."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

from gen_payments import HEADER

HERE = Path(__file__).parent
CACHE = HERE.parent / "build" / "bench"
FIELDS = ("paymentId", "name", "routingNumber", "accountNumber", "amount", "effectiveDate")
WIDTHS = (11, 34, 9, 17, 10, 10)
_BROKEN = (
    '"B1","too few cells"',
    '"B2","too","many","cells","1.00","2025-01-01","here"',
    '"B3","text after"a quote,"011000015","1","1.00","2025-01-01"',
    '"B4","cut off in a quo',
)


@dataclass(frozen=True)
class Workload:
    folder: Path
    totals: dict[str, int]
    format: str = "CSV"

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.iterdir())

    @property
    def records(self) -> int:
        return sum(self.totals[name] for name in ("accepted", "rejected", "duplicates"))

    def lines(self) -> Iterator[str]:
        for path in self.files:
            yield from _records(path)


def payments(rows: int, files: int) -> Workload:
    def write(folder: Path) -> dict[str, int]:
        command = [sys.executable, HERE / "gen_payments.py", folder, f"--rows={rows}"]
        return json.loads(subprocess.check_output([*command, f"--files={files}"]))

    return _kept(f"{rows}-in-{files}", write)


def in_one_file(source: Workload) -> Workload:
    def write(folder: Path) -> dict[str, int]:
        _write(folder / "payments.csv", source.lines(), HEADER)
        return source.totals

    return _kept(f"{source.folder.name}-joined", write)


def messy(source: Workload) -> Workload:
    """Every cell quoted, CRLF, and a broken line after each hundred."""

    def spoiled(path: Path) -> Iterator[str]:
        for number, line in enumerate(path.read_text().splitlines()):
            yield '"' + line.replace(",", '","') + '"\r'
            if number and not number % 100:
                yield _BROKEN[number // 100 % len(_BROKEN)] + "\r"

    def write(folder: Path) -> dict[str, int]:
        written = sum(_write(folder / path.name, spoiled(path)) - 1 for path in source.files)
        return source.totals | {"rejected": source.totals["rejected"] + written - source.records}

    return _kept(f"{source.folder.name}-messy", write)


def fixed_width(source: Workload) -> Workload:
    return _recast(source, "FIXED_WIDTH", lambda cells: "".join(map(str.ljust, cells, WIDTHS)))


def json_lines(source: Workload) -> Workload:
    return _recast(source, "JSONL", lambda cells: json.dumps(dict(zip(FIELDS, cells, strict=True))))


def nacha(source: Workload, deliver: Callable[[Path], None]) -> Workload:
    """The bank's files for these payments, which hold no reject and no duplicate."""

    def write(folder: Path) -> dict[str, int]:
        deliver(folder)
        return source.totals | {"rejected": 0, "duplicates": 0}

    return replace(_kept(f"{source.folder.name}-NACHA", write), format="NACHA")


def following(history: Workload, rows: int, letters: str) -> tuple[Workload, int]:
    """New payments, and how many more lines repeat some from all over `history`.

    That was paid once with each of the `letters` in front of its ids.
    """
    new, repeats = payments(rows, 1), rows // 50

    def write(folder: Path) -> dict[str, int]:
        valid = history.totals["accepted"]
        spread = islice(history.lines(), 0, None, history.records // repeats // 2)
        old = {line[:11]: line for line in spread if int(line[1:11]) < valid}
        again = zip(cycle(letters), islice(old.values(), 0, None, 2))
        lines = [*("Q" + line[1:] for line in new.lines()), *(a + b[1:] for a, b in again)]
        _write(folder / "next.csv", lines, HEADER)
        return new.totals | {"repeats": len(lines) - rows}

    made = _kept(f"{history.folder.name}-{letters}-then-{rows}", write)
    return replace(made, totals=new.totals), made.totals["repeats"]


def _recast(source: Workload, name: str, record: Callable[[list[str]], str]) -> Workload:
    def write(folder: Path) -> dict[str, int]:
        for path in source.files:
            _write(folder / path.stem, (record(line.split(",")) for line in _records(path)))
        return source.totals

    return replace(_kept(f"{source.folder.name}-{name}", write), format=name)


def _records(path: Path) -> Iterator[str]:
    with path.open() as file:
        yield from (line.rstrip("\n") for line in islice(file, 1, None))


def _write(path: Path, lines: Iterable[str], header: str = "") -> int:
    with path.open("w", newline="") as file:
        file.write(header)
        return sum(bool(file.write(line + "\n")) for line in lines)


def _kept(name: str, write: Callable[[Path], dict[str, int]]) -> Workload:
    folder, totals = CACHE / name, CACHE / f"{name}.json"
    if not totals.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        totals.write_text(json.dumps(write(folder)))
    return Workload(folder, json.loads(totals.read_text()))
