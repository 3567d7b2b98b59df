from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from pydantic import ValidationError
from sepaxml import SepaDD

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import LINE, TRACE
from window_pipeline.records.specs import check_outbound, check_spec, record_fields
from window_pipeline.records.write.staging import Stage
from window_pipeline_tests.answering import answer, read_answers
from window_pipeline_tests.harness import CUT_OFF, MORNING, payments
from window_pipeline_tests.records.bank_messages import ANN, BOB, PAIN_001, PAYER
from window_pipeline_tests.records.formats.test_iso20022_reports import PACS_004
from window_pipeline_tests.records.formats.test_iso20022_writing import spec_with, texts, valid
from window_pipeline_tests.records.support import (
    Outbox,
    accepted,
    engine,
    manifest,
    read,
    spec_of,
    withheld,
)

VERSIONS = ["pain.008.001.02", "pain.008.001.08"]
CREDITOR = {
    "version": VERSIONS[1],
    "creditorName": "Acme & Söhne",
    "creditorAccount": PAYER,
    "creditorId": "DE98ZZZ09999999999",
    "currency": "EUR",
    "serviceLevel": "SEPA",
    "localInstrument": "CORE",
    "sequenceType": "RCUR",
}
DEBIT = {
    "amount": Decimal("12.50"),
    "debtorName": "Ann",
    "debtorAccount": ANN,
    "mandateId": "M1",
    "mandateDate": date(2025, 1, 2),
}


def collecting(format_name="ISO20022_DEBIT", **keys):
    return spec_of([], format=format_name, outbound={"iso20022": CREDITOR | keys})


def debits(*changes):
    names = {name for change in changes for name in change}
    return [dict.fromkeys(names) | DEBIT | change for change in changes]


def causes(findings):
    return " ".join(finding.cause for finding in findings)


@pytest.mark.parametrize("version", VERSIONS)
def test_debits_pass_the_schema_and_read_back(tmp_path, version):
    spec = collecting(
        version=version,
        creditorBic="COBADEFFXXX",
        creditorTown="Köln",
        creditorCountry="DE",
        categoryPurpose="SUPP",
        batchBooking=True,
    )
    full = {
        "endToEndId": "E1",
        "instructionId": "I1",
        "sequenceType": "FRST",
        "collectionDate": date(2026, 3, 3),
        "debtorAccount": BOB,
        "debtorBic": "CHASUS33XXX",
        "debtorStreet": "Main",
        "debtorTown": "Bern",
        "debtorCountry": "CH",
        "purposeCode": "RENT",
        "creditorReference": "RF18539007547034",
    }
    (file,) = Outbox(tmp_path).render(spec, debits({}, full, {"remittanceInformation": "x"})).files
    root = valid(file)
    assert texts(root, "SeqTp") == ["FRST", "RCUR"]
    assert texts(root, "PmtInf/CtrlSum") == ["12.50", "25.00"]
    records = read(spec, file.path.read_bytes())
    first = accepted(records)[0]
    ours = {"creditorAccount": PAYER, "creditorId": CREDITOR["creditorId"]}
    assert first == first | DEBIT | full | ours
    sent = {(row[LINE], row[TRACE]) for row in manifest(file)}
    assert sent == {(record[LINE], record["endToEndId"]) for record in records}


@pytest.mark.parametrize(
    "change",
    [
        {"amount": Decimal("-1.00")},
        {"mandateId": " "},
        {"mandateId": "M" * 36},
        {"mandateDate": None},
        {"mandateDate": date(2026, 3, 4)},
        {"sequenceType": "RCUR FRST"},
        {"debtorAccount": ANN[:-1] + "1"},
        {"debtorTown": "Bern"},
    ],
)
def test_what_cannot_be_collected_is_withheld(tmp_path, change):
    rendering = Outbox(tmp_path).render(collecting(), debits({}, change))
    assert {n: field for n, (field, _) in withheld(rendering).items()} == {1: next(iter(change))}
    valid(rendering.files[0])


def test_amounts_count_as_debits(tmp_path):
    events = pa.RecordBatch.from_pylist(debits({}, {}))
    stage = Stage(collecting(), events.schema, Outbox(tmp_path).request(), engine())
    _, staged, _ = stage(events)
    assert stage.writer.thousandths(staged).to_pylist() == [-12_500] * 2
    assert sorted(stage.writer.sides(staged).items()) == [("credits", 0), ("debits", 25)]


def test_no_spec_moves_money_the_other_way():
    paying = spec_with()
    assert "pays money out" in causes(check_spec(collecting("ISO20022")))
    assert "collects" in causes(check_spec(paying.model_copy(update={"format": "ISO20022_DEBIT"})))
    assert "pay them out" in causes(check_outbound(paying, record_fields(collecting())))
    assert "collect them" in causes(check_outbound(collecting(), record_fields(paying)))
    assert check_outbound(collecting(), record_fields(collecting())) == []
    with pytest.raises(ValidationError, match="take no creditorName"):
        collecting(version="pain.001.001.09")
    with pytest.raises(FileRefusedError, match=r"but pain\.001"):
        read(collecting(), PAIN_001)


@pytest.mark.parametrize(
    "keys",
    [{"creditorId": "DE97ZZZ09999999999"}, {"localInstrument": None}, {"creditorAccount": "1"}],
)
def test_settings_that_sepa_refuses(keys):
    assert [finding.path[-1] for finding in check_spec(collecting(**keys))] == list(keys)


def test_another_programs_file_is_read_and_its_sums_verified():
    ours = {"name": "Acme", "IBAN": PAYER, "BIC": "COBADEFFXXX", "batch": True, "currency": "EUR"}
    message = SepaDD(ours | {"creditor_id": CREDITOR["creditorId"]}, schema=VERSIONS[0])
    days = {"collection_date": date(2026, 3, 3), "mandate_date": DEBIT["mandateDate"]}
    debit = {"name": "Ann", "IBAN": ANN, "amount": 1250, "type": "OOFF", "mandate_id": "M1"}
    message.add_payment(debit | days | {"description": "Rent"})
    content = message.export()
    (record,) = accepted(read(collecting(), content))
    assert record == record | DEBIT | {"sequenceType": "OOFF"}
    with pytest.raises(FileRefusedError, match="control sum"):
        read(collecting(), content.replace(b"12.50</InstdAmt", b"12.51</InstdAmt"))


def collect_payments(site):
    fields = {
        "endToEndId": "paymentId",
        "mandateId": "paymentId",
        "debtorName": "name",
        "amount": "amount",
        "debtorAccount": "accountNumber",
        "debtorRoutingNumber": "routingNumber",
    }
    mappings = [{"sourceField": own, "targetField": theirs} for theirs, own in fields.items()]
    mappings.append({"targetField": "mandateDate", "defaultValue": "2025-01-02"})
    settings = CREDITOR | {"currency": "USD", "serviceLevel": "NURG"}
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"] = {
            "format": "ISO20022_DEBIT",
            "iso20022": settings,
            "fieldMappings": mappings,
        }


def test_a_collection_is_delivered_and_its_return_finds_it(site):
    collect_payments(site)
    read_answers(site, "ISO20022")
    with site.editing("specs/answers.yaml") as spec:
        spec["fields"] = [{"name": "messageType", "allowedValues": ["pacs.004"]}]
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    (sent,) = {record["messageId"] for record in read(collecting(), site.files()[0].read_bytes())}
    (found,) = answer(site, PACS_004.replace(">M1<", f">{sent}<").replace("pain.001", "pain.008"))
    assert (found["state"], found["payment"]["key"]) == ("MATCHED", "paymentId=P2")


def test_validate_refuses_originators(site):
    collect_payments(site)
    site.write("originators.csv", "id,companyName,companyId\nacme,Acme,1\n")
    site.set_integration("inbox", filePattern="{originator}_*.csv")
    with site.editing("profiles/payroll.yaml") as profile:
        profile["originators"] = "originators.csv"
    [problem] = site.problems()
    assert "not written for originators" in problem
