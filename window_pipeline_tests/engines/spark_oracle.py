"""What a real Spark answers, kept on disk so that it is asked once, and how ours compares."""

import json
import math
import os
import re
import time
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from functools import cached_property

import pyarrow as pa

from window_pipeline.engines.dialect.support import check_supported
from window_pipeline.engines.dialect.values import plain
from window_pipeline.engines.query_errors import QueryError
from window_pipeline_tests.engines.spark_cases import FAILS

BEYOND = "beyond the year 9999"
_BATCH = 100
_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
}


class Verdict(StrEnum):
    SAME = "Spark's answer"
    LAST_DIGITS = "Spark's answer, but for a float's last digits"
    BOTH_FAIL = "fails, as on Spark"
    REFUSED = "refused by validate"
    STOPPED = "stopped at a value, naming the Spark engine"
    FAILS = "fails, but not on Spark"
    DIFFERENT = "another answer"


WRONG = (Verdict.FAILS, Verdict.DIFFERENT)


def our_answer(frames, query, views):
    """An answer, or the verdict if Spark's is not needed for one."""
    schemas = {name: table.schema for name, table in views.items()}
    try:
        table = frames.sql(query, views)
    except QueryError as error:
        if "Spark engine" not in str(error):
            return FAILS
        try:
            check_supported(query, schemas)
        except QueryError:
            return Verdict.REFUSED
        return Verdict.STOPPED
    try:
        return _answer(table.schema, zip(*(c.to_pylist() for c in table.columns), strict=True))
    except (OverflowError, ValueError):
        return BEYOND


def verdict(ours, sparks):
    if isinstance(ours, Verdict):
        return Verdict.BOTH_FAIL if (ours, sparks) == (Verdict.STOPPED, FAILS) else ours
    if ours == FAILS:
        return Verdict.BOTH_FAIL if sparks in (FAILS, BEYOND) else Verdict.FAILS
    if json.dumps(ours) == json.dumps(sparks):
        return Verdict.SAME
    return Verdict.LAST_DIGITS if _is_close(ours, sparks) else Verdict.DIFFERENT


def _is_close(a, b):
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-14)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_is_close, a, b))
    return a == b


def _answer(schema, rows):
    """The columns' types, and the rows in any order, as JSON values."""
    kinds = [field.type for field in schema]
    cells = [[_cell(*pair) for pair in zip(row, kinds, strict=True)] for row in rows]
    return [[_type_name(kind) for kind in kinds], sorted(cells, key=json.dumps)]


def _type_name(kind):
    kind = plain(kind)
    if pa.types.is_map(kind):
        return f"map<{_type_name(kind.key_type)}, {_type_name(kind.item_type)}>"
    if pa.types.is_list(kind):
        return f"array<{_type_name(kind.value_type)}>"
    if pa.types.is_struct(kind):
        return f"struct<{', '.join(f'{f.name}: {_type_name(f.type)}' for f in kind)}>"
    # DuckDB has no column without a type.
    return "int32" if pa.types.is_null(kind) else str(kind)


def _cell(value, kind):
    if value is None or isinstance(value, bool | int | str):
        return value
    if pa.types.is_map(kind):
        pairs = dict(value).items()
        entries = [[_cell(k, kind.key_type), _cell(v, kind.item_type)] for k, v in pairs]
        return sorted(entries, key=json.dumps)
    if pa.types.is_struct(kind):
        parts = value.values() if isinstance(value, dict) else value
        return [_cell(part, field.type) for part, field in zip(parts, kind, strict=True)]
    if isinstance(value, list):
        return [_cell(element, kind.value_type) for element in value]
    if isinstance(value, float):
        # SQL has no way to tell 0.0 from -0.0, other than as text.
        return value + 0.0 if math.isfinite(value) else str(value)
    if isinstance(value, bytes | bytearray):
        return value.hex()
    if isinstance(value, Decimal):
        return f"{value:.{kind.scale}f}"
    return str(value.replace(tzinfo=None) if isinstance(value, datetime) else value)


class Oracle:
    """Spark is started only for what `cache`, a file of JSON lines, lacks."""

    def __init__(self, cache, views):
        self._cache, self._views = cache, views
        lines = cache.read_text().splitlines() if cache.exists() else []
        self.answers = dict(map(json.loads, lines))

    def examples(self):
        """The queries of `DESCRIBE FUNCTION EXTENDED`, for every built-in function."""
        if "examples" not in self.answers:
            registry = self._spark._jsparkSession.sessionState().functionRegistry()
            names, found = registry.listFunction().iterator(), []
            while names.hasNext():
                text = registry.lookupFunction(names.next()).get().getExamples()
                found += re.findall(r"(?ims)^\s*> (SELECT.*?);\s*$", text)
            self._keep("examples", sorted(set(found)))
        return self.answers["examples"]

    def query(self, text):
        if text not in self.answers:
            self._keep(text, self._ask(text))
        return self.answers[text]

    def learn(self, expressions, *, together):
        """Ask about expressions over the view `t`. `together`: few of them will fail."""
        unknown = [one for one in expressions if one not in self.answers]
        size = _BATCH if together else 1
        for start in range(0, len(unknown), size):
            self._learn(unknown[start : start + size])

    def _learn(self, expressions):
        columns = ", ".join(f"{one} AS x{n}" for n, one in enumerate(expressions))
        answer = self._ask(f"SELECT {columns} FROM t")
        if isinstance(answer, list):
            for one, kind, cell in zip(expressions, answer[0], answer[1][0], strict=True):
                self._keep(one, [[kind], [[cell]]])
        elif len(expressions) == 1:
            self._keep(expressions[0], answer)
        else:
            size = math.ceil(len(expressions) / 5)
            for start in range(0, len(expressions), size):
                self._learn(expressions[start : start + size])

    def _ask(self, text):
        from py4j.protocol import Py4JJavaError
        from pyspark.errors import PySparkException
        from pyspark.sql.pandas.types import to_arrow_schema

        try:
            frame = self._spark.sql(text)
            frame = frame.toDF(*(f"x{n}" for n in range(len(frame.columns))))
            return _answer(to_arrow_schema(frame.schema, timezone="UTC"), frame.collect())
        except (PySparkException, Py4JJavaError):
            return FAILS
        except (OverflowError, ValueError):
            return BEYOND
        except TypeError:
            return "of a type that Arrow lacks"

    def _keep(self, key, answer):
        self.answers[key] = answer
        self._cache.parent.mkdir(parents=True, exist_ok=True)
        with self._cache.open("a") as file:
            file.write(json.dumps([key, answer]) + "\n")

    @cached_property
    def _spark(self):
        import logging

        from pyspark.sql import SparkSession
        from pyspark.sql.pandas.types import from_arrow_schema

        # PySpark gives timestamps in this process's zone.
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", TZ="UTC")
        time.tzset()
        logging.disable(logging.ERROR)
        spark = SparkSession.builder.master("local[1]").config(map=_SETTINGS).getOrCreate()
        spark.sparkContext.setLogLevel("OFF")
        for name, table in self._views.items():
            schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
            spark.createDataFrame(table, schema).createOrReplaceTempView(name)
        return spark
