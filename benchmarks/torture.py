"""Runs seeded schedules, real kills and power cuts, and prints what became of the payments.

With --resume, each result is logged, and a run that was cut short goes on where it stopped.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from window_pipeline.garbage import collect_seldom
from window_pipeline_tests.servers.postgres import postgres_server
from window_pipeline_tests.simulation.kills import KILLS_IN_A_ROUND, rig
from window_pipeline_tests.simulation.power_cuts import power_cuts, why_impossible
from window_pipeline_tests.simulation.simulator import (
    ANSWERS,
    COMPACTION,
    GUARDED,
    SINGLE_PAYMENTS,
    simulator,
)

RESUME_SECONDS = 60


def schedules(seeds, postgres=None):
    collect_seldom()
    with simulator(postgres) as run:
        for seed in seeds:
            verdict = run(seed)
            broken = verdict.violation
            yield {
                "number": seed,
                "violation": broken and str(broken),
                "figures": verdict.figures | Counter(faults=verdict.faults.total()),
            }


def schedules_on_postgres(seeds):
    with postgres_server() as server:
        yield from schedules(seeds, server)


def kills(numbers):
    with rig() as servers:
        for number in numbers:
            yield {"number": number, **vars(servers.round(number))}


def results(work, wanted, folder):
    log = folder / f"{work.__name__}.jsonl"
    lines = log.read_text().splitlines() if log.exists() else []
    done = {row["number"]: row for row in map(json.loads, lines)}
    if missing := [number for number in wanted if number not in done]:
        with log.open("a", buffering=1) as file:
            for row in work(missing):
                done[row["number"]] = row
                file.write(json.dumps(row) + "\n")
                if row.get("violation") or work is kills or row["number"] % 100 == 99:
                    print(work.__name__, json.dumps(row), file=sys.stderr, flush=True)
    return [done[number] for number in wanted]


def report_schedules(rows, title="schedules"):
    broken = {row["number"]: row["violation"] for row in rows if row["violation"]}
    kinds = Counter(text.partition(":")[0] for text in broken.values())
    lost, doubled, quiet = (kinds.pop(kind, 0) for kind in ("lost", "doubled", "quiet"))
    print(
        f"{len(rows):,} {title}: {lost} lost, {doubled} doubled, {quiet} quiet, "
        f"{kinds.total()} otherwise wrong"
    )
    for name, count in sorted(sum((Counter(row["figures"]) for row in rows), Counter()).items()):
        print(f"  {name}: {count:,}")
    for seed, text in broken.items():
        print(f"  seed {seed}: {text}")
    return not broken


def report_kills(rows):
    lost, doubled, quiet, doubts = (
        sum(row[key] for row in rows) for key in ("lost", "doubled", "quiet", "in_doubt")
    )
    during = Counter(stage for row in rows for stage in row["during"])
    print(
        f"{during.total():,} kills: {lost} lost, {doubled} doubled, {quiet} quiet, "
        f"{doubts} deliveries IN_DOUBT"
    )
    print(f"  during: {dict(during)}")
    print(f"  {during.total() - len(rows)} of an action")
    for victim in sorted({row["victim"] for row in rows}):
        own = [row for row in rows if row["victim"] == victim]
        times = [
            f"{key} in {median(seconds):.0f} s, at most {max(seconds):.0f} s"
            for key in ("resumed", "drained")
            if (seconds := [row[key] for row in own])
        ]
        print(f"  {len(own)} of the {victim}: {'; '.join(times)}")
    slow = sum(row["resumed"] > RESUME_SECONDS for row in rows)
    load = median(row["load"] for row in rows)
    print(f"  {slow} took over {RESUME_SECONDS} s to resume, at a median load of {load:.1f}")
    return not (lost or doubled or quiet or slow)


def report_power_cuts(rows):
    lost, doubled, quiet, doubts = (
        sum(row[key] for row in rows) for key in ("lost", "doubled", "quiet", "in_doubt")
    )
    broken = [row for row in rows if row["violation"]]
    print(
        f"{len(rows):,} power cuts: {lost} lost, {doubled} doubled, {quiet} quiet, "
        f"{len(broken)} otherwise wrong, {doubts} deliveries IN_DOUBT"
    )
    print(f"  during: {dict(Counter(row['during'] for row in rows))}")
    print(f"  each took a median of {median(row['seconds'] for row in rows):.1f} s")
    for row in broken:
        print(f"  cut {row['number']}: {row['violation']}")
    return not (lost or doubled or quiet or broken)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=5_000)
    parser.add_argument(
        "--on-postgres", type=int, default=100, help="more schedules, on that ledger"
    )
    parser.add_argument(
        "--single-payments", type=int, default=1_000, help="more, which cancel and hold"
    )
    parser.add_argument("--answers", type=int, default=500, help="more, in which the bank answers")
    parser.add_argument("--guarded", type=int, default=300, help="more, with keys and approvers")
    parser.add_argument("--compaction", type=int, default=500, help="more, which merge segments")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--power-cuts", type=int, default=30)
    parser.add_argument("--resume", type=Path, metavar="FOLDER", help="keep the logs here")
    options = parser.parse_args()
    if options.power_cuts and (why := why_impossible()):
        print(f"No power is cut: {why}.")
        options.power_cuts = 0
    seeds = range(options.first_seed, options.first_seed + options.schedules)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.resume or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        passed = [
            report(results(work, wanted, folder))
            for work, wanted, report in (
                (schedules, seeds, report_schedules),
                (
                    schedules,
                    range(COMPACTION, COMPACTION + options.compaction),
                    partial(report_schedules, title="schedules that merge segments"),
                ),
                (
                    schedules,
                    range(SINGLE_PAYMENTS, SINGLE_PAYMENTS + options.single_payments),
                    partial(report_schedules, title="schedules that cancel and hold"),
                ),
                (
                    schedules,
                    range(ANSWERS, ANSWERS + options.answers),
                    partial(report_schedules, title="schedules in which the bank answers"),
                ),
                (
                    schedules,
                    range(GUARDED, GUARDED + options.guarded),
                    partial(report_schedules, title="schedules with encryption and two approvers"),
                ),
                (
                    schedules_on_postgres,
                    range(options.on_postgres),
                    partial(report_schedules, title="schedules on PostgreSQL"),
                ),
                (kills, range(-(-options.kills // KILLS_IN_A_ROUND)), report_kills),
                (power_cuts, range(options.power_cuts), report_power_cuts),
            )
            if wanted
        ]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
