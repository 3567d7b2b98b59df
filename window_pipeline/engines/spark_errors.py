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
from window_pipeline.engines.scala.compiler import USERS_FILE, place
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


def our_error_in(text: str) -> PipelineError | None:
    """That which `on_an_executor` has packed."""
    if not (found := re.search(f"{_MARK}([0-9a-f]+)", text)):
        return None
    is_transient, message = json.loads(bytes.fromhex(found[1]))
    return TransientError(message) if is_transient else PipelineError(message)


def failed_at(trace: str) -> str:
    """The innermost line of users' Scala in a JVM's stack trace, or nothing."""
    for part in reversed(trace.split("Caused by: ")):
        if found := re.search(rf"\({USERS_FILE}\)", part):
            return " at line {1} of {0}".format(*place(found))
    return ""


def _explain(error: Exception) -> PipelineError:
    text = str(error)
    if ours := our_error_in(text):
        return ours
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
    # Users' functions run on the executors, long after their transformer has returned.
    trace = getattr(error, "_stackTrace", None) or text
    if where := failed_at(trace):
        kinds = re.findall(r"Caused by: (?:\w+\.)*(\w+)", trace) or [type(error).__name__]
        return PipelineError(f"The Scala failed{where}: {kinds[-1]}.{detail}")
    if type(error).__name__ == "PythonException" and (found := _python_failure(text)):
        where = f"at line {found[2]} of {found[1]}"
        return PipelineError(f"The Python failed {where}: {found[3]}.{detail}")
    return TransientError(
        f"Spark failed ({type(error).__name__}). Check the cluster, and its address.{detail}"
    )


def _python_failure(traceback: str) -> re.Match[str] | None:
    """The file, line and exception of the innermost frame that is in no library."""
    frame = r'File "((?:(?!-packages/|\.zip/|/lib/python)[^"])+)", line (\d+)'
    return re.search(rf"(?s).*{frame}.*?\n(?:\w+\.)*(\w+)", traceback)
