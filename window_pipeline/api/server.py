"""Puts the API on a socket."""

from __future__ import annotations

import socket
from collections.abc import Callable

import uvicorn

from window_pipeline.api.app import create_app
from window_pipeline.api.service import Service
from window_pipeline.api.token import api_token
from window_pipeline.config.project import Project
from window_pipeline.errors import UsageError
from window_pipeline.windows.clock import Clock


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Pick another port."
        ) from None


def prepare(
    project: Project, host: str, port: int, *, runs_work: bool
) -> tuple[Callable[[], None], str]:
    """Take the port. Return the call that serves for ever, and a line that tells people of it."""
    token, token_place = api_token(project)
    app, listener = (
        create_app(Service(project.root, runs_work=runs_work), token, Clock()),
        listen(host, port),
    )
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    address = f"http://{host}:{listener.getsockname()[1]}"
    return lambda: server.run(
        [listener]
    ), f"The API is at {address}. Its token is in {token_place}."
