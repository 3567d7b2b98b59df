import re

import pytest

from window_pipeline.ledger import counters
from window_pipeline.records.formats.iso20022 import answers as pain002
from window_pipeline.records.formats.nacha.writer import LAST_TRACE
from window_pipeline.reports import audit, trace
from window_pipeline_tests.actions.notify.outside import wired
from window_pipeline_tests.answering import (
    ANSWERS,
    WEDNESDAY,
    WEDNESDAY_CLOSE,
    answer,
    read_answers,
    returned,
    sent_entries,
)
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, payments
from window_pipeline_tests.records.formats.test_iso20022_reports import PACS_004


def pay(site, text, *times):
    site.drop("a.csv", text)
    for now in times or (MORNING, CUT_OFF):
        site.tick(now)
    return sent_entries(site)


def told(found):
    return {one["line"]: (one["state"], one["why"] or one["payment"]["key"]) for one in found}


def returns_of(site, payment_id):
    pipeline = site.pipeline()
    (record,) = trace.trace_records(
        pipeline, pipeline.project.profile("payroll"), "paymentId", payment_id
    )
    return [one["code"] for one in record["destinations"][0]["returns"]]


def test_returns_and_changes_find_their_payments_and_the_rest_say_why_not(site):
    read_answers(site)
    first, second, third = pay(site, payments(3))
    found = answer(
        site,
        returned(second)
        + returned(first, "C01", number=2)
        + returned(second, number=3)
        + returned(third, number=4, cents=999)
        + returned(third, "C01", number=5, account="424242")
        + returned(third, number=6, trace="011000010009999")
        + third
        + "\n",
    )
    assert told(found) == {
        1: ("MATCHED", "paymentId=P2"),
        3: ("MATCHED", "paymentId=P1"),
        5: ("REPEATED", "paymentId=P2"),
        7: ("UNMATCHED", f"its amount is not that of {WINDOW}-1 line 5"),
        9: ("UNMATCHED", f"its account is not that of {WINDOW}-1 line 5"),
        11: ("UNMATCHED", "no payment in the ledger has this reference"),
    }
    assert found[3]["payment"] == {
        "windowId": WINDOW,
        "deliveryId": f"{WINDOW}-1",
        "file": "ACH_20260302_1.ach",
        "line": 4,
        "count": 1,
        "sourceFile": "a.csv",
        "sourceLine": 3,
        "key": "paymentId=P2",
    }
    assert [one["kind"] for one in site.window()["returned"]] == ["RETURN", "CHANGE"]
    assert "3 unmatched, 2 matched, 1 repeated" in site.window(ANSWERS)["notices"][0]
    assert (returns_of(site, "P2"), returns_of(site, "P3")) == (["R01", "R01"], [])
    assert not re.search("10000[123]|424242|77665544", re.sub(r"\w{15,}", "", str(site.windows())))
    assert audit.audit_state(site.pipeline()).findings == []


def test_after_trace_numbers_wrap_the_amount_decides_or_nothing_does(site):
    read_answers(site)
    site.set_window(deduplication={"strategy": "NONE"})
    pay(site, payments(2))
    with site.pipeline().ledger.write() as db:
        counters.advance(db, "nacha-trace:01100001", LAST_TRACE - 2)
    again = payments(1) + payments(1, 2, "20.00").partition("\n")[2]
    old, _, same, dearer = pay(site, again, "2026-03-03T17:00-05:00")
    assert old == same
    twice, once = answer(site, returned(same) + returned(dearer, number=2))
    assert twice["why"].startswith("it fits 2 payments")
    assert once["payment"]["windowId"] == "payroll_20260303T130000Z"


def test_one_clients_returns_never_name_anothers_payments(site):
    read_answers(site, clientId="other")
    (entry,) = pay(site, payments(1))
    assert [one["state"] for one in answer(site, returned(entry))] == ["UNMATCHED"]


def test_a_sensitive_amount_or_key_is_not_kept(site):
    read_answers(site)
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"][0]["sensitive"] = spec["fields"][4]["sensitive"] = True
    (entry,) = pay(site, payments(1))
    (one,) = answer(site, returned(entry))
    assert (one["state"], one["amount"], one["payment"]["key"]) == ("MATCHED", None, None)


def send_pain001(site):
    read_answers(site, "ISO20022")
    payer = {"debtorName": "Acme", "debtorAccount": "DE89370400440532013000", "currency": "USD"}
    fields = {
        "paymentId": "endToEndId",
        "name": "creditorName",
        "amount": "amount",
        "accountNumber": "creditorAccount",
        "routingNumber": "creditorRoutingNumber",
        "effectiveDate": "executionDate",
    }
    mappings = [{"sourceField": own, "targetField": theirs} for own, theirs in fields.items()]
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"] = {"format": "ISO20022", "iso20022": payer, "fieldMappings": mappings}
    pay(site, payments(2) + "P3,Late,011000015,100003,30.00,2026-03-05\n")
    return re.search("<MsgId>(.*?)<", site.files()[0].read_text())[1]


def report(message_id, status="PART", blocks=""):
    return (
        '<Document xmlns="urn:iso:std:iso:20022:tech:xsd:pain.002.001.03"><CstmrPmtStsRpt>\n'
        "<GrpHdr><MsgId>S1</MsgId></GrpHdr>\n"
        f"<OrgnlGrpInfAndSts><OrgnlMsgId>{message_id}</OrgnlMsgId><GrpSts>{status}</GrpSts>"
        f"</OrgnlGrpInfAndSts>\n{blocks}</CstmrPmtStsRpt></Document>"
    )


def block(block_id, body):
    return (
        f"<OrgnlPmtInfAndSts><OrgnlPmtInfId>{block_id}</OrgnlPmtInfId>{body}</OrgnlPmtInfAndSts>\n"
    )


def transfer(payment_id, status, amount):
    return (
        f"<TxInfAndSts><OrgnlEndToEndId>{payment_id}</OrgnlEndToEndId><TxSts>{status}</TxSts>"
        "<StsRsnInf><Rsn><Cd>AC04</Cd></Rsn></StsRsnInf>"
        f'<OrgnlTxRef><Amt><InstdAmt Ccy="USD">{amount}</InstdAmt></Amt></OrgnlTxRef>'
        "</TxInfAndSts>\n"
    )


@pytest.mark.parametrize("is_readable", [True, False])
def test_a_pain002_rejects_payments_and_blocks(site, monkeypatch, is_readable):
    sent = send_pain001(site)
    if not is_readable:
        # As with an encrypted file.
        monkeypatch.setattr(pain002.ANSWERS, "message_id_in", lambda _: None)
        monkeypatch.setattr(pain002.ANSWERS, "starts_with", b"not this")
    each = transfer("P1", "ACCP", 10) + transfer("P2", "RJCT", 10) + transfer("P1", "RJCT", 11)
    blocks = block(f"{sent}-B1", each) + block(f"{sent}-B2", "<PmtInfSts>RJCT</PmtInfSts>")
    found = answer(site, report(sent, blocks=blocks))
    assert {one["reference"]: one["state"] for one in found} == {
        "P1": "UNMATCHED",
        "P2": "MATCHED",
        f"{sent}-B2": "MATCHED" if is_readable else "UNMATCHED",
    }
    expected = [[], ["AC04"], [None] * is_readable]
    assert [returns_of(site, name) for name in ("P1", "P2", "P3")] == expected


@pytest.mark.parametrize(
    ("old", "new", "state"),
    [
        ("", "", "MATCHED"),
        ("Id>pain.001", "Id>pacs.008", "MATCHED"),
        (">10.00<", ">11.00<", "UNMATCHED"),
    ],
)
def test_a_pacs004_returns_its_payment_even_less_charges(site, old, new, state):
    sent = send_pain001(site)
    with site.editing("specs/answers.yaml") as spec:
        spec["fields"] = [{"name": "messageType", "allowedValues": ["pain.002", "pacs.004"]}]
    text = PACS_004.replace(old, new)
    (found,) = answer(site, text if "pacs" in new else text.replace(">M1<", f">{sent}<"))
    assert (found["kind"], found["state"]) == ("RETURN", state)
    assert returns_of(site, "P2") == ["AC04"] * (state == "MATCHED")


def test_a_whole_message_is_rejected_only_under_its_own_id(site):
    sent = send_pain001(site)
    site.write(
        "data/mailbox/other.txt", report("x", "RJCT", block("y", transfer("P1", "RJCT", 10)))
    )
    *others, whole = answer(site, report(sent, "RJCT"))
    assert [one["state"] for one in others] == ["UNMATCHED"] * 2
    assert (whole["state"], whole["payment"]["count"]) == ("MATCHED", 3)
    assert [one.kind for one in audit.audit_state(site.pipeline()).findings] == ["PENDING"]


def test_a_template_names_them(site, monkeypatch):
    read_answers(site)
    template = (
        "{{returnCounts.matched}}{{#each returns}} {{code}} "
        "{{#if payment}}{{payment.key}}{{else}}{{state}}{{/if}}{{/each}}"
    )
    config = {"channel": "WEBHOOK", "template": template, "recipients": ["${HOOK_URL}"]}
    tell = {"id": "tell", "condition": "ON_CLOSING", "type": "NOTIFY", "executionOrder": 2}
    with site.editing("profiles/answers.yaml") as profile:
        profile["actions"].append(tell | {"config": config})
    with wired(site, monkeypatch) as outside:
        (entry,) = pay(site, payments(1))
        answer(site, returned(entry) + returned(entry, "R03", number=2, cents=1))
        assert outside.texts() == ["1 R03 UNMATCHED R01 paymentId=P1"]


def test_the_asset_lists_them_and_pruning_takes_its_runs(site):
    import dagster as dg

    from window_pipeline.ledger import pruned
    from window_pipeline.orchestration.delete_runs import delete_runs

    read_answers(site)
    (entry,) = pay(site, payments(1))
    with site.editing("profiles/payroll.yaml") as profile:
        profile["status"] = "DISABLED"
    site.write("data/mailbox/a.txt", returned(entry) + returned(entry, number=2, cents=1))
    site.tick(WEDNESDAY)
    instance = site.tick_on_dagster(WEDNESDAY_CLOSE)
    event = instance.get_latest_materialization_event(dg.AssetKey(["answers", "returns"]))
    metadata = {key: one.value for key, one in event.asset_materialization.metadata.items()}
    assert (metadata["window_pipeline/matched"], metadata["window_pipeline/unmatched"]) == (1, 1)
    assert metadata["window_pipeline/returns"] == (site.window(ANSWERS)["returns"])
    with site.pipeline().ledger.read() as db:
        delete_runs(instance, pruned.run_ids(db, ANSWERS))
    assert instance.get_run_by_id(event.run_id) is None
