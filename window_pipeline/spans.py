"""Stored bytes that can be read in parts, wherever they are."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from window_pipeline.errors import PipelineError

Span = tuple[int, int]
"""From an offset up to, and without, another."""


class Spans(ABC):
    name: str
    """For messages."""
    size: int

    @abstractmethod
    def read(self, spans: Sequence[Span]) -> list[bytes]:
        """They are in ascending order."""


Source = Path | Spans


def spans_of(source: Source) -> Spans:
    return _InFile(source) if isinstance(source, Path) else source


def damaged(source: Source) -> PipelineError:
    name = source if isinstance(source, Path) else source.name
    return PipelineError(f"{name} is damaged or cannot be read. Restore it from a backup.")


@dataclass
class InMemory(Spans):
    name: str
    content: bytes

    def __post_init__(self) -> None:
        self.size = len(self.content)

    def read(self, spans: Sequence[Span]) -> list[bytes]:
        return [self.content[start:stop] for start, stop in spans]


class _InFile(Spans):
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        try:
            self.size = path.stat().st_size
        except OSError as error:
            raise damaged(self) from error

    def read(self, spans: Sequence[Span]) -> list[bytes]:
        try:
            descriptor = os.open(self.name, os.O_RDONLY)
            try:
                return [os.pread(descriptor, stop - start, start) for start, stop in spans]
            finally:
                os.close(descriptor)
        except OSError as error:
            raise damaged(self) from error
