"""What the shell offers for ids. A project with a fault offers nothing, and says nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import typer

from window_pipeline.errors import PipelineError
from window_pipeline.orchestration.instance_home import project_folder

if TYPE_CHECKING:
    from window_pipeline.config.project import Project

Completer = Callable[[typer.Context, str], list[str]]


def _offering(names_in: Callable[[Project], Iterable[str]]) -> Completer:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        from window_pipeline.project.load import load_project

        folder = project_folder(ctx.params.get("project"))
        try:
            return [n for n in names_in(load_project(folder)) if n.startswith(incomplete)]
        except PipelineError:
            return []

    return complete


def _stored(project: Project, *, deliveries: bool) -> list[str]:
    from window_pipeline.ledger.deliveries import DELIVERIES
    from window_pipeline.ledger.windows import of_interest
    from window_pipeline.runtime.attention.survey import LATEST_WINDOWS
    from window_pipeline.runtime.pipeline import Pipeline, has_state

    if not has_state(project):
        return []
    with Pipeline(project).ledger.read() as db:
        ids = [window.id for window in of_interest(db, LATEST_WINDOWS)]
        return (
            [d.id for id_ in ids for d in DELIVERIES.all(db, window_id=id_)] if deliveries else ids
        )


profiles = _offering(lambda project: project.profiles)
specs = _offering(lambda project: project.specs)
data_objects = _offering(lambda project: project.data_objects)
windows = _offering(lambda project: _stored(project, deliveries=False))
deliveries = _offering(lambda project: _stored(project, deliveries=True))
