"""Commands that show what became of records, and that the state is whole."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Annotated, Any

import typer

from window_pipeline.cli.options import AsJson, OriginatorId, ProfileId, ProjectDir, load
from window_pipeline.cli.output import print_json, say, warn
from window_pipeline.errors import UsageError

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
        stories = ["\n  ".join(_story(record)) for record in found]
        stories += ["... --all shows the rest"] * has_more
        say("\n\n".join(stories) or f"No stored record of {chosen.id} has that {field}.")
    raise typer.Exit(int(not found))


def _story(record: dict[str, Any]) -> Iterator[str]:
    from window_pipeline.actions.answers.listing import sentence

    yield f"{record['file']}:{record['line']} in {record['windowId']}: {_fate(record)}"
    yield ", ".join(f"{k}={value}" for k, value in record["record"].items() if value is not None)
    if record["corrections"] is None:
        yield "Corrections: not recorded"
    for one in record["corrections"] or ():
        yield f"Corrected {one['field']}: {one['before']!r} to {one['after']!r}"
    if record["warning"]:
        yield f"Warning: {record['warning']}"
    yield from map(sentence, record["answers"])
    if record["carriedFrom"]:
        yield f"It waited in {record['carriedFrom']}"
    if record["journal"]:
        yield _entry(record["journal"])
    for place in record["destinations"]:
        text = f"To {place['integrationId']}: {place['fate']}"
        if place["file"]:
            line = f":{place['line']}" if place["line"] else ""
            text += f" as {place['file']}{line} ({place['deliveryId']})"
        if place["place"]:
            text += f" in {place['place']}"
        if place["traceNumber"]:
            text += f", trace {place['traceNumber']}"
        yield text + _reason(place)
        yield from (f"  {line}" for line in _at_the_bank(place))


def _at_the_bank(place: dict[str, Any]) -> Iterator[str]:
    for one in place["rejectedIn"]:
        yield f"First sent in {one['file']} ({one['deliveryId']}), which was rejected"
    for one in place["changes"]:
        fields = " and ".join(one["fields"])
        yield f"Corrected {fields} by {one['code']} ({one['id']}), which answered {one['payment']}"
    for one in place["answers"]:
        word = " ".join(filter(None, (one["word"], one["code"])))
        yield f"Its file is {word}, says {one['source'] or one['who']}"
    for one in place["bookings"]:
        day = f" on {one['bookedOn']}" if one["bookedOn"] else ""
        yield f"Booked{day}, says {one['file'] or one['who']}"
    yield from map(_return, place["returns"])
    if place["standing"]:
        yield f"It is {place['standing']}"
    if one := place["reversal"]:
        sent = f" as {one['file']}:{one['line']} ({one['deliveryId']})" if one["file"] else ""
        by = ": ".join(filter(None, (one["who"], one["reason"])))
        yield f"Its reversal {one['id']} is {one['state']}{sent}. Asked for by {by}"
        yield from (f"  {_return(back)}" for back in one["returns"])


def _return(one: dict[str, Any]) -> str:
    what = " ".join(filter(None, (one["kind"], one["code"])))
    again = ", again" if one["state"] == "REPEATED" else ""
    return f"{what} in {one['file']}:{one['line']} of {one['windowId']}{again}"


def _entry(entry: dict[str, Any]) -> str:
    from window_pipeline.cli.window_view import WAITS_FOR

    if entry["carriedTo"]:
        return f"It fell due on {entry['dueOn']}, and {entry['carriedTo']} took it on"
    if entry["kind"] == "WAITING":
        return f"It waits for {WAITS_FOR[entry['why']]}, and falls due on {entry['dueOn']}"
    text = (
        f"{entry['who']} cancelled {'its file' if entry['why'] == 'FILE' else 'it'} at "
        f"{entry['at']}"
    )
    return ": ".join(filter(None, (text, entry["reason"])))


def _fate(record: dict[str, Any]) -> str:
    text: str = record["fate"] + _reason(record)
    if first := record["original"]:
        place = f"{first['file']}:{first['line']} in {first['windowId']}"
        text += f" of {place if first['file'] else 'a record that has been pruned'}"
        text += ", with other values" * first["isConflict"]
    return text + ("; released, and received anew" if record["releasedInto"] else "")


def _reason(holder: dict[str, Any]) -> str:
    why = ": ".join(filter(None, (holder["field"], holder["reason"])))
    return f" ({why})" if why else ""


def audit(as_json: AsJson = False, project: ProjectDir = None) -> None:
    """Recompute every balance and hash. Exits 1 if anything is missing, altered or left pending."""
    from window_pipeline.reports.audit import Audit, audit_state
    from window_pipeline.runtime.identity.reading import pipeline_to_read

    pipeline = pipeline_to_read(load(project))
    report = audit_state(pipeline) if pipeline else Audit()
    if as_json:
        print_json(
            {
                "windows": report.windows,
                "prunedWindows": report.pruned_windows,
                "files": report.files,
                "records": report.records,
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
