"""Runs the cases of scd-cases.json on a table, with the engine that the table was given."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from window_pipeline.tables.write.history import TimeOrderError
from window_pipeline_tests.tables.support import unordered

CASES = json.loads(Path(__file__).with_name("scd-cases.json").read_text())["cases"]
_TIMES = ("changed_at", "dl_ts_captured", "dl_ts_delimited")


def _typed(rows):
    return [
        {k: datetime.fromisoformat(v) if v and k in _TIMES else v for k, v in row.items()}
        for row in rows
    ]


def run_case(case, new_table):
    """`new_table` is `support.table_of` with its kind, `Frames` and folder filled in."""
    rules = dict(case["options"])
    evolves = rules.pop("allowSchemaEvolution", False)
    table = new_table(key=case["primaryKey"], allowSchemaEvolution=evolves)

    def apply(load):
        action = getattr(table, case["action"].lower())
        action(_typed(load["rows"]), datetime.fromisoformat(load["at"]), **rules)

    for load in case["loads"][:-1]:
        apply(load)
    if "expectedError" in case:
        before = table.rows()
        with pytest.raises(TimeOrderError):
            apply(case["loads"][-1])
        assert table.rows() == before
    else:
        apply(case["loads"][-1])
        assert table.rows() == unordered(_typed(case["expected"]))
