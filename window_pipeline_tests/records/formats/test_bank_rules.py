"""What a bank is sure to refuse is withheld. What only some refuse is noted, and has a setting."""

from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from window_pipeline.config.spec import FieldSpec
from window_pipeline.project.bank_warnings import risks_at_the_bank
from window_pipeline.records.specs import record_fields
from window_pipeline.records.write.risks import Risks
from window_pipeline_tests.records.bank_messages import ANN
from window_pipeline_tests.records.formats.test_iso20022_writing import (
    SEPA,
    VERSIONS,
    events_of,
    spec_with,
    texts,
    valid,
)
from window_pipeline_tests.records.formats.test_nacha import OFFSET, checked, nacha, payment
from window_pipeline_tests.records.support import (
    BANK,
    NOW,
    Outbox,
    parse,
    spec_of,
    withheld,
)

TODAY = NOW.date()
TURKISH = "TR330006100519786457841326"
QR_IBAN, QR_REFERENCE = "CH4431999123000889012", "210000000003139471430009017"
LARGE = Decimal("1000000.01")


def entries(*changes):
    names = {name for change in changes for name in change}
    return [dict.fromkeys(names) | payment(**change) for change in changes]


def fate(rendering):
    """Of a single record: the field that withheld it, or the settings that it was noted under."""
    if rendering.withheld:
        return withheld(rendering)[0][0]
    return [
        rule.rpartition(" ")[2][:-1]
        for rule in Risks.of(rendering.files[0].manifest, rendering.files[0].records).broken
    ]


@pytest.mark.parametrize(
    ("changes", "settings", "expected"),
    [
        ({}, {}, []),
        ({"secCode": "WEB", "transactionCode": "27", "individualName": None}, {}, "individualName"),
        ({"secCode": "WEB", "individualName": "\u200b"}, {"missingName": "SEND"}, "individualName"),
        ({"secCode": "TEL", "transactionCode": "27", "individualName": " "}, {}, "individualName"),
        ({"individualName": None}, {}, ["missingName"]),
        ({"individualName": None, "secCode": "CTX"}, {}, ["missingName"]),
        ({"individualName": None}, {"missingName": "WITHHOLD"}, "individualName"),
        ({"transactionCode": "55"}, {}, "transactionCode"),
        ({"transactionCode": "55", "entryDescription": "REVERSAL"}, {}, []),
        ({"transactionCode": "55"}, {"entryDescription": "REVERSAL"}, []),
        ({"effectiveDate": TODAY}, {}, []),
        ({"effectiveDate": date(2026, 2, 28)}, {}, []),  # a Saturday, so it becomes today
        ({"effectiveDate": date(2025, 3, 3)}, {}, ["pastDate"]),
        ({"effectiveDate": date(2025, 3, 3)}, {"pastDate": "SEND"}, []),
        ({"effectiveDate": date(2025, 3, 3)}, {"pastDate": "WITHHOLD"}, "effectiveDate"),
        ({"effectiveDate": date(2026, 3, 16)}, {}, []),
        ({"effectiveDate": date(2026, 3, 17)}, {}, ["farDate"]),
        ({"effectiveDate": date(2026, 3, 4)}, {"bankingDaysAhead": 2}, []),
        (
            {"effectiveDate": date(2026, 3, 4), "transactionCode": "27"},
            {"bankingDaysAhead": 2, "farDate": "WITHHOLD"},
            "effectiveDate",
        ),
        ({"amount": LARGE}, {}, []),
        ({"amount": Decimal("1000000.00"), "effectiveDate": TODAY}, {}, []),
        ({"amount": LARGE, "effectiveDate": TODAY}, {}, "amount"),
        ({"amount": LARGE, "effectiveDate": TODAY}, {"sameDayLimit": 10_000_000}, []),
        (
            {"amount": LARGE, "effectiveDate": TODAY, "individualName": None},
            {"aboveSameDayLimit": "WARN"},
            ["missingName", "aboveSameDayLimit"],
        ),
        ({"entryDescription": "REIMBURSEMENT"}, {}, "entryDescription"),
        ({"companyId": "é"}, {}, "companyId"),
        ({"companyName": "THREE"}, {}, ["partialCompany"]),
        ({"companyName": "THREE"}, {"companyName": "Three"}, []),
        ({"companyName": " ", "companyId": "4444"}, {}, ["partialCompany"]),
        ({"companyId": "4444"}, {"partialCompany": "WITHHOLD"}, "companyId"),
        ({"companyName": "THREE", "companyId": "4444"}, {}, []),
        ({"secCode": "WEB", "paymentType": "WEEKLY"}, {}, "paymentType"),
        ({"paymentType": "WEEKLY"}, {}, []),
    ],
)
def test_nacha_rules(tmp_path, changes, settings, expected):
    assert fate(Outbox(tmp_path).render(nacha(**settings), entries(changes))) == expected


def test_a_late_close_does_not_make_a_large_entry_same_day(tmp_path):
    records = entries({"amount": LARGE, "effectiveDate": None}, {"effectiveDate": None})
    (file,) = Outbox(tmp_path).render(nacha(), records, now=NOW + timedelta(days=1)).files
    assert {r["amount"]: r["effectiveDate"].day for r in checked(file)[1]} == {12.5: 3, LARGE: 4}


def test_each_file_counts_only_what_it_holds(tmp_path):
    old = {"effectiveDate": date(2025, 3, 3)}
    records = entries(old, old | {"amount": Decimal("0.00")}, old, old, {}, {"amount": LARGE})
    files = Outbox(tmp_path).render(nacha(), records, chunk=1, batch_size=2).files
    first, second, third = (Risks.of(file.manifest, file.records) for file in files)
    assert [sum(risks.broken.values()) for risks in (first, second, third)] == [2, 1, 0]
    days = [[lapse.last_day.day for lapse in risks.lapses] for risks in (first, second, third)]
    assert days == [[], [3], [3, 2]]


def test_nacha_to_nacha_keeps_each_batch_as_it_was(tmp_path):
    other = {"companyName": "Café Olé and Sons Ltd", "companyId": "9876543210"}
    web = other | {"secCode": "WEB", "transactionCode": "27", "entryDescription": "PURCHASE"}
    records = entries(
        {"entryDescription": "REVERSAL", "transactionCode": "27"},
        web | {"paymentType": "recurring", "descriptiveDate": "MAR 26"},
        {},
        web | {"paymentType": "ST", "descriptiveDate": "MAR 26"},
        other | {"companyDiscretionaryData": "THEIRS"},
    )
    outbox = Outbox(tmp_path)
    (file,) = outbox.render(nacha(companyDiscretionaryData="OURS"), records, chunk=2).files
    lines, written = checked(file)
    assert [line[4:69] for line in lines if line[0] == "5"] == [
        "ACME CORP       OURS                1234567890PPDREVERSAL        ",
        "Cafe Ole and Son                    9876543210WEBPURCHASE  MAR 26",
        "ACME CORP       OURS                1234567890PPDPAYROLL         ",
        "Cafe Ole and SonTHEIRS              9876543210PPDPAYROLL         ",
    ]
    assert [r["paymentType"] for r in written] == [None, "RECURRING", "STANDING", None, None]
    bureau = nacha(companyName="BUREAU", companyId="5", entryDescription="MISC", secCode="CCD")
    (again,) = outbox.render(bureau, parse(nacha(), file.path.read_bytes())[1]).files
    assert [line[:79] for line in checked(again)[0][1:]] == [line[:79] for line in lines[1:]]


def test_an_offset_has_the_identity_of_what_it_balances(tmp_path):
    records = entries({}, {"entryDescription": "REVERSAL", "transactionCode": "27"})
    (file,) = Outbox(tmp_path).render(nacha(offset=OFFSET), records).files
    offsets = [(r["transactionCode"], r["entryDescription"]) for r in checked(file)[1][2:]]
    assert offsets == [("27", "PAYROLL"), ("22", "REVERSAL")]


SWISS = {"creditorAccount": QR_IBAN, "creditorReference": QR_REFERENCE}


@pytest.mark.parametrize(
    ("changes", "settings", "expected"),
    [
        ({}, SEPA, []),
        ({"creditorAccount": TURKISH}, {}, []),
        *(
            ({"creditorAccount": account, "creditorBic": "COBADEFFXXX"}, {}, expected)
            for account, expected in (
                ("IBAN DE88370400440532013000", "creditorAccount"),
                ("DE88-3704-0044-0532-0130-00", "creditorAccount"),
                ("DEO9370400440532013000", "creditorAccount"),
                ("DE12-3456", []),
                ("0532-0130-00", []),
            )
        ),
        ({"creditorAccount": TURKISH}, SEPA, "creditorAccount"),
        # The check digits are right in both. One is too short, and one has no such country.
        ({"creditorAccount": "DE5137040044053201300"}, {}, "creditorAccount"),
        ({"creditorAccount": "US64SVBKUS6S3300958879"}, {}, "creditorAccount"),
        ({"creditorStreet": "Main St", "creditorCountry": "NL"}, {}, "creditorTown"),
        ({"creditorTown": "Delft"}, {}, "creditorTown"),
        ({"creditorTown": "Delft"}, {"partialAddress": "WARN"}, ["partialAddress"]),
        ({"creditorTown": "Delft", "creditorCountry": "NL"}, {}, []),
        ({"executionDate": TODAY}, {}, []),
        ({"executionDate": date(2025, 3, 3)}, {}, ["pastDate"]),
        ({"executionDate": date.max}, {}, ["farDate"]),
        ({"executionDate": date(2026, 9, 1)}, {"farDate": "WITHHOLD"}, "executionDate"),
        (SWISS, {}, []),
        (SWISS, SEPA, "creditorReferenceType"),
        (SWISS | {"creditorReference": None}, {}, "creditorReference"),
        (SWISS | {"creditorReference": QR_REFERENCE[:-1] + "8"}, {}, "creditorReference"),
        (SWISS | {"creditorReferenceType": "SCOR"}, {}, "creditorReference"),
        (
            SWISS | {"creditorAccount": ANN, "creditorReferenceType": "QRR"},
            {},
            "creditorReferenceType",
        ),
    ],
)
def test_pain001_rules(tmp_path, changes, settings, expected):
    rendering = Outbox(tmp_path).render(spec_with(**settings), events_of(changes))
    assert fate(rendering) == expected
    assert "check digits" not in str(withheld(rendering))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_reference_keeps_its_type(tmp_path, version):
    spec, outbox = spec_with(version=version), Outbox(tmp_path)
    records = events_of(
        SWISS | {"creditorReference": "21 00000 00003 13947 14300 09017"},
        {"creditorReference": "RF18539007547034"},
        {"creditorReference": "7", "creditorReferenceType": "PUOR"},
    )
    (file,) = outbox.render(spec, pa.Table.from_pylist(records)).files
    (again,) = outbox.render(spec, parse(spec, file.path.read_bytes())[1]).files
    for root in map(valid, (file, again)):
        assert texts(root, "CdOrPrtry/Prtry") == ["QRR"]
        assert texts(root, "CdOrPrtry/Cd") == ["SCOR", "PUOR"]
        assert texts(root, "Ref")[0] == QR_REFERENCE


@pytest.mark.parametrize(
    ("ids", "settings", "expected"),
    [
        (["A", "B", "A"], {}, ["repeatedEndToEndId"]),
        (["A", "B", "A"], {"repeatedEndToEndId": "SEND"}, []),
        (["A", "B", None, None, "NOTPROVIDED", "NOTPROVIDED"], {}, []),
    ],
)
def test_an_end_to_end_id_that_comes_twice_is_noted(tmp_path, ids, settings, expected):
    events = events_of(*({"endToEndId": one} for one in ids))
    rendering = Outbox(tmp_path).render(spec_with(**settings), events)
    assert (fate(rendering), rendering.files[0].records) == (expected, len(ids))


def test_it_cannot_be_withheld():
    with pytest.raises(ValueError, match="none can be picked"):
        spec_with(repeatedEndToEndId="WITHHOLD")


def test_half_of_the_payers_address_is_left_out(tmp_path):
    (file,) = Outbox(tmp_path).render(spec_with(debtorCountry="DE"), events_of({})).files
    assert texts(valid(file), "PstlAdr") == []


def mapped(*names, **constants):
    mappings = [{"sourceField": name, "targetField": name} for name in names]
    mappings += [{"targetField": name, "defaultValue": text} for name, text in constants.items()]
    return spec_of([], format="NACHA", outbound={"nacha": BANK, "fieldMappings": mappings})


NAMED = [FieldSpec(name="individualName")]


@pytest.mark.parametrize(
    ("spec", "events", "cause"),
    [
        (nacha(), record_fields(nacha()), None),
        (mapped("individualName", "companyId"), record_fields(nacha()), "own companyName, secCode"),
        (mapped("amount"), [], "nothing fills individualName"),
        (mapped("individualName", transactionCode="55"), NAMED, "outside a REVERSAL"),
        (mapped("individualName", entryDescription="X" * 11), NAMED, "are withheld"),
        (nacha(entryDescription="SALARY"), NAMED, "as PAYROLL"),
        (spec_with(**SEPA), record_fields(spec_with()), "own debtorAccount"),
        (spec_with(debtorTown="Bonn"), [], "address is left out"),
        (spec_with(), [FieldSpec(name="creditorCountry")], "are withheld"),
        (spec_with(debtorAccount=TURKISH, **SEPA), [], "outside SEPA"),
    ],
)
def test_validate_warns_first(spec, events, cause):
    causes = [risk[0] for risk in risks_at_the_bank(spec, events)]
    assert [cause in found for found in causes] == ([True] if cause else [])
