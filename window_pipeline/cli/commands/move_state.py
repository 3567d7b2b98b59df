"""Commands that move the state between hosts."""

from __future__ import annotations

from collections.abc import Callable

from window_pipeline.cli.options import ProjectDir, load
from window_pipeline.cli.output import say


def move_state(project: ProjectDir = None) -> None:
    """Move the state to the PostgreSQL and S3 that settings.yaml names, or start one there."""
    from window_pipeline.api.token import carry_token
    from window_pipeline.channels.extras import needs_extra
    from window_pipeline.operations.move_state import move_state as move

    loaded = load(project)

    def carry_the_rest() -> None:
        with needs_extra("aws,postgres"):
            from window_pipeline.orchestration.move_instance import carry_over

            carry_over(loaded)
        carry_token(loaded)

    copied = move(loaded, carry_the_rest)
    if copied is None:
        say("The state is shared already. Nothing was left to move.")
    elif not copied.rows:
        say("This host had no history, so the shared state starts empty.")
    else:
        files = f"{copied.blobs:,} files ({copied.size:,} bytes)"
        say(f"Moved and read back {copied.rows:,} rows and {files}.")
        say("Stopped schedules, partitions and the API token came along.")
        say("Dagster's past runs, their logs and their materializations did not.")
        say(f"{loaded.state_folder} can no longer be used for work.")


COMMANDS: tuple[Callable[..., None], ...] = (move_state,)
