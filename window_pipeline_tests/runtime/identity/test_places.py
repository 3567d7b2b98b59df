import json
from types import SimpleNamespace

import pytest

from window_pipeline.errors import UsageError
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.runtime.identity import places
from window_pipeline_tests.harness import (
    CUT_OFF,
    NEXT_CUT_OFF,
    NEXT_MORNING,
    NEXT_WINDOW,
    payments,
)
from window_pipeline_tests.operations.test_backup_restore import back_up, restore
from window_pipeline_tests.runtime.identity.test_copies import begin, site_at


@pytest.mark.parametrize("other", [{"environment": "test"}, {}])
def test_a_state_refuses_another_environment_or_none(site, other, tmp_path):
    site.write("settings.yaml", {"environment": "production"})
    back_up(site)
    site.write("settings.yaml", other)
    for command in (["tick", "--now", CUT_OFF], ["status"], ["backup", tmp_path / "second"]):
        ended = site.cli(*command)
        assert (ended.returncode, "environment 'production'" in ended.stderr) == (2, True), command
    with pytest.raises(UsageError, match="environment 'production'"):
        restore(site)
    assert site.paid() == []


def next_day(site):
    site.drop("b.csv", payments(1, first=3), modified=NEXT_MORNING)
    site.tick(NEXT_MORNING)
    site.tick(NEXT_CUT_OFF)


def test_a_changed_destination_is_recorded_and_needs_attention(site):
    begin(site).tick(CUT_OFF)
    site.set_integration("bank", outboundDirectory="data/mine")
    next_day(site)
    (item,) = site.attention()
    assert (item["kind"], item["windowId"]) == ("DESTINATION_CHANGED", NEXT_WINDOW)
    assert "goes to data/mine, but bank last sent to data/bank" in item["message"]
    shown = json.loads(site.cli("status", "--json").stdout)["windows"]
    assert {one["deliveries"][0]["place"] for one in shown} == {"data/bank", "data/mine"}
    assert "in data/mine" in site.cli("trace", "payroll", "paymentId=P3").stdout

    site.set_integration("bank", outboundDirectory="data/bank")
    site.operate(reprocess, NEXT_WINDOW, resend=True, now=NEXT_CUT_OFF)
    assert site.paid() == ["P1", "P2", "P3"]


def test_a_moved_project_and_another_spelling_are_no_change(site):
    begin(site).tick(CUT_OFF)
    moved = site_at(site.root.parent / "moved", 'mv "$FROM" "$TO"', FROM=site.root)
    moved.set_integration("bank", outboundDirectory=f"{moved.bank}/")
    next_day(moved)
    assert (moved.paid(), moved.kinds()) == (["P1", "P2", "P3"], [])


def test_a_changed_inbox_needs_attention_even_if_it_stays_empty(site):
    begin(site)
    (site.root / "data/wrong").mkdir()
    site.set_integration("inbox", inboundDirectory="data/wrong")
    site.tick(CUT_OFF)
    (item,) = site.attention()
    assert "is now data/wrong, but was data/inbox" in item["message"]


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"url": "postgresql://me:HUSH@db:5432/pay?password=HUSH"}, "db:5432/pay"),
        ({"url": "postgresql://me:HU/SH@db/pay"}, ""),
        ({"jdbc_url": "jdbc:sqlserver://db;password=HUSH"}, "db"),
        ({"base_url": "https://bank.example/HUSH"}, "bank.example"),
        ({"bootstrap_servers": "b:1, a:1"}, "a:1,b:1"),
    ],
)
def test_a_servers_place_holds_no_secret(settings, shown):
    assert places._server_of(SimpleNamespace(**settings)) == shown
