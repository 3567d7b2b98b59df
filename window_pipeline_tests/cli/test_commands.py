import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import achkit
import pytest

from window_pipeline_tests.harness import CUT_OFF, MORNING, SAMPLE, WINDOW, entries, payments

SAMPLE_FILE = SAMPLE / "data" / "inbox" / "payments-1.csv"


def snapshot(site):
    return {
        path: path.read_bytes() for path in site.files(site.root) if "dagster" not in path.parts
    }


def test_the_sample_gives_what_its_readme_says_and_repeating_changes_nothing(site):
    shutil.copy(SAMPLE_FILE, site.inbox)
    for now in (MORNING, CUT_OFF):
        assert site.spawn("tick", "--now", now).returncode == 0
        before = snapshot(site)
        assert site.cli("tick", "--now", now).stdout == "Nothing is due.\n"
        assert snapshot(site) == before
    (window,) = json.loads(site.cli("status", "--json").stdout)["windows"]
    assert (window["id"], window["state"]) == (WINDOW, "CLOSED")
    assert window["counts"] == {"received": 7, "accepted": 4, "rejected": 2, "duplicates": 1}
    (file,) = site.files()
    text = file.read_text()
    assert (file.name, len(entries(file)), text.count("\n5")) == ("ACH_20260302_1.ach", 4, 2)
    assert achkit.validate(text)["ok"]
    assert "000000655064 " in text
    details = site.cli("status", WINDOW).stdout
    assert "payments-1.csv:5: routingNumber" in details and "payments-1.csv:8: amount" in details


def test_a_sensitive_field_reaches_no_output_log_or_ledger(site):
    site.drop(
        "a.csv", payments(1).replace(",100001,", ",73519046,") + "P2,X,011000015,735190?46,1,\n"
    )
    said = [
        site.spawn(*words) for words in (("run", "payroll", "--now", MORNING), ("status", WINDOW))
    ]
    assert "735190" in site.files()[0].read_text()
    assert all("735190" not in answer.stdout + answer.stderr for answer in said)
    kept = [path for path in site.files(site.root / ".state") if "segments" not in path.parts]
    assert [path for path in kept if b"735190" in path.read_bytes()] == []


def test_scenario_j_two_closes_together_and_a_backfill_send_one_file(site):
    site.drop("a.csv", payments(50))
    site.tick(MORNING)
    words = ("run", "payroll", "--window", WINDOW, "--now", CUT_OFF)
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: site.spawn(*words), range(2)))
    assert [answer.returncode for answer in answers] == [0, 0]
    (file,) = site.files()
    assert len(entries(file)) == 50
    file.unlink()
    assert site.cli(*words).returncode == 0
    assert site.files() == []


def test_init_then_run_writes_a_bank_file_on_a_holiday(site):
    assert site.cli("init", "new").returncode == 0
    answer = site.cli("--project", "new", "run", "payroll", "--now", "2026-11-26T03:00:00-05:00")
    (file,) = site.files(site.root / "new/data/bank")
    assert (answer.returncode, str(file) in answer.stdout) == (0, True)
    assert file.read_text().splitlines()[1][69:75] == "261127"
    assert site.cli("init", "new").returncode == 2


@pytest.mark.parametrize("has_state", [False, True])
def test_a_dry_run_shows_the_exact_file_and_changes_nothing(site, has_state):
    if has_state:
        site.drop("a.csv", payments(1))
        site.tick(MORNING)
    site.drop("b.csv", payments(3))
    words, before = ("run", "payroll", "--now", CUT_OFF), snapshot(site)
    shown = site.cli(*words, "--dry-run")
    assert (shown.returncode, snapshot(site)) == (0, before)
    assert (site.root / ".state").exists() == has_state
    site.cli(*words)
    assert site.files()[0].read_text() in shown.stdout


def test_parse_prints_records_and_rejects_and_stores_nothing(site):
    answer = site.cli("parse", "payments", SAMPLE_FILE)
    records = [json.loads(line) for line in answer.stdout.splitlines()]
    assert (answer.returncode, len(records)) == (0, 5)
    assert (records[0]["amount"], records[0]["effectiveDate"]) == ("1250.00", "2026-03-03")
    assert [line.split(":")[1] for line in answer.stderr.splitlines()] == ["5", "8"]
    refused = site.cli("parse", "payments", site.drop("a.csv", "wrong,columns\n1,2\n"))
    assert (refused.returncode, refused.stdout) == (1, "")
    assert not (site.root / ".state").exists()


def test_a_terminal_that_knows_only_ascii_is_no_error(site):
    site.drop("zoë.csv", payments(1))
    site.tick(MORNING)
    answer = site.spawn("status", WINDOW, PYTHONIOENCODING="ascii")
    assert (answer.returncode, "zo\\xeb.csv" in answer.stdout) == (0, True)


def test_calendar(site):
    answer = site.cli("calendar", "payroll", "--from", "2026-03-06", "--count", "2", "--json")
    assert json.loads(answer.stdout)[1] == {
        "id": "payroll_20260309T120000Z",
        "opensAt": "2026-03-09T12:00:00Z",
        "closesAt": "2026-03-09T21:00:00Z",
    }
    assert "Fri 2026-03-06 08:00" in site.cli("calendar", "payroll", "--from", "2026-03-06").stdout


def test_an_operator_takes_a_failed_window_to_its_end(site):
    site.add_marker_chain("ON_MANUAL_TRIGGER")
    site.set_action("send-to-bank", retry={"maxAttempts": 1})
    site.bank.write_text("blocked")
    site.drop("a.csv", payments(1) + payments(1).partition("\n")[2])
    site.tick(MORNING)
    steps = [
        (0, "trigger", WINDOW),
        (0, "release", WINDOW, "--line", "3"),
        (1, "close", WINDOW),
        (2, "close", WINDOW),
        (1, "reprocess", WINDOW),
        (0, "export", f"{WINDOW}-2"),
        (0, "resolve", f"{WINDOW}-2", "--delivered"),
    ]
    for code, *words in steps:
        answer = site.cli(*words, "--now", MORNING, "--reason", "why")
        assert answer.returncode == code, (words, answer.stderr)
        if code == 1:
            assert site.cli("status").returncode == 1
    assert len(entries(site.root / "ACH_20260302_1.ach")) == 2
    done = [(entry["operation"], entry["reason"]) for entry in site.window()["operations"]]
    assert done == [(words[1], "why") for words in steps if words[0] != 2]
    assert site.cli("status").returncode == 0


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["run", "payrol"], "Did you mean 'payroll'?"),
        (["tick", "--now", "2999-01-01T00:00Z"], "in the future"),
        (["tick", "--now", "2026-03-02T17:00"], "offset"),
        (["run", "payroll", "--window", "payroll_20260301T130000Z"], "no window"),
        (["resolve", "nope", "--delivered"], "no delivery"),
        (["validate", "--project", "data"], "not a project"),
    ],
)
def test_bad_usage_exits_2_without_a_traceback(site, words, complaint):
    answer = site.cli(*words)
    assert (answer.returncode, complaint in answer.stderr) == (2, True)
    assert "Traceback" not in answer.stderr


def test_validate_connect_says_what_to_fix(site):
    assert site.cli("validate", "--connect").returncode == 0
    site.inbox.rmdir()
    answer = site.cli("validate", "--connect")
    assert (answer.returncode, "inbox: failed" in answer.stderr, "bank: ok" in answer.stdout) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize("command", ["validate", "status", "tick --now " + MORNING])
def test_light_commands_load_no_dagster(site, command):
    site.tick(MORNING)
    words = [sys.executable, "-X", "importtime", "-m", "window_pipeline", *command.split()]
    answer = subprocess.run(words, cwd=site.root, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in answer.stderr.splitlines()}
    assert "pydantic" in loaded and not loaded & {"dagster", "duckdb", "alembic"}
