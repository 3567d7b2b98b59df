"""The keys of a DATABASE integration, and their checks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import auto
from typing import Annotated, Self

from pydantic import Field, model_validator

from window_pipeline.channels.streams import RecordIntegration
from window_pipeline.config.action import Milliseconds
from window_pipeline.config.base import Choice, Finding, Invalid
from window_pipeline.config.data.database_addresses import address_fault, other_driver
from window_pipeline.config.environment import has_variable

_INSERT = re.compile(
    r"\s*insert\s+into\s+([^\s(]+)\s*\(([^)]*)\)\s*values\s*\(.*\)\s*", re.I | re.S
)


class UpsertStrategy(Choice):
    INSERT_ONLY = auto()
    UPSERT_ON_KEY = auto()
    REPLACE = auto()


def parameters_of(statement: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"(?<![:\w\\]):(\w+)(?!:)", statement)))


class DatabaseSettings(RecordIntegration):
    is_consumed = True

    url: str | None = None
    jdbc_url: str | None = None
    query_timeout_ms: Milliseconds = 30_000
    poll_query: str | None = None
    mark_processed_query: str | None = None
    poll_batch_size: Annotated[int, Field(ge=1, le=1_000_000)] = 10_000
    insert_statement: str | None = None
    upsert_strategy: UpsertStrategy = UpsertStrategy.INSERT_ONLY
    batch_write_size: Annotated[int, Field(ge=1)] = 1_000

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if (self.url is None) == (self.jdbc_url is None):
            raise Invalid("a database needs one address", "Give it either `url` or `jdbcUrl`")
        return self

    @property
    def insert_target(self) -> tuple[str, list[str]] | None:
        """The table and the columns as they were typed, if the statement is a plain insert."""
        found = _INSERT.fullmatch((self.insert_statement or "").strip().rstrip(";"))
        return (found[1], [column.strip() for column in found[2].split(",")]) if found else None

    def source_fault(self) -> str | None:
        is_whole = self.poll_query and self.mark_processed_query
        return None if is_whole else "Give it a `pollQuery` and a `markProcessedQuery`"

    def destination_fault(self) -> str | None:
        return None if self.insert_statement else "Give it an `insertStatement`"

    def check_written(self, names: Sequence[str]) -> Iterator[Finding]:
        known = [*names, "eventId", "windowId"]
        for name in parameters_of(self.insert_statement or ""):
            if name not in known:
                cause = f":{name} is not among the fields that the spec writes"
                yield Finding(("insertStatement",), cause, f"Use one of: {', '.join(known)}")

    def dialect_fault(self) -> Finding | None:
        key, address = ("url", self.url) if self.url else ("jdbcUrl", self.jdbc_url)
        if driver := other_driver(address or ""):
            remedy = f"Leave out +{driver}, to use PyMySQL"
            return Finding((key,), f"the driver {driver} is untested", remedy, is_warning=True)
        fault = address_fault(address or "")
        return Finding((key,), *fault) if fault else None

    def check(self) -> Iterator[Finding]:
        if fault := self.dialect_fault():
            yield fault
        if parameters_of(self.poll_query or ""):
            remedy = "Select the rows that are not marked yet; `pollBatchSize` limits them"
            yield Finding(("pollQuery",), "this query is given no parameters", remedy)
        if self.mark_processed_query and not parameters_of(self.mark_processed_query):
            remedy = "Name the polled row's key as a parameter: WHERE id = :id"
            yield Finding(
                ("markProcessedQuery",), "this would mark rows that were not read", remedy
            )
        upserts = self.upsert_strategy is not UpsertStrategy.INSERT_ONLY
        if upserts and not self.insert_target and not has_variable(self.insert_statement or ""):
            remedy = "Write `insertStatement` as INSERT INTO table (a, b) VALUES (:a, :b)"
            yield Finding(("upsertStrategy",), "an upsert is made from a plain insert", remedy)
