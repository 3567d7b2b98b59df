"""Time one load of a history beside a direct delta-rs merge and dlt's scd2.

Each contender first loads the same snapshot, untimed. The timed load, a whole process, has 1% of
the rows changed: most of them updated, some gone and some new. The contenders take turns, and the
run fails if a history differs from the one that the generator expects.
"""

from __future__ import annotations

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import DeltaTable
from measuring import measure, print_medians

from window_pipeline_tests.copied import count_as_original

HERE = Path(__file__).parent
TIMES = ("2026-03-01T06:00:00+00:00", "2026-03-02T06:00:00+00:00")
COLUMNS = "id, name, account, city, balance, opened, is_active"
SNAPSHOT = """
    SELECT id, 'Customer ' || hash(id, 1) % 1000000 AS name,
        lpad((hash(id, 2) % 10000000000)::VARCHAR, 10, '0') AS account,
        'City ' || hash(id, 3) % 500 AS city,
        ((hash(id, 4) % 10000000 + $day * (id % 1000 < 8)::INT)::DECIMAL(12) * 0.01)::DECIMAL(12, 2)
            AS balance,
        DATE '2000-01-01' + (hash(id, 5) % 9000)::INT AS opened, hash(id, 6) % 10 > 0 AS is_active
    FROM range($rows + $day * $rows // 1000) AS ids(id)
    WHERE $day = 0 OR id % 1000 <> 500 ORDER BY hash(id)
"""


def scripted(name: str, snapshot: Path, folder: Path, at: str) -> tuple[float, ...]:
    return measure([sys.executable, HERE / "historize_contenders.py", name, snapshot, folder, at])


def write_feed(snapshot: Path, folder: Path) -> None:
    table = {"name": "history", "primaryKey": ["id"]}
    feed = {
        "id": "lake",
        "dataObjects": {
            "snapshot": {"type": "PARQUET", "path": str(snapshot)},
            "history": {"type": "DELTA", "path": "history", "table": table},
        },
        "actions": {"load": {"type": "HISTORIZE", "inputId": "snapshot", "outputId": "history"}},
    }
    (folder / "profiles").mkdir(exist_ok=True)
    (folder / "profiles" / "lake.json").write_text(json.dumps(feed))


def ours_alone(snapshot: Path, folder: Path, at: str) -> tuple[float, ...]:
    write_feed(snapshot, folder)
    return scripted("action", snapshot, folder, at)


def ours(snapshot: Path, folder: Path, at: str) -> tuple[float, ...]:
    """One `window-pipeline run`, which also starts Dagster."""
    write_feed(snapshot, folder)
    command = ["-m", "window_pipeline", "run", "lake", "--project", folder, "--now", at]
    return measure([sys.executable, *command])


def direct(snapshot: Path, folder: Path, at: str) -> tuple[float, ...]:
    return scripted("delta", snapshot, folder, at)


def tuned(snapshot: Path, folder: Path, at: str) -> tuple[float, ...]:
    return scripted("delta_tuned", snapshot, folder, at)


def dlt(snapshot: Path, folder: Path, at: str) -> tuple[float, ...]:
    return scripted("dlt_scd2", snapshot, folder, at)


def history_in(folder: Path) -> pa.Table:
    if (folder / "history").exists():
        return pa.table(DeltaTable(folder / "history").scan())
    with duckdb.connect(folder / "lake.duckdb") as db:
        return db.sql("SELECT * FROM bench.history").to_arrow_table()


def is_right(history: pa.Table, before: Path, after: Path) -> bool:
    """The first versions are one snapshot, the open ones the other, and the later its changes."""
    db = duckdb.connect()
    db.register("history", history)
    db.read_parquet(str(before)).create_view("a")
    db.read_parquet(str(after)).create_view("b")
    first = f"dl_ts_captured = '{TIMES[0]}'"
    digest = f"SELECT count(*), sum(hash({COLUMNS}))"
    pairs = {
        f"history WHERE {first}": "a",
        "history WHERE dl_ts_delimited > '9999-01-01'": "b",
        f"history WHERE NOT ({first})": "b ANTI JOIN a USING (id, balance)",
    }
    return all(
        db.sql(f"{digest} FROM {found}").fetchall() == db.sql(f"{digest} FROM {wanted}").fetchall()
        for found, wanted in pairs.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-direct", action="store_true", help="it takes a minute and 13 GB")
    options = parser.parse_args()
    contenders = {
        "HISTORIZE": ours_alone,
        "window-pipeline run": ours,
        "dlt scd2": dlt,
        "DuckDB, then merge": tuned,
    }
    if not options.no_direct:
        contenders["direct delta-rs merge"] = direct
    results: dict[str, list[tuple[float, ...]]] = {name: [] for name in contenders}
    with tempfile.TemporaryDirectory() as scratch:
        work, snapshots = Path(scratch, "work"), [Path(scratch, f"{n}.parquet") for n in (0, 1)]
        for day, snapshot in enumerate(snapshots):
            rows = duckdb.sql(SNAPSHOT, params={"rows": options.rows, "day": day})
            rows.write_parquet(str(snapshot))
        for name, contender in contenders.items():
            work.mkdir()
            contender(snapshots[0], work, TIMES[0])
            work.rename(Path(scratch, name))
        for number in range(options.runs):
            for name, contender in contenders.items():
                if number and contender is direct:
                    continue
                shutil.copytree(Path(scratch, name), work)
                if (work / ".state").exists():
                    count_as_original(work)
                results[name].append(contender(snapshots[1], work, TIMES[1]))
                if not is_right(history_in(work), *snapshots):
                    sys.exit(f"The history of {name} is wrong")
                shutil.rmtree(work)
    print(f"{options.rows:,} rows, 1% changed, median of {options.runs}")
    print_medians(results, "HISTORIZE")


if __name__ == "__main__":
    main()
