"""Puts the API on a socket."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable
from typing import NamedTuple

import uvicorn

from window_pipeline.api.app import create_app
from window_pipeline.api.service import Service
from window_pipeline.api.token import api_token
from window_pipeline.config.project import Project
from window_pipeline.errors import UsageError
from window_pipeline.runtime.review_link import PAGE_PATH, URL_VARIABLE
from window_pipeline.windows.clock import Clock


class Prepared(NamedTuple):
    serve: Callable[[], None]
    """It never returns."""
    about: str


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Pick another port."
        ) from None


def prepare(project: Project, host: str, port: int, *, runs_work: bool) -> Prepared:
    """Take the port."""
    token, token_place = api_token(project)
    app, listener = (
        create_app(Service(project.root, runs_work=runs_work), token, Clock()),
        listen(host, port),
    )
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    about = (
        f"The API is at {address}. Its token is in {token_place}.\n"
        f"The review page is at {project.settings.review_url or address}{PAGE_PATH}/"
    )
    # Dagster's processes, and the messages of this one, link to the page.
    os.environ[URL_VARIABLE] = address
    return Prepared(lambda: server.run([listener]), about)
