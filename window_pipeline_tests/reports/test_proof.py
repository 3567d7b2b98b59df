"""The chain under careful edits, and a day's evidence."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from window_pipeline.operations.approvals import approve
from window_pipeline.reports.audit import audit_state
from window_pipeline_tests.actions.answers.test_account_rules import pay_clients, with_clients
from window_pipeline_tests.answering import returned, sent_entries
from window_pipeline_tests.bank import Bank, bai2
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import CUT_OFF, WINDOW, payments
from window_pipeline_tests.ledger.test_released_state import install_released_state
from window_pipeline_tests.people import add, as_person, close_day
from window_pipeline_tests.single_payments import cancel, findings


@pytest.fixture
def decided(site):
    """A payment was cancelled, and two people approved the rest."""
    site.set_action("send-to-bank", {"approval": {"approvers": 2}})
    tokens = [add(site, name) for name in ("ann", "bob")]
    close_day(site, 2, payments(3))
    cancel(site, "paymentId=P1", now=CUT_OFF, reason="<b>has left</b>")
    for token in tokens:
        as_person(site, token, approve, WINDOW)
    assert findings(site) == []
    return site


def edit(site, script):
    with closing(sqlite3.connect(site.root / ".state/ledger.sqlite")) as db:
        db.executescript(script)


EDITS = {
    "removed": ("DELETE FROM operations WHERE operation = 'cancel'", "gone or changed"),
    "reordered": (
        "UPDATE operations SET id = 9 WHERE id = 2; UPDATE operations SET id = 2 WHERE id = 3;"
        "UPDATE operations SET id = 3 WHERE id = 9",
        "not as the chain has it",
    ),
    "rewritten": ("UPDATE operations SET who = 'cy' WHERE who = 'bob'", "(approve, by cy)"),
    "journal": ("UPDATE journal SET reason = 'a typo'", "entry of the journal"),
    "with its link": (
        "DELETE FROM operations WHERE id = 1; DELETE FROM chain_links WHERE id = 4",
        "does not follow",
    ),
    "cut back": (
        "DELETE FROM operations WHERE id = 3; DELETE FROM chain_links WHERE id = 6",
        "not the one that was signed",
    ),
    "without the chain": (
        "DELETE FROM chain_links; DELETE FROM facts WHERE name LIKE '%sign%'",
        "not as the chain",
    ),
    "a new approver": (
        "UPDATE people SET token_sha256 = 'mine' WHERE name = 'bob'",
        "The user bob",
    ),
    "a higher quorum": (
        "UPDATE holds SET quorum = json_set(quorum, '$.approvers', 3)",
        "too few approvals",
    ),
}


def test_the_audit_catches_each_edit_and_later_work_does_not_hide_it(decided, tmp_path):
    ledger = decided.root / ".state/ledger.sqlite"
    whole = ledger.read_bytes()
    for name, (script, finding) in EDITS.items():
        ledger.write_bytes(whole)
        edit(decided, script)
        assert any(finding in one for one in findings(decided)), name
        add(decided, "later")
        assert findings(decided), name


def test_a_chain_that_is_written_anew_lacks_the_head_that_was_kept(decided, monkeypatch):
    command = Commands(decided, monkeypatch)
    head = command.json("audit")["head"]
    add(decided, "later")
    command("audit", "--head", head)
    edit(
        decided,
        "UPDATE operations SET reason = 'other'; DELETE FROM chain_links;"
        "INSERT INTO facts VALUES ('needs chain', 'true')",
    )
    command("audit")
    assert f"does not have {head}" in command("audit", "--head", head, exits=1)


def test_a_released_states_decisions_are_taken_into_the_chain(site):
    install_released_state(site)
    edit(
        site,
        "INSERT INTO operations SELECT 99, id, opens_at, 'ann', 'close', NULL, '{}' FROM "
        "windows LIMIT 1",
    )
    assert (findings(site), bool(audit_state(site.pipeline()).head)) == ([], True)
    edit(site, "DELETE FROM operations WHERE id = 99")
    assert "gone or changed" in findings(site)[0]


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_evidence_tells_the_day_and_verifies_without_the_state(decided, monkeypatch, tmp_path):
    site, path = decided, tmp_path / "day.zip"
    Bank(site, "bai2", "ach").sends(
        bai2(("-10.00", "P2")), ("ach", returned(sent_entries(site)[1]))
    )
    command = Commands(site, monkeypatch)
    key = command.json("audit")["publicKey"]
    command("evidence", "--day", "2026-03-02", "--output", str(path))
    assert "No window closes" in site.cli("evidence", "--day", "2026-02-01", "-o", "x.zip").stderr
    files = unpacked(path)
    (window,) = json.loads(files["evidence.json"])["windows"]
    assert [(one["who"], one["operation"]) for one in window["operations"]] == [
        ("tester", "cancel"),
        ("ann", "approve"),
        ("bob", "approve"),
    ]
    assert window["deliveries"][0]["payments"] == {"settled": 1, "returned": 1, "outstanding": 0}
    report = files["report.html"].decode()
    assert all(
        one in report for one in (window["files"][0]["sha256"], "return R01", "&lt;b&gt;has left")
    )
    assert b"100002" not in b"".join(files.values())

    shutil.rmtree(site.root / ".state")
    (site.root / "profiles").rename(site.root / "gone")
    command("evidence", "--verify", str(path), "--key", key)
    assert "another key" in site.cli("evidence", "--verify", path, "--key", "ab" * 32).stderr
    changes = [{name: content + b" "} for name, content in files.items() if name != "manifest.sig"]
    for change in (
        *changes,
        {"more.html": b"Paid"},
        {"manifest.sig": b"00"},
        {"manifest.json": b"[]"},
    ):
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in (files | change).items():
                archive.writestr(name, content)
        assert site.cli("evidence", "--verify", path).returncode == 1, change.keys()


def test_an_originators_evidence_names_no_other_client(site, monkeypatch, tmp_path):
    with_clients(site)
    site.set_action("send-to-bank", {"approval": "ALWAYS"})
    pay_clients(site, ann=[("P1", "10.00")], bob=[("P7", "777.77"), ("P8", "1.00")])
    cancel(site, "paymentId=P8", now=CUT_OFF, originator="bob")
    site.operate(approve, WINDOW, reason="bob is fine")
    Bank(site, "ach").sends(("ach", returned(sent_entries(site)[1])))
    arguments = "--day", "2026-03-02", "--originator", "ann", "-o", str(tmp_path / "ann.zip")
    Commands(site, monkeypatch)("evidence", *arguments)
    files = unpacked(tmp_path / "ann.zip")
    text = (files["evidence.json"] + files["report.html"]).decode()
    assert [one for one in ("bob", "P7", "P8", "777.77", "787.77") if one in text] == []
    assert "approve" in text and "10.00" in text
