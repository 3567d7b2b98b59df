"""A broken profile is reported, and stops no other."""

import dagster as dg
import pytest
import yaml

from window_pipeline import build_definitions
from window_pipeline.config.problems import ConfigError
from window_pipeline.project.load_partial import load_partial
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline_tests.harness import CUT_OFF, MORNING, payments


@pytest.fixture
def site(site):
    """With a second profile that has history, its own folders, and the same spec."""
    text = (site.root / "profiles" / "payroll.yaml").read_text()
    for old, new in (("id: payroll", "id: rent"), (": inbox", ": rents"), (": bank", ": landlord")):
        text = text.replace(old, new)
    site.write("profiles/rent.yaml", text)
    (site.root / "rents").mkdir()
    site.write(
        "integrations/rent.yaml",
        [
            {"id": "rents", "type": "LOCAL", "inboundDirectory": "rents"},
            {"id": "landlord", "type": "LOCAL", "outboundDirectory": "landlord"},
        ],
    )
    site.tick(MORNING)
    return site


def edit(site, file, old, new):
    text = (site.root / file).read_text()
    assert old in text
    site.write(file, text.replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("profiles/rent.yaml", "calendar:", "calender:"),
        ("profiles/rent.yaml", "0 0 17 *", "0 0 77 *"),
        ("profiles/rent.yaml", ": landlord", ": nobody"),
        ("profiles/rent.yaml", "[ach]", "[ach"),
        ("integrations/rent.yaml", "outboundDirectory", "outDirectory"),
        ("integrations/rent.yaml", "type: LOCAL", "type: [LOCAL"),
    ],
)
def test_an_error_stops_only_what_it_touches(site, file, old, new):
    edit(site, file, old, new)
    project = Pipeline(load_partial(site.root)).project
    assert list(project.profiles) == ["payroll"]
    assert [str(error) for error in project.errors] == site.problems()
    assert project.broken_profiles == ["rent"]
    assert project.why_broken("rent").splitlines()[1:] == site.problems()
    with pytest.raises(ConfigError, match=file):
        project.profile("rent")


def test_one_profiles_misuse_of_a_shared_spec_stops_only_that_profile(site):
    spec = {"id": "ids", "format": "CSV", "fields": [{"name": "paymentId", "type": "STRING"}]}
    site.write("specs/ids.yaml", spec)
    edit(site, "profiles/rent.yaml", "payments, integrationId: rents", "ids, integrationId: rents")
    project = load_partial(site.root)
    assert {error.file for error in project.errors} == {"specs/payments.yaml"}
    assert (list(project.profiles), project.broken_profiles) == (["payroll"], ["rent"])


@pytest.mark.parametrize("name", ["rent", "rival"])
def test_rivals_for_an_id_or_an_inbox_both_stop(site, name):
    profile = yaml.safe_load((site.root / "profiles" / "rent.yaml").read_text())
    site.write("profiles/second.yaml", profile | {"id": name})
    assert list(load_partial(site.root).profiles) == ["payroll"]


def test_an_error_excuses_no_careless_rename(site):
    edit(site, "profiles/rent.yaml", "[ach]", "[ach")
    edit(site, "profiles/payroll.yaml", ": bank", ": new-bank")
    edit(site, "integrations/folders.yaml", "id: bank", "id: new-bank")
    with pytest.raises(ConfigError, match="'bank' has history"):
        Pipeline(load_partial(site.root))


@pytest.mark.parametrize("file", ["settings.yaml", "specs/payments.yaml"])
def test_an_error_that_touches_everything_stops_everything(site, file):
    site.write(file, "state: [")
    with pytest.raises(ConfigError, match=file):
        load_partial(site.root)


def test_the_ui_shows_it_and_a_reload_takes_the_mended_profile(site):
    edit(site, "profiles/rent.yaml", "0 0 17 *", "0 0 77 *")
    definitions = build_definitions(site.root, profiles=["payroll", "rent"])
    asset = definitions.resolve_asset_graph().get(dg.AssetKey(["rent", "BROKEN"]))
    assert "profiles/rent.yaml:12: error" in asset.description
    assert definitions.resolve_schedule_def("payroll_close")
    with pytest.raises(dg.Failure, match=r"rent.yaml:12"):
        definitions.resolve_sensor_def("window_pipeline_broken_profiles")()
    edit(site, "profiles/rent.yaml", "0 0 77 *", "0 0 18 *")
    reloaded = build_definitions(site.root)
    assert reloaded.resolve_schedule_def("rent_close").cron_schedule == "0 18 * * MON-FRI"
    assert not [sensor for sensor in reloaded.sensors if "broken" in sensor.name]


def test_commands_report_it_and_the_others_are_paid(site):
    site.drop("a.csv", payments(2), MORNING)
    edit(site, "profiles/rent.yaml", "calendar:", "calender:")
    for command in (["tick", "--now", CUT_OFF], ["status"], ["validate"]):
        done = site.cli(*command)
        assert (done.returncode, "profiles/rent.yaml:9: error" in done.stderr) == (2, True)
        assert ("payroll" in done.stdout) == (command != ["validate"])
    assert site.paid() == ["P1", "P2"]
    edit(site, "profiles/rent.yaml", "calender:", "calendar:")
    site.tick(CUT_OFF)
    assert [window["state"] for window in site.windows()] == ["CLOSED", "CLOSED"]
