"""The options that commands share."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from window_pipeline.cli import completion
from window_pipeline.cli.output import warn
from window_pipeline.errors import UsageError
from window_pipeline.orchestration.instance_home import project_folder
from window_pipeline.windows.clock import Clock

if TYPE_CHECKING:
    from window_pipeline.config.project import Project

_FOR_ALL_PROFILES = ("tick", "status")
_PAST_A_BROKEN_PROFILE = (
    *_FOR_ALL_PROFILES,
    *("run", "dev", "serve", "trigger", "close", "reprocess", "release", "resolve", "export"),
    *("approve", "decline", "cancel", "pause", "resume", "dismiss", "trace", "audit"),
    *("confirm", "reject", "match", "lift", "reverse"),
    *("outstanding", "settled", "returns", "unmatched", "blocks"),
    *("review", "evidence", "add", "remove", "list"),
)

_command: ContextVar[typer.Context | None] = ContextVar("command", default=None)


def _note_command(context: typer.Context, folder: Path | None) -> Path | None:
    _command.set(context)
    return folder


ProjectDir = Annotated[
    Path | None,
    typer.Option(
        "--project",
        metavar="DIR",
        help="The project folder, if not this one.",
        callback=_note_command,
    ),
]
Now = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Act as of this time, such as 2026-03-02T17:00:00-05:00."),
]
Reason = Annotated[str | None, typer.Option(help="Why. It is kept in the ledger, with your name.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show the files and messages; change and send nothing.")
]
OldKeyRef = Annotated[
    str | None, typer.Option(metavar="REF", help="The state's former key, such as env:OLD_KEY.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OriginatorId = Annotated[
    str | None, typer.Option("--originator", metavar="ID", help="Only this client's records.")
]
Records = Annotated[
    str | None, typer.Argument(metavar="[FIELD=VALUE]", help="Such as paymentId=P17.")
]
ProfileId = Annotated[str, typer.Argument(metavar="PROFILE", autocompletion=completion.profiles)]
WindowId = Annotated[
    str,
    typer.Argument(
        metavar="WINDOW", help="Its id, from `status`.", autocompletion=completion.windows
    ),
]
DeliveryId = Annotated[
    str,
    typer.Argument(
        metavar="DELIVERY", help="Its id, from `status`.", autocompletion=completion.deliveries
    ),
]


def load(folder: Path | None) -> Project:
    """All of the project, or its sound part for a command that can go on with that."""
    from window_pipeline.project.load import load_project

    root, command = project_folder(folder), _command.get()
    if command is None or command.info_name not in _PAST_A_BROKEN_PROFILE:
        return load_project(root)
    from window_pipeline.project.load_partial import load_partial

    project = load_partial(root)
    if project.errors:
        warn(project.report)
        if command.info_name in _FOR_ALL_PROFILES:
            command.call_on_close(_exit_as_misconfigured)
    return project


def _exit_as_misconfigured() -> None:
    if isinstance(sys.exception(), typer.Exit | None):
        raise typer.Exit(2)


def parse_time(text: str, zone: tzinfo | None = None) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment and moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone) if zone else None
    if moment is None or not 1970 <= moment.year < 3000:
        raise UsageError(
            f"{text!r} is not a time with an offset, such as 2026-03-02T17:00:00-05:00."
        )
    return moment


def clock_at(now: str | None, *, dry_run: bool = False) -> Clock:
    clock = Clock(parse_time(now) if now else None)
    if clock.now() > clock.real_now() and not dry_run:
        raise UsageError(
            f"--now {now} is in the future, and would close windows before their time. "
            "`tick` and `run` can look ahead with --dry-run."
        )
    return clock
