"""What historize.py times: `NAME SNAPSHOT FOLDER TIME` loads one snapshot into FOLDER's history."""

from __future__ import annotations

import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

FOREVER = datetime(9999, 12, 31, tzinfo=UTC)


def action(snapshot: Path, folder: Path, at: datetime) -> None:
    """The project's feed, with the ledger. Like the other contenders, it has no orchestrator."""
    from window_pipeline.garbage import collect_seldom
    from window_pipeline.operations import windows
    from window_pipeline.operations.operator import Operator
    from window_pipeline.project.load import load_project
    from window_pipeline.runtime import run_until_idle
    from window_pipeline.runtime.pipeline import Pipeline
    from window_pipeline.windows.clock import Clock

    collect_seldom()
    pipeline, clock = Pipeline(load_project(folder)), Clock(at)
    operator = Operator(pipeline, clock, "bench")
    [window] = windows.run(operator, pipeline.project.profile("lake"), None)
    run_until_idle.finish(
        pipeline, clock, run_until_idle.DirectRunner(pipeline, clock, print), [window.id]
    )


def delta(snapshot: Path, folder: Path, at: datetime, *, is_tuned: bool = False) -> None:
    """The usual recipe: merge the snapshot, and each changed row once more under a null key."""
    import duckdb
    import pyarrow as pa
    import pyarrow.parquet as pq
    from deltalake import DeltaTable, write_deltalake

    rows, path = pq.ParquetFile(snapshot).read(), folder / "history"
    if not path.exists():
        for name, time in (("dl_ts_captured", at), ("dl_ts_delimited", FOREVER)):
            rows = rows.append_column(name, pa.repeat(time, len(rows)))
        write_deltalake(path, rows)
        return
    start, end, forever = (
        f"to_timestamp_micros({int(time.timestamp() * 1000)}000)"
        for time in (at, at - timedelta(milliseconds=1), FOREVER)
    )
    table, db, is_open = DeltaTable(path), duckdb.connect(), f"t.dl_ts_delimited = {forever}"
    differs = " OR ".join(f"(t.{name} IS DISTINCT FROM s.{name})" for name in rows.schema.names)
    db.register("s", rows)
    db.read_parquet(table.file_uris()).filter(f"dl_ts_delimited = '{FOREVER}'").create_view("t")
    staged = db.sql(
        "WITH d AS (SELECT t.id AS merge_key, s.* FROM s FULL JOIN t ON s.id = t.id "
        f"WHERE {differs}) FROM d WHERE merge_key NOT NULL "
        "UNION ALL SELECT * REPLACE (NULL AS merge_key) FROM d WHERE id NOT NULL"
        if is_tuned
        else "SELECT id AS merge_key, * FROM s UNION ALL "
        f"SELECT NULL, s.* FROM s JOIN t ON s.id = t.id WHERE {differs}"
    ).to_arrow_table()
    inserted = {name: f"s.{name}" for name in rows.schema.names}
    merge = table.merge(staged, f"t.id = s.merge_key AND {is_open}", "s", "t", streamed_exec=False)
    merge.when_matched_update({"dl_ts_delimited": end}, differs)
    merge.when_not_matched_insert(inserted | {"dl_ts_captured": start, "dl_ts_delimited": forever})
    if not is_tuned:
        merge.when_not_matched_by_source_update({"dl_ts_delimited": end}, is_open)
    merge.execute()


def delta_tuned(snapshot: Path, folder: Path, at: datetime) -> None:
    """DuckDB finds the differences, and only those are merged."""
    delta(snapshot, folder, at, is_tuned=True)


def dlt_scd2(snapshot: Path, folder: Path, at: datetime) -> None:
    """Into DuckDB, since dlt has no scd2 for Delta. For Arrow, the row's hash must be supplied."""
    os.environ |= {
        "RUNTIME__DLTHUB_TELEMETRY": "false",
        "DLT_DATA_DIR": str(folder / "dlt"),
        "RUNTIME__LOG_LEVEL": "ERROR",
    }
    import dlt
    import duckdb

    rows = duckdb.sql(
        "SELECT *, hash(s)::VARCHAR AS row_hash FROM read_parquet($path) AS s",
        params={"path": str(snapshot)},
    ).to_arrow_table()
    how = {
        "disposition": "merge",
        "strategy": "scd2",
        "row_version_column_name": "row_hash",
        "validity_column_names": ["dl_ts_captured", "dl_ts_delimited"],
        "active_record_timestamp": FOREVER,
        "boundary_timestamp": at,
    }
    destination = dlt.destinations.duckdb(str(folder / "lake.duckdb"))
    pipeline = dlt.pipeline("bench", destination=destination, dataset_name="bench")
    pipeline.run(dlt.resource([rows], name="history", write_disposition=how))


if __name__ == "__main__":
    name, snapshot, folder, at = sys.argv[1:]
    globals()[name](Path(snapshot), Path(folder), datetime.fromisoformat(at))
