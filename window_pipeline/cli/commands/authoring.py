"""Commands for writing a project. None of them stores anything."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Sized
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from window_pipeline.cli import completion
from window_pipeline.cli.options import AsJson, ProfileId, ProjectDir, load, parse_time
from window_pipeline.cli.output import counted, print_json, print_table, say, warn
from window_pipeline.config.data.connections import EMBEDDED
from window_pipeline.config.problems import ConfigError
from window_pipeline.config.project import Kind
from window_pipeline.errors import FileRefusedError, PipelineError, UsageError
from window_pipeline.windows.clock import Clock, utc_text

if TYPE_CHECKING:
    from window_pipeline.config.project import Project
    from window_pipeline.runtime.pipeline import Pipeline


def validate(
    connect: Annotated[
        bool, typer.Option("--connect", help="Also try each integration. Nothing is sent or taken.")
    ] = False,
    project: ProjectDir = None,
) -> None:
    """Check every file of the project, and report all faults at once."""
    from window_pipeline.project.sql_support import require_supported_sql
    from window_pipeline.runtime.engine_choice import default_engine
    from window_pipeline.runtime.plan import event_fields

    loaded = load(project)
    require_supported_sql(loaded)
    if connect if loaded.settings.state else loaded.state_folder.exists():
        from window_pipeline.runtime.pipeline import Pipeline, has_state

        if has_state(loaded):
            _check_against_state(Pipeline(loaded))
    for warning in loaded.warnings:
        warn(str(warning))
    fields = (event_fields(profile, loaded.specs) for profile in loaded.profiles.values())
    hidden = {one.name for own in fields for one in own if one.sensitive}
    if hidden and not loaded.settings.encryption:
        warn(
            f"settings.yaml:1: warning: the state holds sensitive fields unencrypted, such as "
            f"{min(hidden)!r}. Add `encryption: {{keyRef: env:STATE_KEY}}`."
        )
    counts: dict[str, Sized] = {kind: loaded.of_kind(kind) for kind in Kind}
    counts |= {"data object": loaded.data_objects} if loaded.data_objects else {}
    say(f"Valid: {', '.join(counted(len(found), noun) for noun, found in counts.items())}.")
    if (engine := default_engine(loaded)) is not EMBEDDED:
        say(f"The engine is {engine.id} ({engine.kind}).")
    if connect and not _try_integrations(loaded):
        raise typer.Exit(1)


def _check_against_state(pipeline: Pipeline) -> None:
    from window_pipeline.actions.ingest.history_check import incomparable_history
    from window_pipeline.ledger.attention import AttentionKind
    from window_pipeline.reports.attention import open_items

    if problems := list(incomparable_history(pipeline, Clock().now())):
        raise ConfigError(problems)
    for item in open_items(pipeline):
        if item.kind is AttentionKind.OLDER_CONFIG:
            warn(item.message)


def _try_integrations(project: Project) -> bool:
    from window_pipeline.channels.base import IntegrationType
    from window_pipeline.channels.files import FileIntegration, pgp
    from window_pipeline.config.environment import expanded
    from window_pipeline.runtime.pipeline import open_channel
    from window_pipeline.tables.opening import open_dataset

    all_work = True
    for name, integration in project.integrations.items():
        try:
            settings = cast(IntegrationType, expanded(integration))
            with open_channel(project, settings) as channel:
                found = [channel.probe()]
            if isinstance(settings, FileIntegration) and settings.pgp:
                uses = {"receives": settings.has_inbox, "sends": settings.has_outbox}
                found.append(pgp.probe(settings.pgp, project.root, **uses))
            say(f"{name}: ok: {'; '.join(found)}")
        except PipelineError as error:
            all_work = False
            warn(f"{name}: failed: {error}")
    for name in project.data_objects:
        try:
            with closing(open_dataset(project, name)) as dataset:
                say(f"{name}: ok: {dataset.probe()}")
        except PipelineError as error:
            all_work = False
            warn(f"{name}: failed: {error}")
    return all_work


def calendar(
    profile_id: ProfileId,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="A date or time. Default: now.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="How many windows.")] = 10,
    as_json: AsJson = False,
    project: ProjectDir = None,
) -> None:
    """List a profile's windows, from the one that is open at a given time."""
    from window_pipeline.windows.naming import window_id
    from window_pipeline.windows.schedule import Schedule

    profile = load(project).profile(profile_id)
    if profile.is_feed:
        raise UsageError(f"Profile {profile.id!r} is a feed, so it has no windows.")
    zone, schedule = profile.window.zone, Schedule(profile.window)
    moment = parse_time(start, zone) if start else Clock().now()
    spans = chain(filter(None, [schedule.containing(moment)]), schedule.opening_after(moment))
    rows = [
        (window_id(profile.id, s.opens_at), s.opens_at, s.closes_at) for s in islice(spans, count)
    ]
    if as_json:
        print_json([{"id": i, "opensAt": utc_text(o), "closesAt": utc_text(c)} for i, o, c in rows])
        return
    local = "%a %Y-%m-%d %H:%M:%S %Z"
    print_table(
        ("window", "opens", "closes"),
        ((i, f"{o.astimezone(zone):{local}}", f"{c.astimezone(zone):{local}}") for i, o, c in rows),
    )


def parse(
    spec_id: Annotated[str, typer.Argument(metavar="SPEC", autocompletion=completion.specs)],
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, metavar="FILE")],
    project: ProjectDir = None,
) -> None:
    """Print a file's valid records as JSON Lines, and its rejects on standard error."""
    from window_pipeline.config.environment import expanded
    from window_pipeline.engines.embedded import Engine
    from window_pipeline.records.read.preview import preview

    spec = expanded(load(project).spec(spec_id))
    # Held back until the end, since a file can be refused on its last line.
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as records:
        try:
            with closing(Engine(Path(scratch)).on(Clock().now().date())) as engine:
                for line, note in preview(spec, file, engine, records):
                    warn(f"{file}:{line}: {note}")
        except FileRefusedError as error:
            place = file if error.line is None else f"{file}:{error.line}"
            raise PipelineError(f"{place}: the file is refused: {error.cause}") from None
        records.seek(0)
        shutil.copyfileobj(records, sys.stdout.buffer)
