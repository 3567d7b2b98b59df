"""Measure each speed and memory goal, and print how it stands.

Each contender is a whole process, and they take turns. The run fails if a result differs from the
generator's totals. Workloads are kept in build/bench, and take 10 GB.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import history
import throughput
from chart import as_svg
from commands import quick_commands
from cutoff import cutoff
from guarded import encryption, review_page
from idle import idle
from originators import originators
from posting import many_posts, posting
from statement import statement

CASES = {
    case.__name__: case
    for case in (
        throughput.million,
        throughput.ten_million,
        throughput.shapes,
        throughput.small_files,
        originators,
        statement,
        encryption,
        review_page,
        history.tracing,
        history.lookback,
        history.returns,
        history.state_size,
        many_posts,
        quick_commands,
        posting,
        cutoff,
        idle,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"some of {', '.join(CASES)}; default: all")
    parser.add_argument("--runs", type=int, default=3, help="turns of each; default: 3")
    parser.add_argument("--rows", type=int, help="only race the script, on this many rows")
    parser.add_argument("--files", type=int, help="only race the script, on this many files")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the races here")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {min(unknown)}")
    if options.rows or options.files:
        throughput.race(options.rows or 10**6, options.files or 10, [], options.runs)
        return
    goals = [goal for name in options.cases or CASES for goal in CASES[name](options.runs)]
    print(f"\n{'':56}{'measured':>9}  goal")
    for goal in goals:
        limit = f"{'at least' if goal.is_floor else 'at most'} {goal.limit:.4g}"
        print(f"{goal.name:56}{goal.measured:9.2f}  {limit}{'' if goal.is_met else '  MISSED'}")
    if options.chart:
        options.chart.write_text(as_svg(throughput.races, throughput.OURS))


if __name__ == "__main__":
    main()
