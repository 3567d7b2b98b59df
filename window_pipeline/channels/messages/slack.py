"""SLACK: incoming webhooks."""

from __future__ import annotations

from html import escape

from window_pipeline.channels.messages import Message, cut, json_bytes
from window_pipeline.channels.messages.webhooks import HookIntegration

MAX_TEXT = 40_000

_REMEDIES = {
    b"channel_not_found": "The webhook's channel is gone; make a new webhook",
    b"channel_is_archived": "The webhook's channel is archived; restore it, or make a new webhook",
    b"action_prohibited": "A Slack administrator has barred this webhook from its channel",
}


class Slack(HookIntegration):
    def payload(self, message: Message, secret: str) -> bytes:
        # Slack reads mentions and links between < and >.
        text = message.label + message.text(lambda value: escape(value, quote=False))
        return json_bytes({"text": cut(text, MAX_TEXT)})

    def remedy(self, answer: bytes) -> str:
        return _REMEDIES.get(answer.strip()) or super().remedy(answer)
