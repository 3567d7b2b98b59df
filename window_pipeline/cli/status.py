"""The status command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from window_pipeline.cli.options import AsJson, ProjectDir, load
from window_pipeline.cli.output import print_json, print_table, say, warn
from window_pipeline.errors import NotFoundError, PipelineError

if TYPE_CHECKING:
    from window_pipeline.actions.pipeline import Pipeline


def status(
    window: Annotated[
        str | None, typer.Argument(metavar="[WINDOW]", help="Show one window in full.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every window, or every record set aside in one.")
    ] = False,
    as_json: AsJson = False,
    project: ProjectDir = None,
) -> None:
    """Show the latest windows and any in trouble. Exits 1 if one has failed or is unbalanced."""
    from window_pipeline.actions import status as ledger_status
    from window_pipeline.actions.pipeline import Pipeline, has_state
    from window_pipeline.cli import window_view

    loaded = load(project)
    if not has_state(loaded):
        if window:
            raise NotFoundError(f"Window {window} has not run; no window has yet.")
        print_json({"windows": [], "lateFiles": []}) if as_json else say("No window has run yet.")
        return
    pipeline = Pipeline(loaded)
    reports = ledger_status.overview(pipeline, window, everything=everything)
    late = [] if window else _late_files(pipeline)
    if as_json:
        print_json({"windows": reports, "lateFiles": late})
    elif window:
        window_view.print_details(pipeline, reports[0], everything=everything)
    else:
        _print_overview(reports, late)
    raise typer.Exit(int(any(report["problems"] for report in reports)))


def _late_files(pipeline: Pipeline) -> list[dict[str, Any]]:
    from window_pipeline.actions.stranded import late_files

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
