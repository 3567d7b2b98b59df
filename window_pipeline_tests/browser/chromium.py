"""Debian's Chromium under Playwright. It reaches one server, on 127.0.0.1."""

import re
from contextlib import contextmanager

from window_pipeline_tests.browser.dev import PATIENCE_SECONDS
from window_pipeline_tests.servers.programs import library, program

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    # Requests of the browser's own are not a page's, so no route sees them.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


@contextmanager
def browser():
    path, api = program("chromium"), library("playwright.sync_api")
    api.expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


@contextmanager
def page_of(chromium, url, *other_urls, **options):
    size = {"width": 1500, "height": 950}
    with chromium.new_context(
        base_url=url, viewport=size, reduced_motion="reduce", **options
    ) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        # A function would be asked about every request, and so stall the page while a test waits.
        ours = "|".join(map(re.escape, (url, *other_urls)))
        context.route(re.compile(f"^(?!(?:{ours})/)"), lambda route: route.abort())
        yield context.new_page()
