"""The status command."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

import typer

from window_pipeline.cli import completion
from window_pipeline.cli.options import AsJson, OriginatorId, ProjectDir, load
from window_pipeline.cli.output import clear_screen, print_json, print_table, say, warn
from window_pipeline.errors import NotFoundError

if TYPE_CHECKING:
    from window_pipeline.actions.ingest.late_files import LateFile
    from window_pipeline.config.project import Project
    from window_pipeline.ledger.attention import Item
    from window_pipeline.reports.falling_due import Due
    from window_pipeline.runtime.pipeline import Pipeline


WATCH_SECONDS = 2


def status(
    window: Annotated[
        str | None,
        typer.Argument(
            metavar="[WINDOW]", help="Show one window in full.", autocompletion=completion.windows
        ),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every window, or every record set aside in one.")
    ] = False,
    as_json: AsJson = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Show it again whenever it changes, until Ctrl-C.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also exit 1 while anything needs attention.")
    ] = False,
    originator: OriginatorId = None,
    project: ProjectDir = None,
) -> None:
    """Show the latest windows, and what needs attention. Exits 1 if a window is in trouble."""
    loaded, shown = load(project), None
    try:
        while True:
            found = _look(loaded, window, originator, everything=everything)
            if found != shown:
                if watch and not as_json:
                    clear_screen()
                _print(shown := found, as_json=as_json, is_one=bool(window), everything=everything)
            if not watch:
                has_problems = any(report["problems"] for report in found.windows)
                raise typer.Exit(int(has_problems or (strict and bool(found.items))))
            time.sleep(WATCH_SECONDS)
    except KeyboardInterrupt:
        if not watch:
            raise


@dataclass(frozen=True)
class _Found:
    pipeline: Pipeline | None = field(compare=False)
    windows: list[dict[str, Any]] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    late: list[LateFile] = field(default_factory=list)
    due: list[Due] = field(default_factory=list)
    whose: str | None = None


def _look(project: Project, window: str | None, whose: str | None, *, everything: bool) -> _Found:
    from window_pipeline.reports import attention
    from window_pipeline.reports.falling_due import falling_due
    from window_pipeline.reports.status import overview, require_originator
    from window_pipeline.runtime.identity.reading import pipeline_to_read

    if (pipeline := pipeline_to_read(project)) is None:
        if window:
            raise NotFoundError(f"Window {window} has not run; no window has yet.")
        return _Found(None)
    if whose:
        require_originator(pipeline, whose)
    reports = overview(pipeline, window, everything=everything, originator=whose)
    if window and not reports:
        raise NotFoundError(f"Window {window} has no originators, or has been pruned.")
    late = {} if window or whose else attention.look_for_late_files(pipeline, warn)
    items = attention.open_items(pipeline, late)
    if window:
        items = attention.about_window(pipeline, items, reports[0]["id"])
    if whose:
        items = attention.about_originator(pipeline, items, whose)
    files = [file for files in late.values() for file in files]
    return _Found(pipeline, reports, items, files, falling_due(pipeline, whose), whose)


def _print(found: _Found, *, as_json: bool, is_one: bool, everything: bool) -> None:
    from window_pipeline.cli import window_view

    if as_json:
        print_json(_as_json(found))
    elif found.pipeline and is_one:
        window_view.print_details(
            found.pipeline, found.windows[0], everything=everything, whose=found.whose
        )
        if found.whose:
            _print_attention(found)
    else:
        _print_tables(found.windows)
        _print_due(found.due)
        _print_attention(found)


def _as_json(found: _Found) -> dict[str, Any]:
    from window_pipeline.reports.as_json import due_as_json
    from window_pipeline.reports.status import state_operations
    from window_pipeline.runtime.attention.raising import as_json

    pipeline = found.pipeline
    return {
        "windows": found.windows,
        "attention": [as_json(pipeline, item) for item in found.items] if pipeline else [],
        "lateFiles": [
            {
                "name": file.name,
                "integrationId": file.integration_id,
                "windowId": file.window and file.window.id,
            }
            for file in found.late
            if not file.is_missed
        ],
        "waiting": list(map(due_as_json, found.due)),
        "operations": state_operations(pipeline) if pipeline and not found.whose else [],
    }


def _state_of(delivery: dict[str, Any]) -> str:
    state, figures = str(delivery["state"]), delivery.get("settlement") or {}
    if (state, delivery["approval"]) == ("PENDING", "WAITING"):
        return f"{state} (held)"
    counts = {name: one["records"] for name, one in figures.items() if one["records"]}
    if counts.keys() - {"outstanding"}:
        return f"{state} ({', '.join(f'{count:,} {name}' for name, count in counts.items())})"
    return f"{state} (acknowledged)" if delivery.get("answer") == "ACKNOWLEDGED" else state


def _print_tables(reports: list[dict[str, Any]]) -> None:
    if not reports:
        say("No window has run yet.")
        return
    noted = {
        name: title
        for name, title in (
            ("carriedIn", "fell due"),
            ("cancelled", "cancelled"),
            ("waiting", "waiting"),
        )
        if any(report["journal"]["counts"][name] for report in reports)
    }
    print_table(
        ("window", "state", "received", "accepted", "rejected", "duplicates", *noted.values()),
        (
            (
                report["id"],
                report["state"] + " (missed)" * report["missed"],
                *report["counts"].values(),
                *(report["journal"]["counts"][name] for name in noted),
            )
            for report in reports
        ),
    )
    columns = ("id", "integrationId", "name", "records")
    if sent := [
        [*(item[key] for key in columns), _state_of(item)]
        for report in reports
        for item in report["deliveries"]
    ]:
        say()
        print_table(("delivery", "to", "name", "records", "state"), sent)


def _print_due(due: list[Due]) -> None:
    from window_pipeline.reports.trace_story import WAITS_FOR

    if due:
        say()
        rows = ((f"{d.day:%a %Y-%m-%d}", d.profile_id, str(d.tally), WAITS_FOR[d.why]) for d in due)
        print_table(("falls due", "profile", "records", "waits for"), rows)


def _print_attention(found: _Found) -> None:
    from window_pipeline.cli.window_view import attention_line, dismissed

    for report in found.windows:
        own = [item for item in found.items if item.window_id == report["id"]]
        for note in (*dismissed(report["problems"], own), *report["remarks"]):
            say(f"\n{report['id']}: {note}")
    if found.items:
        say(
            f"\nNeeds attention: {len(found.items):,}. To end one as it is: window-pipeline "
            "dismiss ID"
        )
    for item in found.items:
        place = f"{item.window_id} " if item.window_id else ""
        say(f"\n{place}{attention_line(item)}")
