"""Commands that show what became of payments at the bank."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from window_pipeline.cli import completion
from window_pipeline.cli.options import AsJson, Now, OriginatorId, ProjectDir, clock_at, load
from window_pipeline.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from window_pipeline.runtime.pipeline import Pipeline

Json = dict[str, Any]

SHOWN_ROWS = 100

OneProfile = Annotated[
    str | None,
    typer.Argument(
        metavar="[PROFILE]", help="Only this one's.", autocompletion=completion.profiles
    ),
]
OneDelivery = Annotated[
    str | None, typer.Option("--delivery", metavar="ID", help="Only this file's.")
]
Everything = Annotated[bool, typer.Option("--all", help=f"Every row, not only {SHOWN_ROWS}.")]

_PAYMENT = {
    "due": "dueOn",
    "key": "key",
    "side": "side",
    "amount": "amount",
    "delivery": "deliveryId",
    "line": "line",
}


def outstanding(
    profile: OneProfile = None,
    delivery: OneDelivery = None,
    originator: OriginatorId = None,
    everything: Everything = False,
    as_json: AsJson = False,
    project: ProjectDir = None,
) -> None:
    """List the payments that are sent, and neither settled nor returned."""
    rows = _payments(project, "outstanding", (profile, delivery, originator))
    _print_payments(rows, _PAYMENT, "Outstanding", everything=everything, as_json=as_json)


def settled(
    profile: OneProfile = None,
    delivery: OneDelivery = None,
    originator: OriginatorId = None,
    twice: Annotated[
        bool, typer.Option("--twice", help="Only those booked more than once.")
    ] = False,
    everything: Everything = False,
    as_json: AsJson = False,
    project: ProjectDir = None,
) -> None:
    """List the payments that a statement has booked, and that have not come back."""
    rows = _payments(project, "settled", (profile, delivery, originator), only_twice=twice)
    columns = _PAYMENT | {"booked": "bookedOn", "times": "timesBooked"}
    _print_payments(rows, columns, "Settled", everything=everything, as_json=as_json)


def returns(
    profile: OneProfile = None,
    rates: Annotated[
        bool, typer.Option("--rates", help="Each originator's rates over 60 days.")
    ] = False,
    originator: OriginatorId = None,
    as_json: AsJson = False,
    now: Now = None,
    project: ProjectDir = None,
) -> None:
    """List the returns, rejections and changes, or give the rates beside Nacha's limits."""
    from window_pipeline.actions.answers.listing import sentence
    from window_pipeline.reports import answers
    from window_pipeline.reports.return_rates import return_rates

    found: list[Json] = []
    if pipeline := _pipeline(project):
        scope, moment = (
            answers.scope_of(pipeline, profile, None, originator),
            clock_at(now, dry_run=True).now(),
        )
        found = return_rates(pipeline, scope, moment) if rates else answers.returns(pipeline, scope)
    if as_json:
        print_json(found)
    elif rates and found:
        _print_rates(found)
    else:
        say(
            "\n".join(map(sentence, found))
            or ("No payment was sent in 60 days." if rates else "Nothing has come back.")
        )


def unmatched(
    everything: Annotated[
        bool, typer.Option("--all", help="Also those that are not ours.")
    ] = False,
    as_json: AsJson = False,
    project: ProjectDir = None,
) -> None:
    """List the entries of statements that a person must `match`."""
    from window_pipeline.reports import answers

    pipeline = _pipeline(project)
    found = answers.unmatched(pipeline, everything=everything) if pipeline else []
    if as_json:
        print_json(found)
        return
    columns = {
        "entry": "id",
        "booked": "bookedOn",
        "amount": "amount",
        "reference": "reference",
        "file": "file",
        "line": "line",
    }
    if doubtful := [one for one in found if one["why"]]:
        _print_rows(doubtful, columns | {"why": "why"})
        say("For each: window-pipeline match ENTRY DELIVERY --line N --reason WHY, or --not-ours")
    else:
        say(
            "No entry needs a person."
            + ("" if everything else " --all lists those that are not ours.")
        )
    if others := [one for one in found if not one["why"]]:
        say("\nNot ours")
        _print_rows(others, columns)


def blocks(
    profile: OneProfile = None,
    originator: OriginatorId = None,
    as_json: AsJson = False,
    project: ProjectDir = None,
) -> None:
    """List the blocked accounts, and the changes that correct later payments."""
    from window_pipeline.reports import answers

    pipeline = _pipeline(project)
    found = (
        answers.blocks(pipeline, answers.scope_of(pipeline, profile, None, originator))
        if pipeline
        else []
    )
    if as_json:
        print_json(found)
    elif found:
        _print_rows(
            found, {name: name for name in ("id", "kind", "code", "profileId", "payment", "since")}
        )
    else:
        say("No block or change is in force.")


COMMANDS = (outstanding, settled, returns, unmatched, blocks)


def _pipeline(project: Path | None) -> Pipeline | None:
    from window_pipeline.runtime.identity.reading import pipeline_to_read

    return pipeline_to_read(load(project))


def _payments(
    project: Path | None,
    standing: str,
    asked: tuple[str | None, str | None, str | None],
    *,
    only_twice: bool = False,
) -> Iterator[Json]:
    from window_pipeline.reports import answers

    if (pipeline := _pipeline(project)) is None:
        return iter(())
    scope = answers.scope_of(pipeline, *asked)
    # One that was booked twice may have come back as well.
    standings = (standing, "returned") if only_twice else (standing,)
    return (
        row
        for one in standings
        for row in answers.payments(pipeline, one, scope, only_twice=only_twice)
    )


def _print_payments(
    rows: Iterator[Json], columns: Mapping[str, str], title: str, *, everything: bool, as_json: bool
) -> None:
    if as_json:
        # Row by row, since there may be millions.
        print("[", end="")
        for number, row in enumerate(rows):
            print("," if number else "", "\n  ", json.dumps(row), sep="", end="")
        print("\n]", flush=True)
        return
    shown, count = list[Json](), 0
    sums: dict[str, Decimal] = {}
    for count, row in enumerate(rows, 1):
        if everything or count <= SHOWN_ROWS:
            shown.append(
                row | {"key": f"reversal of {row['key']}" if row["isReversal"] else row["key"]}
            )
        if row["amount"]:
            side = f"{row['side'].lower()}s {row['currency'] or ''}".rstrip()
            sums[side] = sums.get(side, 0) + Decimal(row["amount"])
    if shown:
        _print_rows(shown, columns)
    if count > len(shown):
        say("... --all shows the rest")
    totals = ", ".join(f"{side} {total:,f}" for side, total in sorted(sums.items()))
    say(f"{title}: {count:,}" + (f" ({totals})" if totals else "") + ".")


def _print_rows(rows: Sequence[Json], columns: Mapping[str, str]) -> None:
    if any(row.get("originator") for row in rows):
        columns = {"originator": "originator", **columns}
    print_table(
        list(columns),
        (["" if row[key] is None else str(row[key]) for key in columns.values()] for row in rows),
    )


def _print_rates(found: Sequence[Json]) -> None:
    def rows(one: Json) -> Iterator[list[object]]:
        kinds = {"credits": one["credits"], "debits": one["debits"]}
        if one["limits"]:
            kinds = {"credits": one["credits"]} | {
                f"debits, {name}": rate for name, rate in one["limits"].items()
            }
        for kind, rate in kinds.items():
            if rate["sent"]:
                limit = f"{rate['limit']}%" if "limit" in rate else ""
                verdict = "ABOVE" if rate.get("isAbove") else ""
                whose = one["profileId"], one["originator"] or ""
                yield [
                    *whose,
                    kind,
                    rate["sent"],
                    rate["returned"],
                    f"{rate['percent']}%",
                    limit,
                    verdict,
                ]

    headings = ("profile", "originator", "of", "sent", "returned", "rate", "limit", "")
    print_table(headings, (row for one in found for row in rows(one)))
