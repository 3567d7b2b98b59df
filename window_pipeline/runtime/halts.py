"""Why a profile may take and send nothing for now. What is due waits, and goes on afterwards."""

from __future__ import annotations

from dataclasses import dataclass

from sqlalchemy import Connection

from window_pipeline.config.project import Kind
from window_pipeline.errors import HaltedError
from window_pipeline.ledger.decisions import PAUSES, Pause
from window_pipeline.runtime.identity import copies
from window_pipeline.runtime.pipeline import Pipeline


@dataclass(frozen=True)
class Halts:
    pipeline: Pipeline
    pauses: dict[str, Pause]
    of_state: str | None
    """Why every profile is halted."""

    @staticmethod
    def read(db: Connection, pipeline: Pipeline) -> Halts:
        pauses = {pause.id: pause for pause in PAUSES.all(db)}
        return Halts(pipeline, pauses, why_copy_is_halted(db, pipeline))

    def why(self, profile_key: str) -> str | None:
        pause = self.pauses.get(profile_key)
        return self.of_state or (describe_pause(self.pipeline, pause) if pause else None)


def why_copy_is_halted(db: Connection, pipeline: Pipeline) -> str | None:
    """None for the original state, and for a dry run."""
    return None if pipeline.is_dry_run else copies.why_halted(db, pipeline.state)


def require_original(pipeline: Pipeline) -> None:
    """For what deletes files, which a copy may share with the original."""
    pipeline.compare_with_bucket()
    with pipeline.ledger.read() as db:
        if why := why_copy_is_halted(db, pipeline):
            raise HaltedError(why)


def describe_pause(pipeline: Pipeline, pause: Pause) -> str:
    name = pipeline.ids.shown(Kind.PROFILE, pause.id)
    why = f" ({pause.reason})" if pause.reason else ""
    return (
        f"{pause.who} paused {name} on {pause.at:%Y-%m-%d at %H:%M} UTC{why}, so it takes and "
        f"sends nothing. To go on: window-pipeline resume {name}"
    )


def require_not_halted(db: Connection, pipeline: Pipeline, profile_key: str) -> None:
    """Call it in the transaction that commits to taking or sending. A dry run does neither."""
    if not pipeline.is_dry_run and (why := Halts.read(db, pipeline).why(profile_key)):
        raise HaltedError(why)
