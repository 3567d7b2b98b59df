"""Commands that show what became of records, and that the state is whole."""

from __future__ import annotations

from contextlib import closing
from itertools import islice
from typing import Annotated

import typer

from window_pipeline.cli.options import AsJson, OriginatorId, ProfileId, ProjectDir, load
from window_pipeline.cli.output import print_json, say, warn
from window_pipeline.errors import PipelineError, UsageError
from window_pipeline.reports.trace_story import story_of

SHOWN_RECORDS = 100


def trace(
    profile: ProfileId,
    wanted: Annotated[str, typer.Argument(metavar="FIELD=VALUE", help="Such as paymentId=P17.")],
    everything: Annotated[
        bool, typer.Option("--all", help=f"Every match, not only {SHOWN_RECORDS}.")
    ] = False,
    originator: OriginatorId = None,
    as_json: AsJson = False,
    project: ProjectDir = None,
) -> None:
    """Follow records from their source line to their delivery and return. Exits 1 if none match."""
    from window_pipeline.reports.trace import trace_records
    from window_pipeline.runtime.identity.reading import pipeline_to_read

    field, _, value = wanted.partition("=")
    if not (field and value):
        raise UsageError("Say which records as FIELD=VALUE, such as paymentId=P17.")
    loaded = load(project)
    chosen, found = loaded.profile(profile), []
    if pipeline := pipeline_to_read(loaded):
        with closing(trace_records(pipeline, chosen, field, value, originator)) as every:
            found = list(islice(every, None if everything else SHOWN_RECORDS + 1))
    has_more = not everything and len(found) > SHOWN_RECORDS
    found = found[: len(found) - has_more]
    if as_json:
        print_json({"records": found, "hasMore": has_more})
    else:
        stories = ["\n  ".join(story_of(record)) for record in found]
        stories += ["... --all shows the rest"] * has_more
        say("\n\n".join(stories) or f"No stored record of {chosen.id} has that {field}.")
    raise typer.Exit(int(not found))


def audit(
    head: Annotated[
        list[str] | None,
        typer.Option(metavar="N:HASH", help="The `head` of an earlier --json. Repeatable."),
    ] = None,
    as_json: AsJson = False,
    project: ProjectDir = None,
) -> None:
    """Recompute every balance and hash. Exits 1 if anything is missing, altered or left pending."""
    from window_pipeline.reports.audit import Audit, audit_state
    from window_pipeline.runtime.identity.reading import pipeline_to_read

    pipeline = pipeline_to_read(load(project))
    if head and not pipeline:
        raise PipelineError("The project has no state, so its chain is gone.")
    report = audit_state(pipeline, head or ()) if pipeline else Audit()
    if as_json:
        print_json(
            {
                "windows": report.windows,
                "prunedWindows": report.pruned_windows,
                "files": report.files,
                "records": report.records,
                "head": report.head,
                "publicKey": report.public_key,
                "findings": [
                    {"windowId": one.window_id, "kind": one.kind, "message": one.message}
                    for one in report.findings
                ],
            }
        )
    else:
        for one in report.findings:
            warn(f"{one.window_id or 'The ledger'}: {one.kind}: {one.message}")
        say(
            f"Windows: {report.windows:,}, and {report.pruned_windows:,} pruned. "
            f"Stored files: {report.files:,}. Records: {report.records:,}. "
            f"Findings: {len(report.findings):,}."
        )
    raise typer.Exit(int(bool(report.findings)))
