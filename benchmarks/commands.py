"""How soon the commands that do little answer."""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from measuring import COMMAND, Goal, measure, take_turns
from projects import SAMPLE, scratch

from window_pipeline.project.load import load_project
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline_tests.copied import count_as_original
from window_pipeline_tests.many import add_history

EVENING = datetime(2026, 3, 2, 23, tzinfo=UTC)
WINDOWS = 10_000


def quick_commands(runs: int) -> Iterator[Goal]:
    """The sample has run once. The old project has 10,000 copies of that window."""
    tick = [*COMMAND, "tick", "--now", EVENING.isoformat()]
    with scratch() as new, scratch() as old:
        shutil.copytree(SAMPLE, new, dirs_exist_ok=True)
        run = [*COMMAND, "run", "payroll", "--now", EVENING.isoformat()]
        for command in (run, tick):
            subprocess.run(command, cwd=new, check=True, stdout=subprocess.DEVNULL)
        shutil.copytree(new, old, dirs_exist_ok=True)
        count_as_original(old)
        add_history(Pipeline(load_project(old)), WINDOWS, EVENING - timedelta(days=1))
        if any(subprocess.check_output(tick, cwd=r) != b"Nothing is due.\n" for r in (new, old)):
            sys.exit("The tick was not idle.")
        commands = {
            "import dagster": ([sys.executable, "-c", "import dagster"], new),
            **{name: ([*COMMAND, name], new) for name in ("--help", "validate", "status")},
            "status, old project": ([*COMMAND, "status"], old),
            "tick": (tick, new),
            "tick, old project": (tick, old),
        }
        contenders = {name: partial(measure, *command) for name, command in commands.items()}
        found = take_turns("Commands on the sample", contenders, 3 * runs)
    for name in ("--help", "validate", "status"):
        yield Goal(
            f"{name}: times import dagster", found[name].wall / found["import dagster"].wall, 1
        )
    for name in ("tick", "status"):
        ratio = found[f"{name}, old project"].wall / found[name].wall
        yield Goal(f"{name} after {WINDOWS:,} windows: times a new project", ratio, 1.2)
