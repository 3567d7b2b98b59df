import json
import subprocess
import sys

import dagster as dg
import pytest

from window_pipeline import build_definitions
from window_pipeline.operations import windows
from window_pipeline.operations.operator import Operator
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.actions.data.lake import Lake, copy, csv
from window_pipeline_tests.harness import CUT_OFF, ROOT, at

COUNT = 'expectations = [{ type = COUNT, name = "has rows", expectation = "> 1" }]'


@pytest.fixture
def lake(site):
    lake = Lake(site)
    lake.define(
        csv("a") + csv("b", COUNT) + csv("c", 'metadata { layer = top, tags = ["for sale"] }'),
        """x { type = COPY, inputId = a, outputId = b, metadata.feed = staging }
           y { type = COPY, inputId = b, outputId = c
               transformers = [{ type = SQL, code = "select id as key from b" }] }""",
    )
    lake.define(csv("d"), "z { type = COPY, inputId = c, outputId = d }", "other")
    lake.put("a/1.csv", "id\n1\n2\n")
    return lake


def materialize(site, *names):
    job = build_definitions(site.root).resolve_implicit_global_asset_job_def()
    keys = [dg.AssetKey(name) for name in names]
    return job.execute_in_process(asset_selection=keys, raise_on_error=False)


def made(result):
    events = result.get_asset_materialization_events()
    return {event.asset_key.to_user_string(): event.materialization.metadata for event in events}


def test_one_run_materializes_two_feeds_with_lineage_and_checks(site, lake):
    result = materialize(site, "b", "c", "d")
    assert result.success
    assert lake.rows("d", "key") == ["1", "2"]
    lineage = made(result)["c"]["dagster/column_lineage"].value.deps_by_column
    assert lineage == {"key": [dg.TableColumnDep(dg.AssetKey("b"), "id")]}
    assert ("has_rows", True) in [
        (c.check_name, c.passed) for c in result.get_asset_check_evaluations()
    ]
    assert [window["state"] for window in site.windows()] == ["CLOSED"] * 2
    specs = {
        spec.key.path[0]: spec for spec in build_definitions(site.root).resolve_all_asset_specs()
    }
    assert (specs["b"].group_name, specs["c"].group_name) == ("staging", "lake")
    assert {"for_sale": "", "window_pipeline/layer": "top"}.items() <= specs["c"].tags.items()


def test_materializing_one_asset_runs_only_its_action(site, lake):
    assert list(made(materialize(site, "b"))) == ["b"]
    lake.put("a/1.csv", "id\n3\n4\n")
    assert list(made(materialize(site, "c"))) == ["c"]
    assert lake.rows("c", "key") == ["1", "2"]
    assert [window["state"] for window in site.windows()] == ["CLOSED"] * 2


def test_a_broken_expectation_fails_its_check_and_fires_on_error(site, lake):
    lake.define(
        csv("a") + csv("b", COUNT) + csv("c") + csv("alarm"),
        """x { type = COPY, inputId = a, outputId = b }
           tell { type = COPY, condition = ON_ERROR, inputId = a, outputId = alarm }""",
    )
    lake.put("a/1.csv", "id\n1\n")
    operator = Operator(site.pipeline(), Clock(at(CUT_OFF)), "tester")
    windows.run(operator, operator.pipeline.project.profile("lake"), None)
    instance = site.tick_on_dagster(CUT_OFF)
    check = dg.AssetCheckKey(dg.AssetKey("b"), "has_rows")
    assert instance.get_latest_asset_check_evaluation_record(check).status.value == "FAILED"
    assert (lake.rows("b"), lake.rows("alarm", "id")) == ([], ["1"])
    assert instance.get_latest_materialization_event(dg.AssetKey("alarm"))


def test_the_launch_form_rebuilds_and_refuses_what_the_command_refuses(site, lake):
    def launch(mode, **form):
        lake.define(csv("a") + csv("c", "saveMode = Append"), copy(mode, "x", "a", "c"))
        job = build_definitions(site.root).resolve_job_def("lake_feed")
        (graph,) = job.graph.nodes
        config = {"ops": {graph.name: {"ops": {"begin": {"config": form}}}}}
        return job.execute_in_process(config, raise_on_error=False).success

    assert launch("type = DataObjectStateIncrementalMode")
    lake.put("a/1.csv", "id\n3\n")
    assert not launch("type = FileIncrementalMoveMode", full_refresh=True)
    assert lake.rows("c", "id") == ["1", "2"]
    assert launch("type = DataObjectStateIncrementalMode", full_refresh=True)
    assert lake.rows("c", "id") == ["3"]


def test_select_runs_feeds_in_order_and_show_prints_the_rows(site, lake):
    lake.run()
    lake.put("a/1.csv", "id\n3\n4\n")
    ended = site.cli("run", "--select", "startFromActionIds:y")
    assert ended.returncode == 0, ended.stderr
    shown = site.cli("show", "d", "--limit", "1").stdout
    assert [json.loads(line) for line in shown.splitlines()] == [{"key": "1"}]


def test_the_example_has_a_lake_whose_graph_runs_from_the_inbox_to_the_summary(site, tmp_path):
    assert site.cli("init", str(tmp_path / "new")).returncode == 0
    site.root = tmp_path / "new"
    for profile in ("payroll", "lake"):
        assert site.cli("run", profile).returncode == 0
    summary = json.loads(site.cli("show", "daily-summary").stdout)
    assert (summary["payments"], summary["total"]) == (4, "6550.64")
    assert "accountNumber" not in site.cli("show", "payments").stdout
    upstream = dg.AssetSelection.assets("daily_summary").upstream()
    graph = build_definitions(site.root).resolve_asset_graph()
    assert {key.path[-1] for key in upstream.resolve(graph, allow_missing=True)} >= {
        *("events", "payments", "payee_history", "daily_summary")
    }
    assert graph.get(dg.AssetKey(["payroll", "events"])).parent_keys == {
        dg.AssetKey(["payroll", "sources", "inbox"])
    }


def test_loading_the_definitions_loads_no_engine():
    code = (
        "import sys, window_pipeline; window_pipeline.build_definitions(sys.argv[1]); "
        "print(*{'pyarrow', 'duckdb', 'pandas', 'deltalake'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, ROOT / "example"]).strip() == b""
