import shlex
import shutil

import pytest

from window_pipeline.channels.files.local import LocalChannel
from window_pipeline.errors import NotFoundError, WrongStateError
from window_pipeline.ledger import deliveries
from window_pipeline.operations import backup_restore
from window_pipeline.operations.approvals import approve
from window_pipeline.operations.deliveries import resolve
from window_pipeline.operations.duplicates import release
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.project.load import load_project
from window_pipeline.runtime.attention.raising import refresh
from window_pipeline_tests.actions.notify.outside import wired
from window_pipeline_tests.api.test_api import EVENTS, client, event
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import (
    CUT_OFF,
    HEADER,
    MORNING,
    NEXT_CUT_OFF,
    NEXT_MORNING,
    NEXT_WINDOW,
    WINDOW,
    Crash,
    at,
    payments,
)
from window_pipeline_tests.runtime.test_crashes import restart

BAD_LINE = "B1,Bad,1,1,n/a,2026-03-03\n"


def close(site, content, name="a.csv"):
    site.tick(MORNING)
    site.drop(name, content)
    site.tick(CUT_OFF)


def test_a_clean_day_needs_nobody(site, monkeypatch):
    close(site, payments(2) + payments(1).removeprefix(HEADER))
    assert Commands(site, monkeypatch).json("status", "--strict")["attention"] == []


def test_an_item_is_in_status_the_api_and_the_metrics_until_it_is_dismissed(site, monkeypatch):
    close(site, payments(1) + BAD_LINE)
    command, api = Commands(site, monkeypatch), client(site, CUT_OFF)
    (item,) = command.json("status")["attention"]
    assert list(item) == ["id", "kind", "profileId", "windowId", "message"]
    assert (item["kind"], item["profileId"], item["windowId"]) == ("REJECTED", "payroll", WINDOW)
    assert item["id"] in command("status", "--strict", exits=1)
    assert api.get("/attention").json() == {"attention": [item]}
    assert api.get("/windows").json()["attention"] == [item]
    assert 'attention_by_kind{kind="REJECTED",profile="payroll"} 1' in api.get("/metrics").text
    with pytest.raises(NotFoundError):
        command("dismiss", item["id"], "att-0000000000")
    assert site.attention() == [item]
    command("dismiss", item["id"], "--reason", "told the client")
    command("status", "--strict")
    assert "window_pipeline_attention 0" in api.get("/metrics").text
    entry = site.window()["operations"][-1]
    assert (entry["operation"], entry["reason"]) == ("dismiss", "told the client")
    site.operate(reprocess, WINDOW, latest_config=True)
    assert site.attention() == []


def test_a_dismissed_item_opens_again_when_it_covers_more(site):
    api = client(site)
    api.post(EVENTS, json=event(1, routingNumber="1"))
    (item,) = site.attention()
    assert api.post(f"/attention/{item['id']}/dismiss").json() == {"attention": []}
    api.post(EVENTS, json=event(2))
    assert site.attention() == []
    api.post(EVENTS, json=event(3, routingNumber="1"))
    (again,) = site.attention()
    assert (again["id"], "Rejected records: 2" in again["message"]) == (item["id"], True)


def test_on_attention_tells_of_each_item_once(site, monkeypatch):
    with wired(site, monkeypatch) as outside:
        outside.notify("tell", "ON_ATTENTION", "WEBHOOK", "needs-attention")
        site.set_action("send-to-bank", {"approval": "ALWAYS", "batchSize": 1})
        close(site, payments(2))
        first, second = site.attention("WAITING_FOR_APPROVAL")
        site.tick("2026-03-02T17:05-05:00")
        site.operate(approve, f"{WINDOW}-1")
        (text,) = outside.texts()
        assert first["id"] in text and second["id"] in text
        (left,) = site.attention()
        assert f"approve {WINDOW}-2" in left["message"]
        site.operate(approve, WINDOW)
        assert (site.attention(), len(outside.texts())) == ([], 1)


def test_alarms_that_fail_are_items_and_do_not_set_each_other_off_for_ever(site, monkeypatch):
    site.set_integration("nowhere", outboundDirectory="data/a-file/x")
    site.write("data/a-file", "")
    for condition in ("ON_ATTENTION", "ON_ERROR"):
        config = {"specId": "payments", "integrationId": "nowhere"}
        site.add_action(
            condition.lower(),
            condition,
            "EVENTS_TO_FILE",
            1,
            config,
            scope="ALL",
            retry={"maxAttempts": 1},
        )
    close(site, payments(1) + BAD_LINE)
    assert site.kinds() == ["FAILED", "FAILED", "REJECTED"]
    assert site.paid() == ["P1"]


def test_a_failed_poll_is_an_item_until_a_later_one_works(site):
    site.set_action("collect", retry={"maxAttempts": 1})
    site.inbox.rmdir()
    site.inbox.write_text("")
    site.tick(MORNING)
    assert site.kinds() == ["FAILED"]
    site.inbox.unlink()
    site.inbox.mkdir()
    site.tick("2026-03-02T08:40-05:00")
    assert site.kinds() == []


def test_a_refused_file_is_one_item_which_ends_when_the_file_is_taken(site):
    content = payments(1).replace("payment_id", "reference")
    site.drop("a.csv", content)
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert site.kinds() == ["REFUSED_FILE"]
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"][0]["columnName"] = "reference"
    site.drop("a.csv", content)
    site.tick(NEXT_MORNING)
    assert site.kinds() == []


def test_a_conflict_names_release_and_ends_with_it(site):
    site.drop("a.csv", payments(1) + payments(1, amount="11.00").removeprefix(HEADER))
    site.tick(MORNING)
    (item,) = site.attention()
    assert (item["kind"], f"release {WINDOW}" in item["message"]) == ("CONFLICTS", True)
    site.operate(release, WINDOW, None, [3], now=MORNING)
    assert site.attention() == []


@pytest.mark.parametrize(("within", "paid"), [(None, 2), ("P20D", 4)])
def test_the_same_dues_a_month_later_are_an_item_or_by_a_setting_are_paid(
    site, monkeypatch, within, paid
):
    rule = {"strategy": "FIELD_BASED", "fields": ["paymentId"]}
    site.set_window(
        deduplication=rule | ({"repeatedFilesWithin": within} if within else {}), catchUp="NONE"
    )
    for day in ("02-02", "03-02"):
        site.drop("dues.csv", payments(2))
        site.tick(f"2026-{day}T08:20-05:00")
        site.tick(f"2026-{day}T17:00-05:00")
    assert len(site.paid()) == paid
    for item in site.attention():
        assert "repeatedFilesWithin" in item["message"]
        Commands(site, monkeypatch)(
            *shlex.split(item["message"].partition(": window-pipeline ")[2])
        )
        site.tick(NEXT_CUT_OFF)
        site.operate(reprocess, NEXT_WINDOW, now=NEXT_CUT_OFF)
    assert (len(site.paid()), site.attention()) == (4, [])


@pytest.mark.parametrize(("day", "kinds"), [("03", []), ("09", ["REPEATED_FILE"])])
def test_last_weeks_dues_with_one_new_member_are_an_item(site, day, kinds):
    rule = {"strategy": "FIELD_BASED", "fields": ["paymentId"], "lookback": "P30D"}
    site.set_window(deduplication=rule, catchUp="NONE")
    close(site, payments(2))
    site.drop("b.csv", payments(3))
    site.tick(f"2026-03-{day}T08:20-05:00")
    assert site.kinds() == kinds


def test_records_without_a_key_that_look_like_an_earlier_windows_are_an_item(site):
    site.set_window(deduplication={"strategy": "PAYLOAD_HASH", "lookback": "P30D"})
    close(site, payments(2))
    site.drop("b.csv", payments(3))
    site.tick(NEXT_MORNING)
    (item,) = site.attention()
    assert f"b.csv has 2 records like those of {WINDOW}" in item["message"]


def test_status_and_validate_say_that_an_open_window_runs_on_older_config(site, monkeypatch):
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    command = Commands(site, monkeypatch, now=MORNING)
    with site.editing("profiles/payroll.yaml") as profile:
        profile["description"] = "Only words."
    assert site.attention() == []
    with site.editing("specs/payments.yaml") as spec:
        rule = {"field": "amount", "ruleType": "MAX_VALUE", "value": "5"}
        spec["outbound"]["validationRules"] = [rule]
    remedy = f"reprocess {WINDOW} --latest-config"
    assert remedy in command("validate") and remedy in command("status")
    command(*remedy.split())
    assert site.attention() == []
    site.tick(CUT_OFF)
    assert (site.paid(), site.kinds()) == ([], ["WITHHELD"])


def test_a_dated_file_of_a_missed_or_sealed_window_is_an_item_with_nobody_looking(site):
    site.set_integration("inbox", filePattern="pay_{year}{month}{day}.csv")
    site.set_window(catchUp="NONE")
    close(site, payments(1), "pay_20260302.csv")
    site.drop("pay_20260302.csv", payments(1, first=2))
    site.drop("pay_20260303.csv", payments(1, first=3))
    site.tick("2026-03-04T08:20-05:00")
    messages = sorted(item["message"] for item in site.attention("LATE_FILE"))
    assert f"too late for {WINDOW}" in messages[0] and f"reprocess {NEXT_WINDOW}" in messages[1]
    site.operate(reprocess, NEXT_WINDOW, now="2026-03-04T08:21-05:00")
    assert (site.paid(), site.kinds()) == (["P1", "P3"], ["LATE_FILE"])


def test_a_restore_lists_what_it_leaves_in_doubt(site, tmp_path):
    site.set_action("send-to-bank", {"approval": "ALWAYS"})
    site.drop("a.csv", payments(1), modified=MORNING)
    site.tick(MORNING)
    site.tick(CUT_OFF)
    project = load_project(site.root)
    backup_restore.backup(project, tmp_path / "copy", at(CUT_OFF), "tester")
    shutil.rmtree(site.root / ".state")
    backup_restore.restore(project, tmp_path / "copy", at(CUT_OFF), "tester", "lost")
    assert site.kinds() == ["IN_DOUBT"]


def test_a_replaced_worker_that_did_deliver_ends_the_doubt_at_once(site, monkeypatch):
    publish = LocalChannel.publish

    def publish_and_stall(channel, name, token):
        publish(channel, name, token)
        pipeline = site.pipeline()
        with pipeline.ledger.write() as db:
            deliveries.mark_in_doubt(db, deliveries.DELIVERIES.get(db, f"{WINDOW}-1"))
            refresh(db, pipeline, WINDOW, at(CUT_OFF))
        assert site.kinds() == ["IN_DOUBT"]
        monkeypatch.setattr(LocalChannel, "location", die)

    def die(*_):
        raise Crash

    monkeypatch.setattr(LocalChannel, "publish", publish_and_stall)
    with pytest.raises(Crash):
        close(site, payments(2))
    assert (site.paid(), site.kinds()) == (["P1", "P2"], [])


def test_a_doubt_that_a_refused_resolve_has_found_is_an_item(site, monkeypatch):
    publish = LocalChannel.publish

    def publish_and_die(channel, name, token):
        publish(channel, name, token)
        site.files()[0].unlink()
        raise Crash

    monkeypatch.setattr(LocalChannel, "publish", publish_and_die)
    with pytest.raises(Crash):
        close(site, payments(2))
    restart(site)
    with pytest.raises(WrongStateError, match="just now"):
        site.operate(resolve, f"{WINDOW}-1", delivered=False)
    assert site.kinds() == ["IN_DOUBT"]
