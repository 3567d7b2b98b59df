"""A notification, and the integrations that carry one.

The contract is here. `smtp.py` sends mail. Slack, Teams and PagerDuty build on `webhooks.py`.
"""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import auto

from window_pipeline.channels.base import Channel, IntegrationType
from window_pipeline.config.base import Choice

PROBE_SECONDS = 30.0


class Severity(Choice):
    INFO = auto()
    WARNING = auto()
    CRITICAL = auto()


@dataclass(frozen=True)
class Piece:
    text: str
    is_value: bool
    """A value came from outside, so no channel may read markup in it."""


@dataclass(frozen=True)
class Message:
    pieces: Sequence[Piece]
    severity: Severity
    variables: Mapping[str, str | int]
    """windowId, profileId, eventCount, status and timestamp."""
    action_id: str
    key: str
    """The same whenever this message is sent again."""
    at: datetime

    def text(self, escape: Callable[[str], str] = str) -> str:
        return "".join(escape(p.text) if p.is_value else p.text for p in self.pieces).strip()

    def headline(self, length: int) -> str:
        """The template's first line. A value cannot end it."""
        first = self.text(one_line).partition("\n")[0]
        return cut(one_line(first), length)

    @property
    def label(self) -> str:
        """Goes before the text where a channel has no severity of its own."""
        return "" if self.severity is Severity.INFO else f"[{self.severity}] "


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def json_bytes(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


class Messenger(Channel):
    @abstractmethod
    def preview(self, message: Message, recipient: str) -> bytes:
        """What `send` would send. It reads no secret."""

    @abstractmethod
    def send(self, message: Message, recipient: str, seconds: float) -> None:
        """Make one attempt. A failure leaves the messenger fit for the next recipient."""


class MessageIntegration(IntegrationType):
    @abstractmethod
    def recipient_fault(self, recipient: str) -> str | None:
        """What to change so that this recipient can be reached; None if it can."""

    def route_of(self, recipient: str) -> str:
        """Recipients with one route share one message."""
        return recipient
