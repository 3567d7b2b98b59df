"""The cancel command."""

from __future__ import annotations

from typing import Annotated

import typer

from window_pipeline.cli.commands.operate import operator_for
from window_pipeline.cli.options import Now, OriginatorId, ProfileId, ProjectDir, Reason, Records
from window_pipeline.cli.output import say, warn


def cancel(
    profile: ProfileId,
    records: Records = None,
    file: Annotated[
        str | None, typer.Option(metavar="NAME", help="All records of this inbound file.")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every record that fits, if several do.")
    ] = False,
    originator: OriginatorId = None,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Take back records that are not sent yet. Exits 1, naming the file, for any that is."""
    from window_pipeline.cli import runner
    from window_pipeline.operations import cancel as operation

    operator = operator_for(project, now, reason)
    chosen = operator.pipeline.project.profile(profile)
    outcome = operation.cancel(operator, chosen, records, file, every=every, originator=originator)
    for line in outcome.done():
        say(line)
    for line in outcome.too_late():
        warn(line)
    if outcome.resumed:
        runner.finish(operator, outcome.resumed)
    raise typer.Exit(int(bool(outcome.sent)))
