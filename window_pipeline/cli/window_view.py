"""One window, for a person to read."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC
from functools import reduce
from itertools import islice
from textwrap import shorten

from window_pipeline.cli.output import counted, print_table, say, warn
from window_pipeline.cli.timeline import print_timeline
from window_pipeline.ledger.attention import Item
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.firings import results_of_window
from window_pipeline.ledger.journal import EntryKind
from window_pipeline.ledger.settlements import RETURNED, SETTLED
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.reports import attention, settlement, status
from window_pipeline.reports.as_json import Json, shown_state
from window_pipeline.runtime.balance import Balance, balance_of
from window_pipeline.runtime.pipeline import Pipeline

SHOWN_RECORDS = 20


_NOT_DELIVERED = {
    **{name: name for name in ("filtered", "withheld", "cancelled", "waiting")},
    "carried": "taken on by a later window",
    "pending": "pending",
}
_FIGURES = (
    ("count", "row"),
    ("files_written", "file"),
    ("rows_inserted", "inserted"),
    ("rows_updated", "updated"),
    ("rows_deleted", "deleted"),
)


def print_summary(
    pipeline: Pipeline, window_id: str, *, is_all: bool = True, told: Sequence[str] = ()
) -> bool:
    """Print the balance and the files. Return whether the window needs nobody.

    `told` are the lines of errors that the command has just printed, which are not repeated.
    """
    with pipeline.ledger.read() as db:
        window = WINDOWS.get(db, window_id)
        balance = balance_of(db, pipeline, window)
        problems, notices = status.problems_and_notices(db, pipeline, balance)
        remarks = status.remarks(db, window)
        answered = settlement.figures_of(db, balance, balance.deliveries)
        profile = pipeline.plan_of(db, window).profile
        results = results_of_window(db, window.id)
    _print_balance(pipeline, balance, is_feed=profile.is_feed)
    if answered and (answered[SETTLED]["records"] or answered[RETURNED]["records"]):
        say(f"At the bank: {settlement.in_words(answered)}")
    builds = {action.id for action in profile.live_actions if action.config.works_on_data}
    loads = {
        name: load
        for result in results
        if result.action_id in builds
        for name, load in result.details.reported.get("outputs", {}).items()
    }
    for name, load in loads.items():
        figures = [
            f"{number:,} {word}" if word.endswith("ed") else counted(number, word)
            for key, word in _FIGURES
            if (number := load["metrics"].get(key)) is not None
        ]
        say(f"Into {name}: {', '.join(figures) or 'done'}")
    if (
        (balance.rejected or balance.duplicates or notices or remarks)
        and is_all
        and not pipeline.is_dry_run
    ):
        say(f"For the lines set aside: window-pipeline status {window.id}")
    items = attention.about_window(pipeline, attention.open_items(pipeline), window_id)
    for note in (*remarks, *map(attention_line, items), *dismissed(problems, items)):
        warn(reduce(_cut_short, told, note))
    return not problems


def _print_balance(pipeline: Pipeline, balance: Balance, *, is_feed: bool = False) -> None:
    say(f"\n{balance.window.id} is {balance.window.state}")
    if not is_feed:
        say(f"  received   {balance.received}")
        say(f"= accepted   {balance.accepted.less(balance.carried_in)}")
        say(f"+ rejected   {balance.rejected}")
        say(f"+ duplicates {balance.duplicates}")
    if balance.carried_in:
        say(f"Fell due, from earlier windows: {balance.carried_in}")
    for item in balance.destinations:
        parts = {name: getattr(item, name) for name in _NOT_DELIVERED}
        rest = "".join(
            f", {_NOT_DELIVERED[name]} {tally}" for name, tally in parts.items() if tally
        )
        say(f"To {item.integration_id}: delivered {item.delivered}{rest}")
        _print_deliveries(pipeline, item.deliveries)
    owed = {delivery.id for item in balance.destinations for delivery in item.deliveries}
    if others := [delivery for delivery in balance.deliveries if delivery.id not in owed]:
        say("From other chains:")
        _print_deliveries(pipeline, others)


def _cut_short(note: str, line: str) -> str:
    return note.replace(line, shorten(line, 70, placeholder=" ... (see above)"))


def attention_line(item: Item) -> str:
    return f"[{item.id}] {item.kind}: {item.message}"


def dismissed(problems: Sequence[str], items: Sequence[Item]) -> list[str]:
    """The problems that no open item tells of. They keep a window unfinished all the same."""
    return [text for text in problems if not any(item.message.startswith(text) for item in items)]


def print_details(
    pipeline: Pipeline, report: Json, *, everything: bool, whose: str | None = None
) -> None:
    from window_pipeline.reports.problem_records import ProblemRecords

    if whose:
        with pipeline.ledger.read() as db:
            balance = status.balance_for(db, pipeline, WINDOWS.get(db, report["id"]), whose)
        _print_balance(pipeline, balance)
    else:
        print_summary(pipeline, report["id"], is_all=False)
    if files := report["files"]:
        say()
        rows = ((file["name"], file["state"], *file["counts"].values()) for file in files)
        print_table(("file", "state", *files[0]["counts"]), rows)
    results = report["actionResults"]
    profile = pipeline.project.profiles.get(report["profileId"])
    if not whose:
        say()
        print_timeline(report, profile.window.zone if profile else UTC)
    sections = {
        "Errors, mended ones included": (
            f"{one['actionId']}: {one['error']}" for one in results if one["error"]
        ),
    }
    with pipeline.ledger.read() as db:
        records = ProblemRecords(db, pipeline, report["id"], whose)
        for title, lines in {
            "Rejected": records.rejected(),
            "Duplicates": records.duplicates(),
            "Withheld": records.withheld(),
            "Cancelled": records.noted(EntryKind.CANCELLED),
            "Waiting": records.noted(EntryKind.WAITING),
            "Accepted with a warning": records.warned(),
            **sections,
        }.items():
            for number, line in enumerate(islice(lines, None if everything else SHOWN_RECORDS + 1)):
                if number == 0:
                    say(f"\n{title}")
                say(
                    f"  {line}"
                    if everything or number < SHOWN_RECORDS
                    else "  ... --all shows the rest"
                )


def _print_deliveries(pipeline: Pipeline, deliveries: Sequence[Delivery]) -> None:
    for delivery in deliveries:
        is_by_hand = delivery.by_hand and delivery.state is DeliveryState.DELIVERED
        state = "by hand" if is_by_hand else shown_state(delivery)
        note = "" if state is DeliveryState.DELIVERED else f" ({state}: {delivery.id})"
        if delivery.confirmed:
            note += f", of which the receiver has the first {delivery.confirmed:,}"
        say(f"  {pipeline.location_of(delivery)}{note}")
