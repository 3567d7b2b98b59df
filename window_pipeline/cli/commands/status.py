"""The status command."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from window_pipeline.cli import completion
from window_pipeline.cli.options import AsJson, ProjectDir, load
from window_pipeline.cli.output import clear_screen, print_json, print_table, say, warn
from window_pipeline.errors import NotFoundError, PipelineError

if TYPE_CHECKING:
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
    project: ProjectDir = None,
) -> None:
    """Show the latest windows and any in trouble. Exits 1 if one has failed or is unbalanced."""
    from window_pipeline.reports import status as ledger_status
    from window_pipeline.runtime.pipeline import Pipeline, has_state

    loaded, shown = load(project), None
    with suppress(*[KeyboardInterrupt] * watch):
        while True:
            pipeline = Pipeline(loaded) if has_state(loaded) else None
            if window and not pipeline:
                raise NotFoundError(f"Window {window} has not run; no window has yet.")
            reports = (
                ledger_status.overview(pipeline, window, everything=everything) if pipeline else []
            )
            if reports != shown:
                if watch and not as_json:
                    clear_screen()
                _print(pipeline, shown := reports, as_json, bool(window), everything)
            if not watch:
                raise typer.Exit(int(any(report["problems"] for report in reports)))
            time.sleep(WATCH_SECONDS)


def _print(
    pipeline: Pipeline | None,
    reports: list[dict[str, Any]],
    as_json: bool,
    is_one: bool,
    everything: bool,
) -> None:
    from window_pipeline.cli import window_view

    late = _late_files(pipeline) if pipeline and not is_one else []
    if as_json:
        print_json({"windows": reports, "lateFiles": late})
    elif pipeline and is_one:
        window_view.print_details(pipeline, reports[0], everything=everything)
    else:
        _print_overview(reports, late)


def _late_files(pipeline: Pipeline) -> list[dict[str, Any]]:
    from window_pipeline.actions.ingest.late_files import late_files

    late = []
    for profile in pipeline.project.profiles.values():
        try:
            late += late_files(pipeline, profile)
        except PipelineError as error:
            warn(f"Late files of {profile.id} could not be looked for. {error}")
    return late


def _is_held(delivery: dict[str, Any]) -> bool:
    return (delivery["state"], delivery["approval"]) == ("PENDING", "WAITING")


def _print_overview(reports: list[dict[str, Any]], late: list[dict[str, Any]]) -> None:
    if not reports:
        say("No window has run yet.")
        return
    print_table(
        ("window", "state", "received", "accepted", "rejected", "duplicates"),
        (
            (
                report["id"],
                report["state"] + " (missed)" * report["missed"],
                *report["counts"].values(),
            )
            for report in reports
        ),
    )
    columns = ("id", "integrationId", "name", "records")
    if sent := [
        [*(item[key] for key in columns), item["state"] + " (held)" * _is_held(item)]
        for report in reports
        for item in report["deliveries"]
    ]:
        say()
        print_table(("delivery", "to", "name", "records", "state"), sent)
    notes = [
        f"{report['id']}: {note}"
        for report in reports
        for note in (*report["problems"], *report["notices"])
    ]
    for file in late:
        why = (
            f"came too late for {file['windowId']}"
            if file["windowId"]
            else "has a date with no window"
        )
        notes.append(
            f"{file['name']} {why}, and waits in {file['integrationId']}. "
            "Rename it for a window that is still to close."
        )
    for note in notes:
        say(f"\n{note}")
