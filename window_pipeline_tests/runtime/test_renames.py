import pytest

from window_pipeline.errors import WrongStateError
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, payments


def rename(site, old, new, *files):
    for file in files:
        path = site.root / file
        path.write_text(path.read_text().replace(f"d: {old}", f"d: {new}"))


def test_a_renamed_destination_gets_nothing_twice(site):
    config = {"specId": "payments", "integrationId": "bank"}
    site.add_action("flush", "RECURRING_WHILE_OPEN", "EVENTS_TO_FILE", 2, config)
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    rename(site, "bank", "chase", "integrations/folders.yaml", "profiles/payroll.yaml")
    (problem,) = site.problems()
    assert "`renamedFrom: bank`" in problem
    site.set_integration("chase", renamedFrom="bank")
    site.drop("b.csv", payments(3))
    site.operate(reprocess, WINDOW, latest_config=True)
    assert site.paid() == ["P1", "P2", "P3"]
    assert {delivery["integrationId"] for delivery in site.window()["deliveries"]} == {"chase"}
    site.set_integration("chase", renamedFrom=None)
    assert site.problems() == []
    site.set_integration("bank", outboundDirectory="elsewhere")
    assert "share one history" in site.problems()[0]


def test_a_renamed_profile_keeps_its_open_window_and_its_keys(site):
    site.drop("a.csv", payments(1))
    site.tick(MORNING)
    with site.editing("profiles/payroll.yaml") as profile:
        profile.update(id="wages", renamedFrom="payroll")
    site.tick_on_dagster(CUT_OFF)
    site.drop("b.csv", payments(2))
    site.tick("2026-03-03T17:00-05:00")
    assert site.paid() == ["P1", "P2"]
    assert [(w["id"], w["profileId"]) for w in site.windows()] == [
        (WINDOW, "wages"),
        ("wages_20260303T130000Z", "wages"),
    ]


def test_a_retired_profile_keeps_its_history(site):
    site.tick(MORNING)
    site.tick(CUT_OFF)
    site.write("profiles/payroll.yaml", "[]")
    assert "retired: true" in site.problems()[0]
    site.write("profiles/payroll.yaml", {"id": "payroll", "retired": True})
    assert site.tick("2026-03-03T12:00-05:00") == []
    assert site.window()["state"] == "CLOSED"


def test_latest_config_cannot_swap_a_destination_that_has_had_records(site):
    site.drop("a.csv", payments(1))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    site.set_integration("chase", outboundDirectory="data/chase")
    site.set_action("send-to-bank", {"integrationId": "chase"})
    with pytest.raises(WrongStateError, match="renamedFrom"):
        site.operate(reprocess, WINDOW, latest_config=True)
