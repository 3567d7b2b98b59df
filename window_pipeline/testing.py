"""Lets a project's owners test their profiles, under pytest or anything else."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from window_pipeline.channels.files import FileIntegration
from window_pipeline.channels.files.local import Local
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind, Project
from window_pipeline.errors import UsageError
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.operations import windows
from window_pipeline.operations.operator import Operator
from window_pipeline.project.load import load_project
from window_pipeline.reports import status
from window_pipeline.reports.problem_records import ProblemRecords
from window_pipeline.runtime import run_until_idle
from window_pipeline.runtime.dry_run import dry_run_pipeline
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.shown import Shown
from window_pipeline.windows.clock import Clock

__all__ = ["Trial", "trial"]

Content = str | bytes | Path


@dataclass(frozen=True)
class Trial:
    window: dict[str, Any]
    """As `status --json` has it."""
    sent: dict[str, dict[str, bytes]]
    """By integration, each file's name and bytes."""
    messages: list[str]
    """What would have gone to all other integrations: mail, chat, calls."""
    rejected: list[str]
    """Each as `file:line: field: reason`."""


def trial(
    project_dir: str | PathLike[str],
    profile_id: str,
    files: Mapping[str, Mapping[str, Content]],
    *,
    now: datetime | None = None,
) -> Trial:
    """Run one window of a profile on `files`, given by integration and name.

    It is a dry run on an empty state, with a folder of its own for each file integration.
    """
    project, clock = load_project(Path(project_dir)), Clock(now)
    profile, messages = project.profile(profile_id), []

    def show(kind: Shown, title: str, body: bytes) -> None:
        if kind is not Shown.FILE:
            messages.append(f"{title}\n{body.decode(errors='replace')}")

    with (
        tempfile.TemporaryDirectory() as folder,
        dry_run_pipeline(
            _on_folders(project, profile, files, Path(folder)), show, afresh=True
        ) as pipeline,
    ):
        [window] = windows.run(Operator(pipeline, clock, "trial"), profile, None)
        runner = run_until_idle.DirectRunner(pipeline, clock, lambda level, text: None)
        run_until_idle.finish(pipeline, clock, runner, [window.id])
        return _outcome(pipeline, window.id, messages)


def _on_folders(
    project: Project, profile: Profile, files: Mapping[str, Mapping[str, Content]], folder: Path
) -> Project:
    sources = {link.integration_id for link in profile.sources()}
    if unknown := files.keys() - sources:
        raise UsageError(f"{profile.id} does not read {min(unknown)!r}. Use: {', '.join(sources)}")
    integrations = dict(project.integrations)
    for name, real in project.integrations.items():
        if not isinstance(real, FileIntegration):
            if name in sources:
                raise UsageError(f"A trial takes files, and {name!r} is a stream. Use --dry-run.")
            continue
        (inbox := folder / name / "in").mkdir(parents=True)
        for file, content in files.get(name, {}).items():
            data = content.read_bytes() if isinstance(content, Path) else content
            (inbox / file).parent.mkdir(exist_ok=True)
            (inbox / file).write_bytes(data.encode() if isinstance(data, str) else data)
        integrations[name] = Local.model_construct(
            id=name,
            type="LOCAL",
            inbound_directory=str(inbox / "{originator}" if real.has_originator_folders else inbox),
            outbound_directory=str(folder / name / "out"),
            file_pattern=real.file_pattern,
            marker_suffix=real.marker_suffix,
            min_age_seconds=0,
        )
    # A trial holds only the files that it is given, so it runs where the state's key is not known.
    settings = project.settings.model_copy(update={"encryption": None})
    return replace(project, integrations=integrations, settings=settings)


def _outcome(pipeline: Pipeline, window_id: str, messages: list[str]) -> Trial:
    sent: dict[str, dict[str, bytes]] = {}
    with pipeline.ledger.read() as db:
        rejected = [str(note) for note in ProblemRecords(db, pipeline, window_id).rejected()]
        for file in DELIVERIES.all(db, window_id=window_id):
            files = sent.setdefault(pipeline.ids.shown(Kind.INTEGRATION, file.integration_key), {})
            files[file.name] = pipeline.store.content(file.blob)
    return Trial(status.overview(pipeline, window_id)[0], sent, messages, rejected)
