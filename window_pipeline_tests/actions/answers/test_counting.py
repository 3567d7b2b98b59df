"""A return changes its file's figures without a reading of the whole file. `audit` does one."""

from decimal import Decimal

import pytest

from window_pipeline.actions.answers import counting
from window_pipeline.actions.answers.bank_answers import answers_of
from window_pipeline.ledger import settlements
from window_pipeline.ledger.settlements import SETTLEMENTS
from window_pipeline_tests.actions.answers.test_returns import block, report, send_pain001, transfer
from window_pipeline_tests.answering import returned, sent_entries
from window_pipeline_tests.bank import FILE, Bank, bai2, camt, ntry, pay
from window_pipeline_tests.harness import WINDOW
from window_pipeline_tests.single_payments import findings

FOUR = ("P1", "10.00"), ("P2", "20.00"), ("P3", "35.00"), ("P4", "0.07")


@pytest.fixture
def whole_readings(monkeypatch):
    readings, read = [], counting.Standing

    def spy(db, file):
        readings.append(file.delivery.id)
        return read(db, file)

    monkeypatch.setattr(counting, "Standing", spy)
    return readings


def stored(site):
    with site.pipeline().ledger.read() as db:
        return SETTLEMENTS.get(db, FILE)


def figures(site):
    return {name: (one["records"], one["credits"]) for name, one in stored(site).figures.items()}


def test_returns_come_before_and_after_their_bookings_and_again(site, whole_readings):
    bank = Bank(site, "bai2", "ach")
    pay(site, *FOUR)
    first, second, third, _ = sent_entries(site)
    bank.sends(("ach", returned(first)))
    assert (whole_readings, stored(site).open_by_day, findings(site)) == ([], {"2026-03-03": 3}, [])
    bank.sends(bai2(("-10.00", "P1"), ("-20.00", "P2"), ("-0.07", "P4")))
    bank.sends(("ach", returned(first, "R03", number=2) + returned(second, number=3)))
    assert figures(site) == {
        "settled": (1, "0.07"),
        "returned": (2, "30.00"),
        "outstanding": (1, "35.00"),
    }
    bank.sends(("ach", returned(second, number=4) + returned(third, number=5)))
    assert (whole_readings, stored(site).open_by_day, findings(site)) == ([FILE], {}, [])
    assert figures(site)["returned"] == (3, "65.00")


def test_each_return_is_taken_from_its_own_date(site, whole_readings):
    bank = Bank(site, "ach")
    pay(site, *FOUR[:2], ("P3", "35.00", 4), ("P4", "1.00", 6), ("P5", "2.00", 6))
    entries = sent_entries(site)
    bank.sends(("ach", "".join(returned(entries[n], number=n) for n in (1, 2, 3))))
    assert stored(site).open_by_day == {"2026-03-03": 1, "2026-03-06": 1}
    assert (whole_readings, findings(site)) == ([], [])


def test_rejections_of_an_open_payment_a_booked_one_and_a_whole_block(site, whole_readings):
    message_id = send_pain001(site)
    bank = Bank(site, "xml")

    def reject(number, body):
        bank.sends(("xml", report(message_id, blocks=block(f"{message_id}-B{number}", body))))

    bank.sends(camt(53, ntry("-10.00", "P2")))
    reject(2, transfer("P3", "RJCT", 30))
    reject(1, transfer("P2", "RJCT", 10))
    assert (stored(site).open_by_day, bank.kinds()) == ({"2026-03-03": 1}, ["PAID_THOUGH_REJECTED"])
    assert (whole_readings, findings(site)) == ([FILE], [])
    reject(1, "<PmtInfSts>RJCT</PmtInfSts>")
    assert (figures(site)["returned"], findings(site)) == ((3, "50.00"), [])


def test_a_booking_that_comes_during_a_count_is_not_taken_for_a_return(
    site, monkeypatch, whole_readings
):
    bank = Bank(site, "ach")
    pay(site, *FOUR)
    count_returns, waiting = counting._with_new_returns, [FILE]

    def meanwhile(*arguments):
        while waiting:
            with site.pipeline().ledger.write() as db:
                settlements.note_answer(db, waiting.pop(), WINDOW)
        return count_returns(*arguments)

    monkeypatch.setattr(counting, "_with_new_returns", meanwhile)
    bank.sends(("ach", returned(sent_entries(site)[0])))
    assert (whole_readings, findings(site)) == ([FILE], [])


@pytest.mark.parametrize(
    ("name", "line", "amount"),
    [
        ("NACHA", f"622{'':26}0000012345", "123.45"),
        ("NACHA", f"637{'':26}0000012345", "-123.45"),
        ("ISO20022", '<CdtTrfTxInf><Amt><InstdAmt Ccy="KWD">1.234</InstdAmt>', "1.234"),
        ("ISO20022", '<DrctDbtTxInf><InstdAmt Ccy="EUR">7.50</InstdAmt>', "-7.50"),
    ],
)
def test_a_debit_is_negative(name, line, amount):
    assert answers_of(name).amount_on(line.encode()) == Decimal(amount) * 1000
