"""How loading and ticking grow with the number of profiles, and with a project's history.

Each code location is measured in a process of its own, as Dagster's code server would run it:
reading the project, compiling it, and serializing the snapshot that the UI and the daemon get.
A project's locations run at the same time, on one ledger.
"""

from __future__ import annotations

import argparse
import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatch
from pathlib import Path

from sqlalchemy import Engine, event

from window_pipeline.garbage import collect_seldom
from window_pipeline.ledger import firings
from window_pipeline.ledger.states import Status
from window_pipeline.project.load import load_project
from window_pipeline.runtime import attempts, run_until_idle
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.copied import count_as_original
from window_pipeline_tests.many import add_history, write_profiles

NOON = datetime(2026, 3, 2, 17, tzinfo=UTC)


@contextmanager
def timed(figures: dict[str, float], name: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    figures[f"{name} s"] = time.perf_counter() - wall
    figures[f"{name} CPU s"] = time.process_time() - cpu


def serve(root: Path, pattern: str) -> dict[str, float]:
    import dagster as dg
    from dagster._core.remote_representation.external_data import RepositorySnap

    from window_pipeline import build_definitions
    from window_pipeline.orchestration.local_runner import open_instance

    figures: dict[str, float] = {}
    collect_seldom()  # As the code locations of `dev` do.
    with timed(figures, "load"):
        repository = build_definitions(root, profiles=[pattern]).get_repository_def()
        repository.load_all_definitions()
    with timed(figures, "snapshot"):
        snapshot = dg.serialize_value(RepositorySnap.from_def(repository))
    pipeline = Pipeline(load_project(root))
    instance, cursor, queries = open_instance(pipeline.project), None, []
    Clock.real_now = lambda _: NOON

    def tick() -> int:
        nonlocal cursor
        context = dg.build_sensor_context(
            cursor=cursor, repository_def=repository, instance_ref=instance.get_ref()
        )
        result = repository.get_sensor_def("window_pipeline_clock").evaluate_tick(context)
        cursor = result.cursor
        return len(result.run_requests or ())

    with timed(figures, "first tick"):
        if not tick():
            sys.exit("The first tick opened no window.")
    # The opening chains are empty. With them ended, the sensor has nothing to do.
    with pipeline.ledger.write() as db:
        for firing in firings.unfinished(db):
            if fnmatch(firing.window_id, pattern):
                attempts.end(db, pipeline, firing, Status.SUCCESS, NOON, "")
    event.listen(Engine, "before_cursor_execute", lambda *call: queries.append(call[2]))
    with timed(figures, "idle tick"):
        if tick():
            sys.exit("The second tick was not idle.")
    return figures | {
        "queries": len(queries),
        "profiles": len(repository.schedule_defs) / 2,
        "snapshot MB": len(snapshot) / 1e6,
        "peak MiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def locations(root: Path, profiles: int, count: int) -> None:
    write_profiles(root, profiles, count)
    print(f"\n{profiles:,} profiles in {count} code location{'s' * (count > 1)}")
    commands = [[sys.executable, __file__, "--serve", root, f"group{n}-*"] for n in range(count)]
    with ThreadPoolExecutor(count) as pool:
        results = list(map(json.loads, pool.map(subprocess.check_output, commands)))
    print("  ".join(results[0]))
    for figures in results:
        print("  ".join(f"{value:{len(name)}.3g}" for name, value in figures.items()), flush=True)


def history(folder: Path, windows: int, runs: int) -> None:
    """A tick with nothing due, as a whole process and as the sensor does it."""
    now, commands, calls = NOON.isoformat(), {}, {}
    write_profiles(folder / "new", 1)
    pipeline, clock = Pipeline(load_project(folder / "new")), Clock(NOON)
    run_until_idle.tick(
        pipeline, clock, run_until_idle.DirectRunner(pipeline, clock, lambda *_: None)
    )
    shutil.copytree(folder / "new", folder / "old")
    count_as_original(folder / "old")
    projects = {name: load_project(folder / name) for name in ("new", "old")}
    add_history(Pipeline(projects["old"]), windows, NOON - timedelta(days=1))
    for _ in range(runs):
        for name, project in projects.items():
            command = [sys.executable, "-m", "window_pipeline", "tick", "--now", now]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            if subprocess.check_output(command, cwd=project.root) != b"Nothing is due.\n":
                sys.exit("The tick was not idle.")
            spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            commands.setdefault(name, []).append(spent)
            for _ in range(10):
                before, pipeline = time.process_time(), Pipeline(project)
                run_until_idle.tick(
                    pipeline, clock, run_until_idle.DirectRunner(pipeline, clock, print)
                )
                calls.setdefault(name, []).append(time.process_time() - before)
    print(f"\nAn idle tick, in CPU ms: new project, after {windows:,} windows, ratio")
    for title, times in (("the command", commands), ("in a running process", calls)):
        new, old = (1000 * statistics.median(times[name]) for name in projects)
        print(f"{title:22}{new:8.1f}{old:8.1f}{old / new:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profiles", type=int, default=1000)
    parser.add_argument("--locations", type=int, default=5)
    parser.add_argument("--windows", type=int, default=10_000)
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        print(json.dumps(serve(Path(options.serve[0]), options.serve[1])))
        return
    with tempfile.TemporaryDirectory() as scratch:
        locations(Path(scratch) / "hundred", 100, 1)
        history(Path(scratch), options.windows, 5)
        locations(Path(scratch) / "many", options.profiles, options.locations)


if __name__ == "__main__":
    main()
