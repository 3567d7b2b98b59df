"""Spark's failures as ours. Its own messages quote rows, and come wrapped in stack traces."""

from __future__ import annotations

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.logger import PySparkLogger

from window_pipeline.engines.query_errors import QueryError
from window_pipeline.errors import DEBUG_VARIABLE, PipelineError, TransientError, explained

_MARK = "window-pipeline-error:"
_ABOUT_THE_QUERY = ("AnalysisException", "ParseException")
# Conditions of class 22 in SQL's standard: a value is at fault, so another try would fail too.
_ABOUT_A_VALUE = re.compile(r"\[([A-Z_.]+)\][^\n]*SQLSTATE: (?:22|P0001)")


def silence() -> None:
    """PySpark logs each failure by itself, with the value at fault."""
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)


@contextmanager
def on_an_executor() -> Iterator[None]:
    """Lets an error of ours cross the JVM, which passes on nothing but text."""
    try:
        yield
    except Exception as error:
        ours = explained(error)
        packed = json.dumps([isinstance(ours, TransientError), str(ours)]).encode().hex()
        raise RuntimeError(_MARK + packed) from None


@contextmanager
def on_the_driver() -> Iterator[None]:
    try:
        yield
    except PipelineError:
        raise
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j", "grpc")):
            raise
        raise _explain(error) from None


def _explain(error: Exception) -> PipelineError:
    text = str(error)
    if found := re.search(f"{_MARK}([0-9a-f]+)", text):
        is_transient, message = json.loads(bytes.fromhex(found[1]))
        return TransientError(message) if is_transient else PipelineError(message)
    detail = f" {text}" if os.environ.get(DEBUG_VARIABLE) else " --debug tells more."
    if any(kind.__name__ in _ABOUT_THE_QUERY for kind in type(error).__mro__):
        return QueryError(text.strip().partition(" SQLSTATE")[0].partition("\n")[0])
    if found := _ABOUT_A_VALUE.search(text):
        return QueryError(f"The query failed on a value ({found[1]})", f"Filter it out.{detail}")
    if re.search(r"No module named .?window_pipeline|PYTHON_VERSION_MISMATCH", text):
        return PipelineError(
            "Spark's executors cannot run our code. Give them this version of Python and of "
            "window-pipeline, and name that Python in PYSPARK_PYTHON."
        )
    return TransientError(
        f"Spark failed ({type(error).__name__}). Check the cluster, and its address.{detail}"
    )
