"""Commands with which a person acts on what a bank has answered, or takes a payment back."""

from __future__ import annotations

from typing import Annotated

import typer

from window_pipeline.cli.commands.operate import finish, operator_for
from window_pipeline.cli.options import (
    DeliveryId,
    Now,
    OriginatorId,
    ProfileId,
    ProjectDir,
    Reason,
    Records,
)
from window_pipeline.cli.output import say, warn
from window_pipeline.errors import UsageError

Lines = Annotated[
    list[int] | None,
    typer.Option(
        "--line", min=1, help="A payment's line in the file, or a batch header's. Repeatable."
    ),
]


def confirm(
    delivery: DeliveryId,
    settled: Annotated[
        bool,
        typer.Option("--settled", help="Its outstanding payments are paid, too. Needs --reason."),
    ] = False,
    line: Lines = None,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Record that the receiver has taken a file. It settles a doubt, and undoes a `reject`."""
    from window_pipeline.operations import answers

    if line and not settled:
        raise UsageError("--line goes with --settled.")
    operator = operator_for(project, now, reason)
    if settled:
        from window_pipeline.operations.match_by_hand import settle

        say(f"Counted as settled: {settle(operator, delivery, line or ()):,}.")
    window = answers.confirm(operator, delivery)
    say(f"{delivery} is acknowledged.")
    finish(operator, window, only_if_due=True)


def reject(
    delivery: DeliveryId,
    force: Annotated[
        bool, typer.Option("--force", help="Even if the bank has booked or returned some of it.")
    ] = False,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Record that the receiver has refused a whole file. `reprocess` then sends a new one."""
    from window_pipeline.operations import answers

    window = answers.reject(operator_for(project, now, reason), delivery, force=force)
    say(f"{delivery} is REJECTED, and its records are owed again.")
    say(f"To send them in a new file:  window-pipeline reprocess {window.id}")
    say(f"To hand in corrected ones:   window-pipeline decline {delivery} --reason WHY")


def match(
    entry: Annotated[str, typer.Argument(metavar="ENTRY", help="Its id, from `unmatched`.")],
    delivery: Annotated[
        str | None, typer.Argument(metavar="[DELIVERY]", help="The file with its payments.")
    ] = None,
    line: Lines = None,
    not_ours: Annotated[
        bool, typer.Option("--not-ours", help="It is about no payment of ours.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Even if the amounts differ.")] = False,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Say which payments an entry of a statement books or returns. Needs --reason."""
    from window_pipeline.operations.match_by_hand import match_entry

    if bool(delivery) == not_ours:
        raise UsageError("Give either the delivery that has its payments, or --not-ours.")
    say(match_entry(operator_for(project, now, reason), entry, delivery, line or (), force=force))


def lift(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="From `blocks`.")],
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """End a block on an account, or stop applying a change. Needs --reason."""
    from window_pipeline.operations import answers

    for rule in answers.lift(operator_for(project, now, reason), ids):
        say(f"Lifted {rule.id} ({rule.code} of {rule.payment}).")
    say("It holds for the files that are made from now on. Hand in again whatever was withheld.")


def reverse(
    profile: ProfileId,
    records: Records = None,
    delivery: Annotated[
        str | None, typer.Option(metavar="ID", help="The payments of this file.")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every payment that fits, if several do.")
    ] = False,
    originator: OriginatorId = None,
    withdraw: Annotated[
        str | None, typer.Option(metavar="ID", help="Take back a reversal that waits for a close.")
    ] = None,
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Have the next close send reversing entries. Exits 1, with the reason, if none can go."""
    from window_pipeline.operations import reverse as operation

    operator = operator_for(project, now, reason)
    chosen = operator.pipeline.project.profile(profile)
    if withdraw and (records or delivery):
        raise UsageError("--withdraw takes a reversal's id, and nothing else.")
    if withdraw:
        say(f"{operation.withdraw(operator, chosen, withdraw).name} is withdrawn, and is not sent.")
        return
    outcome = operation.reverse(
        operator, chosen, records, delivery, every=every, originator=originator
    )
    for line in outcome.done():
        say(line)
    for line in outcome.refusals:
        warn(f"Left out: {line}")


COMMANDS = (confirm, reject, match, lift, reverse)
