"""SMTP: mail through a server. Importing this loads no client."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.messages import Messenger
from window_pipeline.channels.messages.smtp_settings import SmtpSettings


class Smtp(SmtpSettings):
    def open(self, root: Path) -> Messenger:
        from window_pipeline.channels.messages.smtp_client import Mailer

        return Mailer(self, root)
