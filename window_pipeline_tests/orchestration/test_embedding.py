"""Our definitions in someone else's code location, by hand and as a Component."""

import json
import os
import shutil
import subprocess

import dagster as dg
import pytest
import yaml

from window_pipeline import build_definitions
from window_pipeline.errors import UsageError
from window_pipeline_tests.harness import CUT_OFF, MORNING, ROOT, payments
from window_pipeline_tests.servers.programs import program

KEY = "2026-03-02T08:00-0500"
EVENTS = dg.AssetKey(["finance", "payroll", "events"])
PAID = dg.AssetKey(["warehouse", "paid"])
COMPONENT = "window_pipeline.WindowPipelineComponent"


@pytest.fixture
def example(site):
    for part in ("profiles", "specs", "integrations"):
        shutil.copytree(ROOT / "example" / part, site.root / part, dirs_exist_ok=True)
    return site


def moved(spec):
    if spec.key.path == ["finance", "payments"]:
        spec = spec.replace_attributes(key=PAID)
    if spec.key.path[-1] == "payee_history":
        spec = spec.merge_attributes(deps=["banks"])
    return spec.replace_attributes(owners=["team:ledger"], code_version="7")


def test_translated_assets_run_between_those_of_another_location(example):
    seen = []

    @dg.asset
    def banks():
        seen.append(("banks", (example.root / "data/lake/payee-history").exists()))

    @dg.asset(deps=[["finance", "daily_summary"]])
    def forecast():
        seen.append(("forecast", (example.root / "data/lake/daily-summary").exists()))

    ours = build_definitions(example.root, key_prefix="finance", get_asset_spec=moved)
    merged = dg.Definitions.merge(dg.Definitions(assets=[banks, forecast]), ours)
    dg.Definitions.validate_loadable(merged)
    specs = {spec.key: spec for spec in ours.resolve_all_asset_specs() if spec.owners}
    assert {key.path[0] for key in specs} == {"finance", "warehouse"}
    assert {(*spec.owners, spec.code_version) for spec in specs.values()} == {("team:ledger", "7")}
    (source,) = specs[EVENTS].metadata["dagster/column_lineage"].deps_by_column["amount"]
    assert source.asset_key.path == ["finance", "payroll", "sources", "inbox"]

    example.drop("a.csv", payments(2), MORNING)
    instance = dg.DagsterInstance.ephemeral()
    instance.add_dynamic_partitions("payroll_windows", [KEY])
    result = merged.resolve_implicit_global_asset_job_def().execute_in_process(
        instance=instance, partition_key=KEY, tags={"window_pipeline/now": CUT_OFF}
    )
    assert (example.paid(), seen) == (["P1", "P2"], [("banks", False), ("forecast", True)])
    made = {e.asset_key: e.materialization for e in result.get_asset_materialization_events()}
    lineage = made[dg.AssetKey(["finance", "daily_summary"])].metadata["dagster/column_lineage"]
    assert lineage.value.deps_by_column["total"] == [dg.TableColumnDep(PAID, "amount")]
    checks = {(c.asset_key, c.check_name) for c in result.get_asset_check_evaluations() if c.passed}
    assert {
        (PAID, "positive"),
        (dg.AssetKey(["finance", "payroll", "window"]), "balance"),
    } <= checks


def test_a_table_of_another_location_has_its_translated_key(example):
    lake = build_definitions(
        example.root, profiles=["lake"], key_prefix=["finance"], get_asset_spec=moved
    )
    history = lake.resolve_asset_graph().get(dg.AssetKey(["finance", "payee_history"]))
    assert history.parent_keys == {PAID, dg.AssetKey("banks")}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"key_prefix": "a//b"}, "empty part"),
        ({"get_asset_spec": lambda spec: None}, "gave no AssetSpec"),
        ({"get_asset_spec": lambda spec: spec.replace_attributes(key="x")}, "the same key"),
    ],
)
def test_a_bad_translation_is_explained(site, options, cause):
    with pytest.raises(UsageError, match=cause):
        build_definitions(site.root, **options)


@pytest.mark.slow
def test_dg_lists_scaffolds_and_checks_the_component(site, tmp_path):
    root, home = tmp_path / "platform", tmp_path / "home"
    (defs := root / "src" / "acme" / "defs").mkdir(parents=True)
    home.mkdir()
    for package in (defs, defs.parent):
        (package / "__init__.py").touch()
    (root / "pyproject.toml").write_text(
        '[project]\nname = "acme"\nversion = "1"\n'
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "acme"\n'
    )
    (defs.parent / "definitions.py").write_text(
        "from pathlib import Path\nimport dagster as dg\n"
        "defs = dg.load_from_defs_folder(path_within_project=Path(__file__).parent)\n"
    )
    shutil.copy(ROOT / "dagster.yaml", home)
    (home / "dg.toml").write_text("[cli.telemetry]\nenabled = false\n")
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "DG_CLI_CONFIG": str(home / "dg.toml"),
        "PYTHONPATH": str(root / "src"),
    }

    def run(*words, code=0):
        ended = subprocess.run(
            [program("dg"), *words], cwd=root, env=environment, capture_output=True, text=True
        )
        assert ended.returncode == code, ended.stdout + ended.stderr
        return ended.stdout

    assert COMPONENT in run("list", "components", "--json")
    run("scaffold", "defs", COMPONENT, "ach", "--project-dir", "../project")
    file = defs / "ach" / "defs.yaml"
    written = yaml.safe_load(file.read_text())
    assert (file.parent / written["attributes"]["project_dir"]).resolve() == site.root

    written["attributes"] |= {"key_prefix": 7}
    file.write_text(yaml.safe_dump(written))
    assert "key_prefix" in run("check", "yaml", code=1)

    translation = {"group_name": "ach_{{ spec.group_name }}"}
    written["attributes"] |= {"key_prefix": "finance", "translation": translation}
    file.write_text(yaml.safe_dump(written))
    run("check", "defs")
    listed = json.loads(run("list", "defs", "--json"))
    groups = {asset["asset_key"]: asset["group_name"] for asset in listed["assets"]}
    assert groups["finance/payroll/events"] == "ach_payroll"
