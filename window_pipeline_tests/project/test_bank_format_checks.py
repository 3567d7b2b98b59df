"""What `validate` says of bank formats, so that the cut-off holds no surprise."""

import pytest


def pay_by_pain001(site, **settings):
    payer = {"debtorName": "Acme", "debtorAccount": "DE89370400440532013000", "currency": "EUR"}
    mapped = {"name": "creditorName", "accountNumber": "creditorAccount", "amount": "amount"}
    mapped["routingNumber"] = "creditorRoutingNumber"
    outbound = {
        "iso20022": payer | settings,
        "fieldMappings": [{"sourceField": a, "targetField": b} for a, b in mapped.items()],
    }
    site.write("specs/sepa.yaml", {"id": "sepa", "format": "ISO20022", "outbound": outbound})
    site.set_action("send-to-bank", {"specId": "sepa"})


@pytest.mark.parametrize("policy", ["GENERATE_EMPTY", "GENERATE_TRAILER"])
def test_an_empty_pain001_cannot_be_asked_for(site, policy):
    pay_by_pain001(site)
    assert site.cli("validate").returncode == 0
    site.set_action("send-to-bank", {"emptyFilePolicy": policy})
    [problem] = site.problems()
    assert "no file without a payment" in problem


def test_direct_debits_are_no_misspelling_of_transfers(site):
    pay_by_pain001(site, version="pain.008.001.02")
    [problem] = site.problems()
    assert ("direct debits" in problem, "pain.001" in problem) == (True, False)


def test_a_swift_statement_is_its_own_control_record(site):
    site.write("specs/statement.yaml", {"id": "statement", "format": "SWIFT_MT"})
    with site.editing("profiles/payroll.yaml") as profile:
        profile["window"].pop("deduplication")
        profile["actions"] = []
    take = {"specId": "statement", "integrationId": "inbox"}
    site.add_action("take", "ON_CLOSING", "FILE_TO_EVENTS", 1, take)
    check = {"expectedCountSource": {"type": "CONTROL_RECORD"}}
    site.add_action("check", "ON_CLOSING", "VALIDATE_COMPLETENESS", 2, check)
    assert site.problems() == []
