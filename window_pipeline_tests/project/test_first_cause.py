"""In the example, payroll writes a table that the feed declares. One typo gives one error."""

import shutil

import dagster as dg
import pytest

from window_pipeline import build_definitions
from window_pipeline.project.load_partial import load_partial
from window_pipeline.reports.attention import open_items
from window_pipeline.runtime import run_until_idle
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import CUT_OFF, MORNING, ROOT, at, payments
from window_pipeline_tests.orchestration.test_attention_check import Watcher
from window_pipeline_tests.orchestration.test_schedules_sensors import Daemon
from window_pipeline_tests.project.test_load_partial import edit

LAKE, PAYROLL = "profiles/lake.yaml", "profiles/payroll.yaml"


@pytest.fixture
def site(site):
    for part in ("profiles", "specs", "integrations"):
        shutil.copytree(ROOT / "example" / part, site.root / part, dirs_exist_ok=True)
    return site


@pytest.mark.parametrize(
    ("file", "old", "new", "broken"),
    [
        (LAKE, "type: HISTORIZE", "type: HISTORISE", ["lake"]),
        (LAKE, "type: WHITELIST", "type: WHITLIST", ["lake"]),
        (LAKE, "inputId: payments", "inputId: paymnts", ["lake"]),
        (LAKE, "owners:", "ownrs:", ["lake"]),
        (LAKE, "type: PARQUET", "type: PARKET", ["lake"]),
        (LAKE, "primaryKey: [name]", "primaryKy: [name]", ["lake"]),
        (LAKE, "type: HISTORIZE", "typ: HISTORIZE", ["lake"]),
        (PAYROLL, "\nwindow:", "\nwindo:", ["payroll"]),
        ("specs/payments.yaml", "\nfields:", "\nfield:", ["payroll"]),
        (PAYROLL, "type: UPSERT", "type: UPSER", ["payroll"]),
        (PAYROLL, "type: EVENTS_TO_FILE", "type: EVENT_TO_FILE", ["payroll"]),
        (PAYROLL, "  calendar:", "   calendar:", ["payroll"]),
        (PAYROLL, "id: payroll", "# id: payroll", ["payroll"]),
        ("integrations/folders.yaml", "outboundDirectory", "outboundDir", ["payroll"]),
        # The table that payroll writes is not as its author meant it.
        (LAKE, "dataObjects:", "dataObject:", ["lake", "payroll"]),
        (LAKE, "constraints:", "constrants:", ["lake", "payroll"]),
        (LAKE, "    constraints:", "  constraints:", ["lake", "payroll"]),
        (LAKE, "  payments:\n    type: DELTA", "  payments:\n    type: DELT", ["lake", "payroll"]),
        (LAKE, "    inputId: payments", "     inputId: payments", ["lake", "payroll"]),
    ],
)
def test_a_typo_is_one_error_and_stops_what_needs_that_part(site, file, old, new, broken):
    edit(site, file, old, new)
    project = load_partial(site.root, may_be_empty=True)
    (error,) = project.errors
    assert (error.file, project.broken_profiles) == (file, broken)
    assert sorted([*project.profiles, *broken]) == ["lake", "payroll"]
    assert {project.broken["profile", name] for name in broken} == {(error,)}


def test_payroll_pays_and_fills_its_table_beside_a_broken_feed(site):
    edit(site, LAKE, "type: HISTORIZE", "type: HISTORISE")
    site.drop("a.csv", payments(2), MORNING)
    pipeline = Pipeline(load_partial(site.root))
    for clock in (Clock(at(MORNING)), Clock(at(CUT_OFF))):
        run_until_idle.tick(pipeline, clock, run_until_idle.DirectRunner(pipeline, clock, print))
    assert (site.paid(), (site.root / "data/lake/payments").is_dir()) == (["P1", "P2"], True)
    assert [(item.kind, item.profile_key) for item in open_items(pipeline)] == [("BROKEN", "lake")]
    definitions = build_definitions(site.root)
    dg.Definitions.validate_loadable(definitions)
    assert definitions.resolve_asset_graph().get(dg.AssetKey("payments")).is_materializable


def test_a_refused_file_is_explained_once(site, monkeypatch):
    site.drop("a.csv", "x,y\n1,2\n", MORNING)
    command = Commands(site, monkeypatch)
    for printed in (command("run", "payroll", exits=1), command("status", exits=1)):
        assert printed.count("Correct the file, or set columnName") == 1
        assert "a.csv was refused, which stopped the close" in printed


def test_each_broken_profile_shows_its_own_errors_even_if_its_file_cannot_be_read(site):
    edit(site, LAKE, "type: HISTORIZE", "type: HISTORISE")
    edit(site, PAYROLL, "  calendar:", "   calendar:")
    site.write("specs/unused.yaml", {"id": "unused", "format": "CVS"})
    graph = build_definitions(site.root).resolve_asset_graph()
    items = open_items(Pipeline(load_partial(site.root, may_be_empty=True)))
    messages = {item.profile_key: item.message for item in items}
    files = {None: "specs/unused.yaml", "lake": LAKE, "payroll": PAYROLL}
    for name, own in files.items():
        assert [file for file in files.values() if file in messages[name]] == [own]
        if name:
            shown = graph.get(dg.AssetKey([name, "BROKEN"])).description
            assert [file for file in files.values() if file in shown] == [own]


def test_a_profile_that_breaks_before_a_reload_is_shown_and_not_launched(site, monkeypatch):
    site.tick(MORNING)
    daemon, watcher = Daemon(site, monkeypatch), Watcher(site.root)
    edit(site, PAYROLL, "id: payroll", "ib: payroll")
    assert daemon.requests("payroll_close", CUT_OFF) == []
    assert {name: one.passed for name, one in watcher.tick().items()} == {
        "payroll": False,
        "lake": True,
    }
    reloaded_too_early = Watcher(site.root)
    edit(site, PAYROLL, "ib: payroll", "id: payroll")
    assert len(daemon.requests("payroll_close", CUT_OFF)) == 1
    assert watcher.tick()["payroll"].passed
    assert "are reloaded" in reloaded_too_early.tick()["payroll"].metadata["1 BROKEN"].text
