"""Queries in Spark's dialect, their inputs, and what a real Spark gives for them.

Run as a module, it asks a local Spark and writes the answers anew.
"""

import json
import os
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

from window_pipeline.engines.dialect.values import plain

ANSWERS = Path(__file__).with_name("spark_sql.json")
FAILS = "fails"


def _decimals(precision, scale, *values):
    return pa.array([value and Decimal(value) for value in values], pa.decimal128(precision, scale))


TABLES = {
    "t": pa.table(
        {
            "id": pa.array([1, 2, 3, 4], pa.int64()),
            "n": pa.array([7, -5, 2, None], pa.int32()),
            "amount": _decimals(18, 2, "10.05", "-0.25", "1234567.99", None),
            "big": _decimals(38, 2, "123456789012345.67", "-1.00", "2.00", None),
            "ratio": [1.005, -2.5, 0.125, None],
            "name": ["ann lee", " Straße_9\u00a0 ", "", None],
            "code": ["12", " 1.9 ", "x", None],
            "flag": [True, False, True, None],
            "day": [date(2026, 1, 31), date(2024, 2, 29), date(2027, 1, 3), None],
            "at": pa.array(
                [
                    datetime(2026, 3, 8, 7, 30, 5, 120000, UTC),
                    datetime(1999, 12, 31, 23, 59, 59, 0, UTC),
                    datetime(2026, 7, 1, 0, 0, 0, 1, UTC),
                    None,
                ],
                pa.timestamp("us", "UTC"),
            ),
            "tags": [["b", "a"], ["c", None], ["a"], None],
            "address": [{"city": "Oslo"}, {"city": None}, {"city": "Rome"}, None],
        }
    ),
    "u": pa.table({"payeeId": pa.array([1, 1, 9], pa.int32()), "label": ["one", "uno", "nine"]}),
}


def queries():
    lines = Path(__file__).with_name("spark_sql.txt").read_text().splitlines()
    return [
        line if line.startswith(("select", "(select", "with")) else f"select id, {line} as x from t"
        for line in lines
        if not line.startswith("#")
    ]


def _type_name(kind):
    kind = plain(kind)
    if pa.types.is_list(kind):
        return f"array<{_type_name(kind.value_type)}>"
    return "struct" if pa.types.is_struct(kind) else str(kind)


def outline(table):
    """Names, types and rows in any order, as JSON values."""
    columns = [f"{field.name}: {_type_name(field.type)}" for field in table.schema]
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return [columns, sorted(json.dumps(row, default=str) for row in rows)]


def main():
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.codegen.wholeStage": "false",
        "spark.ui.enabled": "false",
    }
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    for name, table in TABLES.items():
        spark.createDataFrame(table).createOrReplaceTempView(name)
    lines = []
    for query in queries():
        try:
            answer = outline(spark.sql(query).toArrow())
        except (PySparkException, Py4JJavaError):
            answer = FAILS
        lines.append(f"{json.dumps(query)}: {json.dumps(answer)}")
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
