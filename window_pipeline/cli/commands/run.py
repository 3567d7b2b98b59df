"""Commands that run windows through Dagster, in this process."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Annotated

import typer

from window_pipeline.cli import completion
from window_pipeline.cli.options import DryRun, Now, ProjectDir, Reason, clock_at, load
from window_pipeline.cli.output import warn
from window_pipeline.config.project import Kind
from window_pipeline.errors import PipelineError, UsageError


def tick(now: Now = None, dry_run: DryRun = False, project: ProjectDir = None) -> None:
    """Run all that is due, until nothing is. Safe to repeat, from cron or beside the daemon."""
    from window_pipeline.cli import runner

    clock = clock_at(now, dry_run=dry_run)
    with runner.opened(load(project), dry_run=dry_run) as pipeline:
        runner.tick(pipeline, clock)


def run(
    profile_id: Annotated[
        str | None, typer.Argument(metavar="[PROFILE]", autocompletion=completion.profiles)
    ] = None,
    window: Annotated[
        str | None, typer.Option(metavar="ID", help="Backfill or finish this window instead.")
    ] = None,
    select: Annotated[
        str | None,
        typer.Option(metavar="TERMS", help="Only these actions of the feeds, as in ids:load-.*"),
    ] = None,
    partition: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Only this partition of a feed's inputs."),
    ] = None,
    full_refresh: Annotated[
        bool, typer.Option("--full-refresh", help="Rebuild a feed's outputs from all its input.")
    ] = False,
    now: Now = None,
    dry_run: DryRun = False,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Close a profile's open window now, or run an extra one if none is open. Or run a feed."""
    from window_pipeline.actions.data import select_option
    from window_pipeline.actions.data.graph import profiles_before
    from window_pipeline.actions.data.refresh import require_refreshable
    from window_pipeline.cli import runner
    from window_pipeline.operations import windows
    from window_pipeline.runtime import feeds

    clock, loaded = clock_at(now, dry_run=dry_run), load(project)
    profile = None if profile_id is None else loaded.profile(profile_id)
    partitions = feeds.partition_values(partition or ())
    is_for_feed = select is not None or bool(partitions) or full_refresh
    if is_for_feed and (window or (profile and not profile.is_feed)):
        raise UsageError(
            "--select, --partition and --full-refresh are for a new run of a feed. Leave them out."
        )
    chosen: Mapping[str, Collection[str] | None]
    if select is not None:
        every = [one for one in loaded.profiles.values() if one.is_feed]
        chosen = select_option.select(loaded, select, [profile] if profile else every)
    elif profile:
        chosen = {profile.id: None} if is_for_feed else {}
    else:
        raise UsageError("Name a profile, or choose actions with --select.")
    if full_refresh:
        require_refreshable(loaded, chosen, partitions)
    # A feed's author may never have run `validate`.
    feed_ids = {*chosen, *([profile.id] if profile and profile.is_feed else ())}
    files = {loaded.places[Kind.PROFILE, feed_id][0] for feed_id in feed_ids}
    for warning in (warning for warning in loaded.warnings if warning.file in files):
        warn(str(warning))
    if profile and not dry_run:
        runner.warm_up(profile)
    with runner.opened(loaded, dry_run=dry_run) as pipeline:
        operator = runner.operator_of(pipeline, clock, reason)
        before, failed = profiles_before(loaded), set[str]()
        for feed_id, actions in chosen.items():
            if needed := sorted(before[feed_id] & failed):
                warn(f"{feed_id} was not run, since it reads from {', '.join(needed)}.")
                failed.add(feed_id)
                continue
            feed = loaded.profile(feed_id)
            request = feeds.Request(actions, partitions, full_refresh)
            try:
                runner.finish(operator, [windows.run_feed(operator, feed, request)])
            except typer.Exit:
                failed.add(feed_id)
            except PipelineError:
                if rest := list(chosen)[list(chosen).index(feed_id) + 1 :]:
                    warn(f"Not run: {', '.join(rest)}.")
                raise
        if failed:
            raise typer.Exit(1)
        if profile and not chosen:
            runner.finish(operator, windows.run(operator, profile, window))
