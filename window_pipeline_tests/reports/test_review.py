"""A file beside history, and the rules that make it wait."""

import pytest

from window_pipeline.operations import windows
from window_pipeline.operations.approvals import approve, decline
from window_pipeline.operations.cancel import cancel
from window_pipeline_tests.actions.answers.test_account_rules import with_clients
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.people import PAYEE, close_day, wages

USUAL = {"ann": (880011, "100.00"), "bob": (880022, "200.00"), "cy": (880033, "300.00")}


def with_rules(site, **rules):
    site.set_window(payee=PAYEE)
    site.set_action("send-to-bank", {"approval": rules})


def why(site):
    return [
        one["message"].split("since ")[1].split(". Records")[0]
        for one in site.attention("WAITING_FOR_APPROVAL")
    ]


def found(review):
    return {name: [one["payee"] for one in review[name]] for name in review["counts"]}


def test_it_names_what_differs_and_shows_no_account(site, monkeypatch):
    with_rules(site, onAccountChange=True)
    close_day(site, 2, **USUAL, di=(880044, "50.00"))
    close_day(site, 3, **USUAL)
    now = {"ann": (990099, "100.00"), "bob": (880022, "2000.00"), "di": (880044, "60.00")}
    file = close_day(site, 4, **now, ed=(880055, "5.00"))
    command = Commands(site, monkeypatch)
    review = command.json("review", file)
    assert found(review) == {
        "changedAccounts": ["ANN"],
        "newPayees": ["ED"],
        "unusualAmounts": ["BOB"],
        "missingPayees": ["CY"],
    }
    assert [(one["records"], one["amount"]) for one in review["totals"]] == [
        (4, "2165.00"),
        (3, "600.00"),
        (4, "650.00"),
    ]
    told = command("review", file)
    assert "BOB: 2000.00, from 4.csv:3. Last paid 200.00 in payroll_20260303T130000Z" in told
    assert why(site) == ["it pays into changed accounts: 1"]
    assert not any(number in told + str(review) for number in ("8800", "990099"))


@pytest.mark.parametrize("how", ["declined", "cancelled", "paid"])
def test_only_an_account_that_was_paid_becomes_the_usual_one(site, how):
    with_rules(site, onAccountChange=True)
    close_day(site, 2, **USUAL)
    file, now = close_day(site, 3, ann=(990099, "100.00")), "2026-03-03T18:00-05:00"
    if how == "cancelled":
        site.operate(
            cancel, site.pipeline().project.profile("payroll"), "paymentId=ANN3", None, now=now
        )
    else:
        site.operate(approve if how == "paid" else decline, file, now=now)
    close_day(site, 4, ann=(990099, "100.00"))
    assert len(why(site)) == (how != "paid")


def test_pay_that_is_split_over_two_accounts_is_no_change(site):
    with_rules(site, onAccountChange=True)
    for day in (2, 3):
        second = wages(day, ann=(880012, "1.00")).split("\n")[1].replace("ANN", "B")
        close_day(site, day, wages(day, **USUAL) + second + "\n")
    assert (why(site), len(site.paid())) == ([], 8)


def test_a_renamed_field_hides_no_change(site):
    with_rules(site, onAccountChange=True)
    close_day(site, 2, **USUAL)
    close_day(site, 3, bob=USUAL["bob"])
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"][1] |= {"name": "payee", "columnName": "name", "renamedFrom": "name"}
        for rule in spec["correctionRules"]:
            rule["field"] = "payee"
        spec["outbound"]["fieldMappings"][1]["sourceField"] = "payee"
    site.set_window(payee=PAYEE | {"key": ["payee"]})
    close_day(site, 4, ann=(990099, "1.00"), bob=(990098, "1.00"), cy=USUAL["cy"])
    assert why(site) == ["it pays into changed accounts: 2"]


def test_a_new_payee_does_not_get_under_the_limit_in_several_payments_or_files(site):
    with_rules(site, onNewPayeeAbove=300)
    site.set_action("send-to-bank", {"batchSize": 1})
    close_day(site, 2, **USUAL)
    assert why(site) == []
    half = wages(3, di=(880044, "150.01"))
    close_day(site, 3, half + half.split("\n")[1].replace("DI3", "X") + "\n")
    assert why(site) == ["it pays new payees more than 300: 2"] * 2


def test_the_daily_limit_counts_every_window_of_the_day(site):
    with_rules(site, dailyAbove=1000)
    close_day(site, 2, **USUAL)
    site.drop("more.csv", wages(9, **USUAL))
    site.operate(
        windows.run, site.pipeline().project.profile("payroll"), None, now="2026-03-02T18:00-05:00"
    )
    close_day(site, 3, **USUAL)
    assert (why(site), len(site.paid())) == (["the day's total of amount is above 1,000"], 6)


def test_a_backfill_has_no_daily_limit_of_its_own(site):
    with_rules(site, dailyAbove=1000)
    close_day(site, 3, **USUAL)
    site.drop("old.csv", wages(9, **USUAL), modified="2026-02-02T09:00-05:00")
    profile, now = site.pipeline().project.profile("payroll"), "2026-03-03T18:00-05:00"
    site.operate(windows.run, profile, "payroll_20260202T130000Z", now=now)
    assert (len(why(site)), len(site.paid())) == (1, 3)


def test_each_originator_has_payees_of_its_own(site, monkeypatch):
    with_clients(site)
    with_rules(site, onAccountChange=True)
    for day, whose, payees in (
        (2, "ann", USUAL),
        (3, "bob", {"cy": (7, "1.00")}),
        (4, "ann", {"cy": (7, "300.00")}),
    ):
        site.tick(f"2026-03-0{day}T08:20-05:00")
        site.drop(f"{whose}.csv", wages(day, **payees))
        site.tick(f"2026-03-0{day}T17:00-05:00")
    review = Commands(site, monkeypatch).json("review", "payroll_20260304T130000Z-1")
    assert (found(review)["changedAccounts"], found(review)["missingPayees"]) == (
        ["CY"],
        ["ANN", "BOB"],
    )
    assert len(why(site)) == 1


@pytest.mark.parametrize(
    ("payee", "cause"),
    [
        (None, "no fields are named as the account"),
        ({"key": ["accountNumber"], "account": ["accountNumber"]}, "is part of `payee.key`"),
    ],
)
def test_a_rule_that_could_never_hold_is_an_error(site, payee, cause):
    with_rules(site, onAccountChange=True)
    site.set_window(payee=payee)
    assert cause in site.problems()[0]
