"""Commands that guard against a wrong or second sending."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from window_pipeline.cli.commands.operate import finish, operator_for
from window_pipeline.cli.commands.trace_audit import audit, trace
from window_pipeline.cli.options import Now, OldKeyRef, ProjectDir, Reason, load
from window_pipeline.cli.output import say, warn
from window_pipeline.windows.clock import Clock, utc_text

if TYPE_CHECKING:
    from window_pipeline.operations.restore_search import Search

SkipFiles = Annotated[
    int, typer.Option(min=0, max=35, help="The most files sent to one receiver since the copy.")
]
Folder = Annotated[Path, typer.Argument(metavar="FOLDER")]
Waiting = Annotated[
    str, typer.Argument(metavar="DELIVERY", help="Its id, or a window's for all that wait in it.")
]
Digests = Annotated[
    list[str] | None,
    typer.Option("--sha256", metavar="HEX", help="Refuse unless this is what waits. One per file."),
]


def approve(
    delivery: Waiting,
    sha256: Digests = None,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Approve a file that waits. `review` compares it with history, and `export` saves it."""
    from window_pipeline.operations import approvals

    operator = operator_for(project, now, reason)
    window = approvals.approve(operator, delivery, sha256 or ())
    for line in approvals.still_needed(operator, window, delivery):
        say(line)
    finish(operator, window)


def decline(
    delivery: Waiting,
    sha256: Digests = None,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Never send a file that waits, or was rejected. Its records are withheld. Needs --reason."""
    from window_pipeline.operations import approvals

    operator = operator_for(project, now, reason)
    finish(operator, approvals.decline(operator, delivery, sha256 or ()))


def backup(folder: Folder, project: ProjectDir = None) -> None:
    """Copy the state, as of one moment, to a new folder. Work may go on meanwhile."""
    from window_pipeline.cli.runner import user_name
    from window_pipeline.operations import backup_restore

    copied = backup_restore.backup(load(project), folder, Clock().now(), user_name())
    say(f"{folder} holds {copied.rows:,} rows and {copied.blobs:,} files, all read back.")


def restore(
    folder: Folder,
    replace: Annotated[
        bool, typer.Option("--replace", help="Set aside a ledger that can still be read.")
    ] = False,
    skip_files: SkipFiles = 10,
    old_key_ref: OldKeyRef = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Go back to a backup. What may have been sent since waits for `resolve`. Needs --reason."""
    from window_pipeline.cli.runner import user_name
    from window_pipeline.operations import backup_restore

    options: dict[str, Any] = {
        "replace": replace,
        "skipped_files": skip_files,
        "old_key_ref": old_key_ref,
    }
    done = backup_restore.restore(
        load(project), folder, Clock().now(), user_name(), reason, **options
    )
    say(f"Restored the state of {utc_text(done.copied_at.replace(microsecond=0))}.")
    if done.replaced:
        say(f"The ledger that was in use is kept in {done.replaced}.")
    _tell_of_doubts(done.in_doubt, done.strays, "backup")
    for note in done.notes:
        warn(note)


def adopt(
    skip_files: SkipFiles = 10,
    force: Annotated[
        bool,
        typer.Option("--force", help="Even if it looks like the original, as a snapshot does."),
    ] = False,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Make this copy of the state the one that sends. Stop the original for good first."""
    from window_pipeline.operations.adopt import adopt as adopt_copy

    done = adopt_copy(operator_for(project, now, reason), skipped_files=skip_files, force=force)
    say("This state is now the one that sends. The original must never run again.")
    _tell_of_doubts(done.in_doubt, done.strays, "copy")


def _tell_of_doubts(in_doubt: list[str], strays: Search, copy: str) -> None:
    say("Windows that have opened by now will make their files, but send none until `resolve`.")
    for delivery_id in in_doubt:
        say(f"IN_DOUBT: {delivery_id}")
    for stray in strays.found:
        say(f"Taken after the {copy}, so put it back in the inbox: {stray['location']}")
    for gap in strays.gaps:
        warn(f"{gap} Any file that it took after the {copy} must come again.")


COMMANDS: tuple[Callable[..., None], ...] = (approve, decline, backup, restore, adopt, trace, audit)
