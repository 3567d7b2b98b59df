import json
import shlex

import pytest

from window_pipeline.errors import WrongStateError
from window_pipeline.operations import prune_windows
from window_pipeline.operations.approvals import approve, decline
from window_pipeline.operations.backup_restore import backup, restore
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.pause import pause, resume
from window_pipeline.reports.audit import audit_state
from window_pipeline.runtime.chain import Chain
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.actions.notify.outside import wired
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import (
    CUT_OFF,
    HEADER,
    MORNING,
    NEXT_CUT_OFF,
    NEXT_MORNING,
    WINDOW,
    at,
    payments,
)

TO_CLIENT = {"specId": "confirmation", "integrationId": "client"}
FIRST_FILE = payments(2, amount="600.00")
CORRECTION = payments(2, amount="60.00")


def close(site, content=FIRST_FILE, **approval):
    site.set_action("send-to-bank", {"approval": {"above": 1000} | approval})
    site.drop("a.csv", content)
    site.tick(MORNING)
    site.tick(CUT_OFF)


def next_day(site, content, day="03"):
    site.drop(f"of-{day}.csv", content)
    site.tick(f"2026-03-{day}T08:20-05:00")
    site.tick(f"2026-03-{day}T17:00-05:00")


def add_confirmation(site):
    site.set_integration("client", outboundDirectory="data/client")
    site.write(
        "specs/confirmation.yaml",
        {"id": "confirmation", "format": "CSV", "fields": [{"name": "paymentId"}]},
    )
    site.add_action("confirm", "ON_CLOSING", "EVENTS_TO_FILE", 3, TO_CLIENT)
    return lambda: [
        line
        for file in site.files(site.root / "data" / "client")
        for line in file.read_text().split()[1:]
    ]


def map_to(site, target, expression):
    with site.editing("specs/payments.yaml") as spec:
        del spec["validationRules"]
        mappings = spec["outbound"]["fieldMappings"]
        mappings[:] = [one for one in mappings if one["targetField"] not in target]
        mappings += [
            {"targetField": name, "transform": text}
            for name, text in zip(target, expression, strict=True)
        ]


def test_a_credit_and_a_debit_do_not_cancel_out(site):
    map_to(
        site,
        ("amount", "transactionCode"),
        ("amount < 0 ? 0 - amount : amount", "amount < 0 ? '27' : '22'"),
    )
    close(
        site,
        payments(1, amount="900000") + payments(1, first=2, amount="-900000").removeprefix(HEADER),
        above=50000,
    )
    (item,) = site.attention()
    assert "amount 0.00: credits 900,000.00, debits 900,000.00" in item["message"]
    both = {"credits": "900000.00", "debits": "900000.00"}
    window = site.window()
    assert (window["sides"]["accepted"], window["deliveries"][0]["written"]) == (
        {"amount": both},
        both,
    )
    assert site.files() == []
    site.operate(approve, WINDOW)
    assert (site.paid(), audit_state(site.pipeline()).findings) == (["P1", "P2"], [])


def test_a_limit_counts_the_amount_that_a_mapping_writes(site):
    map_to(site, ("amount", "transactionCode"), ("amount * 100", "'27'"))
    close(site, payments(2), field="amount")
    (item,) = site.attention()
    assert "written as credits 0.00, debits 2,000.00" in item["message"]


@pytest.mark.parametrize(
    "again", [FIRST_FILE, FIRST_FILE.replace("\n", "\r\n")], ids=["same", "saved anew"]
)
def test_a_declined_file_is_never_taken_again(site, again):
    close(site)
    site.operate(decline, WINDOW)
    next_day(site, payments(1, amount="600.00"))
    next_day(site, again, "04")
    assert site.paid() == ["P1"]
    (item,) = site.attention("REPEATED_FILE")
    assert "which was declined" in item["message"]


def test_not_even_without_deduplication_or_after_its_window_is_pruned(site):
    site.set_window(deduplication={"strategy": "NONE"}, catchUp="NONE")
    site.write("settings.yaml", {"retentionDays": 1})
    close(site)
    site.operate(decline, WINDOW)
    operator = Operator(site.pipeline(), Clock(at("2026-07-01T07:00-04:00")), "tester")
    assert list(prune_windows.forget_windows(operator, lambda _: None, dry_run=False)) == [
        (WINDOW, None)
    ]
    site.set_action("send-to-bank", {"approval": None})
    site.drop("a.csv", FIRST_FILE)
    site.tick("2026-07-01T08:20-04:00")
    site.tick("2026-07-01T17:00-04:00")
    assert (site.paid(), site.kinds()) == ([], ["REPEATED_FILE", "WITHHELD"])
    assert audit_state(site.pipeline()).findings == []


def test_later_steps_leave_out_what_was_declined_and_the_correction_is_paid(site, monkeypatch):
    confirmed = add_confirmation(site)
    with site.editing("profiles/payroll.yaml") as profile:
        profile["dataObjects"] = [
            {"id": "paid", "type": "CsvFileDataObject", "path": "data/paid", "saveMode": "Append"}
        ]
    site.add_action("book", "ON_CLOSING", "COPY", 4, {"inputId": "events", "outputId": "paid"})
    with wired(site, monkeypatch) as outside:
        outside.notify(
            "tell",
            "ON_CLOSING",
            "WEBHOOK",
            "{{eventCount}} for {{totals.amount}}, less {{counts.declined}}",
        )
        site.set_action("send-to-bank", {"batchSize": 2})
        close(site, payments(3, amount="600.00"))
        site.operate(approve, f"{WINDOW}-2")
        site.operate(decline, f"{WINDOW}-1")
        assert (site.paid(), confirmed(), outside.texts()) == (
            ["P3"],
            ["P3"],
            ["1 for 600.00, less 2"],
        )
        next_day(site, CORRECTION)
    assert sorted(site.paid()) == sorted(confirmed()) == ["P1", "P2", "P3"]
    rows = [json.loads(line) for line in Commands(site, monkeypatch)("show", "paid").splitlines()]
    assert sorted((row["paymentId"], float(row["amount"])) for row in rows) == [
        ("P1", 60),
        ("P2", 60),
        ("P3", 600),
    ]
    assert audit_state(site.pipeline()).findings == []


def test_a_correction_is_taken_while_a_later_destination_has_yet_to_be_served(site):
    confirmed = add_confirmation(site)
    site.add_action(
        "flush",
        "RECURRING_WHILE_OPEN",
        "EVENTS_TO_FILE",
        2,
        {"specId": "payments", "integrationId": "bank"},
    )
    site.set_action("send-to-bank", {"approval": "ALWAYS"})
    site.drop("a.csv", FIRST_FILE)
    site.tick(MORNING)
    site.operate(decline, WINDOW, now=MORNING)
    site.drop("b.csv", CORRECTION)
    site.tick(CUT_OFF)
    site.operate(approve, WINDOW)
    assert site.paid() == confirmed() == ["P1", "P2"]


def test_declining_a_confirmation_does_not_unsay_a_payment(site):
    add_confirmation(site)
    site.set_action("confirm", {"approval": "ALWAYS"})
    later = site.add_marker_chain("ON_CLOSING")
    close(site, payments(1))
    site.operate(decline, WINDOW)
    assert [file.read_text().split()[1:] for file in site.files(later)] == [["P1"]]
    next_day(site, payments(1, amount="11.00"))
    assert site.paid() == ["P1"]


def correct_before_the_decline(site):
    """P3 is paid. The correction repeats it, beside P1 and P2."""
    site.set_action("send-to-bank", {"batchSize": 2})
    close(site, payments(3, amount="600.00"))
    site.operate(approve, f"{WINDOW}-2")
    site.drop("fixed.csv", CORRECTION + payments(1, first=3, amount="600.00").removeprefix(HEADER))
    site.tick(NEXT_MORNING)
    site.operate(decline, WINDOW, now=NEXT_MORNING)
    (item,) = site.attention("DUPLICATES_OF_WITHHELD")
    return printed_release(item)


def test_a_correction_that_came_before_the_decline_is_an_item_that_names_release(site, monkeypatch):
    words = correct_before_the_decline(site)
    Commands(site, monkeypatch, now=NEXT_MORNING)(*words)
    site.tick(NEXT_CUT_OFF)
    assert (sorted(site.paid()), site.kinds()) == (["P1", "P2", "P3"], ["WITHHELD"])


def test_that_release_is_refused_once_the_correction_has_been_handed_in_again(site, monkeypatch):
    words = correct_before_the_decline(site)
    site.drop("again.csv", CORRECTION)
    site.tick("2026-03-03T08:40-05:00")
    assert site.attention("DUPLICATES_OF_WITHHELD") == []
    with pytest.raises(WrongStateError, match=r"accepted since, from again\.csv"):
        Commands(site, monkeypatch, now="2026-03-03T09:00-05:00")(*words)
    site.tick(NEXT_CUT_OFF)
    assert sorted(site.paid()) == ["P1", "P2", "P3"]


def test_that_item_comes_back_if_what_was_handed_in_again_is_declined_too(site):
    correct_before_the_decline(site)
    site.tick(NEXT_CUT_OFF)
    next_day(site, payments(2, amount="700.00"), "04")
    assert site.attention("DUPLICATES_OF_WITHHELD") == []
    site.operate(decline, "payroll_20260304T130000Z", now="2026-03-04T17:00-05:00")
    (item,) = site.attention("DUPLICATES_OF_WITHHELD")
    assert "fixed.csv" in item["message"]


def test_that_item_names_no_repeat_within_the_declined_file_and_each_correction_once(site):
    close(site, FIRST_FILE + FIRST_FILE.removeprefix(HEADER))
    site.drop("fixed.csv", CORRECTION + CORRECTION.removeprefix(HEADER))
    site.tick(NEXT_MORNING)
    site.operate(decline, WINDOW, now=NEXT_MORNING)
    (item,) = site.attention("DUPLICATES_OF_WITHHELD")
    assert "fixed.csv#2' --line 2 --line 3 --reason" in item["message"]


def printed_release(item):
    return shlex.split(item["message"].partition(": window-pipeline ")[2])


def test_a_confirmation_before_the_banks_step_leaves_no_correction_quiet(site, monkeypatch):
    add_confirmation(site)
    site.set_action("send-to-bank", executionOrder=4)
    close(site)
    site.operate(decline, WINDOW)
    site.drop("b.csv", payments(1, amount="600.00") + payments(1, first=2).removeprefix(HEADER))
    site.tick(NEXT_MORNING)
    (item,) = site.attention("DUPLICATES_OF_WITHHELD")
    Commands(site, monkeypatch, now=NEXT_MORNING)(*printed_release(item))
    site.tick(NEXT_CUT_OFF)
    assert (site.paid(), site.kinds()) == (["P1", "P2"], ["WITHHELD"])


def test_a_withheld_record_that_was_confirmed_is_offered_alone_and_released_once(site, monkeypatch):
    add_confirmation(site)
    rule = {"field": "amount", "ruleType": "MAX_VALUE", "value": "500"}
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"]["validationRules"] = [rule]
    large = payments(1, first=2, amount="900.00")
    both = payments(1) + large.removeprefix(HEADER)
    close(site, both)
    with site.editing("specs/payments.yaml") as spec:
        del spec["outbound"]["validationRules"]
    site.drop("a.csv", both)
    site.drop("fix.csv", large)
    site.tick(NEXT_MORNING)
    first, second = sorted(map(printed_release, site.attention("DUPLICATES_OF_WITHHELD")))
    assert first[3:6] == ["a.csv#2", "--line", "3"]
    (whole,) = site.attention("REPEATED_FILE")
    assert "pays them once more" in whole["message"]
    command = Commands(site, monkeypatch, now=NEXT_MORNING)
    command(*first)
    assert site.kinds() == ["WITHHELD"]
    with pytest.raises(WrongStateError, match="accepted since"):
        command(*second)
    site.tick(NEXT_CUT_OFF)
    assert site.paid() == ["P1", "P2"]


def test_an_approval_can_be_taken_back_during_a_pause(site):
    close(site)
    operator = Operator(site.pipeline(), Clock(at(CUT_OFF)), "tester", "a reason")
    profile = operator.pipeline.project.profiles["payroll"]
    pause(operator, profile)
    site.operate(approve, WINDOW)
    site.operate(decline, f"{WINDOW}-1")
    resume(operator, profile)
    site.tick(NEXT_MORNING)
    assert (site.paid(), site.kinds()) == ([], ["WITHHELD"])


def test_a_restore_says_that_the_file_may_have_been_declined(site, tmp_path):
    close(site)
    backup(site.pipeline().project, tmp_path / "backup", at(CUT_OFF), "tester")
    site.operate(decline, WINDOW)
    restore(
        site.pipeline().project,
        tmp_path / "backup",
        at(NEXT_MORNING),
        "tester",
        "why",
        replace=True,
    )
    site.tick(NEXT_MORNING)
    (item,) = site.attention("IN_DOUBT")
    assert "Records of a.csv were declined" in item["message"]


def test_an_approval_between_two_stages_skips_no_step(site, monkeypatch):
    confirmed, attempt = add_confirmation(site), Chain._attempt

    def attempt_and_approve(chain, lease, action, result):
        attempt(chain, lease, action, result)
        if site.attention("WAITING_FOR_APPROVAL"):
            approve(Operator(site.pipeline(), Clock(at(CUT_OFF)), "tester"), WINDOW)

    monkeypatch.setattr(Chain, "_attempt", attempt_and_approve)
    close(site)
    assert (site.paid(), confirmed(), site.kinds()) == (["P1", "P2"], ["P1", "P2"], [])
