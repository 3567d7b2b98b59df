"""The maintain command."""

from __future__ import annotations

from typing import Annotated

import typer

from window_pipeline.cli import completion
from window_pipeline.cli.options import DryRun, Now, ProjectDir, Reason, clock_at, load
from window_pipeline.cli.output import say, warn


def maintain(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATA_OBJECT]...", autocompletion=completion.data_objects),
    ] = None,
    now: Now = None,
    dry_run: DryRun = False,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Compact tables, expire their old versions, and drop partitions past their retention."""
    from window_pipeline.cli import runner
    from window_pipeline.operations import maintain as operation

    clock, results = clock_at(now, dry_run=dry_run), []
    with runner.opened(load(project), dry_run=dry_run) as pipeline:
        operator = runner.operator_of(pipeline, clock, reason)
        for done in operation.maintain(operator, names or ()):
            (warn if done.error else say)(str(done))
            results.append(done)
    if not results:
        say("No action writes a DELTA or ICEBERG table, and nothing has a `housekeepingMode`.")
    if any(done.error for done in results):
        raise typer.Exit(1)
