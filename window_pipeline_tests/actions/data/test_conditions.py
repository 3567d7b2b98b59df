"""Execution conditions, metrics conditions and recursive inputs, in SDLB's own spelling."""

import pytest

from window_pipeline_tests.actions.data.lake import csv, delta

MOVE = "executionMode { type = FileIncrementalMoveMode }"
STAGING = f"""
  stage1 {{ type = CopyAction, inputId = ext1, outputId = stg-src1, {MOVE} }}
  stage2 {{ type = CopyAction, inputId = ext2, outputId = stg-src2, {MOVE} }}
"""
UNION = """
  action1 {
    type = CustomDataFrameAction
    inputIds = [stg-src1, stg-src2]
    outputIds = [int-tgt]
    %s
    transformers = [{
      type = SQLDfsTransformer
      code { int-tgt = "select * from stg_src1 union all select * from stg_src2" }
    }]
  }
"""
EITHER = """executionCondition = {
      description = "one input is new"
      expression = "!inputSubFeeds['stg-src1'].isSkipped or !inputSubFeeds['stg-src2'].isSkipped"
    }"""
NO_DATA = "dataObjectId = 'int-tgt' and key = 'no_data' and value = true"


def two_sources(lake, condition):
    names = ("ext1", "ext2", "stg-src1", "stg-src2", "int-tgt")
    lake.define("".join(map(csv, names)), UNION % condition + STAGING)


def test_an_execution_condition_runs_an_action_although_one_input_was_skipped(lake):
    two_sources(lake, EITHER)
    lake.put("ext1/a.csv", "id\n1\n")
    assert lake.run() == {"stage1": "SUCCESS", "stage2": "SKIPPED", "action1": "SUCCESS"}
    lake.put("ext2/b.csv", "id\n2\n")
    assert lake.run() == {"stage1": "SKIPPED", "stage2": "SUCCESS", "action1": "SUCCESS"}
    assert lake.rows("int-tgt", "id") == ["1", "2"]
    assert set(lake.run().values()) == {"SKIPPED"}
    assert "one input is new" in lake.result("action1")["details"]["skipped"]
    assert lake.site.window(lake.last)["problems"] == []


def test_without_a_condition_one_skipped_input_skips_the_action(lake):
    two_sources(lake, "")
    lake.put("ext1/a.csv", "id\n1\n")
    assert lake.run()["action1"] == "SKIPPED"


@pytest.mark.parametrize(("rows", "status"), [("1\n2\n", "SUCCESS"), ("1\n", "SKIPPED")])
def test_a_condition_sees_metrics_and_where_the_run_starts(lake, rows, status):
    feed = "inputSubFeeds['stg-src1']"
    two_sources(
        lake,
        f'executionCondition.expression = "{feed}.metrics.count > 1 and not {feed}.isDAGStart"',
    )
    lake.put("ext1/a.csv", "id\n" + rows)
    assert lake.run()["action1"] == status


@pytest.mark.parametrize(
    ("content", "mode", "status"),
    [
        ("id\n1\n", "", "SUCCESS"),
        ("id\n", "", "FAILED"),
        (None, "", "FAILED"),
        (None, MOVE, "SKIPPED"),
    ],
)
def test_a_metrics_condition_fails_an_action_that_wrote_nothing(lake, content, mode, status):
    lake.define(
        csv("stg-src") + csv("int-tgt"),
        f"""action1 {{ type = CopyAction, inputId = stg-src, outputId = int-tgt
            metricsFailCondition = "{NO_DATA}"
            {mode} }}""",
    )
    if content:
        lake.put("stg-src/a.csv", content)
    assert lake.run() == {"action1": status}
    assert (status == "FAILED") == ("MetricsCheckFailed" in (lake.result("action1")["error"] or ""))


def test_a_failed_metrics_check_keeps_the_input_and_the_next_run_does_not_add_it_again(lake):
    lake.define(
        csv("src") + delta("tgt", "saveMode = Append"),
        f"""load {{ type = CopyAction, inputId = src, outputId = tgt, {MOVE}
            metricsFailCondition = "key = 'count' and value > 1" }}""",
    )
    lake.put("src/a.csv", "id\n1\n2\n")
    assert lake.run() == {"load": "FAILED"}
    assert (lake.files("src"), lake.rows("tgt", "id")) == (["a.csv"], ["1", "2"])
    failed = lake.last
    lake.put("src/b.csv", "id\n3\n")
    assert lake.run() == {"load": "SUCCESS"}
    assert (lake.files("src"), lake.rows("tgt", "id")) == ([], ["1", "2", "3"])
    assert lake.site.window(failed)["problems"] == []


def test_a_recursive_input_lets_a_table_grow_from_nothing(lake):
    lake.define(
        csv("stg-src") + delta("int-tgt"),
        """action1 {
             type = CustomDataFrameAction
             inputIds = [stg-src]
             outputIds = [int-tgt]
             recursiveInputIds = [int-tgt]
             transformers = [{ type = SQLDfsTransformer, code {
               int-tgt = "select * from %{inputViewName_int-tgt} union select * from stg_src" } }]
           }""",
    )
    for content in ("id\n1\n2\n", "id\n2\n3\n"):
        lake.put("stg-src/a.csv", content)
        assert lake.run() == {"action1": "SUCCESS"}
    assert lake.rows("int-tgt", "id") == ["1", "2", "3"]


def test_a_broken_expectation_writes_no_output_and_a_warning_writes_all(lake):
    def define(severity):
        rule = f'{{ type = CountExpectation, expectation = "> 1", failedSeverity = {severity} }}'
        lake.define(
            csv("src") + csv("first") + csv("second", f"expectations = [{rule}]"),
            """fan { type = CUSTOM_DATA_FRAME, inputIds = [src], outputIds = [first, second]
               transformers = [{ type = SQL
                 code { first = "select * from src", second = "select * from first" } }] }""",
        )

    lake.put("src/a.csv", "id\n1\n")
    define("Error")
    assert lake.run() == {"fan": "FAILED"}
    assert lake.rows("first") == []
    define("Warn")
    assert lake.run() == {"fan": "SUCCESS"}
    assert lake.rows("second", "id") == ["1"]
    assert "second, count" in lake.result("fan")["details"]["warning"]
