"""The command that compares a file with history."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from window_pipeline.cli.options import AsJson, DeliveryId, ProjectDir, load
from window_pipeline.cli.output import print_json, print_table, say
from window_pipeline.errors import NotFoundError


def review(
    delivery: DeliveryId,
    everything: Annotated[
        bool, typer.Option("--all", help="Every finding, not only the first of each kind.")
    ] = False,
    as_json: AsJson = False,
    project: ProjectDir = None,
) -> None:
    """Compare a file with what was paid before: payees, accounts, amounts and totals."""
    from window_pipeline.reports.review import SHOWN_FINDINGS, TITLES, Review
    from window_pipeline.runtime.identity.reading import pipeline_to_read

    if (pipeline := pipeline_to_read(load(project))) is None:
        raise NotFoundError("No window has run yet, so there is no file to review.")
    with pipeline.ledger.read() as db:
        found = Review(db, pipeline, delivery).as_json(None if everything else SHOWN_FINDINGS)
    if as_json:
        print_json(found)
        return
    since = f", since {found['why']}" if found["state"] == "WAITING_FOR_APPROVAL" else ""
    say(f"{found['name']} ({found['deliveryId']}) is {found['state']}{since}.")
    say(f"Records: {found['contents']}. SHA-256: {found['sha256']}")
    if found["approvers"]:
        say(
            f"Approvers needed: {found['approvers']}. So far: "
            f"{', '.join(found['approvedBy']) or 'nobody'}."
        )
    say()
    print_table(
        ("window", "day", "records", "amount"),
        (
            [one[key] or "" for key in ("windowId", "day", "records", "amount")]
            for one in found["totals"]
        ),
    )
    if found["counts"] is None:
        say("\nPayees are not compared: that needs `window.payee`, and a file of payments.")
        return
    for name, title in TITLES.items():
        say(f"\n{title}: {found['counts'][name]:,}")
        for one in found[name]:
            say(f"  {_line(one)}")
        if found["counts"][name] > len(found[name]):
            say("  ... --all shows the rest")


def _line(one: dict[str, Any]) -> str:
    whose = f" of {one['originator']}" if one["originator"] else ""
    text = (
        f"{one['payee'] or 'No payee'}{whose}: {one['amount']}, from "
        f"{one['sourceFile']}:{one['sourceLine']}"
    )
    if one.get("lastAmount"):
        return f"{text}. Last paid {one['lastAmount']} in {one['lastWindowId']}"
    return text
