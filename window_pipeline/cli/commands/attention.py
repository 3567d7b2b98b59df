"""Commands that stop a profile, let it go on, and end an attention item."""

from __future__ import annotations

from typing import Annotated

import typer

from window_pipeline.cli.commands.operate import operator_for
from window_pipeline.cli.options import Now, ProfileId, ProjectDir, Reason
from window_pipeline.cli.output import say


def pause(
    profile: ProfileId, now: Now = None, reason: Reason = None, project: ProjectDir = None
) -> None:
    """Stop all that a profile takes and sends, until `resume`."""
    from window_pipeline.operations.pause import pause as pause_profile

    operator = operator_for(project, now, reason)
    pause_profile(operator, operator.pipeline.project.profile(profile))
    say(
        f"{profile} is paused. A file that was being published at this very moment may "
        "still arrive."
    )


def resume(
    profile: ProfileId, now: Now = None, reason: Reason = None, project: ProjectDir = None
) -> None:
    """Let a paused profile go on."""
    from window_pipeline.operations.pause import resume as resume_profile

    operator = operator_for(project, now, reason)
    resume_profile(operator, operator.pipeline.project.profile(profile))
    say(f"{profile} goes on. The next `tick`, or the daemon, runs what fell due meanwhile.")


def dismiss(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="From `status`.")],
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """End attention items that you have dealt with. Nothing else changes, and nothing is sent."""
    from window_pipeline.operations.dismiss import dismiss as dismiss_items

    for item in dismiss_items(operator_for(project, now, reason), ids):
        say(f"Dismissed {item.id} ({item.kind}).")
