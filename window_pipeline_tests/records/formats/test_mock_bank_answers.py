"""What another party writes about our payments reads as those payments."""

from datetime import date
from decimal import Decimal

import pytest

from window_pipeline_tests.records.bank_messages import ANN
from window_pipeline_tests.records.formats.test_iso20022_reports import taking
from window_pipeline_tests.records.formats.test_iso20022_writing import events_of, spec_with
from window_pipeline_tests.records.support import Outbox, accepted, read, spec_of
from window_pipeline_tests.servers import mock_bank as server

pytestmark = pytest.mark.slow

PAID = [("P1", Decimal("-12.50")), ("P2", Decimal("-0.07"))]
RETURNED = [("P2", Decimal("0.07"))]


@pytest.fixture
def bank(tmp_path):
    with server.mock_bank(tmp_path, "2026-03-02T09:00") as bank:
        yield bank.client


def pay(bank, folder, **changes):
    changes |= {"behaviour": "return-later", "parameters": {"days": 1, "end_to_end_id": "P2"}}
    account = bank.patch("/_mock/accounts/ACME", json=changes).raise_for_status().json()
    spec = spec_with(debtorAccount=account["iban"], currency=account["currency"])
    day = {"executionDate": date(2026, 3, 3), "creditorAccount": ANN}
    events = events_of(*({"endToEndId": name, "amount": -amount} | day for name, amount in PAID))
    (file,) = Outbox(folder).render(spec, events).files
    bank.post("/payments", content=file.path.read_bytes()).raise_for_status()
    bank.post("/_mock/advance?to=2026-03-03").raise_for_status()
    bank.post("/_mock/accounts/ACME/report").raise_for_status()
    bank.post("/_mock/advance?to=2026-03-06").raise_for_status()


def told(bank, kind, spec, reference):
    messages = bank.get("/_mock/mailbox", params={"type": kind}).json()
    records = [record for message in messages for record in read(spec, message["body"])]
    assert [record["_warning"] for record in records] == [None] * len(records)
    return [(record[reference], record["amount"]) for record in accepted(records)]


def test_iso20022(bank, tmp_path):
    pay(bank, tmp_path)
    statements = taking("camt.052", "camt.053", "camt.054")
    assert told(bank, "camt.052", statements, "customerReference") == PAID
    assert told(bank, "camt.053", statements, "customerReference") == PAID + RETURNED
    assert told(bank, "camt.054", statements, "customerReference") == PAID + RETURNED
    assert told(bank, "pacs.004", taking("pacs.004"), "endToEndId") == RETURNED


def test_bai2(bank, tmp_path):
    pay(bank, tmp_path, format="nacha", currency="USD")
    assert told(bank, "bai2", spec_of([], format="BAI2"), "bankReference") == PAID + RETURNED
