import shutil
import sqlite3
from contextlib import closing

import pytest

from window_pipeline.reports import audit
from window_pipeline_tests.answering import answer, read_answers, returned, sent_entries
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, Site, payments
from window_pipeline_tests.ledger.test_released_state import install_released_state

ODD_ONES = (
    "P1,Payee 1,011000015,100001,11.00,2026-03-03\n"
    "P7,Bad,011000015,100007,0.00,2026-03-03\n"
    "P8,Small,011000015,100008,0.50,2026-03-03\n"
    "P-too-long-for-an-entry,Long,011000015,100009,9.00,2026-03-03\n"
)


def run_a_busy_day(site):
    """Every fate occurs: a.csv has P1 to P3, and b.csv a conflict, a reject, and two not sent."""
    read_answers(site)
    site.set_integration("vault", outboundDirectory="data/vault")
    site.add_action(
        "keep", "ON_CLOSING", "ARCHIVE", 3, {"integrationId": "vault", "pathTemplate": "{windowId}"}
    )
    route = {"integrationId": "bank", "filter": "amount >= 1"}
    with site.editing("profiles/payroll.yaml") as profile:
        profile["actions"][2] |= {
            "type": "TRANSFORM_AND_ROUTE",
            "config": {"specId": "payments", "routes": [route]},
        }
    site.drop("a.csv", payments(3))
    site.tick(MORNING)
    site.drop("b.csv", payments(0) + ODD_ONES)
    site.tick(CUT_OFF)
    answer(site, returned(sent_entries(site)[1]))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("audited") / "project")
    run_a_busy_day(site)
    return site


@pytest.fixture
def copy(site, finished):
    site.copy_from(finished)
    return site


def findings(site):
    return [(one.kind, one.message) for one in audit.audit_state(site.pipeline()).findings]


def test_a_clean_project_passes(copy, monkeypatch):
    report = Commands(copy, monkeypatch).json("audit")
    assert (report["findings"], report["records"], report["files"]) == ([], 8, 11)


def test_released_state_passes(site):
    install_released_state(site)
    report = audit.audit_state(site.pipeline())
    assert (report.findings, report.files) == ([], 6)


def test_a_flipped_byte_in_any_stored_file_and_the_loss_of_any_are_named(copy):
    stored = copy.files(copy.root / ".state/segments" / WINDOW)
    assert {path.name.split(".")[1] for path in stored} == {
        *("events", "rejects", "duplicates", "filtered", "withheld", "manifest", "out")
    }
    for path in stored:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    assert sorted(findings(copy)) == [
        ("ALTERED", f"{path} has changed since it was stored. Restore it from a backup.")
        for path in stored
    ]
    shutil.rmtree(stored[0].parent)
    assert sorted(findings(copy)) == [
        ("MISSING", f"{path} is missing. Restore it from a backup.") for path in stored
    ]


EDITS = {
    "UPDATE windows SET accepted = 6 WHERE accepted = 5": "has 6 as its accepted records",
    "UPDATE inputs SET accepted = 3, rejected = 0 WHERE name = 'b.csv'": "count of rejected",
    "UPDATE inputs SET conflicts = 0": "b.csv: the ledger has 0 as its count of conflicts",
    "UPDATE inputs SET warnings = 1": "count of warnings",
    "UPDATE inputs SET totals = replace(totals, '30.00', '31.00')": "a.csv: the ledger's total",
    "UPDATE segments SET records = 2 WHERE kind = 'REJECTS'": "has 2 as its records",
    "UPDATE segments SET totals = replace(totals, '30.00', '3.00')": "total of amount",
    "UPDATE segments SET first = 4 WHERE first = 3": "has 4 as its first event",
    "DELETE FROM segments WHERE kind = 'DUPLICATES'": "count of duplicates",
    "UPDATE dispatches SET filtered = 2, withheld = 0 WHERE lane = ''": "count of withheld",
    "UPDATE dispatches SET filtered_totals = withheld_totals": "filtered: the ledger's total",
    "UPDATE dispatches SET stop = 4": "does not hold each of the events",
    "UPDATE deliveries SET records = 4 WHERE number = 1": "-1: the ledger has 4 as its records",
    "UPDATE deliveries SET records = 4 WHERE number = 2": "-2: the ledger has 4 as its records",
    "UPDATE deliveries SET totals = replace(totals, '30.00', '20.00')": "-1: the ledger's total",
    "UPDATE deliveries SET confirmed = 9": "9 of its records as confirmed",
    "DELETE FROM deliveries WHERE number = 1": "does not hold each of the events",
    "UPDATE results SET records = 9 WHERE action_id = 'collect'": "Step collect",
    "UPDATE results SET records = 9 WHERE action_id = 'keep'": "Step keep",
    "UPDATE returns SET payments = 2": "has 2 as its payments",
    "UPDATE counters SET value = 1 WHERE name = 'inputs'": "counter of inputs",
    "UPDATE plans SET body = replace(body, 'ACME', 'EVIL')": "do not have their hash",
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_figure_is_named(copy, edit):
    with closing(sqlite3.connect(copy.root / ".state/ledger.sqlite")) as db, db:
        db.execute(edit)
    assert any(kind == "ALTERED" and EDITS[edit] in text for kind, text in findings(copy))


@pytest.mark.parametrize("goes_on", [False, True])
def test_records_left_pending_by_a_close_are_a_finding_and_those_before_it_are_not(site, goes_on):
    site.set_action("send-to-bank", continueOnFailure=goes_on, retry={"maxAttempts": 1})
    site.write("data/bank", "a file in place of the folder")
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    assert findings(site) == []
    site.tick(CUT_OFF)
    ((kind, text),) = findings(site)
    assert (kind, "still pending: 2 (amount 20.00)" in text) == ("PENDING", True)
