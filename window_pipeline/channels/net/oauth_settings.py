"""Where an integration gets its OAuth2 tokens. Importing this loads no client."""

from __future__ import annotations

from window_pipeline.channels.net.urls import Endpoint
from window_pipeline.config.base import Model


class OAuth2Config(Model):
    token_endpoint: Endpoint
    scope: str | None = None
