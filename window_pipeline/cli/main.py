"""The commands, and what becomes of an error. A command imports heavy libraries when it runs."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from window_pipeline.cli import examples
from window_pipeline.cli.commands import (
    answers,
    attention,
    authoring,
    bank_books,
    cancel,
    infer,
    init,
    maintain,
    move_state,
    operate,
    proof,
    review,
    run,
    safeguards,
    schemas,
    serve,
    show,
    status,
    users,
)
from window_pipeline.cli.output import warn
from window_pipeline.errors import DEBUG_VARIABLE, UsageError, explained
from window_pipeline.garbage import collect_seldom
from window_pipeline.orchestration.instance_home import PROJECT_VARIABLE

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Write a project": (
        init.init,
        authoring.validate,
        authoring.calendar,
        authoring.parse,
        infer.infer,
        schemas.schemas,
    ),
    "Run it": (run.tick, run.run, serve.dev, serve.serve, status.status, show.show, show.query),
    "Step in": (
        attention.pause,
        attention.resume,
        attention.dismiss,
        operate.trigger,
        operate.close,
        operate.reprocess,
        cancel.cancel,
        operate.release,
        operate.resolve,
        operate.export,
        operate.prune,
        maintain.maintain,
        review.review,
        *safeguards.COMMANDS,
    ),
    "Follow payments at the bank": (*bank_books.COMMANDS, *answers.COMMANDS),
    "Look after the state": (*move_state.COMMANDS, *proof.COMMANDS),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel, epilog=examples.epilog(command.__name__))(command)
app.add_typer(users.app, name="users", rich_help_panel="Look after the state")


@app.callback()
def _options(
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The project folder, if not this one.")
    ] = None,
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks.")] = False,
) -> None:
    """Batch flows on Dagster: every record is delivered once or accounted for.

    Exit status: 0 fine, 1 work failed or a check found something, 2 bad usage or configuration.
    """
    if project:
        os.environ[PROJECT_VARIABLE] = str(project)


def main() -> None:
    collect_seldom()
    # Taken out here so that it may stand anywhere, and so that worker processes see it.
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    if len(arguments) < len(sys.argv[1:]):
        os.environ[DEBUG_VARIABLE] = "1"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="window-pipeline")
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            sys.excepthook(type(error), error, error.__traceback__)
        warn(str(explained(error)))
        sys.exit(2 if isinstance(error, UsageError) else 1)
