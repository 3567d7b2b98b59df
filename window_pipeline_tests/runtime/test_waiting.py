import shutil

import pytest

from window_pipeline.operations import backup_restore, prune_windows, windows
from window_pipeline.operations.approvals import approve
from window_pipeline.operations.operator import Operator
from window_pipeline.project.load import load_project
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import CUT_OFF, NEXT_MORNING, WINDOW, at
from window_pipeline_tests.shared_state import move
from window_pipeline_tests.single_payments import (
    HOLD,
    allow_undated,
    amounts,
    cancel,
    close,
    confirm,
    findings,
    rows,
    take,
    to_bank,
    trace,
)

THURSDAY, EVENING = "payroll_20260305T130000Z", "2026-03-02T18:00-05:00"


@pytest.fixture
def site(site):
    allow_undated(site)
    site.set_action("send-to-bank", HOLD)
    return site


def hand_in(site):
    """P2 is for Friday, so it falls due on Thursday."""
    take(site, "a.csv", rows(("P1", 10, 3), ("P2", 20, 6), ("P3", 30, None)), CUT_OFF)


def test_a_record_waits_and_goes_once_with_the_first_close_within_its_lead(site, monkeypatch):
    confirmed = confirm(site)
    hand_in(site)
    assert to_bank(site, WINDOW) == {"delivered": 2, "waiting": 1}
    command = Commands(site, monkeypatch)
    assert "Thu 2026-03-05  payroll  1 (amount 20.00)  its date" in command("status")
    assert command.json("status")["waiting"][0]["dueOn"] == "2026-03-05"
    assert "a.csv:3: until 2026-03-05" in command("status", WINDOW)
    close(site, 3, 4)
    assert site.paid() == confirmed() == ["P1", "P3"]
    close(site, 5, 6)
    assert site.paid() == confirmed() == ["P1", "P3", "P2"]
    assert (to_bank(site, WINDOW), to_bank(site, THURSDAY)) == (
        {"delivered": 2, "carried": 1},
        {"delivered": 1},
    )
    assert site.counts(THURSDAY) == (0, 0, 0, 0)
    sent, waited = trace(site, "P2")
    assert (sent["windowId"], sent["carriedFrom"], sent["file"], sent["line"]) == (
        THURSDAY,
        WINDOW,
        "a.csv",
        3,
    )
    assert (waited["journal"]["carriedTo"], sent["destinations"][0]["fate"]) == (
        THURSDAY,
        "DELIVERED",
    )
    assert (site.kinds(), findings(site), command.json("status")["waiting"]) == ([], [], [])


@pytest.mark.parametrize(
    ("lead", "day", "due"), [(0, 6, 6), (2, 6, 4), (1, 9, 6), (1, 8, 6), (0, 7, 9)]
)
def test_the_lead_counts_banking_days(site, lead, day, due):
    site.set_action(
        "send-to-bank", {"holdUntil": {"field": "effectiveDate", "leadBankingDays": lead}}
    )
    take(site, "a.csv", rows(("P1", 10, day)), CUT_OFF)
    close(site, *(one for one in (3, 4, 5, 6, 9) if one <= due))
    assert [path.name for path in site.files()] == [f"ACH_202603{due:02}_1.ach"]


def test_it_keeps_its_key_while_it_waits_and_after(site):
    site.set_window(
        deduplication={"strategy": "FIELD_BASED", "fields": ["paymentId"], "lookback": "P1D"}
    )
    hand_in(site)
    close(site, 3)
    take(site, "b.csv", rows(("P2", 20, 6)), "2026-03-04T17:00-05:00")
    take(site, "c.csv", rows(("P2", 20, 6), ("P4", 1, 6)), "2026-03-05T17:00-05:00")
    take(site, "d.csv", rows(("P2", 20, 6), ("P5", 1, 9)), "2026-03-06T17:00-05:00")
    assert sorted(site.paid()) == ["P1", "P2", "P3", "P4", "P5"]


def test_one_is_cancelled_while_it_waits_and_the_other_goes(site):
    take(site, "a.csv", rows(("P1", 10, 6), ("P2", 20, 6)), CUT_OFF)
    cancel(site, "paymentId=P1", now=EVENING)
    take(site, "b.csv", rows(("P1", 11, 6)), NEXT_MORNING)
    close(site, 3, 4, 5)
    assert (sorted(amounts(site)), findings(site)) == ([("P1", 1100), ("P2", 2000)], [])
    assert cancel(site, "paymentId=P2", now="2026-03-05T18:00-05:00").sent


def test_it_counts_toward_the_limits_of_the_window_that_sends_it(site):
    site.set_action("send-to-bank", {"approval": {"above": 45}})
    hand_in(site)
    close(site, 3, 4)
    take(site, "b.csv", rows(("P4", 30, 6)), "2026-03-05T17:00-05:00")
    (file,) = site.window(THURSDAY)["deliveries"]
    assert (file["approval"], file["records"], len(site.paid())) == ("WAITING", 2, 2)
    cancel(site, "paymentId=P2", now="2026-03-05T18:00-05:00")
    (file,) = site.window(THURSDAY)["deliveries"]
    site.operate(approve, file["id"], [file["sha256"]], now="2026-03-05T18:00-05:00")
    assert (site.paid(), findings(site)) == (["P1", "P3", "P4"], [])


@pytest.mark.parametrize(
    "edit", ["no hold", "renamed field", "renamed profile", "no empty windows"]
)
def test_it_survives_an_edited_profile(site, edit):
    hand_in(site)
    if edit == "renamed field":
        for file in ("specs/payments.yaml", "profiles/payroll.yaml"):
            site.write(file, (site.root / file).read_text().replace("paymentId", "reference"))
        with site.editing("specs/payments.yaml") as spec:
            spec["fields"][0]["renamedFrom"] = "paymentId"
    with site.editing("profiles/payroll.yaml") as profile:
        if edit == "no hold":
            del profile["actions"][2]["config"]["holdUntil"]
        if edit == "renamed profile":
            profile |= {"id": "wages", "renamedFrom": "payroll"}
        if edit == "no empty windows":
            profile["window"]["autoCreateDefaultWindow"] = False
    close(site, 3, 4)
    assert site.paid() == ["P1", "P3"]
    close(site, 5, 6)
    assert (site.paid(), findings(site)) == (["P1", "P3", "P2"], [])


def test_a_day_without_a_close_is_told_and_the_next_close_sends_it(site):
    hand_in(site)
    frequency = {
        "startCronExpression": "0 8 * * MON",
        "endCronExpression": "0 17 * * MON",
        "recurringInterval": "PT1H",
    }
    site.set_window(frequency=frequency)
    site.tick("2026-03-06T09:00-05:00")
    assert "fell due on 2026-03-05" in site.attention("STILL_WAITING")[0]["message"]
    close(site, 9)
    assert (site.paid(), site.attention("STILL_WAITING")) == (["P1", "P3", "P2"], [])


def test_a_mistyped_year_is_told(site):
    take(site, "a.csv", rows(("P1", 10, 3)).replace("2026", "2062"), CUT_OFF)
    assert "until as late as 2062-03-02" in site.attention("FAR_AHEAD")[0]["message"]
    cancel(site, "paymentId=P1", now=EVENING)
    assert site.kinds() == []


def test_a_backfill_of_an_earlier_window_takes_nothing_that_waits(site):
    hand_in(site)
    profile = site.pipeline().project.profile("payroll")
    site.operate(windows.run, profile, "payroll_20260227T130000Z", now="2026-03-05T07:00-05:00")
    assert site.window("payroll_20260227T130000Z")["journal"]["counts"]["carriedIn"] == 0


def test_prune_keeps_its_window_until_it_has_gone(site):
    site.write("settings.yaml", {"retentionDays": 1})
    frequency = {
        "startCronExpression": "0 8 2 * *",
        "endCronExpression": "0 17 2 * *",
        "recurringInterval": "PT1H",
    }
    site.set_window(frequency=frequency, calendar=[])
    take(site, "a.csv", rows(("P1", 10, 3)).replace("03-03", "09-03"), CUT_OFF)

    def prune(now):
        site.tick(now)
        return dict(
            prune_windows.forget_windows(
                Operator(site.pipeline(), Clock(at(now)), "tester"), lambda _: None, dry_run=False
            )
        )

    prune("2026-08-02T17:00-04:00")
    assert (site.window()["prunedAt"], site.paid()) == (None, [])
    site.tick("2026-09-02T17:00-04:00")
    prune("2027-02-02T17:00-05:00")
    assert site.window()["prunedAt"]
    assert (site.paid(), findings(site)) == (["P1"], [])


@pytest.mark.parametrize("was_sent", [True, False])
def test_after_a_restore_it_is_in_doubt_if_the_lost_ledger_may_have_sent_it(
    site, tmp_path, was_sent
):
    hand_in(site)
    backup_restore.backup(load_project(site.root), tmp_path / "copy", at(EVENING), "tester")
    close(site, 3, 4, *[5] * was_sent)
    shutil.rmtree(site.root / ".state")
    now = "2026-03-05T18:00-05:00" if was_sent else "2026-03-04T18:00-05:00"
    backup_restore.restore(
        load_project(site.root), tmp_path / "copy", at(now), "tester", "a dead disk"
    )
    assert site.attention("CANCELS_FORGOTTEN")
    close(site, *[5] * (not was_sent), 6)
    assert site.paid() == ["P1", "P3", "P2"]
    assert len(site.attention("IN_DOUBT")) == was_sent


def test_a_dry_run_makes_nothing_wait(site):
    site.drop("a.csv", rows(("P1", 10, 3), ("P2", 20, 6)))
    assert "waiting 1" in site.cli("run", "payroll", "--dry-run", "--now", CUT_OFF).stdout
    assert not site.windows()


def test_waiting_and_cancelled_records_move_to_postgresql_and_s3(site, places):
    take(site, "a.csv", rows(("P1", 10, 6), ("P2", 20, 6), ("P3", 30, 6)), CUT_OFF)
    cancel(site, "paymentId=P1", now=EVENING)
    site.write("settings.yaml", places.settings)
    move(site)
    cancel(site, "paymentId=P2", now=EVENING)
    take(site, "b.csv", rows(("P1", 10, 6), ("P3", 30, 6), ("P4", 1, 6)), NEXT_MORNING)
    close(site, 3, 4, 5)
    assert (site.paid(), findings(site), len(trace(site, "P3"))) == (["P3", "P4"], [], 3)


def test_rules_and_filters_can_use_the_closing_day(site):
    with site.editing("specs/payments.yaml") as spec:
        rule = {"ruleId": "not-past", "field": "effectiveDate", "ruleType": "CUSTOM_EXPRESSION"}
        spec["validationRules"].append(
            rule | {"value": "effectiveDate >= closingDay", "message": "It is past"}
        )
    take(site, "a.csv", rows(("P1", 10, 1), ("P2", 20, 2)), CUT_OFF)
    assert (site.counts(), site.paid()) == ((2, 1, 1, 0), ["P2"])


def test_the_field_must_be_a_date(site):
    site.set_action("send-to-bank", {"holdUntil": {"field": "name"}})
    assert "the events have no DATE field 'name'" in site.problems()[0]


def test_dagster_has_them_as_assets_and_the_balance_check_covers_them(site):
    import dagster as dg

    take(site, "a.csv", rows(("P1", 10, 3), ("P2", 20, 6), ("P3", 30, 3)))
    cancel(site, "paymentId=P3")
    instance = site.tick_on_dagster(CUT_OFF)
    for name, total in (("cancelled", "30.00"), ("waiting", "20.00")):
        made = instance.get_latest_materialization_event(dg.AssetKey(["payroll", name]))
        assert made.asset_materialization.metadata["window_pipeline/total_amount"].value == total
    check = instance.get_latest_asset_check_evaluation_record(
        dg.AssetCheckKey(dg.AssetKey(["payroll", "window"]), "balance")
    )
    assert check.evaluation.passed
    assert "Cancelled: 1 (amount 30.00). Waiting: 1 (amount 20.00)." in check.evaluation.description
