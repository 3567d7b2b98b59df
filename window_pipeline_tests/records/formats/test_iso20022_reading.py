import re
from datetime import date
from decimal import Decimal

import pytest
from sepaxml import SepaTransfer

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import LINE, Control
from window_pipeline.records.specs import check_spec, record_fields
from window_pipeline_tests.records.bank_messages import ANN, CAMT_053, PAIN_001, PAIN_002, PAYER
from window_pipeline_tests.records.support import accepted, parse, read, rejected, spec_of

SPEC = spec_of([], format="ISO20022")


def filled(content):
    return [{k: v for k, v in r.items() if v is not None} for r in accepted(read(SPEC, content))]


def picked(content, *names):
    return [tuple(record[name] for name in names) for record in read(SPEC, content)]


def test_payments_carry_their_block_and_the_file_its_control():
    shared = {
        "messageType": "pain.001",
        "messageId": "M1",
        "paymentInformationId": "P1",
        "debtorName": "Acme",
        "debtorAccount": PAYER,
        "debtorBic": "COBADEFFXXX",
        "executionDate": date(2026, 3, 4),
    }
    ann = {"endToEndId": "E1", "amount": 100, "currency": "EUR", "creditorName": "Änn"}
    bob = {"endToEndId": "E2", "amount": Decimal("10.5"), "currency": "USD", "creditorName": "Bob"}
    assert filled(PAIN_001) == [
        shared | ann | {"creditorAccount": ANN, "remittanceInformation": "March salary"},
        shared | bob | {"creditorAccount": "00123", "creditorRoutingNumber": "011000015"},
    ]
    assert picked(PAIN_001, LINE) == [(10,), (14,)]
    assert parse(SPEC, PAIN_001)[0].control == Control(2, {"amount": Decimal("110.50")})


@pytest.mark.parametrize("version", ["pain.001.001.03", "pain.001.001.09"])
def test_another_library_s_file_is_read(version):
    payer = {"name": "Acme", "IBAN": PAYER, "BIC": "COBADEFFXXX", "batch": True, "currency": "EUR"}
    message = SepaTransfer(payer, schema=version)
    payee = {"name": "Ann", "IBAN": ANN, "BIC": "ABNANL2A", "description": "Pay"}
    for day in (4, 5):
        message.add_payment(payee | {"amount": 100 + day, "execution_date": date(2026, 3, day)})
    assert picked(message.export(validate=False), "amount", "executionDate", "creditorBic") == [
        (Decimal("1.04"), date(2026, 3, 4), "ABNANL2A"),
        (Decimal("1.05"), date(2026, 3, 5), "ABNANL2A"),
    ]


def test_prefixes_and_envelopes_change_nothing():
    body = re.sub("<(/?)", r"<\1p:", PAIN_001.partition("\n")[2]).replace("xmlns", "xmlns:p")
    twice = f"<Envelope><AppHdr><Fr>Acme</Fr></AppHdr>{body}{body}</Envelope>"
    assert filled(twice) == filled(PAIN_001) * 2
    assert parse(SPEC, twice)[0].control == Control(4, {"amount": 221})


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (ANN, ANN[:-1] + "1", "check digits"),
        ("<Nm>Änn</Nm>", "<Nm>Änn</Nm><Nm>Eve</Nm>", "more than once"),
        (' Ccy="EUR"', "", "no currency"),
        ('<InstdAmt Ccy="EUR">100.00</InstdAmt>', "<EqvtAmt><Amt>100</Amt></EqvtAmt>", "EqvtAmt"),
    ],
)
def test_a_wrong_payment_is_rejected_alone(old, new, reason):
    [(line, (_, found))] = rejected(read(SPEC, PAIN_001.replace(old, new))).items()
    assert line == 10
    assert reason in found


@pytest.mark.parametrize(
    ("content", "old", "new", "cause"),
    [
        (PAIN_001, "110.50", "110.51", "message's control sum"),
        (PAIN_001, "110.5<", "110.4<", "block's control sum"),
        (PAIN_001, "2</NbOfTxs>\n", "3</NbOfTxs>\n", "message counts 3 payments, but has 2"),
        (PAIN_001, "2</NbOfTxs><", "1</NbOfTxs><", "block counts 1"),
        (PAIN_001, "<NbOfTxs>2</NbOfTxs>\n", "", "no NbOfTxs"),
        (PAIN_001, "100.00", "100,00", "line 11: Amt/InstdAmt is not one number"),
        (PAIN_001, "100.00", "-100.00", "not one number"),
        (PAIN_001, "</PmtInf>", "<ReqdExctnDt>2027-01-01</ReqdExctnDt></PmtInf>", "comes after"),
        (PAIN_001, "CstmrCdtTrfInitn", "CstmrDrctDbtInitn", "this is no pain.001"),
        ("<all/>", "", "", "holds no pain.001"),
        (CAMT_053, "20.25", "20.26", "3 booked entries do not add up"),
        (CAMT_053, "PDNG", "BOOK", "do not add up"),
        (CAMT_053, "<Sum>300", "<Sum>301", "summary"),
        (CAMT_053, "CLBD", "CLAV", "lacks its opening or closing"),
        (CAMT_053, '"EUR">20.25', '"USD">20.25', "one currency"),
        (CAMT_053, "DBIT</CdtDbtInd><Sts>", "D</CdtDbtInd><Sts>", "CdtDbtInd"),
        (CAMT_053, "</Stmt>", "</Stmt><Ntry/>", "outside any statement"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_message_that_disagrees_with_itself_is_refused(content, old, new, cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(SPEC, content.replace(old, new))


def test_a_huge_heading_is_not_copied_into_each_record():
    assert list(rejected(read(SPEC, PAIN_001.replace("P1", "P" * 5000)))) == [10, 14]


def test_every_level_of_a_status_report_is_a_record():
    names = LINE, "statusLevel", "paymentInformationId", "endToEndId", "status", "reasonCode"
    assert picked(PAIN_002, *names) == [
        (5, "MESSAGE", None, None, "PART", None),
        (8, "PAYMENT", "P1", "E1", "RJCT", "AC04"),
        (11, "PAYMENT", "P1", "E2", None, None),
        (13, "BLOCK", "P2", None, "RJCT", "AM04"),
        (15, "PAYMENT", "P2", "E3", "RJCT", None),
    ]
    assert picked(PAIN_002, "originalMessageId", "amount")[1] == ("M1", 100)
    assert parse(SPEC, PAIN_002)[0].control is None


def test_statement_entries_are_signed_and_name_the_other_party():
    names = LINE, "amount", "status", "transactionCount", "endToEndId", "counterpartyName"
    assert picked(CAMT_053, *names) == [
        (11, Decimal("20.25"), "BOOK", 1, "IN1", "Änn"),
        (18, -300, "BOOK", 2, None, None),
        (22, 100, "BOOK", 1, "E2", "Bob"),
        (26, 9, "PDNG", None, None, None),
    ]
    first = picked(CAMT_053, "accountNumber", "bookingDate", "valueDate", "transactionCode")[0]
    assert first == (PAYER, date(2026, 3, 4), date(2026, 3, 5), "PMNT/RCDT/ESCT")
    assert parse(SPEC, CAMT_053)[0].control == Control(4, {"amount": Decimal("-170.75")})


def test_later_versions_and_pages_of_a_statement_read_alike():
    later = re.sub("<Sts>(.*?)</Sts>", r"<Sts><Cd>\1</Cd></Sts>", CAMT_053)
    later = re.sub("(<Nm>.*?</Nm>)", r"<Pty>\1</Pty>", later)
    for content in (later, CAMT_053.replace("OPBD", "PRCD"), re.sub("OPBD|CLBD", "ITBD", later)):
        assert filled(content) == filled(CAMT_053)


def test_an_entry_may_book_a_whole_payroll():
    detail = "<TxDtls><Refs><EndToEndId>E1</EndToEndId></Refs></TxDtls>"
    content = CAMT_053.replace(detail, detail * 20_000)
    assert picked(content, "transactionCount", "paymentInformationId")[1] == (20_001, "P1")


def test_a_statement_without_balances_is_taken_on_request_and_has_no_control():
    spec = spec_of([], format="ISO20022", controlRecord={"required": False})
    parsed, table = parse(spec, CAMT_053.replace("CLBD", "CLAV"))
    assert (len(table), parsed.control) == (4, None)


def test_a_spec_can_keep_to_one_message_and_refine_its_fields():
    fields = [
        {"name": "messageType", "allowedValues": ["pain.001"]},
        {"name": "dinars", "columnName": "amount", "type": "AMOUNT", "scale": 3},
    ]
    spec = spec_of(fields, format="ISO20022")
    assert "bookingDate" not in {field.name for field in record_fields(spec)}
    content = re.sub(r"10\.50?<", "10.501<", PAIN_001)
    assert parse(spec, content)[0].control.totals == {"dinars": Decimal("110.501")}
    assert "never rounded" in rejected(read(SPEC, content))[14][1]
    with pytest.raises(FileRefusedError, match=r"is camt\.053, and the spec takes pain\.001"):
        read(spec, CAMT_053)
    [finding] = check_spec(spec_of([*fields, {"name": "bookingDate"}], format="ISO20022"))
    assert finding.cause == "pain.001 records have no field bookingDate"


def balance(kind, amount, currency="EUR"):
    return (
        f'<Bal><Tp><CdOrPrtry><Cd>{kind}</Cd></CdOrPrtry></Tp><Amt Ccy="{currency}">{amount}</Amt>'
        "<CdtDbtInd>CRDT</CdtDbtInd></Bal>"
    )


SUMMARY = re.search("<TxsSummry>.*</TxsSummry>", CAMT_053)[0]


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("<Sts>BOOK</Sts>", "", "no status"),
        ("<Sts>BOOK", "<Sts>book", None),
        ('<Amt Ccy="EUR">20.25', "<Amt>20.25", "no currency"),
        ("20.25", "20,25", "decimal comma"),
        ("300.00", "-300.00", "minus sign"),
        ("<Sum>300", "<Sum>-300", None),
        ("<NbOfNtries>1", "<NbOfNtries>2", "another count"),
        ("</TxsSummry>", "<TtlNtries><Sum>179.75</Sum></TtlNtries></TxsSummry>", None),
        ("<Cd>OPBD</Cd>", "<Prtry>OPBD</Prtry>", None),
        ("<TxsSummry>", balance("CLBD", 7, "BGN") + "<TxsSummry>", None),
        ("<Cd>OPBD</Cd>", "<Cd>PRCD</Cd>", None),
        ("129.75", "120.75", "not booked"),
        ("2026-03-05", "20260305", None),
        ("<Ustrd>", "<Ustrd/><Ustrd>", None),
        ("<Nm>Änn</Nm>", "<Nm>Änn</Nm><Nm>Lee</Nm>", "more than once"),
        ("Invoice", "Inv\ufffdice", "cannot be read"),
    ],
)
def test_a_departure_that_the_balances_prove_is_taken_and_noted(old, new, note):
    names = "amount", "currency", "status", "valueDate", "counterpartyName", "_error"
    assert old in CAMT_053
    content = CAMT_053.replace(old, new)
    assert picked(content, *names) == picked(CAMT_053, *names)
    notes = "".join(text or "" for (text,) in picked(content, "_warning"))
    assert note in notes if note else not notes


def test_a_summary_may_follow_the_entries_and_a_date_be_30_february():
    content = CAMT_053.replace(SUMMARY, "").replace("</Stmt>", SUMMARY + "</Stmt>")
    content = content.replace("2026-03-05", "2026-02-30")
    assert picked(content, "valueDate")[0] == (date(2026, 2, 28),)


def test_a_departure_that_nothing_proves_is_refused():
    spec = spec_of([], format="ISO20022", controlRecord={"required": False})
    with pytest.raises(FileRefusedError, match="no balances prove it"):
        read(spec, CAMT_053.replace("CLBD", "CLAV").replace("<Sts>PDNG</Sts>", ""))


def test_a_payment_without_a_reference_has_none():
    assert picked(PAIN_001.replace(">E1<", ">NOTPROVIDED<"), "endToEndId") == [(None,), ("E2",)]


def test_direct_debits_are_refused_by_their_name():
    content = PAIN_001.replace("CstmrCdtTrfInitn", "CstmrDrctDbtInitn")
    with pytest.raises(FileRefusedError, match=r"but pain\.008"):
        read(SPEC, content.replace("pain.001.001.03", "pain.008.001.02"))


def test_a_cheque_is_not_paid_as_a_transfer():
    assert filled(PAIN_001.replace(">TRF<", ">TRA<")) == filled(PAIN_001)
    records = read(SPEC, PAIN_001.replace(">TRF<", ">CHK<"))
    assert ["is a cheque" in record["_error"] for record in records] == [True, True]
