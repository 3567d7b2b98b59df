"""The `users` commands."""

from __future__ import annotations

from typing import Annotated

import typer

from window_pipeline.cli import examples
from window_pipeline.cli.commands.operate import operator_for
from window_pipeline.cli.options import AsJson, Now, ProjectDir, Reason, load
from window_pipeline.cli.output import print_json, print_table, say
from window_pipeline.config.roles import Role
from window_pipeline.windows.clock import utc_text

app = typer.Typer(no_args_is_help=True, help="The people who can prove who they are.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command(epilog=examples.epilog("users add"))
def add(
    name: Name,
    role: Annotated[Role, typer.Option(case_sensitive=False, help="Each includes those before.")],
    now: Now = None,
    reason: Reason = None,
    project: ProjectDir = None,
) -> None:
    """Add a person. Their token is the last line, and is never shown again."""
    from window_pipeline.operations.users import add_user

    token = add_user(operator_for(project, now, reason), name, role)
    say(f"Added {name} as {role.value}. Give this token to them alone:")
    say(token)


@app.command(epilog=examples.epilog("users remove"))
def remove(name: Name, now: Now = None, reason: Reason = None, project: ProjectDir = None) -> None:
    """End a person's token and sessions. Their approvals of files that still wait lapse."""
    from window_pipeline.operations.users import remove_user

    for person in remove_user(operator_for(project, now, reason), name):
        say(f"Removed {person.name}.")
        if person.subject:
            say("They can sign in again while `auth.oidc.roles` and your provider let them.")


@app.command("list", epilog=examples.epilog("users list"))
def list_users(as_json: AsJson = False, project: ProjectDir = None) -> None:
    """List those who have a token, and those who have signed in through OIDC."""
    from window_pipeline.ledger.people import PEOPLE
    from window_pipeline.runtime.identity.reading import pipeline_to_read

    rows = []
    if pipeline := pipeline_to_read(load(project)):
        with pipeline.ledger.read() as db:
            for one in PEOPLE.all(db, removed_at=None):
                role = one.role_under(pipeline.project.settings)
                rows.append(
                    {
                        "name": one.name,
                        "role": role.value if role else None,
                        "proof": "OIDC" if one.subject else "token",
                        "addedAt": utc_text(one.added_at.replace(microsecond=0)),
                    }
                )
    if as_json:
        print_json(rows)
    elif rows:
        print_table(list(rows[0]), ([value or "none" for value in row.values()] for row in rows))
    else:
        say("There are no users. To add one: window-pipeline users add NAME --role approver")
