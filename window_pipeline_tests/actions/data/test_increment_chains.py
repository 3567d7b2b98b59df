"""Seeded chains of every mode, run in parts, late, failing and refreshed.

For more seeds: CHAIN_SEEDS=500 pytest -m slow, with this file's name.
"""

import os
import random
from contextlib import suppress

import pytest

from window_pipeline.actions.data import frame_actions
from window_pipeline.actions.data.loads import Loads
from window_pipeline.errors import PipelineError
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.actions.data.lake import copy, csv, delta, iceberg
from window_pipeline_tests.harness import Crash
from window_pipeline_tests.runtime.test_crashes import restart

COLUMNS = 'partitions = [day], schema = "id int, day string"'
MOVE = "type = FileIncrementalMoveMode"
NAMED = "type = FailIfNoPartitionValuesMode"
INCREMENTAL = [
    "type = DataObjectStateIncrementalMode",
    "type = DataFrameIncrementalMode, compareCol = id",
    "type = PartitionDiffMode",
    "type = PartitionDiffMode, nbOfPartitionValuesPerRun = 1",
]
# An UPSERT adds one, which the next table does not have.
OWN_COLUMNS = "transformers = [{ type = WHITELIST, columnWhitelist = [id, day] }]"
IN_CI = 10
SEEDS = [
    pytest.param(seed, marks=[pytest.mark.torture] * (seed >= IN_CI))
    for seed in range(int(os.environ.get("CHAIN_SEEDS", "25")))
]


def sqlite(name, more):
    table = f"table {{ name = {name}, primaryKey = [id] }}"
    more = more.replace("partitions", "virtualPartitions")
    return f"{name} {{ type = DATABASE, connectionId = db, {table}\n {more} }}\n"


def define(lake, chance):
    """Three steps in one feed or two. Return the feeds, and the first step's mode."""
    connection = {"type": "DATABASE", "url": "sqlite:///lake.db"}
    lake.site.write("settings.yaml", {"connections": {"db": connection}})
    first = chance.choice([*INCREMENTAL, MOVE, NAMED])
    split = chance.choice([1, 2, 3, 3])
    feeds = {"lake": [csv("t0", COLUMNS), ""], "other": ["", ""]}
    for n in (1, 2, 3):
        mode = (
            first if n == 1 else chance.choice([*INCREMENTAL, "", "", "", "", "type = PROCESS_ALL"])
        )
        kind = chance.choice([csv, csv, delta, delta, iceberg, sqlite])
        savings = [] if "ALL" in mode or mode == NAMED else ["Append", "Append"]
        savings += ["Merge", "UPSERT"] * (kind is not csv)
        # An Overwrite that is not spelt out is one that `validate` may warn of.
        savings += [None] * ("Diff" in mode or "ALL" in mode or mode in ("", NAMED))
        saving = chance.choice(savings)
        feed = feeds["lake" if n <= split else "other"]
        step = copy(mode, f"step{n}", f"t{n - 1}", f"t{n}", OWN_COLUMNS)
        if saving == "UPSERT":
            step, saving = step.replace("COPY", saving), None
        feed[0] += kind(f"t{n}", COLUMNS + f", saveMode = {saving}" * bool(saving))
        feed[1] += step
    for name, (objects, actions) in feeds.items():
        lake.define(objects, actions, name)
    return [name for name, (_, actions) in feeds.items() if actions], first


def run_with_a_fault(lake, chance, monkeypatch, feed, **request):
    owner, name = chance.choice([(frame_actions.FrameAction, "save"), (Loads, "finish")])
    real, error = getattr(owner, name), chance.choice([Crash, PipelineError])
    spared = [None] * chance.randrange(3)

    def faulty(*arguments):
        if not spared:
            raise error
        spared.pop()
        return real(*arguments)

    with monkeypatch.context() as patch, suppress(Crash):
        patch.setattr(owner, name, faulty)
        lake.run(feed, **request)
    restart(lake.site)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_every_table_equals_one_full_load(lake, monkeypatch, seed):
    chance = random.Random(seed)
    feeds, first = define(lake, chance)
    while lake.site.problems():
        feeds, first = define(lake, chance)
    can_refresh = first != MOVE
    dropped, story = [], []
    for _ in range(6):
        for _ in range(chance.choice([1, 1, 2])):
            dropped.append(len(dropped) + 1)
            lake.put(f"t0/day={chance.randrange(3)}/{dropped[-1]}.csv", f"id\n{dropped[-1]}\n")
        request = chance.choice(
            [{}, {}, {"partitions": [f"day={chance.randrange(3)}"]}, {"refresh": can_refresh}]
        )
        for feed in feeds:
            story.append((feed, request, how := chance.choice(["whole"] * 3 + ["fault", "not"])))
            if how == "whole":
                lake.run(feed, **request)
            elif how == "fault":
                run_with_a_fault(lake, chance, monkeypatch, feed, **request)
        for n in (1, 2, 3):
            rows = lake.rows(f"t{n}", "id")
            assert len(rows) == len(set(rows)), (n, story)
    for feed in feeds:
        days = [f"day={day}" for day in range(3) if (first, feed) == (NAMED, "lake")]
        for _ in range(4):
            if set(lake.run(feed, partitions=days).values()) == {"SKIPPED"}:
                break
    # What is left must be an attention item, whose own advice then mends it.
    for item in lake.site.attention():
        if "--full-refresh" in item["message"]:
            for feed in feeds[feeds.index(item["profileId"]) :]:
                actions = None if can_refresh or feed != "lake" else ["step2", "step3"]
                lake.run(feed, actions=actions, refresh=True)
        elif item["windowId"]:
            lake.site.operate(reprocess, item["windowId"])
            for feed in feeds:
                lake.run(feed)
    for n in (1, 2, 3):
        assert sorted(lake.rows(f"t{n}", "id")) == dropped, (n, story)
