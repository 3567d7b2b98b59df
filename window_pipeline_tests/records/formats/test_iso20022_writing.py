from datetime import date
from decimal import Decimal
from functools import cache
from importlib.resources import files

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from stdnum import iban

from window_pipeline.errors import PipelineError
from window_pipeline.records.contract import LINE, POSITION, TRACE
from window_pipeline.records.formats.iso20022 import writer
from window_pipeline.records.formats.iso20022.identifiers import is_iban
from window_pipeline.records.specs import check_outbound, check_spec, is_payment_output
from window_pipeline.records.write.render import render_empty
from window_pipeline_tests.records.bank_messages import ANN, BOB, PAYER
from window_pipeline_tests.records.support import (
    Outbox,
    accepted,
    engine,
    manifest,
    read,
    spec_of,
    withheld,
)

VERSIONS = ["pain.001.001.03", "pain.001.001.09"]
PAYMENT = {"amount": Decimal("12.50"), "creditorName": "Ann", "creditorAccount": ANN}
SEPA = {"serviceLevel": "SEPA"}


def spec_with(**keys):
    payer = {"debtorName": "Acme & Söhne", "debtorAccount": PAYER, "currency": "EUR"}
    return spec_of([], format="ISO20022", outbound={"iso20022": payer | keys})


def events_of(*changes):
    names = {name for change in changes for name in change}
    return [dict.fromkeys(names) | PAYMENT | change for change in changes]


@cache
def schema(version):
    return etree.XMLSchema(etree.XML((files("sepaxml") / f"schemas/{version}.xsd").read_bytes()))


def valid(file):
    root = etree.parse(file.path).getroot()
    schema(etree.QName(root).namespace.rpartition(":")[2]).assertValid(root)
    return root


def texts(root, path):
    return [e.text for e in root.iterfind(".//{*}" + path.replace("/", "/{*}"))]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_setting_and_field_passes_the_schema_and_reads_back(tmp_path, version):
    spec = spec_with(
        version=version,
        debtorAccount="00987",
        debtorRoutingNumber="011000015",
        debtorBic="CHASUS33",
        debtorId="1234567890",
        debtorTown="Boston",
        debtorCountry="US",
        initiatingPartyId="ACME<1>",
        serviceLevel="NURG",
        localInstrument="PPD",
        categoryPurpose="SALA",
        chargeBearer="debt",
        batchBooking=False,
    )
    american = {
        "endToEndId": "E&1",
        "instructionId": "I1",
        "currency": "USD",
        "executionDate": date(2026, 3, 4),
        "creditorName": "</Nm> Zoë",
        "creditorAccount": "00123",
        "creditorRoutingNumber": "021000021",
        "creditorBic": "CHASUS33XXX",
        "creditorStreet": "Main St",
        "creditorBuilding": "1",
        "creditorPostalCode": "02110",
        "creditorTown": "Boston",
        "creditorRegion": "MA",
        "creditorCountry": "US",
        "purposeCode": "SALA",
        "remittanceInformation": "March",
        "creditorReference": "RF18539007547034",
    }
    british = {"creditorAccount": "31926819", "creditorBankCode": "601613"}
    british |= {"creditorClearingSystem": "GBDSC", "executionDate": date(2026, 3, 5)}
    [file] = Outbox(tmp_path).render(spec, events_of(american, british)).files
    root = valid(file)
    assert texts(root, "Dbtr/Id/OrgId/Othr/Id") == ["1234567890"] * 2
    assert texts(root, "CdtrAgt/FinInstnId/ClrSysMmbId/ClrSysId/Cd") == ["USABA", "GBDSC"]
    first, second = accepted(read(spec, file.path.read_bytes()))
    assert american.items() <= first.items()
    assert british.items() <= second.items()
    assert (first["debtorAccount"], first["debtorRoutingNumber"]) == ("00987", "011000015")
    assert is_payment_output(spec)


def test_blocks_split_by_day_and_currency_and_the_manifest_finds_each_payment(tmp_path):
    late, yen = {"executionDate": date(2026, 3, 9)}, {"currency": "jpy", "amount": Decimal(500)}
    events = events_of(late, {"endToEndId": "OWN"}, late, yen, {})
    [file] = Outbox(tmp_path).render(spec_with(), events, chunk=2).files
    root = valid(file)
    assert texts(root, "ReqdExctnDt/Dt") == ["2026-03-03", "2026-03-03", "2026-03-09"]
    assert texts(root, "NbOfTxs") == ["5", "2", "1", "2"]
    assert texts(root, "CtrlSum") == ["550.00", "25.00", "500.00", "25.00"]
    assert texts(root, "InstdAmt") == ["12.50", "12.50", "500", "12.50", "12.50"]
    rows = manifest(file)
    assert [row[POSITION] for row in rows] == [1, 4, 3, 0, 2]
    assert [(row[LINE], row[TRACE]) for row in rows] == [
        (element.sourceline, element.text) for element in root.iter("{*}EndToEndId")
    ]
    assert [row[TRACE] for row in rows[:2]] == ["OWN", "20260302170000-1-5"]
    assert sorted(path.name for path in file.path.parent.iterdir()) == [
        "file-1",
        "manifest-1",
    ]


def test_no_two_files_share_an_id(tmp_path):
    outbox = Outbox(tmp_path)
    renderings = [outbox.render(spec_with(), events_of({}, {}), batch_size=1) for _ in range(2)]
    roots = [valid(file) for rendering in renderings for file in rendering.files]
    for name in ("MsgId", "PmtInfId", "EndToEndId"):
        assert len({texts(root, name)[0] for root in roots}) == 4


def test_another_file_starts_before_the_sum_overflows(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "LARGEST_SUM", Decimal(30))
    rendering = Outbox(tmp_path).render(spec_with(), events_of(*[{}] * 5))
    assert [file.records for file in rendering.files] == [2, 2, 1]


@pytest.mark.parametrize(
    ("keys", "change", "field"),
    [
        ({}, {"amount": Decimal("1.005")}, "amount"),
        ({}, {"amount": Decimal("1.0005"), "currency": "KWD"}, "amount"),
        ({}, {"amount": Decimal("1.50"), "currency": "JPY"}, "amount"),
        ({}, {"amount": Decimal(0)}, "amount"),
        ({}, {"amount": Decimal(-1)}, "amount"),
        ({}, {"amount": Decimal(10**12)}, "amount"),
        ({}, {"currency": 'E"R'}, "currency"),
        ({}, {"creditorAccount": ANN[:-1] + "1"}, "creditorAccount"),
        ({}, {"creditorAccount": "00123"}, "creditorAccount"),
        ({}, {"creditorAccount": "1" * 35, "creditorBic": "ABNANL2A"}, "creditorAccount"),
        ({}, {"creditorRoutingNumber": "011000016"}, "creditorRoutingNumber"),
        ({}, {"creditorRoutingNumber": "011000015", "creditorBankCode": "1"}, "creditorBankCode"),
        ({}, {"creditorBic": "ABNA"}, "creditorBic"),
        ({}, {"creditorName": " "}, "creditorName"),
        ({}, {"creditorName": "A\x07"}, "creditorName"),
        ({}, {"endToEndId": "x" * 36}, "endToEndId"),
        ({}, {"endToEndId": "é"}, "endToEndId"),
        ({}, {"remittanceInformation": "x" * 141}, "remittanceInformation"),
        (SEPA, {"currency": "USD"}, "currency"),
        (SEPA, {"amount": Decimal(10**9)}, "amount"),
        (SEPA, {"creditorAccount": "123", "creditorBic": "ABNANL2A"}, "creditorAccount"),
        (SEPA, {"endToEndId": "a_b"}, "endToEndId"),
        (SEPA, {"creditorReference": "R", "remittanceInformation": "x"}, "creditorReference"),
    ],
)
def test_what_does_not_fit_is_withheld(tmp_path, keys, change, field):
    rendering = Outbox(tmp_path).render(spec_with(**keys), events_of(change, {}))
    assert {position: found for position, (found, _) in withheld(rendering).items()} == {0: field}
    assert texts(valid(rendering.files[0]), "InstdAmt") == ["12.50"]


def test_sepa_gets_its_own_letters_and_compact_ibans(tmp_path):
    change = {"creditorName": "Zoë\n& Ñ_" + "x" * 80, "creditorAccount": iban.format(BOB).lower()}
    root = valid(Outbox(tmp_path).render(spec_with(**SEPA), events_of(change)).files[0])
    assert texts(root, "Nm") == ["Acme + Sohne"] * 2 + ["Zoe + N." + "x" * 62]
    assert texts(root, "IBAN") == [PAYER, BOB]
    assert texts(root, "ChrgBr") == ["SLEV"]


def test_an_empty_file_is_never_written(tmp_path):
    events, request = pa.Table.from_pylist([PAYMENT]).schema, Outbox(tmp_path).request()
    with pytest.raises(PipelineError, match="must hold a payment"):
        render_empty(spec_with(), request, engine(), trailer_only=False, schema=events)


@pytest.mark.parametrize(
    "keys",
    [
        {"debtorAccount": PAYER[:-1] + "1"},
        {"debtorAccount": "987654"},
        {"debtorBic": "nonsense!"},
        {"debtorRoutingNumber": "011000016"},
        {"debtorName": "A\x07"},
        {"currency": "USD", **SEPA},
    ],
)
def test_wrong_settings_are_found_and_not_quoted(keys):
    [finding] = check_spec(spec_with(**keys))
    assert finding.path == ("outbound", "iso20022", next(iter(keys)))
    assert next(iter(keys.values())) not in finding.cause


@settings(max_examples=200, derandomize=True)
@given(st.integers(2, 98), st.integers(0, 10**18 - 1))
def test_check_digits_agree_with_another_library(digits, number):
    right = iban.calc_check_digits(f"DE00{number:018}")
    assert is_iban(f"DE{right}{number:018}")
    assert is_iban(f"DE{digits:02}{number:018}") == (digits == int(right))


WORDS = st.text("ab <>&\"'é中", max_size=30).map(lambda text: f"x{text}x")
PAYMENTS = st.fixed_dictionaries(
    {
        "endToEndId": st.text("Ab1<&/", min_size=1, max_size=35),
        "amount": st.decimals("0.01", "999999999999.99", places=2),
        "currency": st.sampled_from(["EUR", "USD", "KWD"]),
        "executionDate": st.dates(),
        "creditorName": WORDS,
        "creditorAccount": st.sampled_from([ANN, BOB, "007"]),
        "creditorBic": st.just("ABNANL2A"),
        "remittanceInformation": st.none() | WORDS,
    }
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(PAYMENTS, min_size=1, max_size=9), st.sampled_from(VERSIONS))
def test_what_is_written_is_valid_and_reads_back(tmp_path_factory, events, version):
    spec = spec_with(version=version)
    [file] = Outbox(tmp_path_factory.mktemp("pain")).render(spec, events, chunk=4).files
    valid(file)
    records = accepted(read(spec, file.path.read_bytes()))
    found = [{name: record[name] for name in events[0]} for record in records]
    assert found == [events[row[POSITION]] for row in manifest(file)]
    assert len(found) == len(events)


def mapped_spec(*more):
    mappings = [*({"sourceField": name, "targetField": name} for name in PAYMENT), *more]
    payer = {"debtorName": "Acme", "debtorAccount": PAYER, "currency": "EUR"}
    return spec_of([], format="ISO20022", outbound={"iso20022": payer, "fieldMappings": mappings})


@pytest.mark.parametrize("name", ["currency", "Currency", "CCY", "payment_currency"])
def test_the_events_currency_is_never_passed_over(tmp_path, name):
    events = events_of({name: "USD"})
    fields = spec_of([{"name": key} for key in events[0]]).fields
    (finding,) = check_outbound(mapped_spec(), fields)
    assert f"field {name} is not mapped" in finding.cause
    assert bool(check_outbound(spec_with(), fields)) == (name != "currency")
    outbox = Outbox(tmp_path)
    with pytest.raises(PipelineError, match="is not mapped"):
        outbox.render(mapped_spec(), events)
    assert not check_outbound(
        mapped_spec({"targetField": "currency", "defaultValue": "EUR"}), fields
    )
    spec = mapped_spec({"sourceField": name, "targetField": "currency"})
    (file,) = outbox.render(spec, events).files
    assert valid(file).find(".//{*}InstdAmt").get("Ccy") == "USD"
