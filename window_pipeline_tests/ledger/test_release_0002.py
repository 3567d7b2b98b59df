"""A project that the release with ledger revision 0002 ran for a week. Never make it anew.

| Window    | State   | Payments | Besides                                              |
| Monday    | CLOSED  | P1 to P3 | A reject, and a threshold and a duplicate firing     |
| Tuesday   | ERROR   | P4, P5   | Its file is IN_DOUBT. The backup is from that midday |
| Wednesday | CLOSING | P6, P7   | Its file waits for approval                          |
| Thursday  | ERROR   | P8       | Delivered, but NOTIFY reached only one of two hooks  |
| Friday    | OPEN    | P9       |                                                      |

The feed `lake` took one file on Monday and one on Tuesday, into two Delta tables.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from window_pipeline_tests import eager_upkeep
from window_pipeline_tests.actions.data.lake import Lake
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import at, entries, payments
from window_pipeline_tests.ledger.test_released_state import as_much_as, unpack_state
from window_pipeline_tests.runtime.register.support import register_paths
from window_pipeline_tests.servers.http import HttpServer

RELEASED = Path(__file__).with_name("release_0002")
MONDAY, TUESDAY, WEDNESDAY, THURSDAY, FRIDAY = (
    f"payroll_2026030{day}T130000Z" for day in range(2, 7)
)
NOW, FRIDAY_CLOSE = "2026-03-06T12:30-05:00", "2026-03-06T17:00-05:00"
# The feed's watermark includes each file's time, which git does not keep.
ARRIVED = {"1.csv": "2026-03-02T05:59-05:00", "2.csv": "2026-03-03T05:59-05:00"}


@pytest.fixture
def site(site):
    shutil.copytree(RELEASED / "project", site.root, dirs_exist_ok=True)
    unpack_state(RELEASED / "state", site.root / ".state")
    for name, moment in ARRIVED.items():
        os.utime(site.root / "data" / "arrivals" / name, (at(moment).timestamp(),) * 2)
    return site


@pytest.fixture
def hooks(monkeypatch):
    with HttpServer() as server:
        monkeypatch.setenv("OPS_HOOK", f"{server.url}/ops")
        monkeypatch.setenv("TREASURY_HOOK", f"{server.url}/treasury")
        yield server


@pytest.fixture
def command(site, hooks, monkeypatch):
    return Commands(site, monkeypatch, NOW)


def told(hooks):
    return [(request.path, request.json["text"]) for request in hooks.requests]


def told_as_sent(window_id):
    return [("/ops", f"{window_id} is sent"), ("/treasury", f"{window_id} is sent")]


def released_file(window_id):
    (file,) = (RELEASED / "state" / "segments" / window_id).glob("*.out")
    return file.read_bytes()


def test_status_and_audit_say_what_the_release_said(command):
    expected = json.loads((RELEASED / "status.json").read_text())
    assert as_much_as(command.json("status", exits=1), expected) == expected
    finding, summary = command("audit", exits=1).splitlines()
    assert finding.startswith(f"{TUESDAY}: PENDING")
    assert summary == "Windows: 7, and 0 pruned. Stored files: 15. Records: 11. Findings: 1."


def test_nothing_that_was_done_is_done_again(site, command, hooks):
    assert site.tick(NOW) == []
    assert (site.paid(), told(hooks)) == (["P1", "P2", "P3", "P8"], [])


@pytest.mark.parametrize("answer", ["--delivered", "--resend"])
def test_the_file_in_doubt_is_resolved(site, command, hooks, answer):
    command("resolve", f"{TUESDAY}-1", answer, "--reason", "asked the bank")
    sent = [file.read_bytes() for file in site.bank.glob("ACH_20260303_*")]
    assert sent == ([released_file(TUESDAY)] if answer == "--resend" else [])
    assert (site.window(TUESDAY)["state"], told(hooks)) == ("CLOSED", told_as_sent(TUESDAY))


def test_approval_sends_the_bytes_that_the_release_made(site, command, hooks):
    command("approve", f"{WEDNESDAY}-1")
    assert (site.bank / "ACH_20260304_1.ach").read_bytes() == released_file(WEDNESDAY)
    assert (site.window(WEDNESDAY)["state"], told(hooks)) == ("CLOSED", told_as_sent(WEDNESDAY))


def test_the_failed_step_tells_only_the_hook_that_it_missed(site, command, hooks):
    command("reprocess", THURSDAY)
    assert told(hooks) == [("/treasury", f"{THURSDAY} is sent")]
    assert (site.window(THURSDAY)["state"], site.paid()) == ("CLOSED", ["P1", "P2", "P3", "P8"])


def test_the_open_window_knows_every_earlier_payment_and_the_week_ends_clean(site, command, hooks):
    site.drop("more.csv", payments(11), modified=NOW)
    site.tick("2026-03-06T16:00-05:00")
    site.tick(FRIDAY_CLOSE)
    assert (site.window(FRIDAY)["state"], site.counts(FRIDAY)) == ("CLOSED", (12, 3, 0, 9))
    # The four earlier files used the trace numbers 1 to 8.
    sent = entries(site.bank / "ACH_20260306_1.ach")
    assert [int(entry[-7:]) for entry in sent] == [9, 10, 11]
    assert {"3 events", f"{FRIDAY} has duplicates"} <= {text for _, text in told(hooks)}

    command.now = FRIDAY_CLOSE
    command("resolve", f"{TUESDAY}-1", "--resend", "--reason", "asked the bank")
    command("approve", f"{WEDNESDAY}-1")
    command("reprocess", THURSDAY)
    assert site.paid() == [f"P{number}" for number in range(1, 12)]
    assert {window["state"] for window in command.json("status")["windows"]} == {"CLOSED"}
    assert "Findings: 0" in command("audit")


def test_it_gets_a_register_by_itself(site, command, monkeypatch):
    eager_upkeep.install(monkeypatch)
    site.tick("2026-03-06T16:00-05:00")
    assert register_paths(site)
    site.drop("more.csv", payments(10), modified=NOW)
    site.tick(FRIDAY_CLOSE)
    assert site.counts(FRIDAY) == (11, 2, 0, 9)
    assert f"{MONDAY}: ACCEPTED" in command("trace", "payroll", "paymentId=P1")
    assert "ALTERED" not in command("audit", exits=1)


def test_the_backup_restores_and_its_open_window_waits_for_a_person(site, command, tmp_path):
    shutil.rmtree(site.root / ".state")
    (site.bank / "ACH_20260305_1.ach").unlink()
    unpack_state(RELEASED / "backup", tmp_path / "backup")
    command.now = "2026-03-03T18:00-05:00"
    command("restore", str(tmp_path / "backup"), "--reason", "a dead disk")
    assert (site.window(MONDAY)["state"], site.counts(MONDAY)) == ("CLOSED", (5, 3, 1, 1))
    site.tick(command.now)
    assert [delivery["state"] for delivery in site.window(TUESDAY)["deliveries"]] == ["IN_DOUBT"]
    command("resolve", TUESDAY, "--resend", "--reason", "asked the bank")
    assert site.paid() == ["P1", "P2", "P3", "P4", "P5"]
    assert "Findings: 0" in command("audit")


def test_the_tables_read_and_take_the_next_file_once(site):
    lake = Lake(site)

    def homes():
        rows = lake.rows("homes", "id", "city", "dl_ts_delimited")
        return [(id_, city, "now" if end.year == 9999 else "past") for id_, city, end in rows]

    visits = [(1, "Bern"), (1, "Oslo"), (2, "Rome"), (2, "Rome")]
    history = [(1, "Bern", "now"), (1, "Oslo", "past")]
    assert lake.run(now=NOW) == {"load": "SKIPPED", "follow": "SKIPPED"}
    assert lake.rows("visits", "id", "city") == visits
    assert homes() == [*history, (2, "Rome", "now")]
    lake.put("arrivals/3.csv", "id,city\n1,Bern\n2,Sofia\n")
    for now, status in (("2026-03-06T13:00-05:00", "SUCCESS"), (FRIDAY_CLOSE, "SKIPPED")):
        assert lake.run(now=now) == {"load": status, "follow": status}
        assert lake.rows("visits", "id", "city") == sorted([*visits, (1, "Bern"), (2, "Sofia")])
        assert homes() == [*history, (2, "Rome", "past"), (2, "Sofia", "now")]
