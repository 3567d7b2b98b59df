"""Connections: where data objects live. An integration's id may stand for one."""

from __future__ import annotations

from typing import ClassVar

from window_pipeline.config.base import Identifier
from window_pipeline.config.typed import Typed


class Connection(Typed):
    noun: ClassVar[str] = "connection"
    suffix: ClassVar[str] = "Connection"

    id: Identifier
