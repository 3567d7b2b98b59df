"""A record goes out as the kind of entry that it came in as, and to a real payee, or not at all."""

from decimal import Decimal

import pytest

from window_pipeline.project.bank_warnings import risks_at_the_bank
from window_pipeline.records.specs import record_fields
from window_pipeline_tests.records.support import BANK, Outbox, spec_of, withheld

ISO = {
    "debtorName": "Acme",
    "debtorAccount": "12345",
    "debtorRoutingNumber": "011000015",
    "currency": "USD",
}
KINDS = [("22", ""), ("32", ""), ("27", ""), ("55", ""), ("21", ""), ("26", ""), ("23", "")]
KINDS += [("22", "REVERSAL"), ("27", "Reversal")]
SOURCES = ("individualName", "accountNumber", "routingNumber", "amount")


def event(code="22", description="", **changes):
    return {
        "transactionCode": code,
        "routingNumber": "021000021",
        "accountNumber": "1234",
        "amount": Decimal("5.00"),
        "individualName": "Ann",
        "entryDescription": description or "PAYROLL",
        "originalTraceNumber": "",
        **changes,
    }


def mapped(targets):
    return [{"sourceField": s, "targetField": t} for s, t in zip(SOURCES, targets, strict=True)]


def to_nacha(*more, **code):
    mappings = [*mapped(SOURCES), {"targetField": "transactionCode", **code}, *more]
    return spec_of([], format="NACHA", outbound={"nacha": BANK, "fieldMappings": mappings})


def to_pain001(fields=()):
    mappings = mapped(("creditorName", "creditorAccount", "creditorRoutingNumber", "amount"))
    outbound = {"format": "ISO20022", "iso20022": ISO, "fieldMappings": mappings}
    return spec_of(fields, format="NACHA", outbound=outbound)


def sent(tmp_path, spec):
    reasons = withheld(Outbox(tmp_path).render(spec, [event(*kind) for kind in KINDS]))
    return [kind for n, kind in enumerate(KINDS) if n not in reasons], reasons


@pytest.mark.parametrize("spec", [to_pain001(), to_nacha(defaultValue="22")])
def test_only_plain_credits_go_out_as_credits(tmp_path, spec):
    kinds, reasons = sent(tmp_path, spec)
    assert kinds == KINDS[:2]
    words = [reason.split()[2].strip(",") for _, reason in reasons.values()]
    assert words == ["debit", "debit", "return", "return", "prenote", "reversal", "debit"]


def test_only_debits_go_out_as_debits(tmp_path):
    assert sent(tmp_path, to_nacha(defaultValue="27"))[0] == KINDS[2:4]


def test_a_reversal_goes_only_under_its_own_description(tmp_path):
    own = {"sourceField": "entryDescription", "targetField": "entryDescription"}
    assert KINDS[-2] in sent(tmp_path, to_nacha(own, sourceField="transactionCode"))[0]
    assert sent(tmp_path, to_nacha(sourceField="transactionCode"))[0] == KINDS[:3]


def test_a_renamed_code_counts_too(tmp_path):
    debit = event("27")
    debit["code"] = debit.pop("transactionCode")
    spec, read_from = to_pain001(), {"code": "transactionCode"}
    assert withheld(Outbox(tmp_path).render(spec, [debit], read_from=read_from))[0][0] == "code"


def warnings_of(spec):
    return " ".join(cause for cause, _ in risks_at_the_bank(spec, record_fields(spec)))


def test_validate_names_a_code_that_is_lost():
    assert "own transactionCode" in warnings_of(to_nacha(defaultValue="22"))
    assert "transactionCode" not in warnings_of(to_nacha(sourceField="transactionCode"))
    assert "transactionCode is not written" in warnings_of(to_pain001())
    assert not warnings_of(to_pain001([{"name": "transactionCode", "allowedValues": ["22"]}]))


def test_validate_names_a_payer_that_is_replaced():
    keys = {"format": "ISO20022", "outbound": {"iso20022": ISO}}
    assert "own debtorAccount" in warnings_of(spec_of([], **keys))
    assert not warnings_of(spec_of([{"name": "debtorAccount", "allowedValues": ["12345"]}], **keys))


@pytest.mark.parametrize("spec", [to_pain001(), to_nacha(defaultValue="22")])
def test_zeros_are_no_account_and_an_error_is_no_name(tmp_path, spec):
    events = [event(accountNumber=text) for text in ("0010", "0", "000-000")]
    events += [event(individualName=text) for text in ("#1 Plumbing", "#N/A", "#REF!", "#NAME?")]
    assert list(withheld(Outbox(tmp_path).render(spec, events))) == [1, 2, 4, 5, 6]
