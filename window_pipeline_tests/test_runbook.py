"""Brings a project into each state of the runbook, and runs the page's own commands on it."""

import re
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from string import Template

import pytest

from window_pipeline.channels.files.local import LocalChannel
from window_pipeline_tests.actions.data.lake import Lake, csv
from window_pipeline_tests.actions.deliver.test_bank_risks import set_past_date
from window_pipeline_tests.actions.ingest.test_validate_completeness import add_check
from window_pipeline_tests.answering import ANSWERS, answer, read_answers, returned, sent_entries
from window_pipeline_tests.bank import Bank, bai2
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import CUT_OFF, MORNING, ROOT, WINDOW, Crash, payments
from window_pipeline_tests.runtime.test_crashes import restart

SECTIONS = {
    section.partition("\n")[0]: re.findall(r"(?m)^    (.*)", section)
    for section in (ROOT / "docs/runbook.md").read_text().split("\n## ")[1:]
}
CLAIMED = set()
BOTH = ["P1", "P2"]


def follows(heading, *ways):
    """Each way lists the commands that one operator runs, by their place in the section."""
    CLAIMED.update((heading, number) for way in ways for number in way)
    cases = [pytest.param((heading, way), id="".join(map(str, way))) for way in ways]
    return pytest.mark.parametrize("page", cases, indirect=True)


class Page:
    def __init__(self, command, heading, way, **values):
        self.command = command
        self.way = way
        self.values = values
        self.left = [SECTIONS[heading][number] for number in way]

    def next(self, exits=0, **values):
        self.values |= values
        words = [Template(word).substitute(self.values) for word in shlex.split(self.left.pop(0))]
        if words[0] == "window-pipeline":
            return self.command(*words[1:], exits=exits)
        return subprocess.run(words, check=True)


@pytest.fixture
def page(request, site, monkeypatch, tmp_path):
    (tmp_path / "saved").mkdir()
    ids = {"WINDOW": WINDOW, "DELIVERY": f"{WINDOW}-1", "PROFILE": "payroll"}
    folders = {"FOLDER": tmp_path / "saved", "BACKUP": tmp_path / "backup", "INBOX": site.inbox}
    page = Page(Commands(site, monkeypatch), *request.param, **ids, **folders)
    yield page
    assert page.left == []


def close_with(site, text=None, name="a.csv"):
    site.tick(MORNING)
    site.drop(name, text or payments(2))
    site.tick(CUT_OFF)


def assert_settled(page, site, paid):
    page.command("status")
    page.command("audit")
    assert site.paid() == paid


def break_the_bank(site):
    site.set_action("send-to-bank", retry={"maxAttempts": 1})
    site.write("data/bank", "a file in place of the folder")


def test_every_command_of_the_page_is_run():
    every = {(name, n) for name, commands in SECTIONS.items() for n in range(len(commands))}
    assert (every, all(SECTIONS.values())) == (CLAIMED, True)


@follows("A delivery is IN_DOUBT", (0, 1), (0, 2))
def test_in_doubt(page, site, monkeypatch):
    publish = LocalChannel.publish

    def publish_and_die(*arguments):
        publish(*arguments)
        site.files()[0].unlink()
        raise Crash

    with monkeypatch.context() as patch, suppress(Crash):
        patch.setattr(LocalChannel, "publish", publish_and_die)
        close_with(site)
    restart(site)
    site.tick(CUT_OFF)
    assert re.search(r"20\.00(.|\n)*ACH_20260302_1.ach.*IN_DOUBT", page.next(exits=1))
    page.next()
    assert_settled(page, site, BOTH if 2 in page.way else [])


@follows("A step failed", (0, 1))
def test_a_failed_step(page, site):
    break_the_bank(site)
    close_with(site)
    assert "ERROR" in page.next(exits=1)
    site.bank.unlink()
    page.next()
    assert_settled(page, site, BOTH)


@follows("A step failed", (2,))
def test_a_fault_in_the_profile(page, site):
    site.set_action("send-to-bank", executionOrder=3)
    wrong = {"expectedCountSource": {"type": "FIXED", "fixedCount": 9}, "onMismatch": "FAIL_WINDOW"}
    site.add_action("count", "ON_CLOSING", "VALIDATE_COMPLETENESS", 2, wrong)
    close_with(site)
    site.set_action("count", {"expectedCountSource": {"type": "FIXED", "fixedCount": 2}})
    page.command("reprocess", WINDOW, exits=1)
    page.next()
    assert_settled(page, site, BOTH)


@follows("The destination is down at cut-off", (0, 1))
def test_sending_by_hand(page, site):
    break_the_bank(site)
    close_with(site)
    assert "IN_DOUBT" in page.next()
    site.bank.unlink()
    shutil.copytree(page.values["FOLDER"], site.bank)
    page.next()
    assert_settled(page, site, BOTH)


@follows("A completeness check blocks the close", (0,), (1,))
def test_a_blocked_close(page, site):
    add_check(site, {"type": "FIXED", "fixedCount": 3})
    close_with(site)
    assert (site.window()["state"], site.paid()) == ("CLOSING", [])
    if page.way == (0,):
        site.drop("b.csv", payments(1, 3))
    page.next(FILE="b.csv", ACTION="complete")
    assert_settled(page, site, BOTH + ["P3"] * (page.way == (0,)))


@follows("A file was refused", (0, 1), (0, 2))
def test_a_refused_file(page, site):
    site.drop("good.csv", payments(1))
    close_with(site, "no,such,columns\n1,2,3\n")
    assert "a.csv was refused" in page.next(exits=1)
    if 1 in page.way:
        site.drop("a.csv", payments(1, 2))
    page.next(FILE="a.csv")
    assert_settled(page, site, BOTH if 1 in page.way else ["P1"])


@follows("A record was rejected or withheld", (0, 1))
def test_a_withheld_record(page, site):
    close_with(site, payments(1) + f"P2,Payee,011000015,100002,{10**9}.00,2026-03-03\n")
    assert "a.csv:3: amount" in page.next()
    site.drop("b.csv", payments(1, 2))
    page.next()
    assert_settled(page, site, BOTH)


@follows("A duplicate conflicts with its original", (0, 1, 2))
def test_a_conflict(page, site):
    close_with(site, payments(1) + "P1,Payee 1,011000015,100001,77.00,2026-03-03\n")
    assert re.search(r"(?s)amount=10.00.*with other values.*amount=77.00", page.next(ID="P1"))
    page.next(LINE=3)
    page.next()
    assert_settled(page, site, ["P1", "P1"])


@follows("A dated file came too late", (0, 1))
def test_a_late_file(page, site):
    site.set_integration("inbox", filePattern="payments-{year}{month}{day}.csv")
    site.tick(MORNING)
    site.tick(CUT_OFF)
    site.drop("payments-20260302.csv", payments(2))
    assert f"came too late for {WINDOW}" in page.next()
    page.next()
    site.tick("2026-03-03T17:00-05:00")
    assert_settled(page, site, BOTH)


@follows("A file waits for approval", (0, 1, 2), (0, 1, 3))
def test_approval(page, site):
    site.set_action("send-to-bank", {"approval": "ALWAYS"})
    close_with(site)
    page.next(SHA256=re.search(r"SHA-256: (\w+)", page.next())[1])
    assert site.paid() == []
    page.next()
    assert_settled(page, site, BOTH if 2 in page.way else [])


@follows("The bank may refuse a file's payments", (0,))
def test_bank_may_refuse(page, site):
    set_past_date(site, "WARN")
    close_with(site, payments(2).replace("2026", "2025"))
    (item,) = site.attention("BANK_MAY_REFUSE")
    page.next(ITEM=item["id"])
    assert site.kinds() == []
    assert_settled(page, site, BOTH)


@follows("The receiver lost a delivered file", (0,))
def test_a_lost_file(page, site):
    close_with(site)
    site.files()[0].unlink()
    page.next()
    assert_settled(page, site, BOTH)


@follows("A window must go early", (0,))
def test_an_early_close(page, site):
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    page.command.now = "2026-03-02T11:00-05:00"
    page.next()
    assert_settled(page, site, BOTH)


@follows("The state is lost", (0, 1, 2, 3, 4), (0, 1, 2, 3, 5))
def test_a_restore(page, site):
    site.tick(MORNING)
    page.command("backup", str(page.values["BACKUP"]))
    site.drop("a.csv", payments(2), modified="2026-03-02T08:40-05:00")
    site.tick(CUT_OFF if 4 in page.way else "2026-03-02T09:00-05:00")
    shutil.rmtree(site.root / ".state")
    assert "put it back in the inbox: data/processed/a.csv" in page.next()
    page.next(PROCESSED="data/processed", FILE="a.csv")
    assert "IN_DOUBT" in page.next(exits=1)
    page.next()
    page.next()
    assert_settled(page, site, BOTH)


@follows("A return is unmatched", (0, 1, 2))
def test_an_unmatched_return(page, site):
    read_answers(site)
    close_with(site)
    answer(site, returned(sent_entries(site)[1], cents=5))
    reference = re.search(r"of (\d+) is UNMATCHED: its amount", page.next(WINDOW=ANSWERS))[1]
    found = page.next(RETURNS_PROFILE="answers", REFERENCE=reference)
    assert f"trace {reference}" in page.next(ID=re.search(r"individualId=(\w+)", found)[1])


@follows("The bank rejected a file", (0, 1, 2), (0, 1, 3), (0, 1, 4))
def test_a_rejected_file(page, site):
    close_with(site)
    if 4 not in page.way:
        site.files()[0].unlink()
    page.next()
    assert "a wrong origin number" in page.next(exits=1)
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"]["nacha"]["immediateOrigin"] = "5550001110"
    page.next()
    assert_settled(page, site, [] if 3 in page.way else BOTH)
    assert any("5550001110" in file.read_text() for file in site.files()) == (2 in page.way)


@follows("Stop a payment", (0, 1))
def test_stopping_a_payment(page, site):
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    page.command.now = "2026-03-02T12:00-05:00"
    page.next(ID="P1")
    assert "CANCELLED" in page.next()
    site.tick(CUT_OFF)
    assert_settled(page, site, ["P2"])


@follows("Reverse one", (0, 1, 2))
def test_reversing_a_payment(page, site):
    close_with(site)
    assert (
        "too late"
        in page.command("cancel", "payroll", "paymentId=P1", "--reason", "x", exits=1).lower()
    )
    page.next(ID="P1")
    page.next()
    assert "rev-1 is DELIVERED" in page.next()
    assert_settled(page, site, [*BOTH, "P1"])
    assert sent_entries(site)[-1].startswith("627")


@follows("Payments are on no statement", (0, 1, 2, 3))
def test_payments_that_no_statement_has(page, site):
    bank = Bank(site, "bai2")
    close_with(site)
    bank.sends(bai2(("-9.50", "P1")))
    page.command.now = "2026-03-06T07:00-05:00"
    site.tick(page.command.now)
    assert bank.kinds() == ["NOT_SETTLED", "UNMATCHED_ANSWER"]
    line = re.search(r"paymentId=P1 .* (\d+)\s*\n", page.next())[1]
    page.next(ENTRY=re.search(r"ent-\w+", page.next())[0], LINE=line)
    assert bank.books() == {"settled": "P1", "outstanding": "P2"}
    page.next()
    assert (bank.books(), bank.kinds()) == ({"settled": "P1 P2"}, [])


@follows("The audit fails", (0, 1, 2))
def test_a_damaged_file(page, site):
    close_with(site)
    page.command("backup", str(page.values["BACKUP"]))
    next(site.root.glob(".state/segments/*/*.events.arrows.zst")).write_text("damaged")
    page.next(KEY=re.search(r"segments/(\S+) has changed", page.next(exits=1))[1])
    assert "Findings: 0" in page.next()


@follows("The audit fails", (0, 3))
def test_an_edited_ledger(page, site):
    close_with(site)
    page.command("backup", str(page.values["BACKUP"]))
    with closing(sqlite3.connect(site.root / ".state/ledger.sqlite")) as db, db:
        db.execute("UPDATE deliveries SET records = 1")
    assert "ALTERED" in page.next(exits=1)
    page.next()
    assert_settled(page, site, BOTH)


@follows("A feed's run failed", (0, 1), (0, 2))
def test_a_failed_feed(page, site):
    lake = Lake(site)
    copy = "load { type = COPY, inputId = src, outputId = tgt }"
    lake.define(csv("src", 'schema = "id int"') + csv("tgt"), copy)
    lake.put("src/a.csv", "id\nseven\n")
    assert lake.run() == {"load": "FAILED"}
    assert "a.csv" in page.next(exits=1, WINDOW=lake.last, PROFILE="lake")
    lake.put("src/a.csv", "id\n7\n")
    page.next()
    assert_settled(page, site, [])
    assert lake.rows("tgt", "id") == ["7"]
