"""The payments job in other tools: `NAME SOURCE OUT`. Each does what best_script.py does."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

TRACE_PREFIX = "  012345678"
ROUTING = "[0-9]{9}"
AMOUNT = r"[0-9]{1,8}(\.[0-9]{1,2})?"
WEIGHTS = (3, 7, 1) * 3


def dlt_merge(source: Path, out: Path) -> dict[str, int]:
    """Arrow tables, merged into DuckDB by key. The checks and the entries are SQL."""
    os.environ |= {
        "RUNTIME__DLTHUB_TELEMETRY": "false",
        "DLT_DATA_DIR": str(out / "dlt"),
        "RUNTIME__LOG_LEVEL": "ERROR",
    }
    import dlt
    import duckdb
    import pyarrow as pa
    from pyarrow import csv

    checksum = " + ".join(f"digits // {10 ** (8 - n)} % 10 * {w}" for n, w in enumerate(WEIGHTS))
    checks = f"""
        SELECT payment_id, upper(trim(name)) AS name, routing_number, account_number, line, file,
            (try_cast(amount AS DECIMAL(12, 2)) * 100)::BIGINT AS cents,
            try_cast(effective_date AS DATE) AS day,
            CASE WHEN NOT regexp_full_match(routing_number, '{ROUTING}') OR ({checksum}) % 10 <> 0
                    THEN 'routing_number'
                WHEN NOT regexp_full_match(amount, '{AMOUNT}') OR cents <= 0 THEN 'amount'
                WHEN day IS NULL THEN 'effective_date' END AS reason
        FROM (SELECT *, try_cast(routing_number AS INTEGER) AS digits FROM records)
        """
    names = ("payment_id", "name", "routing_number", "account_number", "amount", "effective_date")
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    db, valid, rejects = duckdb.connect(), [], []

    def payments():
        for path in sorted(source.glob("*.csv")):
            records = csv.read_csv(path, convert_options=as_text)
            records = records.append_column("line", pa.arange(2, len(records) + 2))
            db.register(
                "records", records.append_column("file", pa.repeat(path.name, len(records)))
            )
            checked = db.sql(checks).to_arrow_table()
            rejects.append(checked.select(["file", "line", "reason"]).drop_null())
            good = checked.filter(checked["reason"].is_null()).drop_columns("reason")
            valid.append(len(good))
            yield good

    lake = str(out / "lake.duckdb")
    pipeline = dlt.pipeline("bench", destination=dlt.destinations.duckdb(lake), dataset_name="pay")
    events = dlt.resource(payments(), name="events", primary_key="payment_id")
    pipeline.run(events, write_disposition="merge", loader_file_format="parquet")
    csv.write_csv(rejected := pa.concat_tables(rejects), out / "rejects.csv")
    entries = f"""
        SELECT '622' || routing_number || rpad(account_number, 17, ' ')
            || lpad(cents::VARCHAR, 10, '0') || rpad(payment_id, 15, ' ') || rpad(name, 22, ' ')
            || '{TRACE_PREFIX}' || lpad(((rowid + 1) % 10000000)::VARCHAR, 7, '0')
        FROM pay.events
        """
    with duckdb.connect(lake) as stored:
        stored.sql(entries).write_csv(str(out / "entries.txt"), header=False, quotechar="")
        sums = "SELECT count(*), sum(cents), sum(routing_number[:8]::BIGINT) FROM pay.events"
        accepted, cents, banks = stored.sql(sums).fetchall()[0]
    return _totals(accepted, len(rejected), sum(valid) - accepted, cents, banks)


def pandas(source: Path, out: Path) -> dict[str, int]:
    import pandas as pd

    def read(path: Path) -> pd.DataFrame:
        rows = pd.read_csv(path, dtype=str, keep_default_na=False)
        return rows.assign(line=rows.index + 2, file=path.name)

    rows = pd.concat(map(read, sorted(source.glob("*.csv"))), ignore_index=True)
    rows["name"] = rows["name"].str.strip().str.upper()
    is_routing = rows["routing_number"].str.fullmatch(ROUTING)
    digits = rows["routing_number"].where(is_routing, "1").astype("int64[pyarrow]").to_numpy()
    checksum = sum(digits // 10 ** (8 - n) % 10 * weight for n, weight in enumerate(WEIGHTS))
    amounts = rows["amount"].where(rows["amount"].str.fullmatch(AMOUNT), "0")
    rows["cents"] = (amounts.astype("float64[pyarrow]") * 100).round().astype("int64")
    rows["day"] = pd.to_datetime(rows["effective_date"], format="%Y-%m-%d", errors="coerce")
    rows["reason"] = None
    rows.loc[rows["day"].isna(), "reason"] = "effective_date"
    rows.loc[rows["cents"] <= 0, "reason"] = "amount"
    rows.loc[checksum % 10 != 0, "reason"] = "routing_number"
    is_valid = rows["reason"].isna()
    rows.loc[~is_valid, ["file", "line", "reason"]].to_csv(out / "rejects.csv", index=False)
    valid = rows[is_valid].drop(columns=["reason", "amount", "effective_date"])
    events = valid.drop_duplicates("payment_id").reset_index(drop=True)
    events.to_parquet(out / "events.parquet")

    def number(values: pd.Series, width: int) -> pd.Series:
        return values.astype("int64[pyarrow]").astype("string[pyarrow]").str.rjust(width, "0")

    entries = (
        "622"
        + events["routing_number"]
        + events["account_number"].str.ljust(17)
        + number(events["cents"], 10)
        + events["payment_id"].str.ljust(15)
        + events["name"].str[:22].str.ljust(22)
        + TRACE_PREFIX
        + number(pd.Series(events.index + 1) % 10**7, 7)
    )
    (out / "entries.txt").write_text("\n".join(entries.tolist()) + "\n")
    banks = events["routing_number"].str[:8].astype("int64[pyarrow]").sum()
    counts = len(events), len(rows) - len(valid), len(valid) - len(events)
    return _totals(*counts, events["cents"].sum(), banks)


def _totals(
    accepted: int, rejected: int, duplicates: int, cents: int, banks: int
) -> dict[str, int]:
    counts = {"accepted": accepted, "rejected": rejected, "duplicates": duplicates}
    return counts | {"total_cents": int(cents), "entry_hash": int(banks) % 10**10}


if __name__ == "__main__":
    name, source, out = sys.argv[1:]
    Path(out, "totals.json").write_text(json.dumps(globals()[name](Path(source), Path(out))))
