import csv
import os
from datetime import UTC, datetime, timedelta

import pytest

from window_pipeline.actions.ingest import file_poller
from window_pipeline.channels.files.local import LocalChannel
from window_pipeline.errors import TransientError
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import CUT_OFF, HEADER, MORNING, WINDOW, Crash, payments

LATER = "2026-03-02T09:00:00-05:00"


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.is_file())


@pytest.mark.parametrize(
    ("how", "folder"),
    [("ARCHIVE", "processed"), ("QUARANTINE", "quarantine"), ("MOVE", "moved"), ("DELETE", None)],
)
@pytest.mark.parametrize(
    ("key", "content"), [("onSuccess", payments(1)), ("onFailure", "a,b\n1,2\n")]
)
def test_post_processing(site, how, folder, key, content):
    site.set_integration("inbox", moveDirectory="data/moved")
    site.set_action("collect", {key: how, "rejectReport": False})
    site.drop("a.csv", content)
    site.tick_on_dagster(MORNING)
    assert site.files(site.root / "data") == (
        [site.root / "data" / folder / "a.csv"] if folder else []
    )


def test_an_archived_file_is_never_overwritten(site):
    site.drop("pay.csv", payments(1))
    site.tick(MORNING)
    site.drop("pay.csv", payments(1, first=2))
    site.tick(LATER)
    assert names(site.root / "data" / "processed") == ["pay.csv", "pay_2.csv"]
    assert site.counts() == (2, 2, 0, 0)


def test_a_refused_file_fails_the_step_after_the_others_are_taken(site):
    alarms = site.add_marker_chain("ON_ERROR")
    site.drop("a.csv", "wrong,columns\n1,2\n")
    site.drop("b.csv", payments(3))
    site.tick(MORNING)
    (result,) = site.results("collect")
    assert (result["status"], result["recordsProcessed"]) == ("FAILED", 3)
    assert "a.csv was refused" in result["error"]
    assert "a.csv was refused" in site.window()["notices"][0]
    assert (site.window()["state"], site.counts()) == ("OPEN", (3, 3, 0, 0))
    assert len(site.files(alarms)) == 1


def test_parallelism_changes_no_result(site):
    site.set_action("collect", {"parallelism": 4})
    for number in range(8):
        site.drop(f"{number}.csv", payments(20, first=number * 10), modified=MORNING)
    site.tick_on_dagster(MORNING)
    site.tick(CUT_OFF)
    assert site.counts() == (160, 90, 0, 70)
    assert site.paid() == [f"P{n}" for n in range(90)]


def test_duplicates_are_found_across_groups(site, monkeypatch):
    monkeypatch.setattr(file_poller, "GROUP_FILES", 2)
    for number in range(5):
        site.drop(f"{number}.csv", payments(2, first=number))
    site.tick(MORNING)
    assert site.counts() == (10, 6, 0, 4)


def test_a_missing_inbox_is_an_error_and_not_an_empty_window(site):
    site.tick(MORNING)
    site.inbox.rmdir()
    site.tick(CUT_OFF)
    assert site.window()["state"] == "ERROR"
    assert "cannot list the inbox" in site.results("final-sweep")[0]["error"]


def test_only_matching_finished_files_are_taken(site):
    site.set_integration("inbox", filePattern="pay*")
    for name in ("PAY.CSV", "other.csv", "pay.csv.filepart", ".pay.csv", "~$pay.csv"):
        site.drop(name, payments(1))
    site.tick(MORNING)
    assert [file["name"] for file in site.window()["files"]] == ["PAY.CSV"]


def test_an_odd_file_name_is_stored_as_text(site):
    site.drop(os.fsdecode(b"caf\xe9\n'; --.csv"), payments(1))
    site.tick(MORNING)
    assert site.window()["files"][0]["name"] == "caf\\xe9\\n'; --.csv"


def test_scenario_l_one_poll_takes_the_new_file_among_those_taken_before(site, monkeypatch):
    def stuck(*_):
        raise TransientError("cannot be moved")

    for number in (1, 2, 3):
        site.drop(f"{number}.csv", payments(1, first=number))
    with monkeypatch.context() as patch:
        patch.setattr(LocalChannel, "put_away", stuck)
        site.tick(MORNING)
    site.drop("4.csv", payments(1, first=4), modified="2020-01-01T00:00Z")
    site.tick(LATER)
    assert site.counts() == (4, 4, 0, 0)
    assert site.results("collect")[-1]["recordsProcessed"] == 1
    assert len(names(site.root / "data" / "processed")) == 4


def test_scenario_o_a_file_is_left_alone_while_it_settles(site):
    site.set_integration("inbox", minAgeSeconds=600)
    half = site.drop("a.csv", payments(50))
    site.tick(MORNING)
    assert (site.counts(), half.exists()) == ((0, 0, 0, 0), True)
    site.drop("a.csv", payments(100), (datetime.now(UTC) - timedelta(seconds=601)).isoformat())
    site.tick(LATER)
    assert site.counts() == (100, 100, 0, 0)


def test_scenario_o_a_file_is_left_alone_until_its_marker_comes(site):
    site.set_integration("inbox", markerSuffix=".done", filePattern="*")
    half = site.drop("a.csv", payments(50))
    site.tick(MORNING)
    assert (site.counts(), half.exists()) == ((0, 0, 0, 0), True)
    site.drop("a.csv", payments(100))
    site.drop("a.csv.done", "")
    site.tick(LATER)
    assert (site.counts(), names(site.inbox)) == ((100, 100, 0, 0), [])


def test_the_final_sweep_waits_for_a_file_that_has_only_just_come(site):
    site.tick(MORNING)
    site.set_integration("inbox", minAgeSeconds=1)
    site.drop("a.csv", payments(1))
    site.tick(CUT_OFF)
    assert site.paid() == ["P1"]


def test_a_senders_replacement_is_not_removed_unread(site, monkeypatch):
    put_away = LocalChannel.put_away

    def replace_first(channel, *arguments):
        site.drop("a.csv", payments(1, first=2))
        return put_away(channel, *arguments)

    site.drop("a.csv", payments(1))
    with monkeypatch.context() as patch:
        patch.setattr(LocalChannel, "put_away", replace_first)
        site.tick(MORNING)
    site.tick(CUT_OFF)
    assert site.paid() == ["P1", "P2"]


def test_a_file_that_grows_after_it_was_read_is_reported_and_kept(site, monkeypatch):
    fetch = LocalChannel.fetch
    site.set_action("collect", {"onSuccess": "DELETE"})
    with site.drop("a.csv", payments(1)).open("a") as sender:

        def fetch_then_append(*arguments):
            fetch(*arguments)
            print(payments(1, first=2).removeprefix(HEADER), end="", file=sender, flush=True)

        monkeypatch.setattr(LocalChannel, "fetch", fetch_then_append)
        site.tick(MORNING)
    assert "still being written" in site.results("collect")[0]["error"]
    assert (site.root / "data/quarantine/a.csv").read_text() == payments(2)


def test_a_file_is_not_taken_twice_even_without_deduplication(site, monkeypatch):
    def crash(*_):
        raise Crash

    site.set_window(deduplication={"strategy": "NONE"})
    site.drop("a.csv", payments(1000))
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(LocalChannel, "put_away", crash)
        site.tick(MORNING)
    site.tick(CUT_OFF)
    assert site.counts() == (1000, 1000, 0, 0)


def test_with_a_dated_pattern_each_window_takes_its_own_and_status_lists_the_late(
    site, monkeypatch
):
    site.set_integration("inbox", filePattern="pay_{year}{month}{day}*.csv")
    for number, day in enumerate(("0227", "0302", "0303")):
        site.drop(f"pay_2026{day}.csv", payments(1, first=number))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert site.paid() == ["P1"]
    for name in ("0302_late", "0525", "1399"):
        site.drop(f"pay_2026{name}.csv", payments(1, first=9))
    assert Commands(site, monkeypatch).json("status")["lateFiles"] == [
        {"name": "pay_20260302_late.csv", "integrationId": "inbox", "windowId": WINDOW},
        {"name": "pay_20260525.csv", "integrationId": "inbox", "windowId": None},
        {"name": "pay_20261399.csv", "integrationId": "inbox", "windowId": None},
    ]


def test_a_backfill_takes_only_files_of_its_time_or_those_named(site):
    site.drop("early.csv", payments(1, first=1), "2026-02-26T12:00-05:00")
    site.drop("own.csv", payments(1, first=2), "2026-02-27T12:00-05:00")
    site.drop("named.csv", payments(1, first=3), "2026-02-28T12:00-05:00")
    site.drop("today.csv", payments(1, first=4))
    site.operate(reprocess, "payroll_20260227T130000Z", files=["named.csv"])
    assert site.paid() == ["P2", "P3"]
    (sweep,) = site.results("final-sweep", "payroll_20260227T130000Z")
    assert sweep["details"]["warning"].endswith(": early.csv, today.csv.")


def test_back_to_back_windows_strand_no_file(site):
    hourly = {"startCronExpression": "0 * * * *", "endCronExpression": "0 * * * *"}
    site.set_window(frequency=hourly | {"recurringInterval": "PT2H"})
    site.tick(MORNING)
    site.drop("waiting.csv", payments(1), "2026-03-02T07:00-05:00")
    site.drop("next.csv", payments(1, first=2), "2026-03-02T09:00:01-05:00")
    site.tick("2026-03-02T09:00:05-05:00")
    assert site.paid() == ["P1"]
    site.tick("2026-03-02T10:00:05-05:00")
    assert site.paid() == ["P1", "P2"]


def test_rejects_go_back_to_the_sender_in_a_report(site):
    bad = "P8,=cmd|' /C calc'!A0,011000016,73519046,1.00,2026-03-03\nP9,too,few\n"
    site.drop("a.csv", payments(1) + bad)
    site.drop("b.csv", payments(1, first=2))
    site.drop("c.csv", "wrong,columns\n1,2\n")
    site.tick_on_dagster(MORNING)
    processed = site.root / "data" / "processed"
    assert names(processed) == ["a.csv", "a.csv.rejects.csv", "b.csv"]
    first, second = csv.DictReader((processed / "a.csv.rejects.csv").read_text().splitlines())
    assert (first["line"], first["field"], first["reason"]) == (
        "3",
        "routingNumber",
        "has a wrong check digit",
    )
    assert (first["record.paymentId"], first["record.accountNumber"]) == ("P8", "****")
    assert (first["record.name"][:5], second["line"]) == ("'=CMD", "4")
    assert "refused" in (site.root / "data/quarantine/c.csv.rejects.csv").read_text()


def test_an_assumed_encoding_is_told(site):
    site.drop("a.csv", payments(3).replace("Payee", "Łukasz").encode("cp1250"))
    site.tick(MORNING)
    assert "a.csv: 3 accepted (3 with a warning" in "\n".join(site.log)
    assert "a.csv:2: was read as Windows-1252" in site.cli("status", WINDOW).stdout
