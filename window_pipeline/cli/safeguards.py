"""Commands that guard against a wrong or second sending."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

import typer

from window_pipeline.cli.operating import finish, operator_for
from window_pipeline.cli.options import Now, ProjectDir, Reason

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
    """Send a file that waits for approval. `export` saves it for reading first."""
    from window_pipeline.actions import approving

    operator = operator_for(project, now, reason)
    finish(operator, approving.approve(operator, delivery, sha256 or ()))


def decline(
    delivery: Waiting,
    sha256: Digests = None,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Never send a file that waits. Its records count as withheld. Needs --reason."""
    from window_pipeline.actions import approving

    operator = operator_for(project, now, reason)
    finish(operator, approving.decline(operator, delivery, sha256 or ()))


COMMANDS: tuple[Callable[..., None], ...] = (approve, decline)
