"""A failed query as a message that quotes no record."""

from __future__ import annotations

import os
import re

from window_pipeline.errors import DEBUG_VARIABLE, PipelineError, TransientError

OUR_MARK = "window-pipeline: "
"""Starts the text of an error that a translated query raises on purpose."""

HIDDEN_MESSAGE = "Its message may hold a sensitive value; --debug shows it."

# These arise before any row is read, so they hold only names and the query's own text.
_ABOUT_THE_QUERY = ("Binder", "Catalog", "Parser", "Not implemented")
_ABOUT_A_VALUE = {
    "Conversion": "a value cannot be cast to that type. Use try_cast, or filter it out",
    "Out of Range": "a number is too large for its type. Cast it to a wider one first",
    "Invalid Input": "a function was given a value that it cannot take. Filter it out",
}


class QueryError(PipelineError):
    """A query or expression is wrong, or cannot be run on the rows that it was given.

    `cause` has no final stop. `remedy` is printed after it as it is, and is empty where the cause
    is an engine's own text.
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}" if self.remedy else self.cause


def explain_duckdb(error: Exception) -> PipelineError:
    text = str(error)
    if os.environ.get(DEBUG_VARIABLE):
        return QueryError(text)
    kind, _, detail = text.partition(" Error: ")
    if kind in _ABOUT_THE_QUERY:
        return QueryError(" ".join(re.split(r"\n\s*\n|\n\tCandidate", detail)[0].split()))
    if kind == "Invalid Input" and detail.startswith(OUR_MARK):
        return QueryError(detail.removeprefix(OUR_MARK).partition("\n")[0])
    if kind in _ABOUT_A_VALUE:
        return QueryError(f"The query failed: {_ABOUT_A_VALUE[kind]}", "--debug shows the value.")
    if kind in ("IO", "Out of Memory") or getattr(error, "errno", None):
        return TransientError("The query ran out of memory or disk. Check the disk's free space.")
    return QueryError(f"The query failed ({type(error).__name__})", "--debug tells more.")
