"""Where the review page is, for links to it."""

from __future__ import annotations

import os
from urllib.parse import quote

from window_pipeline.config.settings import Settings

PAGE_PATH = "/review"
URL_VARIABLE = "WINDOW_PIPELINE_REVIEW_URL"
"""`dev` sets it for Dagster's processes."""


def review_link(settings: Settings, delivery_id: str | None = None) -> str | None:
    """None if nothing says where the server is."""
    server = settings.review_url or os.environ.get(URL_VARIABLE)
    if not server:
        return None
    return server + PAGE_PATH + (f"/files/{quote(delivery_id, safe='')}" if delivery_id else "")
