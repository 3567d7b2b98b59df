"""REST_API: an HTTP service, and how to log in to it."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.calls import Callee
from window_pipeline.channels.streams.rest_settings import RestApiSettings


class RestApi(RestApiSettings):
    def open(self, root: Path) -> Callee:
        from window_pipeline.channels.streams.rest_records import RestChannel

        return RestChannel(self, root)
