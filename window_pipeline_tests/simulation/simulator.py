"""Runs schedules by seed. To see one: python -m window_pipeline_tests.simulation.simulator SEED"""

import os
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from window_pipeline.config.settings import SharedLedger
from window_pipeline.ledger.copying import LEDGER_FILE, State
from window_pipeline.ledger.database import Ledger
from window_pipeline.ledger.postgres import PostgresDatabase
from window_pipeline.ledger.schema import metadata
from window_pipeline_tests import shortcuts
from window_pipeline_tests.simulation.answers import AnswersWorld
from window_pipeline_tests.simulation.compaction import CompactionWorld
from window_pipeline_tests.simulation.guarded import GuardedWorld
from window_pipeline_tests.simulation.projects import Projects
from window_pipeline_tests.simulation.scheduler import Violation
from window_pipeline_tests.simulation.seams import Seams
from window_pipeline_tests.simulation.single_payments import SinglePaymentsWorld
from window_pipeline_tests.simulation.world import World

# Each million of seeds has its own kind of schedule.
WORLDS = (World, SinglePaymentsWorld, CompactionWorld, AnswersWorld, GuardedWorld)
SINGLE_PAYMENTS, COMPACTION, ANSWERS, GUARDED = range(1_000_000, 5_000_000, 1_000_000)

_MEMORY = "/dev/shm"


@dataclass(frozen=True)
class Verdict:
    seed: int
    violation: Violation | None
    history: list[str]
    faults: Counter
    figures: Counter


@contextmanager
def simulator(postgres=None):
    """Yield a function that runs the schedule of a seed, on SQLite or on a PostgreSQL server."""
    with tempfile.TemporaryDirectory(dir=_MEMORY if os.access(_MEMORY, os.W_OK) else None) as name:
        folder = Path(name).resolve()
        Ledger(folder / LEDGER_FILE).upgrade()
        projects, own = Projects(folder / "project"), folder / "own"
        state = projects.root / ".state"
        stored = State.in_folder(state)
        if postgres:
            settings = SharedLedger(url=postgres.url(postgres.new_database()))
            ledger = Ledger(PostgresDatabase(settings, lambda: postgres.password))
            ledger.upgrade()
            stored = replace(stored, ledger=ledger)

        def run(seed):
            seams.disconnect()
            for fresh in (state, own):
                shutil.rmtree(fresh, ignore_errors=True)
                fresh.mkdir(0o700)
            if postgres:
                with stored.ledger.upgrading() as db:
                    for table in reversed(metadata.sorted_tables):
                        db.execute(table.delete())
            else:
                shutil.copy(folder / LEDGER_FILE, state)
            world = WORLDS[seed // 1_000_000](
                seed, seams, projects, own, stored if postgres else State.in_folder(state)
            )
            return _verdict(world)

        with pytest.MonkeyPatch.context() as patch, Seams(folder) as seams:
            shortcuts.install(patch)
            yield run


def _verdict(world):
    scheduler, violation = world.scheduler, None
    try:
        world.run()
    except Violation as broken:
        violation = broken
    except Exception as error:
        violation = Violation("bug", type(error).__name__)
        violation.__cause__ = error
    scheduler.kill_all()
    figures = Counter({f"in doubt by {cause}": len(ids) for cause, ids in world.in_doubt.items()})
    figures.update(payments=world.model.paid.total(), restores=int(world.is_restored))
    figures.update([f"schedules with a {world.server.receiver.name} receiver"])
    if world.mishaps.kind:
        figures.update([f"schedules with {world.mishaps.kind}"])
    figures.update(world.figures, declined=len(world.model.declined))
    return Verdict(scheduler.seed, violation, scheduler.history, scheduler.faults, figures)


if __name__ == "__main__":
    with simulator() as run:
        verdict = run(int(sys.argv[1]))
    print(*verdict.history, sep="\n")
    if verdict.violation:
        raise verdict.violation
