# ruff: noqa: E501
import re

import pytest

from window_pipeline.actions.data import select_option
from window_pipeline.errors import UsageError
from window_pipeline.project.load import load_project
from window_pipeline_tests.actions.data.lake import csv, delta

OBJECTS = csv("a") + csv("b") + delta("c", "metadata.layer = top")

STREAM = (
    "executionMode { type = SparkStreamingMode, checkpointLocation = c }, "
    "saveModeOptions.saveMode = Append, "
)


def copy(name, source, target, more=""):
    return f"{name} {{ type = CopyAction, inputId = {source}, outputId = {target}\n{more} }}\n"


@pytest.mark.parametrize(
    ("actions", "line", "told"),
    [
        (copy("x", "a", "b") + copy("y", "b", "c") + copy("z", "c", "a"), None, "cycle: (. -> ){3}"),
        (copy("x", "a", "a"), 9, "recursiveInputIds"),
        (copy("x", "aa", "b"), 9, "no data object 'aa'. Did you mean 'a'"),
        (copy("x", "events", "b"), 9, "A feed has no window"),
        (copy("x", "a", "b", "transformer = []"), 10, "Write `transformers`"),
        (copy("x", "a", "b", "transformers = [{ type = ScalaClassSnowparkDfTransformer }]"), 10, "ScalaClassSnowparkDfTransformer cannot run here.*SQL or PYTHON"),
        (copy("x", "a", "b", "transformers = [{ type = ScalaClassSparkDfTransformer }]"), 10, "one source of Scala"),
        (copy("x", "a", "b", "transformers = [{ type = SCALA, file = a.scala }]"), 10, "no file a.scala"),
        ("x { type = CustomFileAction, inputId = a, outputId = b\ntransformer.className = x.Y }", 10, "no file in src/main/scala defines x.Y"),
        (copy("x", "a", "b", "executionMode.type = CustomMode"), 10, "cannot run here"),
        (copy("x", "a", "b", "executionMode.type = SparkStreamingMode"), 10, "checkpointLocation"),
        (copy("x", "a", "b", STREAM + 'executionMode.checkpointLocation = "s3a://x"'), 10, "in a folder"),
        (copy("x", "a", "b", STREAM + "executionMode.inputOptions.sep = x"), 10, "maxFilesPerTrigger"),
        (copy("x", "a", "b", STREAM + "executionMode.outputOptions.sep = x"), 10, "on the data object"),
        (copy("x", "a", "b", STREAM + "executionMode.outputMode = Complete"), 10, "again and again"),
        (copy("x", "a", "b", STREAM + "executionMode.outputMode = Update"), 10, "warning.*once more"),
        (copy("x", "a", "b", STREAM + "executionMode.triggerType = ProcessingTime"), 10, "warning.*continuous"),
        (copy("x", "a", "b", STREAM + "transformers = [{ type = PYTHON, code = x }]"), 10, "all rows at once"),
        (copy("x", "a", "b", "executionMode.type = PartitionDiffMode"), 10, "partition columns"),
        (copy("x", "a", "b", 'transformers = [{ type = SQL, code = "select * from c" }]'), 10, "not among its inputs"),
        (copy("x", "a", "b", 'transformers = [{ type = SQL, code = "select %{n}" }]'), 10, "has no value"),
        (copy("x", "a", "b", "transformers = [{ type = SQL, file = q.sql }]"), 10, "no file q.sql"),
        (copy("x", "a", "b", 'transformers = [{ type = PYTHON, code = "def" }]'), 10, "not Python"),
        (copy("x", "a", "b", "executionCondition.expression = \"inputSubFeeds['b'].isSkipped\""), 10, "'b' is not an input"),
        (copy("x", "a", "b", "metricsFailCondition = \"dataObjectId = 'a'\""), 10, "'a' is not an output"),
        (copy("x", "a", "b", "executionMode.type = FileIncrementalMoveMode"), 10, "warning.*replaces what 'b' has"),
        (copy("x", "a", "c", "executionMode { type = DATA_FRAME_INCREMENTAL, compareCol = id }, saveModeOptions.saveMode = Append") + copy("y", "c", "b"), 11, "warning.*of the step before, and replaces what 'b' has"),
        (copy("x", "a", "b", "executionMode { type = DATA_FRAME_INCREMENTAL, compareCol = id }, saveModeOptions.saveMode = Append") + "y { type = HISTORIZE, inputId = b, outputId = c }", 11, "warning.*closes every key.*PROCESS_ALL"),
        (copy("x", "a", "b", "deleteDataAfterRead = true") + copy("y", "a", "c"), 9, "removes the files of 'a', which 'y' reads"),
        ('x { type = CUSTOM_SCRIPT, outputIds = [b], scripts = [{ type = CMD, linuxCmd = "echo \'>\' > f" }] }', 9, "no shell"),
        ("x { type = HistorizeAction, inputId = a, outputId = b }", 9, "no key to merge by"),
        ("x { type = FileTransferAction, inputId = c, outputId = b }", 9, "has no files"),
    ],
)  # fmt: skip
def test_a_fault_is_named_with_its_line_and_a_remedy(lake, actions, line, told):
    lake.define(OBJECTS, actions)
    [problem] = lake.site.problems()
    assert problem.startswith(f"profiles/lake.conf:{line or ''}")
    assert re.search(told, problem), problem


def test_one_chain_writes_a_data_object_and_profiles_form_no_cycle(lake):
    lake.define(OBJECTS, copy("x", "a", "b"))
    lake.define(csv("d"), copy("y", "d", "b"), "other")
    assert "also written by" in lake.site.problems()[0]
    lake.define(csv("d"), copy("y", "b", "d") + copy("z", "c", "a"), "other")
    assert "read each other's outputs in a cycle" in lake.site.problems()[0]
    lake.define(csv("A"), "", "other")
    assert "clashes with 'a'" in lake.site.problems()[0]


def test_an_overwrite_may_not_empty_a_folder_that_holds_other_things(lake):
    lake.define(csv("a") + "all { type = CSV, path = data }", copy("x", "a", "all"))
    assert "empties a folder that also holds 'a'" in lake.site.problems()[0]


def test_hyphenated_keys_and_former_names_load(lake):
    lake.define(
        OBJECTS,
        """x { type = DeduplicateAction, input-id = a, output-id = c, merge-mode-enable = true
               update-captured-column-only-when-changed = true }""",
    )
    [action] = lake.site.pipeline().project.profile("lake").actions
    assert (action.type, action.config.update_captured_column_only_when_changed) == ("UPSERT", True)


@pytest.mark.parametrize(
    ("terms", "chosen"),
    [
        ("LAKE", "y"),
        ("stag.*,later", "x z"),
        ("names:first", "x"),
        ("ids:[xy]{1,2}", "x y"),
        ("layers:top", "y"),
        (".*,-ids:y", "x z"),
        ("startFromActionIds:y", "y z"),
        ("endWithActionIds:y,&staging", "x"),
        ("startFromDataObjectIds:b", "y z"),
        ("endWithDataObjectIds:c", "x y"),
        ("stag", "selects no action"),
        ("id:x", "Did you mean 'ids'"),
        ("(", "regular expression"),
    ],
)
def test_selectors(lake, terms, chosen):
    first = copy("x", "a", "b", "metadata { feed = staging, name = first }")
    lake.define(OBJECTS, first + copy("y", "b", "c"))
    lake.define(csv("d"), copy("z", "c", "d", "metadata.feed = later"), "another")
    project = lake.site.pipeline().project
    try:
        found = select_option.select(project, terms, project.profiles.values())
    except UsageError as error:
        assert len(chosen) > 5 and chosen in str(error)
    else:
        assert " ".join(name for ids in found.values() for name in ids) == chosen


def test_with_a_shared_state_a_table_in_the_project_folder_is_pointed_out(lake):
    lake.define(csv("a") + 'b { type = CSV, path = "/mnt/b" }', "")
    state = {"ledger": {"url": "postgresql://me@127.0.0.1/x"}, "files": {"bucketName": "b"}}
    lake.site.write("settings.yaml", {"state": state})
    [warning] = load_project(lake.site.root).warnings
    assert "each host would have a 'a' of its own" in warning.cause


def test_a_wrong_engine_in_the_settings_is_reported_once(lake):
    lake.define(OBJECTS, copy("x", "a", "b"))
    lake.site.write("settings.yaml", {"engineConnectionId": "clustr"})
    [problem] = lake.site.problems()
    assert problem.startswith("settings.yaml")
