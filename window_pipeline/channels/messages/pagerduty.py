"""PAGERDUTY: alerts through the Events API, version 2."""

from __future__ import annotations

import re
from collections.abc import Iterator

from window_pipeline.channels.messages import Message, cut, json_bytes
from window_pipeline.channels.messages.webhooks import HookIntegration
from window_pipeline.channels.net.urls import Endpoint, warn_if_unencrypted
from window_pipeline.config.base import Finding

MAX_SUMMARY = 1024
MAX_TEXT = 50_000
"""Keeps a request under 512 KB, however its characters are escaped."""


class PagerDuty(HookIntegration):
    endpoint: Endpoint = "https://events.pagerduty.com/v2/enqueue"

    def check(self) -> Iterator[Finding]:
        yield from super().check()
        yield from warn_if_unencrypted(self.endpoint, "endpoint")

    def url(self, secret: str) -> str:
        return self.endpoint

    def secret_fault(self, secret: str) -> str | None:
        return None if re.fullmatch(r"[\w-]+", secret) else "Store the routing key alone in it"

    def remedy(self, answer: bytes) -> str:
        return "Check that the credential is the routing key of an Events API v2 integration"

    def payload(self, message: Message, secret: str) -> bytes:
        variables = message.variables
        details = {
            "summary": message.headline(MAX_SUMMARY) or message.action_id,
            "source": variables["profileId"],
            "severity": message.severity.lower(),
            "timestamp": variables["timestamp"],
            "custom_details": {"text": cut(message.text(), MAX_TEXT), **variables},
        }
        # The longest ids that are valid make this 255 characters, which is PagerDuty's limit.
        key = f"{variables['windowId']}/{message.action_id}/{message.key}"
        return json_bytes(
            {"routing_key": secret, "event_action": "trigger", "dedup_key": key, "payload": details}
        )
