"""Commands with which a person steps in. Each is recorded with who, when and why."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from window_pipeline.cli.options import (
    DeliveryId,
    Now,
    ProjectDir,
    Reason,
    WindowId,
    clock_at,
    load,
)
from window_pipeline.cli.output import say, warn
from window_pipeline.errors import PipelineError, UsageError
from window_pipeline.orchestration.instance_home import has_home

if TYPE_CHECKING:
    from window_pipeline.config.project import Project
    from window_pipeline.ledger.windows import WindowRow
    from window_pipeline.operations.operator import Operator


def trigger(
    window: WindowId, now: Now = None, reason: Reason = None, project: ProjectDir = None
) -> None:
    """Run a window's ON_MANUAL_TRIGGER chain."""
    from window_pipeline.operations import windows

    operator = operator_for(project, now, reason)
    finish(operator, windows.trigger(operator, window))


def close(
    window: WindowId, now: Now = None, reason: Reason = None, project: ProjectDir = None
) -> None:
    """Close an open window now."""
    from window_pipeline.operations import windows

    operator = operator_for(project, now, reason)
    finish(operator, windows.close(operator, window))


def reprocess(
    window: WindowId,
    latest_config: Annotated[
        bool, typer.Option("--latest-config", help="Use today's actions and specs from here on.")
    ] = False,
    file: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also take this inbox file, whatever its date."),
    ] = None,
    override: Annotated[
        list[str] | None, typer.Option(metavar="ACTION", help="Pass this check. Needs --reason.")
    ] = None,
    resend: Annotated[
        bool, typer.Option("--resend", help="Send the delivered files again. Needs --reason.")
    ] = False,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Finish a window, or send a rejected file anew. Only --resend can pay a second time."""
    from window_pipeline.operations.reprocess import reprocess as reprocess_window

    operator = operator_for(project, now, reason)
    reprocessed = reprocess_window(
        operator,
        window,
        latest_config=latest_config,
        files=file or (),
        override=override or (),
        resend=resend,
    )
    finish(operator, reprocessed)


def release(
    window: WindowId,
    file: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The file. Without --line: all of its duplicates."),
    ] = None,
    line: Annotated[
        list[int] | None, typer.Option(min=1, help="A duplicate's line. Repeatable.")
    ] = None,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Admit duplicates that are real records. Needs --reason."""
    from window_pipeline.operations import duplicates

    target, count = duplicates.release(operator_for(project, now, reason), window, file, line or ())
    say(
        f"Released {count:,} into {target.id}, to go out with its next delivery. "
        "An extra `run` before it opens takes them along."
    )


def resolve(
    delivery: Annotated[
        str, typer.Argument(metavar="DELIVERY", help="Its id; after a restore, also a window's.")
    ],
    delivered: Annotated[bool, typer.Option("--delivered", help="The receiver has it.")] = False,
    resend: Annotated[
        bool, typer.Option("--resend", help="The receiver does not have it.")
    ] = False,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Settle a delivery that is IN_DOUBT or was sent by hand, and let its window go on."""
    from window_pipeline.operations import deliveries

    if delivered == resend:
        raise UsageError("Ask the receiver, then pass either --delivered or --resend.")
    operator = operator_for(project, now, reason)
    finish(operator, deliveries.resolve(operator, delivery, delivered=delivered))


def export(
    delivery: DeliveryId,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PATH", help="A folder, or a new file.")
    ] = Path(),
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Save a delivery's exact file. One that we could still send then waits for `resolve`."""
    from window_pipeline.ledger.states import DeliveryState
    from window_pipeline.operations import deliveries

    row, path = deliveries.export(operator_for(project, now, reason), delivery, output)
    about = (
        f"less the {row.confirmed:,} that the receiver has"
        if row.confirmed
        else f"sha256 {row.blob.sha256}"
    )
    say(f"Saved {path} ({about}). The delivery is {row.state}.")
    if row.state is DeliveryState.PENDING:
        say("It still waits for approval. This copy is for reading: do not send it.")
    elif row.delivered_at is None:
        say("If it may have arrived already, ask the receiver before you send it.")
        say(f"Once you have sent it yourself: window-pipeline resolve {row.id} --delivered")
        say(f"To have it sent after all:      window-pipeline resolve {row.id} --resend")


def prune(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and remove nothing.")
    ] = False,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Delete the archives and windows past their `retentionDays`, and unused stored files."""
    from window_pipeline.operations import prune_archives, prune_windows

    operator = operator_for(project, now, reason, dry_run=dry_run)
    did, done = ("Would remove", "to remove") if dry_run else ("Removed", "removed")
    removed, failed = 0, False
    for outcome in prune_archives.prune(operator, dry_run=dry_run):
        if isinstance(outcome, PipelineError):
            failed = True
            warn(str(outcome))
        else:
            removed += 1
            say(f"{did} {outcome}")
    say(f"Archives {done}: {removed:,}.")
    removed, forget_runs = 0, _run_remover(operator.pipeline.project)
    for window_id, why in prune_windows.forget_windows(operator, forget_runs, dry_run=dry_run):
        removed += why is None
        say(f"Keeping {window_id}: {why}." if why else f"{did} {window_id}")
    if operator.pipeline.project.settings.retention_days:
        later = " Their stored files go at the first prune 12 hours later or more." * bool(removed)
        say(f"Windows {done}: {removed:,}.{later}")
    if removed and not dry_run and has_home(operator.pipeline.project):
        from window_pipeline.orchestration.local_runner import open_instance
        from window_pipeline.orchestration.partitions import delete_pruned

        deleted = delete_pruned(open_instance(operator.pipeline.project), operator.pipeline)
        say(f"Partitions removed from Dagster: {deleted:,}.")
    if sizes := [file.size for file in prune_windows.sweep(operator, dry_run=dry_run)]:
        say(f"Stored files {done}: {len(sizes):,} ({sum(sizes):,} bytes).")
    raise typer.Exit(int(failed))


def _run_remover(project: Project) -> Callable[[Collection[str]], None]:
    """Dagster is loaded only once there is a run to remove."""

    @cache
    def remover() -> Callable[[Collection[str]], None]:
        from window_pipeline.orchestration.delete_runs import delete_runs
        from window_pipeline.orchestration.local_runner import open_instance

        return partial(delete_runs, open_instance(project))

    return lambda run_ids: remover()(run_ids) if run_ids and has_home(project) else None


def operator_for(
    project: Path | None, now: str | None, reason: str | None, *, dry_run: bool = False
) -> Operator:
    from window_pipeline.cli.runner import operator_of
    from window_pipeline.runtime.pipeline import Pipeline

    clock = clock_at(now, dry_run=dry_run)
    return operator_of(Pipeline(load(project)), clock, reason)


def finish(operator: Operator, window: WindowRow, *, only_if_due: bool = False) -> None:
    from window_pipeline.cli import runner
    from window_pipeline.ledger import firings

    with operator.pipeline.ledger.read() as db:
        if only_if_due and all(one.window_id != window.id for one in firings.unfinished(db)):
            return
    runner.finish(operator, [window])
