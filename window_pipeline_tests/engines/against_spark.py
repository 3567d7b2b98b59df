"""Compares the embedded engine with a real Spark: generated expressions, and Spark's own examples.

    python -m window_pipeline_tests.engines.against_spark [--count 20000] [--seed 1] [--examples]

Spark's answers are kept in `build/spark-answers`. `--sample` rewrites those that the tests use.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from window_pipeline.engines.arrow_frames import ArrowFrames
from window_pipeline_tests.engines.generated_sql import ROW, columns_of, expressions
from window_pipeline_tests.engines.spark_oracle import WRONG, Oracle, Verdict, our_answer, verdict

CACHE = Path(__file__).parents[2] / "build" / "spark-answers"
SAMPLE = Path(__file__).with_name("generated_sql.json")
SAMPLE_SEED, SAMPLE_SIZE = 1, 1000
LEAST_EXAMPLES = 700


def our_value(frames, expression):
    return our_answer(frames, f"SELECT {expression} AS x FROM t", {"t": columns_of(expression)})


def compare_expressions(frames, oracle, generated):
    ours = {one: our_value(frames, one) for one in generated}
    asked = [one for one in generated if ours[one] != Verdict.REFUSED]
    oracle.learn([one for one in asked if isinstance(ours[one], list)], together=True)
    oracle.learn(asked, together=False)
    return [(one, ours[one], oracle.answers.get(one)) for one in generated]


def compare_examples(frames, oracle):
    ours = {query: our_answer(frames, query, {}) for query in oracle.examples()}
    return [
        (query, answer, None if answer == Verdict.REFUSED else oracle.query(query))
        for query, answer in ours.items()
    ]


def report(compared):
    counts = Counter()
    for text, ours, sparks in compared:
        counts[found := verdict(ours, sparks)] += 1
        if found in (*WRONG, Verdict.STOPPED):
            print(f"{found.name} {text!r}: {ours!s:.200}, and on Spark {sparks!s:.200}")
    for found in Verdict:
        print(f"{counts[found]:6} {found}")
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=SAMPLE_SEED)
    parser.add_argument("--examples", action="store_true")
    parser.add_argument("--sample", action="store_true")
    given = parser.parse_args()
    oracle = Oracle(CACHE / "expressions.jsonl", {"t": ROW})
    if given.sample:
        sample = expressions(SAMPLE_SEED, SAMPLE_SIZE)
        oracle.learn(sample, together=False)
        lines = (f"{json.dumps(one)}: {json.dumps(oracle.answers[one])}" for one in sample)
        SAMPLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        return 0
    with tempfile.TemporaryDirectory() as scratch, closing(ArrowFrames(Path(scratch))) as frames:
        if given.examples:
            counts = report(compare_examples(frames, Oracle(CACHE / "examples.jsonl", {})))
            return counts[Verdict.SAME] < LEAST_EXAMPLES
        counts = report(compare_expressions(frames, oracle, expressions(given.seed, given.count)))
    return counts[Verdict.DIFFERENT] > 0


if __name__ == "__main__":
    sys.exit(main())
