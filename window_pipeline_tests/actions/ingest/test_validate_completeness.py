import sqlite3
from contextlib import closing

import pytest

from window_pipeline.errors import UsageError
from window_pipeline.operations import windows
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, payments


def add_check(site, source, **config):
    site.set_action("send-to-bank", executionOrder=3)
    config = {"expectedCountSource": source, **config}
    site.add_action(
        "complete", "ON_CLOSING", "VALIDATE_COMPLETENESS", 2, config, retry={"maxAttempts": 1}
    )


def close_with(site, *contents):
    for number, content in enumerate(contents):
        site.drop(f"{number}.csv", content)
    site.tick(MORNING)
    site.tick_on_dagster(CUT_OFF)
    return site.window()["state"]


@pytest.mark.parametrize(
    ("expected", "tolerance", "state"),
    [
        (99, {}, "CLOSED"),
        (100, {}, "CLOSING"),
        (97, {"absoluteTolerance": 2}, "CLOSED"),
        (110, {"absoluteTolerance": 2, "percentTolerance": 10}, "CLOSED"),
        (111, {"absoluteTolerance": 2, "percentTolerance": 10}, "CLOSING"),
    ],
)
def test_either_tolerance_admits(site, expected, tolerance, state):
    add_check(site, {"type": "FIXED", "fixedCount": expected}, tolerance=tolerance)
    assert close_with(site, payments(99)) == state


def test_rejects_and_duplicates_count_as_received_but_a_repeated_file_does_not(site):
    add_check(site, {"type": "FIXED", "fixedCount": 4})
    first = payments(2) + "P3,Bad,011000015,1,n/a,2026-03-03\n"
    assert close_with(site, first, first, payments(1)) == "CLOSED"


@pytest.mark.parametrize(
    ("policy", "state", "files", "alarmed"),
    [
        ("BLOCK_AND_NOTIFY", "CLOSING", 0, 1),
        ("FAIL_WINDOW", "ERROR", 0, 1),
        ("WARN_AND_CONTINUE", "CLOSED", 1, 0),
    ],
)
def test_policies(site, policy, state, files, alarmed):
    alarms = site.add_marker_chain("ON_ERROR")
    add_check(site, {"type": "FIXED", "fixedCount": 2}, onMismatch=policy)
    assert close_with(site, payments(1)) == state
    assert (len(site.files()), len(site.files(alarms))) == (files, alarmed)
    assert "Expected 2 records, received 1" in str(site.results("complete"))


def test_a_person_can_override_a_check_with_a_reason(site):
    add_check(site, {"type": "FIXED", "fixedCount": 2})
    close_with(site, payments(1))
    with pytest.raises(UsageError, match="reason"):
        site.operate(reprocess, WINDOW, override=["complete"], reason=None)
    with pytest.raises(UsageError, match="not a check"):
        site.operate(reprocess, WINDOW, override=["send-to-bank"])
    site.operate(reprocess, WINDOW, override=["complete"])
    assert site.paid() == ["P1"]
    assert [result["status"] for result in site.results("complete")] == ["FAILED", "SKIPPED"]


@pytest.mark.parametrize(
    ("trailer", "complaint"),
    [
        ("T,2,20.00\n", None),
        ("T,3,30.00\n", "Expected 3"),
        ("T,2,20.01\n", "total 20.01"),
        ("", "no control record"),
    ],
)
def test_control_record(site, trailer, complaint):
    with site.editing("specs/payments.yaml") as spec:
        spec["controlRecord"] = {
            "trailerPattern": "T,.*",
            "count": {"columnIndex": 1},
            "total": {"field": "amount", "columnIndex": 2},
            "required": False,
            "onMismatch": "ACCEPT",
        }
    add_check(site, {"type": "CONTROL_RECORD", "integrationId": "inbox"})
    assert close_with(site, payments(2) + trailer) == ("CLOSING" if complaint else "CLOSED")
    assert complaint is None or complaint in site.results("complete")[0]["error"]


@pytest.mark.parametrize(
    ("query", "state"),
    [
        (
            "SELECT n FROM expected WHERE win = :windowId AND day=:closingDay AND client=:clientId",
            "CLOSED",
        ),
        ("SELECT n FROM expected WHERE win = '{{windowId}}'", "CLOSED"),
        ("SELECT n + 1 FROM expected", "CLOSING"),
        ("SELECT n FROM expected WHERE 0", "ERROR"),
        ("DELETE FROM expected RETURNING n", "CLOSED"),
        (
            "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r) SELECT max(n) FROM r",
            "ERROR",
        ),
    ],
)
def test_database_query_binds_the_windows_values_and_changes_nothing(site, query, state):
    client = "o'brien'; DROP TABLE expected; --"
    with closing(sqlite3.connect(site.root / "hr.db", isolation_level=None)) as db:
        db.execute("CREATE TABLE expected (win, day, client, n)")
        db.execute("INSERT INTO expected VALUES (?, '2026-03-02', ?, 2)", (WINDOW, client))
        with site.editing("profiles/payroll.yaml") as profile:
            profile["clientId"] = client
        site.set_integration("hr", type="DATABASE", url="sqlite:///hr.db", queryTimeoutMs=500)
        add_check(site, {"type": "DATABASE_QUERY", "integrationId": "hr", "query": query})
        assert close_with(site, payments(2)) == state
        assert db.execute("SELECT count(*) FROM expected").fetchone() == (1,)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ({"type": "FIXED"}, "needs 'fixedCount'"),
        ({"type": "CONTROL_RECORD"}, "has a control record"),
        ({"type": "DATABASE_QUERY", "integrationId": "bank", "query": "SELECT 1"}, "DATABASE"),
        (
            {"type": "DATABASE_QUERY", "integrationId": "hr", "query": "SELECT :window_id"},
            "'windowId'?",
        ),
    ],
)
def test_validate_refuses(site, source, complaint):
    site.set_integration("hr", type="DATABASE", url="sqlite:///hr.db")
    add_check(site, source)
    (problem,) = site.problems()
    assert complaint in problem


def test_no_other_chain_sends_what_a_check_holds_back(site):
    add_check(site, {"type": "FIXED", "fixedCount": 2})
    site.add_action(
        "early",
        "ON_MANUAL_TRIGGER",
        "EVENTS_TO_FILE",
        1,
        {"specId": "payments", "integrationId": "bank"},
    )
    close_with(site, payments(1))
    site.operate(windows.trigger, WINDOW)
    assert (site.files(), "held up" in site.results("early")[0]["error"]) == ([], True)
