"""The bank's word on a whole file."""

from contextlib import suppress

import pytest

from window_pipeline.channels.files.local import LocalChannel
from window_pipeline.errors import WrongStateError
from window_pipeline.operations import approvals, deliveries, duplicates, pause
from window_pipeline.operations.answers import confirm, reject
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.actions.answers.test_returns import (
    PACS_004,
    block,
    report,
    send_pain001,
    transfer,
)
from window_pipeline_tests.answering import returned
from window_pipeline_tests.bank import FILE, Bank, acknowledgement, bai2, camt, ntry, pay
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import CUT_OFF, WINDOW, Crash, entries
from window_pipeline_tests.runtime.test_crashes import restart
from window_pipeline_tests.single_payments import cancel, findings, to_bank

NAME = "ACH_20260302_1.ach"
TWO = ("P1", "10.00"), ("P2", "20.00")


def states(site):
    return [(one["state"], one["answer"]) for one in site.window()["deliveries"]]


def pay_in_doubt(site, monkeypatch):
    """Return the entries that the bank took."""
    publish, taken = LocalChannel.publish, []

    def publish_and_die(*arguments):
        publish(*arguments)
        taken.extend(entries(site.files()[0]))
        site.files()[0].unlink()
        raise Crash

    with monkeypatch.context() as patch, suppress(Crash):
        patch.setattr(LocalChannel, "publish", publish_and_die)
        pay(site, *TWO)
    restart(site)
    site.tick(CUT_OFF)
    assert states(site) == [("IN_DOUBT", None)]
    return taken


def goes_again_only_by_force(site, bank, why):
    for refused in (reject, approvals.decline):
        with pytest.raises(WrongStateError, match=why):
            bank.do(refused, FILE)
    assert len(site.files()) == 1
    bank.do(reject, FILE, force=True)
    bank.do(reprocess, WINDOW)
    assert (len(site.files()), findings(site)) == (2, [])


def test_a_rejected_files_records_are_owed_again_and_go_once(site, monkeypatch):
    bank = Bank(site, "txt", "bai2")
    pay(site, *TWO)
    bank.sends(acknowledgement(f"/in/{NAME}", "RJCT FF01 the header is wrong"))
    command = Commands(site, monkeypatch, bank.now.isoformat())
    assert "was rejected, says 001.txt:2 (FF01)" in command("status", exits=1)
    assert (to_bank(site, WINDOW), bank.kinds(), bank.books()) == (
        {"pending": 2},
        ["FILE_REJECTED"],
        {},
    )
    command("run", "payroll", "--window", WINDOW, exits=1)
    assert site.paid() == ["P1", "P2"]
    for _ in range(2):
        command("reprocess", WINDOW)
    first, second = site.files()
    assert [one[:79] for one in entries(first)] == [one[:79] for one in entries(second)]
    assert not {one[79:] for one in entries(first)} & {one[79:] for one in entries(second)}
    bank.sends(acknowledgement(NAME, "RJCT FF01 again"), bai2(("-30.00",), day=4))
    command("reprocess", WINDOW)
    assert (len(site.files()), to_bank(site, WINDOW), bank.kinds()) == (2, {"delivered": 2}, [])
    assert (bank.books(), findings(site)) == ({"settled": "P1 P2"}, [])
    assert f"First sent in {NAME}" in command("trace", "payroll", "paymentId=P1")
    assert "has since been replaced" in site.cli("reject", FILE).stderr


def test_a_pain002_rejects_a_file_and_its_payments_are_no_returns(site):
    message_id = send_pain001(site)
    bank = Bank(site, "xml")
    bank.sends(("xml", report(message_id, "ACTC")))
    assert states(site) == [("DELIVERED", "ACKNOWLEDGED")]
    bank.sends(
        ("xml", report(message_id, "RJCT", block(f"{message_id}-B1", transfer("P1", "RJCT", 10))))
    )
    bank.sends(("xml", report(message_id, "RCVD")))
    assert states(site) == [("REJECTED", "REJECTED")]
    bank.do(reprocess, WINDOW)
    named = f"<MsgId>{message_id}</MsgId>"
    bank.sends(camt(53, ntry("-10.00", "P1", day=4), ntry("-10.00", "P2", day=4, more=named)))
    assert bank.books() == {"settled": "P1", "outstanding": "P2 P3"}
    assert "had rejected, and that was sent again" in bank.unmatched()[0]["why"]


@pytest.mark.parametrize("how", ["DUPL", "resent"])
def test_a_second_copy_that_is_refused_is_not_owed_again(site, how):
    bank = Bank(site, "txt")
    pay(site, *TWO)
    if how == "resent":
        site.files()[0].unlink()
        bank.do(reprocess, WINDOW, resend=True)
    bank.sends(acknowledgement(NAME, "RJCT DUPL" if how == "DUPL" else "RJCT FF01"))
    bank.do(reprocess, WINDOW)
    assert (len(site.files()), bank.kinds()) == (1, ["SECOND_COPY"])
    bank.do(reject, FILE)
    assert bank.kinds() == ["FILE_REJECTED"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_that_is_booked_is_not_sent_again_though_it_is_rejected(site, order):
    bank = Bank(site, "txt", "bai2")
    pay(site, *TWO)
    for file in [acknowledgement(NAME, "RJCT"), bai2(("-10.00", "P1"))][::order]:
        bank.sends(file)
    bank.do(reprocess, WINDOW)
    assert ".bai2 has booked" in site.attention("FILE_REJECTED")[0]["message"]
    goes_again_only_by_force(site, bank, "has booked")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("code", ["R01", "C01"])
def test_a_file_with_a_return_is_not_sent_again_though_it_is_rejected(site, order, code):
    bank = Bank(site, "txt", "ach")
    pay(site, *TWO)
    back = "ach", returned(entries(site.files()[0])[0], code=code)
    for file in [acknowledgement(NAME, "RJCT"), back][::order]:
        bank.sends(file)
    assert ".ach has returned or corrected" in site.attention("FILE_REJECTED")[0]["message"]
    bank.do(reprocess, WINDOW)
    goes_again_only_by_force(site, bank, "has returned")


def test_a_payment_that_was_rejected_before_its_file_may_be_paid_again_and_can_be_left_out(site):
    message_id, bank = send_pain001(site), Bank(site, "xml")
    refusal = block(f"{message_id}-B1", transfer("P1", "RJCT", 10))
    bank.sends(("xml", report(message_id, "PART", refusal)))
    bank.sends(("xml", report(message_id, "RJCT")))
    bank.do(reprocess, WINDOW)
    assert "may have been paid again" in site.attention("FILE_REJECTED")[0]["message"]
    assert len(site.files()) == 1
    bank.do(reject, FILE, force=True)
    cancel(site, "paymentId=P1", now=bank.now.isoformat())
    bank.do(reprocess, WINDOW)
    assert bank.books() == {"outstanding": "P2 P3"}


def test_confirm_takes_back_a_rejection_and_the_same_answer_does_not_renew_it(site):
    bank = Bank(site, "txt")
    pay(site, *TWO)
    bank.sends(acknowledgement(NAME, "RJCT FF01"))
    bank.do(confirm, FILE)
    bank.sends(acknowledgement(NAME, "RJCT FF01 as we said"))
    bank.do(reprocess, WINDOW)
    assert (states(site), len(site.files()), bank.kinds()) == (
        [("DELIVERED", "ACKNOWLEDGED")],
        1,
        [],
    )


@pytest.mark.parametrize("answer", ["acknowledgement", "return", "rejection"])
def test_an_answer_that_names_a_file_in_doubt_settles_the_doubt(site, monkeypatch, answer):
    bank = Bank(site, "txt", "ach")
    taken = pay_in_doubt(site, monkeypatch)
    word = "RJCT" if answer == "rejection" else "ACCP"
    bank.sends(("ach", returned(taken[0])) if answer == "return" else acknowledgement(NAME, word))
    expected = (["FILE_REJECTED"], "REJECTED") if answer == "rejection" else ([], "DELIVERED")
    assert (bank.kinds(), states(site)[0][0]) == expected
    assert (site.files(), site.window()["state"]) == ([], "CLOSED")


def test_a_statement_alone_settles_no_doubt(site, monkeypatch):
    bank = Bank(site, "bai2")
    pay_in_doubt(site, monkeypatch)
    bank.sends(bai2(("-30.00",)))
    assert bank.kinds() == ["IN_DOUBT"]
    bank.do(confirm, FILE)
    assert (bank.books(), bank.kinds()) == ({"settled": "P1 P2"}, [])


def test_an_acknowledgement_stops_a_resend_that_has_not_gone_yet(site, monkeypatch):
    bank = Bank(site, "txt")
    pay_in_doubt(site, monkeypatch)
    profile = site.pipeline().project.profile("payroll")
    bank.do(pause.pause, profile)
    bank.do(deliveries.resolve, FILE, delivered=False)
    bank.sends(acknowledgement(NAME, "ACCP"))
    bank.do(pause.resume, profile)
    assert (site.files(), states(site)) == ([], [("DELIVERED", "ACKNOWLEDGED")])


def test_no_answer_in_time_is_an_item_until_one_comes(site):
    site.set_action("send-to-bank", {"answers": {"acknowledgeWithin": "PT2H"}})
    bank = Bank(site, "txt")
    pay(site, *TWO)
    site.tick("2026-03-02T18:59-05:00")
    assert bank.kinds() == []
    site.tick("2026-03-02T19:00-05:00")
    assert "not acknowledged by 2026-03-02 19:00 EST" in site.attention("NO_ANSWER")[0]["message"]
    bank.sends(acknowledgement(NAME, "accp"))
    assert bank.kinds() == []


@pytest.mark.parametrize(
    ("name", "status", "why"),
    [
        ("other.ach", "RJCT", "it rejects a file that we have not sent"),
        ("pay.ach", "RJCT", "it rejects one of several files of that name"),
        ("pay.ach", "MAYBE", "its status is in none"),
    ],
)
def test_an_acknowledgement_that_fits_no_one_file_changes_none(site, name, status, why):
    site.set_action("send-to-bank", {"fileNamingOverride": "pay.ach"})
    bank = Bank(site, "txt")
    pay(site, TWO[0])
    site.files()[0].unlink()
    pay(site, TWO[1], day=3)
    bank.sends(acknowledgement(name, status))
    (item,) = site.attention()
    assert (item["kind"], why in item["message"]) == ("UNMATCHED_ANSWER", True)


def test_a_table_of_acknowledgements_tells_files_of_one_name_apart_by_their_total(site):
    site.set_action("send-to-bank", {"fileNamingOverride": "pay.ach"})
    bank = Bank(site, "txt")
    fields = [{"name": "file"}, {"name": "result"}, {"name": "sum", "type": "AMOUNT"}]
    rule = {
        "file": "file",
        "status": "result",
        "total": "sum",
        "accepted": ["OK"],
        "rejected": ["NO"],
    }
    site.write(
        "specs/txt.yaml", {"id": "txt", "format": "CSV", "fields": fields, "acknowledgement": rule}
    )
    pay(site, TWO[0])
    site.files()[0].unlink()
    pay(site, TWO[1], day=3)
    bank.sends(("txt", "file,result,sum\npay.ach,NO,10.00\npay.ach,OK,20.00\n"))
    assert [one["answer"] for window in site.windows() for one in window["deliveries"]] == [
        "REJECTED",
        "ACKNOWLEDGED",
    ]


def test_a_file_that_has_not_left_cannot_be_answered(site):
    site.set_action("send-to-bank", {"approval": "ALWAYS"})
    bank = Bank(site, "txt")
    pay(site, *TWO)
    bank.sends(acknowledgement(NAME, "ACCP"))
    with pytest.raises(WrongStateError, match="has not been sent"):
        bank.do(confirm, FILE)
    assert bank.kinds() == ["UNMATCHED_ANSWER", "WAITING_FOR_APPROVAL"]


def test_the_new_file_needs_approval_and_may_leave_out_a_cancelled_payment(site):
    site.set_action("send-to-bank", {"approval": "ALWAYS"})
    bank = Bank(site, "txt")
    pay(site, *TWO)
    bank.do(approvals.approve, FILE)
    bank.do(reject, FILE)
    cancel(site, "paymentId=P1", now=bank.now.isoformat())
    bank.do(reprocess, WINDOW)
    assert (site.paid(), bank.kinds()) == (["P1", "P2"], ["WAITING_FOR_APPROVAL"])
    bank.do(approvals.approve, WINDOW)
    assert (site.paid(), to_bank(site, WINDOW), findings(site)) == (
        ["P1", "P2", "P2"],
        {"delivered": 1, "cancelled": 1},
        [],
    )


def test_corrected_records_wait_until_the_rejected_file_is_declined(site):
    bank = Bank(site, "txt")
    pay(site, *TWO)
    site.operate(reject, FILE)
    pay(site, ("P1", "11.00"), day=3)
    with pytest.raises(WrongStateError, match="owed again"):
        bank.do(duplicates.release, "payroll_20260303T130000Z", None, [2])
    bank.do(approvals.decline, FILE)
    bank.do(duplicates.release, "payroll_20260303T130000Z", None, [2])
    bank.do(reprocess, WINDOW)
    pay(site, ("P2", "21.00"), day=4)
    assert [one[29:39].lstrip("0") for one in entries(site.files()[-1])] == ["1100", "2100"]
    assert (len(site.files()), to_bank(site, WINDOW), findings(site)) == (2, {"withheld": 2}, [])


def test_a_file_of_any_format_can_be_rejected_and_made_by_a_mended_spec(site):
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"] = {"delimiter": "|"}
    pay(site, *TWO)
    site.operate(reject, FILE)
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"] = {"delimiter": ";"}
    site.operate(reprocess, WINDOW, latest_config=True)
    assert [file.read_text().splitlines()[1][:3] for file in site.files()] == ["P1|", "P1;"]
    assert findings(site) == []


@pytest.mark.parametrize(
    ("statuses", "is_sent_again"),
    [
        (["ACCP", "RJCT", "ACCP"], True),
        (["RJCT", "ACCP"], False),
        (["ACCP", "RJCT", "ACSC"], False),
        (["ACSC", "RJCT"], False),
        (["RJCT", "PART"], False),
        (["PART", "RJCT"], True),
        (["ACCP/ACSC", "RJCT"], False),
        (["RJCT", "RCVD/ACSP"], False),
        (["RJCT/ACCP", "RJCT/ACCP"], True),
        (["RJCT/ACSC"], False),
    ],
)
def test_a_file_that_the_bank_accepts_after_all_needs_force(site, statuses, is_sent_again):
    message_id, bank = send_pain001(site), Bank(site, "xml")
    for number, status in enumerate(statuses):
        whole, _, own = status.partition("/")
        blocks = block(f"{message_id}-B1", transfer("P1", own, 10)) if own else ""
        bank.sends(("xml", report(message_id, whole, blocks) + "\n" * number))
    bank.do(reprocess, WINDOW)
    assert len(site.files()) == 1 + is_sent_again
    if not is_sent_again:
        assert "shows that it is accepted" in site.attention("FILE_REJECTED")[0]["message"]
        bank.do(reject, FILE, force=True)
        bank.do(reprocess, WINDOW)
        assert len(site.files()) == 2


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (acknowledgement(NAME, "ACCP"), "PAID_THOUGH_REJECTED"),
        (bai2(("-10.00", "011000010000001")), "UNMATCHED_ANSWER"),
        (bai2(("-30.00",)), "UNMATCHED_ANSWER"),
        (bai2(("10.00", "011000010000001", 168)), "UNMATCHED_ANSWER"),
    ],
    ids=["accepted", "by its trace number", "by its total", "returned"],
)
def test_a_rejected_file_that_is_paid_after_it_was_withdrawn_is_told_of(site, answer, kind):
    bank = Bank(site, "txt", "bai2")
    pay(site, *TWO)
    bank.sends(acknowledgement(NAME, "RJCT FF01"))
    bank.do(*((approvals.decline, FILE) if "3000" in answer[1] else (reprocess, WINDOW)))
    bank.sends(answer)
    told = [site.attention(kind)[0]["message"], *(one["why"] for one in bank.unmatched())]
    assert "may be paid twice" in told[-1]


@pytest.mark.parametrize("is_paid", [True, False])
def test_a_return_from_a_replaced_file_shows_that_both_may_be_paid(site, is_paid):
    bank = Bank(site, "ach", "bai2")
    pay(site, *TWO)
    bank.do(reject, FILE)
    bank.do(reprocess, WINDOW)
    first, second = map(entries, site.files())
    if is_paid:
        bank.sends(("ach", returned(first[0])))
        (item,) = site.attention("PAID_THOUGH_REJECTED")
        assert f"{NAME} was rejected" in item["message"] and "(R01)" in item["message"]
        assert f"it fits {NAME}" in site.cli("returns", "answers").stdout
    # Its id fits both copies of the payment.
    bank.sends(bai2(("-30.00",), ("10.00", "P1", 168), day=4))
    assert (bank.books(), len(bank.unmatched())) == (
        ({"settled": "P1 P2"}, 1) if is_paid else ({"settled": "P2", "returned": "P1"}, 0)
    )
    bank.sends(bai2(("20.00", second[1][79:], 168), day=5))
    assert ("P2" in bank.books()["returned"], findings(site)) == (True, [])


def test_only_a_return_and_no_late_rejection_shows_a_replaced_message_to_be_paid(site):
    message_id, bank = send_pain001(site), Bank(site, "xml")
    bank.do(reject, FILE)
    bank.do(reprocess, WINDOW)
    refusal = block(f"{message_id}-B1", transfer("P1", "RJCT", 10))
    bank.sends(("xml", report(message_id, "RJCT", refusal)))
    assert "PAID_THOUGH_REJECTED" not in bank.kinds()
    assert "has been replaced or declined" in site.cli("returns").stdout
    bank.sends(("xml", PACS_004.replace(">M1<", f">{message_id}<")))
    assert "PAID_THOUGH_REJECTED" in bank.kinds()
    assert bank.books() == {"outstanding": "P1 P2 P3"}


def test_a_rejected_payment_that_is_booked_is_an_item_until_its_money_is_back(site):
    message_id, bank = send_pain001(site), Bank(site, "xml")
    refusal = block(f"{message_id}-B1", transfer("P1", "RJCT", 10))
    bank.sends(("xml", report(message_id, "PART", refusal)), camt(53, ntry("-10.00", "P1")))
    assert bank.kinds() == ["PAID_THOUGH_REJECTED"]
    bank.sends(camt(54, ntry("10.00", "P1", day=4, code="AC04")))
    assert (bank.kinds(), bank.books()["returned"]) == ([], "P1")
