import pytest

from window_pipeline.channels.files.local import LocalChannel
from window_pipeline.errors import HaltedError, WrongStateError
from window_pipeline.operations import backup_restore, windows
from window_pipeline.operations.approvals import approve
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.pause import pause, resume
from window_pipeline.project.load import load_project
from window_pipeline.runtime.run_until_idle import DirectRunner
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.api.test_api import EVENTS, client, event
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import (
    CUT_OFF,
    MORNING,
    WINDOW,
    at,
    payments,
)

TO_BANK = {"specId": "payments", "integrationId": "bank"}
LATER = "2026-03-02T08:40-05:00"


def profile(site):
    return site.pipeline().project.profile("payroll")


def test_a_paused_profile_takes_and_sends_nothing_and_then_goes_on(site, monkeypatch):
    site.add_action("flush", "RECURRING_WHILE_OPEN", "EVENTS_TO_FILE", 2, TO_BANK)
    site.tick(MORNING)
    command = Commands(site, monkeypatch, now=MORNING)
    command("pause", "payroll", "--reason", "a new server")
    site.drop("a.csv", payments(2))
    assert client(site).post(EVENTS, json=event(3)).json()["counts"]["accepted"] == 1
    assert site.tick(LATER) == site.tick(CUT_OFF) == []
    assert (site.files(), len(site.files(site.inbox))) == ([], 1)
    (item,) = site.attention()
    assert item["kind"] == "PAUSED" and "a new server" in item["message"]
    command.now = CUT_OFF
    for words in (
        ("run", "payroll"),
        ("close", WINDOW),
        ("trigger", WINDOW),
        ("reprocess", WINDOW),
    ):
        with pytest.raises(HaltedError, match="resume payroll"):
            command(*words)
    assert "would send file" in command("run", "payroll", "--dry-run")
    assert client(site, CUT_OFF).post("/profiles/payroll/resume").json() == {"attention": []}
    site.tick(CUT_OFF)
    assert sorted(site.paid()) == ["P1", "P2", "P3"]
    done = [(one["operation"], one["profileId"]) for one in command.json("status")["operations"]]
    assert done == [("pause", "payroll"), ("resume", "payroll")]


def test_a_pause_stops_a_step_between_two_files_with_no_alarm(site, monkeypatch):
    alarms, publish = site.add_marker_chain("ON_ERROR"), LocalChannel.publish
    site.set_action("send-to-bank", {"batchSize": 1})
    site.drop("a.csv", payments(3))
    site.tick(MORNING)

    def publish_and_pause(*arguments):
        publish(*arguments)
        pause(Operator(site.pipeline(), Clock(at(CUT_OFF)), "tester"), profile(site))

    with monkeypatch.context() as patch:
        patch.setattr(LocalChannel, "publish", publish_and_pause)
        site.tick(CUT_OFF)
    assert (site.paid(), site.kinds(), site.files(alarms)) == (["P1"], ["PAUSED"], [])
    site.operate(resume, profile(site))
    assert (site.paid(), site.window()["state"]) == (["P1", "P2", "P3"], "CLOSED")


def test_an_approval_during_a_pause_is_kept_and_sends_after_it(site):
    site.set_action("send-to-bank", {"approval": "ALWAYS"})
    site.drop("a.csv", payments(1))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    site.operate(pause, profile(site))
    with pytest.raises(WrongStateError, match="paused already"):
        site.operate(pause, profile(site))
    site.operate(approve, WINDOW)
    assert site.paid() == []
    site.operate(resume, profile(site))
    assert site.paid() == ["P1"]


def test_a_pause_outlasts_a_rename_and_a_restore_over_a_ledger_that_can_be_read(site, tmp_path):
    site.tick(MORNING)
    project = load_project(site.root)
    backup_restore.backup(project, tmp_path / "copy", at(MORNING), "tester")
    site.operate(pause, profile(site))
    backup_restore.restore(project, tmp_path / "copy", at(LATER), "tester", "why", replace=True)
    with site.editing("profiles/payroll.yaml") as edited:
        edited.update(id="wages", renamedFrom="payroll")
    assert [item["profileId"] for item in site.attention("PAUSED")] == ["wages"]
    assert site.tick(CUT_OFF) == []


def test_a_stopped_close_schedule_stops_polls_and_flushes_but_not_a_person(site, monkeypatch):
    site.set_window(thresholds=[{"eventCountThreshold": 1}])
    site.add_action("flush", "RECURRING_WHILE_OPEN", "EVENTS_TO_FILE", 2, TO_BANK)
    site.add_action("early", "ON_THRESHOLD_REACHED", "EVENTS_TO_FILE", 1, TO_BANK)
    site.tick(MORNING)
    with monkeypatch.context() as patch:
        patch.setattr(DirectRunner, "is_stopped", lambda *_: True)
        site.drop("a.csv", payments(1))
        client(site).post(EVENTS, json=event(2))
        assert site.tick(LATER) == []
        assert (site.files(), len(site.files(site.inbox)), site.kinds()) == (
            [],
            1,
            ["SCHEDULE_STOPPED"],
        )
        site.operate(windows.close, WINDOW, now=LATER)
        assert sorted(site.paid()) == ["P1", "P2"]
    site.tick(LATER)
    assert site.kinds() == []
