import pytest

from window_pipeline.errors import NotFoundError, UsageError, WrongStateError
from window_pipeline.operations import approvals
from window_pipeline.operations.answers import reject
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.operations.reverse import reverse, withdraw
from window_pipeline_tests.actions.answers.test_account_rules import pay_clients, with_clients
from window_pipeline_tests.actions.answers.test_returns import send_pain001
from window_pipeline_tests.answering import returned, sent_entries
from window_pipeline_tests.bank import FILE, WEDNESDAY, Bank, bai2, pay
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import WINDOW, entries
from window_pipeline_tests.single_payments import close, confirm, findings

NEXT = "payroll_20260304T130000Z"
TWO = ("P1", "10.00"), ("P2", "20.00")


def ask(site, records=None, delivery=None, now=WEDNESDAY, **options):
    profile = site.pipeline().project.profile("payroll")
    return site.operate(reverse, profile, records, delivery, now=now, **options)


def reversed_ids(site):
    return [one[39:54].strip() for one in sent_entries(site) if one[1:3] == "27"]


def test_the_next_close_sends_the_opposite_entry_and_nothing_else_takes_it_for_a_payment(
    site, monkeypatch
):
    confirmed, bank = confirm(site), Bank(site, "bai2", "ach")
    pay(site, *TWO)
    command = Commands(site, monkeypatch, WEDNESDAY)
    assert "must leave by 2026-03-10" in command(
        "reverse", "payroll", "paymentId=P2", "--reason", "twice"
    )
    assert "rev-1 is WAITING" in command("trace", "payroll", "paymentId=P2")
    pay(site, ("P3", "5.00", 5), day=4)
    close(site, 5)
    original, usual, reversal = site.files()
    (entry,) = entries(reversal)
    assert (entry[:3], entry[3:79], len(entries(usual))) == ("627", entries(original)[1][3:79], 1)
    before, after = (file.read_text().splitlines()[1] for file in (original, reversal))
    assert (after[4:53], after[53:63], after[69:75]) == (before[4:53], "REVERSAL  ", "260305")
    assert confirmed() == ["P1", "P2", "P3"]
    assert [(row["key"], row["side"]) for row in bank.rows("outstanding") if row["isReversal"]] == [
        ("paymentId=P2", "DEBIT")
    ]
    bank.sends(bai2(("-20.00", "P2")), bai2(("20.00", "P2", 252), day=5))
    assert [row["isReversal"] for row in bank.rows("settled")] == [False, True]
    bank.sends(("ach", returned(entry)))
    told = command("trace", "payroll", "paymentId=P2")
    assert f"rev-1 is DELIVERED as {reversal.name}:3" in told
    assert "RETURN R01 in 003.ach:1" in told
    assert "paymentId=P2" in command("returns")
    assert findings(site) == []


def test_it_refuses_with_the_reason_what_is_returned_reversed_or_too_late(site):
    bank = Bank(site, "ach")
    pay(site, *TWO, ("P3", "30.00"), ("P4", "1.00"))
    bank.sends(("ach", returned(sent_entries(site)[0])))
    ask(site, "paymentId=P2")
    for records, now, why in (
        ("paymentId=P1", WEDNESDAY, ":3 came back already"),
        ("paymentId=P2", WEDNESDAY, ":4 is reversed already, by rev-1"),
        ("paymentId=P3", "2026-03-11T00:01-04:00", "had to be reversed by 2026-03-10"),
    ):
        with pytest.raises(WrongStateError, match=why):
            ask(site, records, now=now)
    with pytest.raises(UsageError, match="4 payments have name=PAYEE"):
        ask(site, "name=PAYEE")
    with pytest.raises(NotFoundError):
        ask(site, "paymentId=P9")
    assert len(ask(site, delivery=FILE).refusals) == 2
    close(site, 4)
    assert sorted(reversed_ids(site)) == ["P2", "P3", "P4"]
    for delivery, why in ((FILE, "is reversed already"), (f"{NEXT}-1", "holds reversals")):
        with pytest.raises(WrongStateError, match=why):
            ask(site, delivery=delivery)
    assert findings(site) == []


def test_only_a_nacha_file_that_was_paid_can_be_reversed(site):
    send_pain001(site)
    with pytest.raises(WrongStateError, match="Ask the bank to recall"):
        ask(site, "paymentId=P1")
    site.operate(reject, FILE)
    with pytest.raises(WrongStateError, match="was rejected"):
        ask(site, "paymentId=P1")


def test_a_payment_that_comes_back_before_the_close_is_not_reversed_as_well(site):
    bank = Bank(site, "ach")
    pay(site, *TWO)
    ask(site, delivery=FILE)
    bank.sends(("ach", returned(sent_entries(site)[0])))
    close(site, 4)
    assert (reversed_ids(site), bank.kinds()) == (["P2"], ["REVERSAL_NOT_SENT"])


@pytest.mark.parametrize("then", ["approved", "returned", "late"])
def test_it_waits_for_approval_and_a_declined_one_can_be_asked_for_anew(site, then):
    bank = Bank(site, "ach")
    pay(site, *TWO)
    site.set_action("send-to-bank", {"approval": {"above": 25}})
    ask(site, delivery=FILE)
    close(site, 4)
    assert "debits 30.00" in site.attention("WAITING_FOR_APPROVAL")[0]["message"]
    if then == "approved":
        site.operate(approvals.approve, NEXT, now="2026-03-04T18:00-05:00")
        assert (reversed_ids(site), site.window(NEXT)["state"]) == (["P1", "P2"], "CLOSED")
        return
    if then == "returned":
        bank.sends(("ach", returned(sent_entries(site)[0])))
        assert "REVERSED_AND_RETURNED" in bank.kinds()
    now = "2026-03-05T07:00-05:00" if then == "returned" else "2026-03-11T07:00-04:00"
    with pytest.raises(WrongStateError, match="nothing was approved"):
        site.operate(approvals.approve, NEXT, now=now)
    site.operate(approvals.decline, NEXT, now=now)
    ask(site, "paymentId=P2")
    close(site, 5)
    assert (reversed_ids(site), site.window(NEXT)["state"], findings(site)) == (
        ["P2"],
        "CLOSED",
        [],
    )


def test_a_rejected_reversal_is_declined_and_never_sent_again_by_reprocess(site):
    pay(site, *TWO)
    ask(site, "paymentId=P1")
    close(site, 4)
    site.operate(reject, f"{NEXT}-1")
    site.operate(reprocess, NEXT)
    assert "Nothing is reversed" in site.attention("FILE_REJECTED")[0]["message"]
    site.operate(approvals.decline, f"{NEXT}-1")
    assert (reversed_ids(site), site.kinds(), findings(site)) == (["P1"], [], [])


def test_a_reversal_still_stands_when_its_file_is_rejected_and_sent_again(site):
    pay(site, *TWO)
    ask(site, "paymentId=P1")
    close(site, 4)
    later = "2026-03-04T18:00-05:00"
    site.operate(reject, FILE, now=later)
    assert "never paid" in site.attention("REVERSED_AND_RETURNED")[0]["message"]
    site.operate(reprocess, WINDOW, now=later)
    with pytest.raises(WrongStateError, match="reversed already"):
        site.operate(reverse, site.pipeline().project.profile("payroll"), "paymentId=P1", now=later)


def test_one_that_is_withdrawn_never_goes_and_one_that_lapses_is_told_of(site):
    site.set_window(autoCreateDefaultWindow=False)
    pay(site, *TWO, ("P3", "1.00"))
    for name in ("P1", "P2"):
        ask(site, f"paymentId={name}")
    site.operate(withdraw, site.pipeline().project.profile("payroll"), "rev-1")
    close(site, 4)
    ask(site, "paymentId=P3")
    close(site, 12)
    assert (reversed_ids(site), site.kinds()) == (["P2"], ["REVERSAL_NOT_SENT"])


def test_a_restored_ledger_does_not_send_one_that_may_have_gone(site, monkeypatch, tmp_path):
    pay(site, *TWO)
    ask(site, "paymentId=P1")
    command = Commands(site, monkeypatch, WEDNESDAY)
    command("backup", str(tmp_path / "backup"))
    close(site, 4)
    command.now = "2026-03-04T18:00-05:00"
    command("restore", str(tmp_path / "backup"), "--replace", "--reason", "lost")
    close(site, 5)
    assert (reversed_ids(site), "REVERSAL_NOT_SENT" in site.kinds()) == (["P1"], True)
    command("dismiss", site.attention("REVERSAL_FORGOTTEN")[0]["id"], "--reason", "seen")
    assert "may have forgotten a reversal" in command("reverse", "payroll", "paymentId=P1")


@pytest.mark.parametrize("how", ["asked before", "asked after", "replaced", "restored twice"])
def test_a_reversal_that_went_after_the_backup_cannot_be_asked_for_again_unawares(
    site, monkeypatch, tmp_path, how
):
    pay(site, *TWO)
    command = Commands(site, monkeypatch, WEDNESDAY)
    if how == "asked before":
        ask(site, "paymentId=P1")
    command("backup", str(tmp_path / "backup"))
    if how == "replaced":
        site.operate(reject, FILE, now=WEDNESDAY)
        site.operate(reprocess, WINDOW, now=WEDNESDAY)
    if how != "asked before":
        ask(site, "paymentId=P1")
    close(site, 4)
    command.now = later = "2026-03-04T18:00-05:00"
    for _ in range(2 if how == "restored twice" else 1):
        told = command("restore", str(tmp_path / "backup"), "--replace", "--reason", "lost")
        assert "had paymentId=P1 of" in told and site.files()[-1].name in told
    with pytest.raises(WrongStateError, match="a restore has forgotten"):
        ask(site, "paymentId=P1", now=later)
    command("dismiss", site.attention("REVERSAL_FORGOTTEN")[0]["id"], "--reason", "P1 is done")
    ask(site, "paymentId=P2", now=later)
    close(site, 5)
    assert reversed_ids(site) == ["P1", "P2"]


@pytest.mark.parametrize("is_sent", [False, True])
def test_a_restore_tells_only_of_the_reversals_that_its_backup_lacks(
    site, monkeypatch, tmp_path, is_sent
):
    pay(site, *TWO)
    ask(site, "paymentId=P1")
    close(site, 4)
    command = Commands(site, monkeypatch, later := "2026-03-04T18:00-05:00")
    command("backup", str(tmp_path / "backup"))
    ask(site, "paymentId=P2", now=later)
    if is_sent:
        close(site, 5)
    command.now = "2026-03-05T18:00-05:00"
    command("restore", str(tmp_path / "backup"), "--replace", "--reason", "lost")
    (item,) = [one for one in site.attention() if one["kind"].startswith("REVERSAL")]
    assert item["kind"] == ("REVERSAL_FORGOTTEN" if is_sent else "REVERSAL_NOT_SENT")
    assert "paymentId=P2" in item["message"]


def test_one_originators_payments_go_back_under_its_own_name_and_offset(site):
    with_clients(site)
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"]["nacha"]["offset"] = {
            "routingNumber": "021000021",
            "accountNumber": "9001",
        }
    pay_clients(site, ann=TWO, bob=[("P1", "2.00")])
    ask(site, delivery=FILE, originator="ann")
    close(site, 4)
    lines = site.files()[-1].read_text().splitlines()
    assert {(one[4:20].strip(), one[53:61]) for one in lines if one[0] == "5"} == {
        ("ANN", "REVERSAL")
    }
    assert [(one[1:3], int(one[29:39])) for one in lines if one[0] == "6"] == [
        ("27", 1000),
        ("27", 2000),
        ("22", 3000),
    ]
    assert (site.cli("status", "--originator", "bob").returncode, findings(site)) == (0, [])
