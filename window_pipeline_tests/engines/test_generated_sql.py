"""A seeded sample of the generated expressions, against the answers that a real Spark gave."""

import json
from collections import Counter
from contextlib import closing

import pytest

from window_pipeline.engines.arrow_frames import ArrowFrames
from window_pipeline.engines.dialect.support import check_supported
from window_pipeline_tests.engines.against_spark import SAMPLE, SAMPLE_SEED, SAMPLE_SIZE, our_value
from window_pipeline_tests.engines.generated_sql import expressions
from window_pipeline_tests.engines.spark_oracle import FAILS, WRONG, Verdict, verdict


@pytest.mark.slow
def test_none_differs_from_spark_and_most_are_answered(tmp_path):
    spark = json.loads(SAMPLE.read_text())
    assert list(spark) == expressions(SAMPLE_SEED, SAMPLE_SIZE), "Run against_spark --sample"
    with closing(ArrowFrames(tmp_path)) as frames:
        found = {one: verdict(our_value(frames, one), spark[one]) for one in spark}
    assert [one for one in found if found[one] in WRONG] == []
    assert Counter(found.values())[Verdict.SAME] > 0.8 * SAMPLE_SIZE
    for one in (one for one in found if found[one] is Verdict.SAME):
        # Where it knows no column's type, `validate` must not refuse what runs.
        check_supported(f"SELECT {one} FROM t", None)


@pytest.mark.parametrize(
    ("ours", "sparks"),
    [
        ([["int32"], [[1]]], [["int64"], [[1]]]),
        ([["double"], [[1.0]]], [["double"], [[1.000000001]]]),
        ([["string"], [[""]]], [["string"], [[None]]]),
        ([["string"], [[None]]], FAILS),
    ],
)
def test_another_type_value_or_outcome_counts_as_different(ours, sparks):
    assert verdict(ours, sparks) is Verdict.DIFFERENT
