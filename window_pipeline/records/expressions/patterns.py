"""`matches`: Java's regular expressions, as far as the engine runs them alike."""

from __future__ import annotations

from functools import lru_cache

from window_pipeline.config.base import Invalid
from window_pipeline.config.java_syntax import check_classes
from window_pipeline.records.expressions.errors import Refusal
from window_pipeline.records.expressions.values import Kind, Value


def matches(text: Value, pattern: Value) -> Value:
    text.require(Kind.TEXT, "matches")
    try:
        check_classes(pattern.written_text("a pattern"), allow_posix=False)
    except Invalid as error:
        raise Refusal(error.finding.cause, error.finding.remedy) from None
    if fault := _engine_objection(pattern.sql):
        raise Refusal(
            f"the pattern cannot be run ({fault})",
            "Correct it, and do without look-around, back-references and possessive quantifiers",
        )
    return Value(f"regexp_full_match({text.sql}, {pattern.sql})", Kind.BOOLEAN)


@lru_cache(maxsize=256)
def _engine_objection(pattern_sql: str) -> str | None:
    # Only the engine knows what it runs, and only an expression with a pattern pays for loading it.
    import duckdb

    with duckdb.connect(config={"threads": 1, "enable_external_access": False}) as database:
        try:
            database.execute(f"SELECT regexp_full_match('', {pattern_sql})").fetchall()
        except duckdb.Error as error:
            return str(error).splitlines()[0].partition("Error: ")[2]
    return None
