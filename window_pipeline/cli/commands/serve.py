"""Commands that keep running."""

from __future__ import annotations

import signal
import subprocess
import threading
from pathlib import Path
from typing import Annotated

import typer

from window_pipeline.cli.options import ProjectDir, load
from window_pipeline.cli.output import say
from window_pipeline.orchestration.instance_home import dev_command

Host = Annotated[str, typer.Option(help="The address to listen on. The UI has no login.")]


def dev(
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65534, help="The UI's port.")] = 3000,
    api_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: the UI's port plus one.")
    ] = None,
    project: ProjectDir = None,
) -> None:
    """Run the Dagster UI, the daemon that opens and closes windows on time, and the API."""
    from window_pipeline.api import server
    from window_pipeline.runtime.pipeline import Pipeline

    loaded = Pipeline(load(project)).project
    server.listen(host, port).close()
    api, about_api = server.prepare(
        loaded, host, port + 1 if api_port is None else api_port, runs_work=False
    )
    threading.Thread(target=api, daemon=True).start()
    say(about_api)
    command, environment, folder = dev_command(loaded, host, port)
    say(f"The Dagster UI is starting at http://{host}:{port}. Ctrl-C stops it.")
    raise typer.Exit(_supervise(command, environment, folder))


def serve(
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The API's port.")] = 3001,
    project: ProjectDir = None,
) -> None:
    """Run the HTTP API alone. It runs what requests ask for, but keeps no time: `tick` does."""
    from window_pipeline.api import server
    from window_pipeline.runtime.pipeline import Pipeline

    api, about_api = server.prepare(Pipeline(load(project)).project, host, port, runs_work=True)
    say(about_api)
    api()


def _supervise(command: list[str], environment: dict[str, str], folder: Path) -> int:
    # A shell ignores SIGINT for a background job, and Dagster would then ignore SIGTERM too.
    # A handler of ours is reset to the default in the child.
    signal.signal(signal.SIGINT, lambda *_: None)
    with subprocess.Popen(command, env=environment, cwd=folder) as dagster:
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, lambda *_: dagster.terminate())
        return dagster.wait()
