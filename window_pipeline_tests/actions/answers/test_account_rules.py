"""Returns that block an account, correct it, or are told to whom they concern."""

import pytest

from window_pipeline.actions.answers.payment_rows import Scope
from window_pipeline.operations.answers import lift
from window_pipeline.reports import answers
from window_pipeline_tests.actions.answers.test_returns import block, report, send_pain001, transfer
from window_pipeline_tests.actions.notify.outside import wired
from window_pipeline_tests.answering import returned, sent_entries
from window_pipeline_tests.bank import Bank, camt, ntry, pay, payroll
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import entries
from window_pipeline_tests.single_payments import findings, to_bank

THURSDAY = "payroll_20260305T130000Z"


def changed(entry, code, data, number=1):
    return returned(entry, code, number=number).replace(f"{'77665544':<44}", f"{data:<44}")


def rules(site):
    return answers.blocks(site.pipeline(), Scope())


def test_a_closed_account_is_not_paid_again_until_the_block_is_lifted(site):
    site.set_window(returns={"blockOn": ["r02"]})
    bank = Bank(site, "ach")
    pay(site, ("P1", "10.00", 3, 555), ("P2", "20.00", 3, 666))
    first, second = sent_entries(site)
    closed = "ach", returned(first, "R02") + returned(second, "R01", number=2)
    bank.sends(closed)
    assert bank.kinds() == ["ACCOUNT_BLOCKED"]
    pay(site, ("P3", "1.00", 6, "00555"), ("P4", "2.00", 6, 666), day=5)
    assert (site.paid()[2:], to_bank(site, THURSDAY)) == (["P4"], {"delivered": 1, "withheld": 1})
    assert "its account is blocked (blk-" in site.cli("status", THURSDAY).stdout
    assert "555" not in str([one["message"].split("blk-")[0] for one in site.attention()])
    bank.do(lift, [rules(site)[0]["id"]])
    bank.sends((closed[0], closed[1] + "\n"))
    pay(site, ("P3", "1.00", 9, 555), day=6)
    assert (site.paid()[3:], rules(site), findings(site)) == (["P3"], [], [])


@pytest.mark.parametrize("by", ["pain.002", "camt.054"])
def test_an_iso_payment_blocks_its_account_too(site, by):
    site.set_window(returns={"blockOn": ["AC04"]})
    message_id = send_pain001(site)
    rejection = (
        "xml",
        report(message_id, blocks=block(f"{message_id}-B1", transfer("P2", "RJCT", 10))),
    )
    Bank(site, "xml").sends(
        rejection if by == "pain.002" else camt(54, ntry("10.00", "P2", code="AC04"))
    )
    pay(site, ("P8", "1.00", 6, 100002), ("P9", "2.00", 6, 100001), day=5)
    assert to_bank(site, THURSDAY) == {"delivered": 1, "withheld": 1}
    assert "P9" in site.files()[-1].read_text()


@pytest.mark.parametrize(
    ("code", "data", "written"),
    [
        ("C01", "4242", "6220110000154242"),
        ("C02", "021000021", "622021000021555"),
        ("C03", "021000021   4242", "6220210000214242"),
        ("C05", "37", "632011000015555"),
        ("C06", "4242                32", "6320110000154242"),
        ("C07", "0210000214242             32", "6320210000214242"),
        ("C02", "021000022", None),
        ("C01", "", None),
        ("C09", "NEW-ID", None),
    ],
)
def test_a_change_corrects_later_payments_or_says_that_it_cannot(site, code, data, written):
    site.set_window(returns={"applyChanges": True})
    bank = Bank(site, "ach")
    pay(site, ("P1", "10.00", 3, 555))
    bank.sends(("ach", changed(sent_entries(site)[0], code, data)))
    pay(site, ("P2", "1.00", 6, 555), ("P3", "1.00", 6, 666), day=5)
    assert [one[:29].strip() for one in sent_entries(site)[1:]] == [
        written or "622011000015555",
        "622011000015666",
    ]
    assert bank.kinds() == ([] if written else ["CHANGE_NOT_APPLIED"])
    told = site.cli("trace", "payroll", "paymentId=P2").stdout
    assert (f"by {code} (chg-" in told, "4242" in told.split("chg-")[0]) == (bool(written), False)


def test_changes_follow_each_other_and_the_latest_word_counts(site):
    site.set_window(returns={"applyChanges": True})
    bank = Bank(site, "ach")
    pay(site, ("P1", "1.00", 3, 555))
    for day, account in ((4, "666"), (5, "777"), (6, "555")):
        bank.sends(("ach", changed(sent_entries(site)[-1], "C01", account)))
        pay(site, (f"P{day}", "1.00", 9, 555), day=day)
    assert [one[12:29].strip() for one in sent_entries(site)] == ["555", "666", "777", "555"]


def test_without_the_settings_a_return_changes_no_later_payment(site):
    bank = Bank(site, "ach")
    pay(site, ("P1", "10.00", 3, 555))
    (entry,) = sent_entries(site)
    bank.sends(("ach", returned(entry, "R02") + returned(entry, "C01", number=2)))
    pay(site, ("P2", "1.00", 6, 555), day=5)
    assert (sent_entries(site)[1][:29], rules(site)) == (entry[:29], [])


def test_a_returned_offset_is_matched_and_leaves_its_payments_as_they_are(site):
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"]["nacha"]["offset"] = {
            "routingNumber": "021000021",
            "accountNumber": "9001",
        }
    bank = Bank(site, "ach", "xml")
    pay(site, ("P1", "10.00"), ("P2", "20.00"))
    bank.sends(("ach", returned(sent_entries(site)[2])), camt(53, ntry("-30.00")))
    assert (
        "is about the offset entry ACH_20260302_1.ach:7"
        in site.attention("OFFSET_RETURNED")[0]["message"]
    )
    assert (bank.books(), findings(site)) == ({"settled": "P1 P2"}, [])


def with_clients(site):
    site.write(
        "originators.csv", "id,companyName,companyId\nann,ANN,1000000001\nbob,BOB,1000000002\n"
    )
    with site.editing("profiles/payroll.yaml") as profile:
        profile["originators"] = "originators.csv"
    site.set_integration("inbox", filePattern="{originator}*.csv")


def pay_clients(site, day=2, **payments):
    site.tick(f"2026-03-{day:02}T08:20-05:00")
    for whose, own in payments.items():
        site.drop(f"{whose}-{day}.csv", payroll(*own))
    site.tick(f"2026-03-{day:02}T17:00-05:00")


def test_each_originator_has_its_own_rates_blocks_and_notice(site, monkeypatch):
    with_clients(site)
    site.set_window(returns={"blockOn": ["R10"]})
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"]["fieldMappings"][-1]["defaultValue"] = "27"
    template = "{{originator.id}}:{{#each returns}} {{code}} {{payment.key}}{{/each}}"
    config = {
        "channel": "WEBHOOK",
        "template": template,
        "recipients": ["${HOOK_URL}"],
        "perOriginator": True,
    }
    site.add_action("tell", "ON_RETURN", "NOTIFY", 1, config)
    bank = Bank(site, "ach")
    with wired(site, monkeypatch) as outside:
        pay_clients(site, ann=[(f"P{n}", "1.00") for n in range(1, 11)], bob=[("P1", "2.00")])
        ours = sent_entries(site)
        back = "ach", returned(ours[0], "R10") + returned(ours[1], "R01", number=2)
        bank.sends(back)
        bank.sends((back[0], back[1] + "\n"))
        assert outside.texts() == ["ann: R10 paymentId=P1 R01 paymentId=P2"]
        pay_clients(site, 5, ann=[("P21", "1.00", 6, 100001)], bob=[("P21", "3.00", 6, 100001)])
    assert [int(one[29:39]) for one in entries(site.files()[-1])] == [300]
    command = Commands(site, monkeypatch, "2026-04-30T12:00Z")
    ann, bob = command.json("returns", "--rates")
    assert {
        name: (one["percent"], one["limit"], one["isAbove"]) for name, one in ann["limits"].items()
    } == {
        "unauthorized": ("10.00", "0.50", True),
        "administrative": ("0.00", "3.00", False),
        "overall": ("20.00", "15.00", True),
    }
    assert bob["debits"] == {"sent": 2, "returned": 0, "percent": "0.00"}
    assert "ABOVE" in command("returns", "--rates")
    assert [
        one["originator"]
        for one in command.json("returns", "--rates", "--now", "2026-05-03T12:00Z")
    ] == ["bob"]
    assert [len(command.json("returns", "--originator", whose)) for whose in ("ann", "bob")] == [
        2,
        0,
    ]
