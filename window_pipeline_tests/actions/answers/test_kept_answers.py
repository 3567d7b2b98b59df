"""Answers under backup and restore, `prune`, the dry run, encryption and a shared state."""

import pytest

from window_pipeline.errors import WrongStateError
from window_pipeline.operations.answers import reject
from window_pipeline.operations.approvals import decline
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.actions.answers.test_account_rules import rules
from window_pipeline_tests.actions.answers.test_acknowledgements import NAME, TWO, states
from window_pipeline_tests.answering import returned, sent_entries
from window_pipeline_tests.bank import FILE, Bank, acknowledgement, bai2, pay, payroll
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import WINDOW
from window_pipeline_tests.shared_state import move
from window_pipeline_tests.single_payments import findings

JULY = "2026-07-02T17:00-04:00"


def test_a_restored_ledger_does_not_replace_a_rejected_file_a_second_time(
    site, monkeypatch, tmp_path
):
    bank = Bank(site, "txt")
    pay(site, *TWO)
    command = Commands(site, monkeypatch, "2026-03-03T18:00-05:00")
    site.tick(command.now)
    command("backup", str(tmp_path / "backup"))
    bank.sends(acknowledgement(NAME, "RJCT FF01"))
    bank.do(reprocess, WINDOW)
    command.now = "2026-03-04T07:30-05:00"
    command("restore", str(tmp_path / "backup"), "--replace", "--reason", "lost")
    bank.now = bank.now.replace(minute=40)
    bank.sends(acknowledgement(NAME, "RJCT FF01"))
    bank.do(reject, FILE)
    bank.do(reprocess, WINDOW)
    assert "forgotten a file that replaced it" in site.attention("FILE_REJECTED")[0]["message"]
    with pytest.raises(WrongStateError, match="a restore may have forgotten"):
        bank.do(decline, FILE)
    bank.do(reject, FILE, force=True)
    bank.do(reprocess, WINDOW)
    assert (len(site.files()), states(site)) == (2, [("IN_DOUBT", None)])


def test_a_block_outlasts_a_restore_and_a_dry_run_heeds_it(site, monkeypatch, tmp_path):
    site.set_window(returns={"blockOn": ["R02"]})
    bank = Bank(site, "ach")
    pay(site, ("P1", "10.00", 3, 555))
    command = Commands(site, monkeypatch, "2026-03-03T18:00-05:00")
    command("backup", str(tmp_path / "backup"))
    bank.sends(("ach", returned(sent_entries(site)[0], "R02")))
    blocks = rules(site)
    command.now = "2026-03-04T07:30-05:00"
    command("restore", str(tmp_path / "backup"), "--replace", "--reason", "lost")
    assert [one["id"] for one in rules(site)] == [one["id"] for one in blocks] != []
    site.drop("later.csv", payroll(("P2", "1.00", 6, 555)))
    told = site.cli("run", "payroll", "--dry-run", "--now", "2026-03-05T09:00-05:00")
    assert "withheld 1" in told.stdout


def test_a_dry_run_books_and_rejects_nothing(site):
    bank = Bank(site, "txt", "bai2")
    pay(site, *TWO)
    for kind, text in (bai2(("-10.00", "P1")), acknowledgement(NAME, "RJCT")):
        site.write(f"data/mailbox/a.{kind}", text)
    told = site.cli("run", "answers", "--dry-run", "--now", bank.now.isoformat())
    assert "accepted   2" in told.stdout
    assert (bank.books(), states(site)) == ({"outstanding": "P1 P2"}, [("DELIVERED", None)])


def test_prune_keeps_what_is_open_and_no_block_ends_with_its_window(site, monkeypatch):
    frequency = {"startCronExpression": "0 0 8 2 * ?", "endCronExpression": "0 0 17 2 * ?"}
    site.set_window(
        frequency=frequency | {"recurringInterval": "PT15M"},
        calendar=[],
        returns={"blockOn": ["R02"]},
    )
    site.write("settings.yaml", {"retentionDays": 1})
    bank = Bank(site, "bai2", "ach")
    pay(site, *TWO)
    bank.sends(bai2(("-10.00", "P1")), ("ach", returned(sent_entries(site)[0], "R02")))
    site.tick(JULY)
    command = Commands(site, monkeypatch, JULY)
    command("prune")
    assert bank.books() == {"returned": "P1", "outstanding": "P2"}
    command("confirm", FILE, "--settled", "--reason", "the bank says so")
    command("dismiss", *(item["id"] for item in site.attention()), "--reason", "seen")
    assert f"Removed {WINDOW}" in command("prune")
    assert (bank.books(), len(rules(site)), findings(site), bank.unmatched()) == ({}, 1, [], [])


def test_answers_move_to_postgresql_and_s3_and_go_on_there(site, places):
    site.set_window(returns={"blockOn": ["R02"]})
    bank = Bank(site, "txt", "bai2", "ach")
    pay(site, *TWO, ("P3", "30.00"))
    bank.sends(acknowledgement(NAME, "RJCT"))
    bank.do(reprocess, WINDOW)
    bank.sends(bai2(("-10.00", "P1"), ("-5.00", "P2")))
    site.write("settings.yaml", places.settings)
    move(site)
    bank.sends(bai2(("-20.00", "P2"), day=4), ("ach", returned(sent_entries(site)[3], "R02")))
    assert bank.books() == {"settled": "P2", "returned": "P1", "outstanding": "P3"}
    assert (len(bank.unmatched()), len(rules(site)), findings(site)) == (1, 1, [])


def test_an_encrypted_file_is_matched_by_what_it_held(site, gnupg):
    site.set_integration(
        "bank", pgp={"partnerKeyFile": str(gnupg.home / "bank.asc"), "signed": False}
    )
    bank = Bank(site, "bai2")
    pay(site, *TWO)
    assert site.files()[0].suffix == ".pgp"
    bank.sends(bai2(("-20.00", "011000010000002")))
    assert (bank.books(), findings(site)) == ({"settled": "P2", "outstanding": "P1"}, [])
