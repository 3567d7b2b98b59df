"""The import paths that a release has promised, and those that are written as text."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pkgutil import resolve_name

import grimp
import pytest

from window_pipeline import plugin
from window_pipeline.channels.registry import INTEGRATION_TYPES
from window_pipeline.records.formats import FORMATS
from window_pipeline.runtime.action_registry import ACTION_TYPES
from window_pipeline_tests.harness import ROOT

RELEASED = {
    "": "build_definitions WindowPipelineComponent",
    "testing": "trial Trial",
    "errors": "PipelineError TransientError FileRefusedError",
    "config.base": "Finding",
    "records.formats.base": "Format TextBatch",
    "records.formats.text_file": "TEXT TextFile",
    "channels.base": "IntegrationType",
    "channels.files": "FileIntegration FileChannel",
    "channels.streams": "RecordIntegration RecordSource RecordSink",
    "channels.messages": "MessageIntegration Messenger",
    "channels.calls": "CallableIntegration Callee",
    "actions.base": "ActionType Outcome",
    "actions.balance": "balance_of",
    "actions.plan": "event_fields",
    "actions.dispatch": "deliver",
    "actions.outputs": "spec_output",
    "cli.main": "main",
    "orchestration.aws": "s3_client",
    "orchestration.spark": "spark_session",
}


@pytest.mark.parametrize("module", RELEASED)
def test_a_released_path_gives_the_same_object_as_the_plugin_module(module):
    for name in RELEASED[module].split():
        found = resolve_name(f"window_pipeline.{module}".rstrip(".") + f":{name}")
        assert found is getattr(plugin, name, found)


def test_the_plugin_module_has_each_name_that_it_lists_and_loads_no_heavy_library():
    assert all(getattr(plugin, name) for name in plugin.__all__)
    script = (
        "import sys; from window_pipeline.plugin import ActionType, FileIntegration, Format;"
        "print(*{'pyarrow', 'dagster', 'duckdb'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_every_path_that_is_written_as_text_resolves():
    entry_point_groups = {"actions", "formats", "channels", "clients"}
    # A property of tables in Spark's catalog.
    not_modules = {*entry_point_groups, "state"}
    written = {
        path
        for file in (ROOT / "window_pipeline").rglob("*.py")
        for path in re.findall(r'"window_pipeline\.([\w.:]+)"', file.read_text())
    } - not_modules
    assert "orchestration.finish" in written
    modules = grimp.build_graph("window_pipeline", cache_dir=None).modules
    for path in written:
        # A module is only looked for, since some act when they are imported.
        full = f"window_pipeline.{path}"
        assert resolve_name(full) if ":" in path else full in modules, path
    assert all(
        registry[name] for registry in (ACTION_TYPES, INTEGRATION_TYPES) for name in registry
    )
    for format_ in FORMATS.values():
        assert all(
            map(resolve_name, filter(None, (format_.reader, format_.writer, format_.answers)))
        )


def test_no_modules_import_each_other():
    graph = grimp.build_graph("window_pipeline", cache_dir=None)
    # For an annotation only: an action is run with a step, whose plan holds the action.
    graph.remove_import(
        importer="window_pipeline.runtime.action_type", imported="window_pipeline.runtime.step"
    )
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)
