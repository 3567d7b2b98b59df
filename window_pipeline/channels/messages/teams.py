"""MS_TEAMS: a Workflows webhook, which takes an Adaptive Card."""

from __future__ import annotations

import re

from window_pipeline.channels.messages import Message, Severity, cut, json_bytes
from window_pipeline.channels.messages.webhooks import HookIntegration

MAX_BYTES = 24_000
"""Teams refuses a message of about 28 KB."""

_COLORS = {Severity.INFO: "default", Severity.WARNING: "warning", Severity.CRITICAL: "attention"}
# A card expands {{DATE(...)}} and {{TIME(...)}}, unless the braces are in separate runs.
_INSIDE_FUNCTION = re.compile(r"(?<=\{)(?=\{(?:DATE|TIME))", re.IGNORECASE)


class Teams(HookIntegration):
    def payload(self, message: Message, secret: str) -> bytes:
        text = cut(message.label + message.text(), MAX_BYTES)
        while len(body := _card(text, message.severity)) > MAX_BYTES:
            text = cut(text, len(text) * 9 // 10)
        return body


def _card(text: str, severity: Severity) -> bytes:
    first, *others = filter(str.strip, text.splitlines())
    blocks = [_line(first, weight="bolder", color=_COLORS[severity]), *map(_line, others)]
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "content": {"type": "AdaptiveCard", "version": "1.4", "body": blocks},
    }
    return json_bytes({"type": "message", "attachments": [attachment]})


def _line(text: str, **style: str) -> dict[str, object]:
    """A TextRun is plain text, whereas a TextBlock would read Markdown links in a value."""
    runs = [{"type": "TextRun", "text": run, **style} for run in _INSIDE_FUNCTION.split(text)]
    return {"type": "RichTextBlock", "inlines": runs}
