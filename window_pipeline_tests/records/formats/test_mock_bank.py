"""Whatever records come, good or bad, the files that leave pass another party's checks."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from window_pipeline_tests.records.bank_messages import ANN, BOB
from window_pipeline_tests.records.formats.test_bank_rules import QR_IBAN, QR_REFERENCE, TURKISH
from window_pipeline_tests.records.formats.test_direct_debits import collecting
from window_pipeline_tests.records.formats.test_iso20022_writing import VERSIONS, spec_with, valid
from window_pipeline_tests.records.formats.test_nacha import checked, nacha, payment
from window_pipeline_tests.records.support import Outbox
from window_pipeline_tests.servers import mock_bank as server

SEEDED = settings(derandomize=True, deadline=None, max_examples=100, database=None)
NAMES = st.one_of(
    st.text(
        st.characters(codec="utf-8", categories=["L", "N", "P", "Zs"]), min_size=1, max_size=30
    ),
    st.text("Aé ß&<'Ж\n", min_size=1, max_size=150),
)
AMOUNTS = st.decimals(Decimal("0.01"), Decimal("99999999.99"), places=2)
DAYS = st.dates(date(2026, 3, 3), date(2026, 3, 31))
PAST = date(2026, 2, 27)


def mostly(good, *bad):
    return st.sampled_from([*good * 8, *bad])


@pytest.fixture(scope="module")
def mock_bank(tmp_path_factory):
    with server.mock_bank(tmp_path_factory.mktemp("bank"), "2026-03-02T09:00") as bank:
        yield bank


def rendered(bank, folder, spec, records, id_field):
    """It refuses an id that repeats, so each record gets its own."""
    records = [record | {id_field: f"P{n}"} for n, record in enumerate(records)]
    rendering = Outbox(folder).render(spec, pa.Table.from_pylist(records), batch_size=8)
    assert sum(file.records for file in rendering.files) + rendering.withheld == len(records)
    for file in rendering.files:
        summary, *findings = bank.validate(file.path.read_bytes())
        assert findings == []
        assert f" {file.records} " in summary
    return rendering.files


def entries(codes):
    entry = st.builds(
        payment,
        transactionCode=mostly(codes, "55", "21"),
        routingNumber=mostly(["021000021", "121000248"], "021000022"),
        accountNumber=st.text("0123456789AB", min_size=1, max_size=18),
        amount=AMOUNTS,
        individualName=NAMES,
        secCode=mostly([None, "PPD", "CCD", "WEB", "CTX"], "TEL"),
        effectiveDate=DAYS | mostly([None], PAST),
        addenda=st.none() | st.text("ab*é", max_size=100),
        companyName=st.none() | NAMES,
        companyId=mostly([None, "9876543210"], "é"),
        entryDescription=mostly([None, "PURCHASE", "Prämie"], "MUCH TOO LONG"),
        paymentType=mostly([None, "RECURRING", "S"], "WEEKLY"),
    )
    return st.lists(entry, min_size=8, max_size=20)


# It takes credits or debits but not both, and no entry without an amount.
@SEEDED
@given(entries(["22", "32", "42", "52"]) | entries(["27", "37", "47"]))
def test_nacha_files(mock_bank, tmp_path_factory, records):
    spec, folder = nacha(pastDate="WITHHOLD"), tmp_path_factory.getbasetemp()
    for file in rendered(mock_bank, folder, spec, records, "individualId"):
        checked(file)


PAYEES = mostly(
    [
        {"creditorAccount": ANN, "creditorReference": None},
        {"creditorAccount": BOB.lower(), "creditorReference": "RF18539007547034"},
        {"creditorAccount": TURKISH, "creditorReference": None},
        {"creditorAccount": QR_IBAN, "creditorReference": QR_REFERENCE},
    ],
    {"creditorAccount": ANN[:-1] + "1", "creditorReference": None},
)
TRANSFERS = st.builds(
    lambda payee, **fields: payee | fields,
    PAYEES,
    amount=AMOUNTS,
    creditorName=NAMES,
    executionDate=DAYS | mostly([None], PAST),
    creditorTown=mostly(["Zürich"], None),
    creditorCountry=mostly(["ch"], None),
    remittanceInformation=st.none() | NAMES,
)


@SEEDED
@given(
    st.lists(TRANSFERS, min_size=8, max_size=20),
    st.sampled_from(VERSIONS),
    st.sampled_from(["SEPA", None]),
)
def test_pain001_files(mock_bank, tmp_path_factory, records, version, level):
    spec = spec_with(version=version, serviceLevel=level, pastDate="WITHHOLD")
    for file in rendered(mock_bank, tmp_path_factory.getbasetemp(), spec, records, "endToEndId"):
        valid(file)


DEBITS = st.fixed_dictionaries(
    {
        "amount": AMOUNTS,
        "debtorName": NAMES,
        "debtorAccount": mostly([ANN, BOB.lower(), TURKISH], ANN[:-1] + "1"),
        "mandateId": mostly(["M1", "A/1&2"], "é"),
        "mandateDate": mostly([PAST], date(2027, 1, 1)),
        "sequenceType": mostly([None, "frst", "OOFF", "FNAL"], "NEXT"),
        "collectionDate": DAYS | mostly([None], PAST),
        "remittanceInformation": st.none() | NAMES,
    }
)


@SEEDED
@given(st.lists(DEBITS, min_size=8, max_size=20), st.sampled_from(["SEPA", None]))
def test_pain008_files(mock_bank, tmp_path_factory, records, level):
    spec = collecting(serviceLevel=level, pastDate="WITHHOLD")
    for file in rendered(mock_bank, tmp_path_factory.getbasetemp(), spec, records, "endToEndId"):
        valid(file)


def test_it_does_find_faults(mock_bank, tmp_path):
    (file,) = Outbox(tmp_path).render(nacha(), [payment(effectiveDate=date(2025, 3, 3))]).files
    assert "DT01" in mock_bank.validate(file.path.read_bytes())[1]
