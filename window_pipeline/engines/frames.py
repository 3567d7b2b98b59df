"""What an engine for data actions offers. The rows stay wherever that engine keeps them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import pyarrow as pa

T = TypeVar("T")

Part = Callable[[], Iterable[pa.RecordBatch]]
"""Reads one piece of a source. It is pickled, so that an executor can call it."""


class Frame(Protocol):
    @property
    def schema(self) -> pa.Schema: ...


@dataclass(frozen=True)
class Native:
    """How an engine reads a source by itself: with a connector, or with no `format` by a query."""

    address: str
    format: str | None = None
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    as_text: Sequence[str] = ()
    """The columns that the connector gives as text, which are then cast."""


@dataclass(frozen=True)
class Source:
    """Rows as they were at one moment. Every batch of every part has exactly this schema."""

    schema: pa.Schema
    parts: Sequence[Part] = ()
    native: Native | None = None


class Frames(ABC):
    """Column names match in any letter case, and time is UTC."""

    is_remote = False

    @abstractmethod
    def scan(self, source: Source) -> Frame: ...

    @abstractmethod
    def sql(self, query: str, views: Mapping[str, Frame]) -> Frame:
        """Run one query in Spark's dialect. It may be a user's, and sees `views` alone."""

    @abstractmethod
    def portable(self, query: str, views: Mapping[str, Frame]) -> Frame:
        """Run a query of ours that means the same to DuckDB and Spark, with no translation."""

    @abstractmethod
    def quoted(self, name: str) -> str:
        """A column's name, for a `portable` query."""

    @abstractmethod
    def literal(self, text: str) -> str:
        """A string, for a `portable` query."""

    @abstractmethod
    def keep(self, frame: Frame) -> Frame:
        """Compute the frame once, so that every later use sees the same rows."""

    @abstractmethod
    def collect(self, frame: Frame) -> pa.Table:
        """Bring a small result, such as an aggregate, to this process."""

    @abstractmethod
    def drain(self, frame: Frame, sink: Callable[[pa.RecordBatchReader], T]) -> T:
        """Call `sink` with all rows, where they are: it and its answer are pickled.

        An engine that loses a worker calls it again, so it must be idempotent.
        """

    @abstractmethod
    def to_python(self, frame: Frame) -> Any:
        """The frame as a Python transformer gets it."""

    @abstractmethod
    def from_python(self, value: Any, like: Sequence[pa.Schema]) -> Frame:
        """A transformer's result. A column keeps its type in `like` if its values still fit."""

    def each(self, work: Callable[[Any], T], items: Sequence[Any], batch_size: int) -> list[T]:
        """Call `work` for each item, on executors if there are any."""
        return [work(item) for item in items]

    def has_driver(self, name: str) -> bool:
        """Whether it has this JDBC driver."""
        return False

    def close(self) -> None:
        return
