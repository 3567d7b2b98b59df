import hashlib
import json

import pytest

from window_pipeline import build_definitions
from window_pipeline.errors import PipelineError, UsageError, WrongStateError
from window_pipeline.operations import deliveries, windows
from window_pipeline.operations.approvals import approve, decline
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.actions.notify.outside import RECIPIENTS, wired
from window_pipeline_tests.api.test_api import client
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, entries, payments

FIRST, SECOND, THIRD = (f"{WINDOW}-{number}" for number in (1, 2, 3))
TO_BANK = {"specId": "payments", "integrationId": "bank"}


def close_with(site, count=3, approval="ALWAYS", **config):
    site.set_action("send-to-bank", {"approval": approval, **config})
    site.tick(MORNING)
    site.drop("a.csv", payments(count))
    site.tick(CUT_OFF)


def states(site):
    return [(one["state"], one["approval"]) for one in site.window()["deliveries"]]


def test_files_wait_without_an_alarm_and_approval_sends_the_bytes_that_were_shown(site, tmp_path):
    alarms, after = site.add_marker_chain("ON_ERROR"), site.add_marker_chain("ON_CLOSING")
    close_with(site)
    window = site.window()
    assert (window["state"], window["problems"]) == ("CLOSING", [])
    assert site.files() == site.files(alarms) == site.files(after) == []
    shown = window["deliveries"][0]
    assert f"--sha256 {shown['sha256']}" in window["notices"][0]
    assert "3 (amount 30.00)" in window["notices"][0]
    _, copy = site.operate(deliveries.export, FIRST, tmp_path)
    assert states(site) == [("PENDING", "WAITING")]
    with pytest.raises(WrongStateError, match="does not have the sha256"):
        site.operate(approve, FIRST, ["0" * 64])
    site.operate(approve, FIRST, [hashlib.sha256(copy.read_bytes()).hexdigest()], reason="checked")
    assert [file.read_bytes() for file in site.files()] == [copy.read_bytes()]
    window = site.window()
    assert (window["state"], len(site.files(after)), site.files(alarms)) == ("CLOSED", 1, [])
    entry = window["operations"][-1]
    assert (entry["operation"], entry["who"], entry["reason"]) == ("approve", "tester", "checked")
    assert entry["details"]["sha256"] == shown["sha256"]
    with pytest.raises(WrongStateError, match="does not wait"):
        site.operate(approve, FIRST)


@pytest.mark.parametrize(("limit", "paid"), [("30", 3), ("29.99", 0)])
def test_a_limit_is_on_the_total_of_all_files(site, limit, paid):
    close_with(site, approval={"above": limit}, batchSize=1)
    assert len(site.paid()) == paid


def test_flushes_add_up_and_obey_the_rule_of_the_close(site):
    site.set_window(thresholds=[{"eventCountThreshold": 2}])
    site.add_action("flush", "ON_THRESHOLD_REACHED", "EVENTS_TO_FILE", 1, TO_BANK)
    site.set_action("send-to-bank", {"approval": {"above": 30, "field": "amount"}})
    for first, now in ((1, MORNING), (3, "2026-03-02T09:00-05:00"), (5, "2026-03-02T10:00-05:00")):
        site.drop("a.csv", payments(2, first))
        site.tick(now)
    assert states(site) == [("DELIVERED", None), *[("PENDING", "WAITING")] * 2]
    site.operate(approve, SECOND, now="2026-03-02T10:01-05:00")
    site.tick(CUT_OFF)
    assert (len(site.paid()), site.window()["state"]) == (4, "CLOSING")
    site.operate(approve, WINDOW)
    assert (len(site.paid()), site.window()["state"]) == (6, "CLOSED")


def test_no_other_operation_gets_round_it(site):
    site.add_action("by-hand", "ON_MANUAL_TRIGGER", "EVENTS_TO_FILE", 1, TO_BANK)
    close_with(site)
    site.set_action("send-to-bank", {"approval": None})
    site.add_action("copy", "ON_CLOSING", "EVENTS_TO_FILE", 0, TO_BANK, scope="ALL")
    site.set_action("final-sweep", executionOrder=-1)
    for delivered in (True, False):
        with pytest.raises(WrongStateError, match="waits for approval"):
            site.operate(deliveries.resolve, FIRST, delivered=delivered)
    site.operate(windows.run, site.pipeline().project.profile("payroll"), WINDOW)
    site.operate(reprocess, WINDOW)
    site.operate(reprocess, WINDOW, latest_config=True)
    site.operate(windows.trigger, WINDOW)
    assert (site.files(), states(site)) == ([], [("PENDING", "WAITING")] * 2)


def test_a_second_sending_needs_a_second_approval(site):
    close_with(site)
    site.operate(approve, FIRST)
    for verdict, paid in ((decline, 0), (approve, 3)):
        for file in site.files():
            file.unlink()
        site.operate(reprocess, WINDOW, resend=True)
        assert (site.files(), states(site)) == ([], [("PENDING", "WAITING")])
        site.operate(verdict, FIRST)
        assert (len(site.paid()), states(site)) == (paid, [("DELIVERED", "APPROVED")])
        assert site.window()["problems"] == []


def test_altered_bytes_are_not_approved(site):
    close_with(site)
    (stored,) = (site.root / ".state").rglob("*.out.zst")
    stored.chmod(0o600)
    stored.write_bytes(b"?" + stored.read_bytes()[1:])
    with pytest.raises(PipelineError, match="has changed"):
        site.operate(approve, FIRST)
    assert states(site) == [("PENDING", "WAITING")]


def test_declined_records_are_withheld_and_can_come_again(site):
    close_with(site, batchSize=1, emptyFilePolicy="GENERATE_EMPTY")
    with pytest.raises(UsageError, match="reason"):
        site.operate(decline, THIRD, reason=" ")
    site.operate(approve, FIRST)
    site.operate(decline, WINDOW, reason="wrong amounts")
    window = site.window()
    assert (window["state"], window["problems"], site.paid()) == ("CLOSED", [], ["P1"])
    counts = {"delivered": 1, "filtered": 0, "withheld": 2, "pending": 0}
    assert window["destinations"][0]["counts"].items() >= counts.items()
    assert "was declined by tester: wrong amounts" in site.cli("status", WINDOW).stdout
    with pytest.raises(WrongStateError, match="does not wait"):
        site.operate(approve, THIRD)
    site.tick("2026-03-03T08:00-05:00")
    site.drop("b.csv", payments(3, amount="11.00"))
    site.tick("2026-03-03T17:00-05:00")
    site.operate(approve, "payroll_20260303T130000Z", now="2026-03-03T17:01-05:00")
    assert site.paid() == ["P1", "P2", "P3"]


def test_a_declined_empty_file_is_not_made_again(site):
    close_with(site, count=0, emptyFilePolicy="GENERATE_EMPTY")
    site.operate(decline, FIRST)
    assert (site.window()["state"], states(site), site.files()) == ("CLOSED", [], [])


@pytest.mark.parametrize(("strategy", "early"), [("PARALLEL", 1), ("SEQUENTIAL", 0)])
def test_a_route_has_a_rule_of_its_own(site, strategy, early):
    site.set_integration("other", outboundDirectory="data/other")
    routes = [{"integrationId": "bank", "approval": True}, {"integrationId": "other"}]
    config = {"specId": "payments", "routes": routes, "fanOutStrategy": strategy}
    site.add_action("route", "ON_CLOSING", "TRANSFORM_AND_ROUTE", 3, config)
    site.set_action("send-to-bank", enabled=False)
    close_with(site, approval=None)
    other = site.root / "data" / "other"
    assert (site.files(), len(site.files(other))) == ([], early)
    site.operate(approve, WINDOW)
    assert [len(entries(file)) for file in site.files() + site.files(other)] == [3, 3]


def test_people_are_told_once_and_a_dry_run_shows_the_file(site, monkeypatch):
    template = "{{#each waiting}}{{id}} {{totals.amount}} {{sha256}}{{/each}}"
    notify = {"channel": "WEBHOOK", "recipients": RECIPIENTS["WEBHOOK"], "template": template}
    with wired(site, monkeypatch) as outside:
        site.set_action("send-to-bank", {"approval": {"notify": notify}})
        site.drop("a.csv", payments(3))
        site.tick(MORNING)
        assert [title.split()[0] for title in outside.dry_tick(CUT_OFF)] == ["file"]
        site.tick(CUT_OFF)
        site.operate(reprocess, WINDOW, latest_config=True)
        assert outside.texts() == [f"{FIRST} 30.00 {site.window()['deliveries'][0]['sha256']}"]
        assert outside.leaks() == []


@pytest.mark.parametrize(
    ("approval", "complaint"),
    [
        ("sometimes", "Write ALWAYS"),
        (False, "Write ALWAYS"),
        ({"above": -1}, "above"),
        ({"abov": 1}, "'above'"),
        ({"above": 1, "field": "name"}, "no AMOUNT field 'name'"),
        ({"field": "amount"}, "goes with 'above'"),
        ({"notify": {"channel": "SLACK", "template": "Look"}}, "no SLACK integration"),
    ],
)
def test_a_faulty_rule_is_refused(site, approval, complaint):
    site.set_action("send-to-bank", {"approval": approval})
    (problem,) = site.problems()
    assert complaint in problem and "payroll.yaml:" in problem


def test_the_api_and_the_ui_decide_too(site):
    close_with(site, batchSize=1)
    api, digest = client(site, CUT_OFF), site.window()["deliveries"][0]["sha256"]
    assert api.post("/deliveries/nothing/approve").status_code == 404
    assert api.post(f"/deliveries/{FIRST}/approve", json={"sha256": ""}).status_code == 409
    assert api.post(f"/deliveries/{SECOND}/decline", json={}).status_code == 422
    answer = api.post(f"/deliveries/{FIRST}/approve", json={"sha256": digest, "who": "Ada"})
    assert (answer.status_code, answer.json()["deliveries"][0]["approval"]) == (202, "APPROVED")
    assert api.post(f"/deliveries/{SECOND}/decline", json={"reason": "no"}).status_code == 202
    config = {"who": "Bo", "reason": "fine", "delivery": THIRD}
    job = build_definitions(site.root).resolve_job_def("operator_approve")
    assert job.execute_in_process({"ops": {"approve": {"config": config}}}).success
    site.tick(CUT_OFF)
    assert site.paid() == ["P1", "P3"]
    assert [one["who"] for one in site.window()["operations"]] == ["Ada (API)", "API", "Bo (UI)"]


def test_from_the_terminal_through_dagster(site):
    site.set_action("send-to-bank", {"approval": "always"}, continueOnFailure=True)
    site.tick(MORNING)
    site.drop("a.csv", payments(2))
    waiting = site.cli("tick", "--now", CUT_OFF)
    assert (waiting.returncode, site.files()) == (0, []), waiting.stderr
    digest = json.loads(site.cli("status", "--json").stdout)["windows"][0]["deliveries"][0][
        "sha256"
    ]
    assert digest in waiting.stderr
    approved = site.cli("approve", FIRST, "--sha256", digest)
    assert (approved.returncode, site.paid()) == (0, ["P1", "P2"]), approved.stderr
