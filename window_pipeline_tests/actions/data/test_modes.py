import os

import pytest

from window_pipeline.actions.data import execution_modes, frame_actions
from window_pipeline.actions.data.loads import Loads
from window_pipeline.errors import PipelineError, UsageError
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.actions.data.lake import copy, csv, delta
from window_pipeline_tests.harness import Crash
from window_pipeline_tests.runtime.test_crashes import restart

BY_MONTH = "partitions = [month]"
APPENDED = delta("tgt", "saveMode = Append")
TYPED = csv("src", 'schema = "id int"')


def months(lake, *numbers):
    for number in numbers:
        lake.put(f"src/month={number}/a.csv", f"id\n{number}\n")


def test_partition_diff_takes_missing_partitions_in_order_and_hands_them_on(lake):
    lake.define(
        csv("src", BY_MONTH) + csv("tgt", BY_MONTH) + delta("end", "saveMode = Append"),
        copy("", "next", "tgt", "end")
        + copy("type = PartitionDiffMode, nbOfPartitionValuesPerRun = 2"),
    )
    months(lake, 10, 8, 9)
    assert list(lake.run()) == ["load", "next"]
    assert lake.rows("end", "id") == ["8", "9"]
    lake.run()
    assert lake.rows("end", "id") == ["10", "8", "9"]
    assert lake.run() == {"load": "SKIPPED", "next": "SKIPPED"}


def test_a_given_partition_replaces_the_mode_and_process_all_discards_it(lake):
    lake.define(
        csv("src", BY_MONTH) + csv("tgt", BY_MONTH) + csv("all"),
        copy("type = PartitionDiffMode") + copy("type = ProcessAllMode", "whole", "src", "all"),
    )
    months(lake, 1, 2)
    lake.run(partitions=["month=2"])
    assert (lake.rows("tgt", "id"), lake.rows("all", "id")) == (["2"], ["1", "2"])
    with pytest.raises(UsageError, match="partitioned by 'mnth'"):
        lake.run(partitions=["mnth=2"])


@pytest.mark.parametrize(
    ("keys", "taken"),
    [
        ('selectExpression = "filter(selectedPartitionValues, p -> p.month > 1)"', ["2", "3"]),
        ('selectExpression = "slice(selectedInputPartitionValues, -1, 1)"', ["3"]),
        ('failConditions = [{ expression = "size(selectedPartitionValues) > 2" }]', []),
        ('failCondition = "size(outputPartitionValues) > 0"', ["1", "2", "3"]),
    ],
)
def test_partition_diff_obeys_its_expressions(lake, keys, taken):
    lake.define(
        csv("src", BY_MONTH) + csv("tgt", BY_MONTH), copy(f"type = PartitionDiffMode, {keys}")
    )
    months(lake, 1, 2, 3)
    assert lake.run() == {"load": "SUCCESS" if taken else "FAILED"}, lake.result("load")["error"]
    assert lake.rows("tgt", "id") == taken


def test_a_run_without_a_partition_can_be_refused(lake):
    lake.define(csv("src", BY_MONTH) + csv("tgt"), copy("type = FailIfNoPartitionValuesMode"))
    months(lake, 1)
    assert lake.run() == {"load": "FAILED"}
    assert lake.run(partitions=["month=1"]) == {"load": "SUCCESS"}


def test_rows_above_the_outputs_greatest_are_taken_and_the_next_step_sees_only_those(lake):
    lake.define(
        TYPED + APPENDED + delta("end", "saveMode = Append"),
        copy("type = DataFrameIncrementalMode, compareCol = ID") + copy("", "next", "tgt", "end"),
    )
    for content in ("id\n2\n9\n", "id\n2\n9\n10\n"):
        lake.put("src/a.csv", content)
        lake.run()
    assert lake.rows("tgt", "id") == lake.rows("end", "id") == [10, 2, 9]
    assert lake.run()["load"] == "SKIPPED"


def test_a_watermark_outlives_a_renamed_action(lake):
    mode = "type = DataObjectStateIncrementalMode"
    lake.define(csv("src") + APPENDED, copy(mode))
    lake.put("src/a.csv", "id\n1\n")
    lake.run()
    lake.define(csv("src") + APPENDED, copy(mode, "renamed"))
    assert lake.run() == {"renamed": "SKIPPED"}
    lake.put("src/b.csv", "id\n2\n")
    lake.run()
    assert lake.rows("tgt", "id") == ["1", "2"]


@pytest.mark.parametrize(
    ("mode", "more", "left"),
    [
        ("type = FileIncrementalMoveMode", "", []),
        ("type = FileIncrementalMoveMode, archivePath = done", "", ["done/month=1/a.csv"]),
        ("", "deleteDataAfterRead = true", []),
    ],
)
def test_files_are_put_away_once_they_are_loaded(lake, mode, more, left):
    lake.define(csv("src", BY_MONTH) + APPENDED, copy(mode, more=more))
    months(lake, 1)
    lake.run()
    assert lake.files("src") == left
    assert lake.run() == {"load": "SKIPPED"}
    assert lake.rows("tgt", "id") == ["1"]


def test_a_file_that_is_replaced_after_it_was_read_is_not_removed(lake, monkeypatch):
    lake.define(csv("src") + APPENDED, copy("type = FileIncrementalMoveMode"))
    lake.put("src/a.csv", "id\n1\n")
    put_away = execution_modes.put_away
    with monkeypatch.context() as patch:
        patch.setattr(
            execution_modes,
            "put_away",
            lambda *a: (lake.put("src/a.csv", "id\n22\n"), put_away(*a)),
        )
        lake.run()
    lake.run()
    assert lake.rows("tgt", "id") == ["1", "22"]


@pytest.mark.parametrize("error", [Crash, PipelineError])
@pytest.mark.parametrize("spot", ["before the second output", "before the ledger", "at the end"])
@pytest.mark.parametrize(
    "mode",
    [
        "type = FileIncrementalMoveMode",
        "type = DataObjectStateIncrementalMode",
        "type = DataFrameIncrementalMode, compareCol = id",
    ],
)
def test_an_increment_lands_once_in_each_output_wherever_a_run_dies(
    lake, monkeypatch, mode, spot, error
):
    lake.define(
        TYPED + APPENDED + csv("other", 'saveMode = Append, schema = "id int"'),
        f"""load {{ type = CUSTOM_DATA_FRAME, inputIds = [src], outputIds = [tgt, other]
            executionMode {{ {mode} }}
            transformers = [{{ type = SQL
              code {{ tgt = "select * from src", other = "select * from src" }} }}] }}""",
    )
    lake.put("src/a.csv", "id\n1\n")
    os.utime(lake.data / "src/a.csv", (1e9, 1e9))
    owner, name, strikes = {
        "before the second output": (
            frame_actions.FrameAction,
            "save",
            lambda _, job, target, *rest: target.settings.id == "other",
        ),
        "before the ledger": (Loads, "save", lambda _, load: load.outputs),
        "at the end": (Loads, "finish", lambda *_: True),
    }[spot]
    real = getattr(owner, name)

    def faulty(*arguments):
        if strikes(*arguments):
            raise error
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, faulty)
        try:
            assert lake.run() == {"load": "FAILED"}
        except Crash:
            restart(lake.site)
    first = lake.site.windows()[0]["id"]
    lake.put("src/b.csv", "id\n2\n")
    lake.run()
    lake.site.operate(reprocess, first)
    assert lake.rows("tgt", "id") == lake.rows("other", "id") == [1, 2]
    assert [window["problems"] for window in lake.site.windows()] == [[], []]


def test_numbers_that_are_text_are_not_compared(lake):
    lake.define(csv("src") + APPENDED, copy("type = DataFrameIncrementalMode, compareCol = id"))
    lake.put("src/a.csv", "id\n9\n")
    lake.run()
    lake.put("src/a.csv", "id\n10\n")
    assert lake.run() == {"load": "FAILED"}
    assert "10 comes before 9" in lake.result("load")["error"]


def test_an_upsert_warns_of_a_new_key_that_came_twice(lake):
    lake.define(csv("src") + delta("tgt"), "load { type = UPSERT, inputId = src, outputId = tgt }")
    lake.put("src/a.csv", "id\n1\n1\n2\n")
    lake.run()
    assert "1 new keys came in several rows" in lake.result("load")["details"]["warning"]


@pytest.mark.parametrize("goes_on", ["true", "false"])
def test_a_failed_run_stays_a_problem_until_its_own_part_has_reached_every_reader(lake, goes_on):
    def define(column):
        query = f'transformers = [{{ type = SQL, code = "select distinct {column} from tgt" }}]'
        lake.define(
            TYPED + APPENDED + delta("end", "saveMode = Merge"),
            copy("type = DataFrameIncrementalMode, compareCol = id")
            + copy("", "next", "tgt", "end", f"{query}, continueOnFailure = {goes_on}"),
        )

    define("wrong")
    lake.put("src/a.csv", "id\n1\n")
    assert lake.run() == {"load": "SUCCESS", "next": "FAILED"}
    failed = lake.last
    define("id")
    lake.put("src/b.csv", "id\n2\n")
    assert lake.run() == {"load": "SUCCESS", "next": "SUCCESS"}
    assert lake.site.window(failed)["problems"]
    lake.site.operate(reprocess, failed, latest_config=True)
    assert lake.rows("end", "id") == [1, 2]
