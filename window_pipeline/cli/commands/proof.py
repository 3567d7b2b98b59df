"""Commands that encrypt the state, and that prove a day to someone else."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from window_pipeline.cli.options import OldKeyRef, OriginatorId, ProjectDir, Reason, load
from window_pipeline.cli.output import say, warn
from window_pipeline.errors import NotFoundError, UsageError
from window_pipeline.windows.clock import Clock


def encrypt(
    old_key_ref: OldKeyRef = None, reason: Reason = None, project: ProjectDir = None
) -> None:
    """Encrypt the state with the settings' key, or change its key. Safe to kill and repeat."""
    from window_pipeline.cli.runner import user_name
    from window_pipeline.operations.encrypt import encrypt as encrypt_state

    loaded = load(project)
    done = encrypt_state(loaded, old_key_ref, Clock().now(), user_name(), reason)
    say(f"The state is encrypted. Files written anew: {done.files:,}.")
    say("Earlier backups are as they were. Make a new one, and delete those that you can.")
    for folder in loaded.state_folder.glob("replaced-*"):
        warn(
            f"{folder} holds a ledger that a restore set aside, as it was. Delete it when you can."
        )
    for key in done.unreadable:
        warn(f"{key} is damaged, or is another state's. `audit` says whether it is needed.")


def evidence(
    day: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="The day to prove."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.zip", help="A new file.")
    ] = None,
    originator: OriginatorId = None,
    verify: Annotated[
        Path | None, typer.Option(metavar="FILE.zip", help="Check this. It needs no project.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="HEX", help="With --verify: who must have signed it.")
    ] = None,
    project: ProjectDir = None,
) -> None:
    """Pack one day's balances, files, decisions and answers as a signed zip, or check one."""
    from window_pipeline.reports.evidence import archive
    from window_pipeline.reports.evidence.contents import contents_of
    from window_pipeline.runtime.identity.reading import pipeline_to_read

    if verify and not (day or output or originator):
        found = archive.verify(verify, key)
        say(f"{verify} is as its signer made it.")
    elif day and output and not (verify or key):
        if (pipeline := pipeline_to_read(load(project))) is None:
            raise NotFoundError("No window has run yet, so there is nothing to prove.")
        found = archive.pack(
            pipeline, contents_of(pipeline, day.date(), originator, Clock().now()), output
        )
        say(f"Wrote {output}. Open {archive.REPORT} in it to read or print.")
    else:
        raise UsageError("Give --day and --output to make evidence, or --verify to check it.")
    contents = found.contents
    say(f"Day: {contents['day']}. Windows: {len(contents['windows']):,}.")
    say(f"It is signed by {found.public_key}")
    if verify and not key:
        say("Anyone can sign. Compare that with the key that you were given, or pass --key.")
    for fault in contents["chain"]["faults"]:
        warn(f"When it was made, the ledger had been altered: {fault}")
    raise typer.Exit(int(bool(contents["chain"]["faults"])))


COMMANDS: tuple[Callable[..., None], ...] = (encrypt, evidence)
