"""What is done together, or on several threads, ends as if it were done one by one."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from window_pipeline.actions.ingest import classify, parse, posted_events
from window_pipeline.channels.files import local
from window_pipeline.ledger.blobs import disk
from window_pipeline.ledger.segments import SEGMENTS
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records import segments
from window_pipeline.reports import status
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import CUT_OFF, HEADER, MORNING, WINDOW, Site, at, payments

OF_MIXED_HABITS = {
    "plain.csv": payments(3),
    "day-first.csv": HEADER
    + "A1,A,011000015,1,1.00,03/04/2026\nA2,A,011000015,1,1.00,25/04/2026\n",
    "month-first.csv": HEADER + "B1,B,011000015,1,1,03/04/2026\nB2,B,011000015,1,1,04/25/2026\n",
    "in-doubt.csv": HEADER + "C1,C,011000015,1,1.00,03/04/2026\n",
    "dollars.csv": HEADER + "D1,D,011000015,1,$5.00,2026-03-03\n",
    "euros.csv": HEADER + "E1,E,011000015,1,€6.00,2026-03-03\nE2,too few\n",
    "repeats.csv": payments(3, first=2) + "F1,F,011000016,1,1.00,2026-03-03\n",
    "no-records.csv": HEADER,
}


def test_small_files_that_are_typed_together_keep_their_own_habits(tmp_path, monkeypatch):
    def outcome(name):
        site = Site(tmp_path / name)
        for file, content in OF_MIXED_HABITS.items():
            site.drop(file, content, modified=MORNING)
        site.tick(MORNING)
        site.tick(CUT_OFF)
        reports = {path.name: path.read_text() for path in site.root.rglob("*.rejects.csv")}
        return site.window()["files"], reports, [path.read_text() for path in site.files()]

    together = outcome("together")
    monkeypatch.setattr(parse, "SMALL_BYTES", -1)
    assert together == outcome("apart")
    files, reports, _ = together
    assert [file["name"] for file in files if file["error"]] == ["in-doubt.csv"]
    assert sum(file["counts"]["accepted"] for file in files) == 9
    assert len(reports) == 3


def test_a_large_ingest_keeps_its_order_over_several_segments(site, monkeypatch):
    for module, name in (
        (classify, "SEGMENT_BYTES"),
        (classify, "BATCH_ROWS"),
        (disk, "LARGE_BYTES"),
    ):
        monkeypatch.setattr(module, name, 1)
    monkeypatch.setattr(segments, "BATCH_ROWS", 8)
    for number in range(6):
        site.drop(f"{number}.csv", payments(15, first=number * 10), modified=MORNING)
    site.tick(MORNING)
    site.drop("later.csv", payments(10, first=60))
    site.tick(CUT_OFF)
    with site.pipeline().ledger.read() as db:
        assert len(SEGMENTS.all(db, kind=SegmentKind.EVENTS)) == 7
    assert site.counts() == (100, 70, 0, 30)
    assert site.paid() == [f"P{number}" for number in range(70)]
    assert site.cli("audit").returncode == 0


def test_a_file_that_fails_its_check_is_not_published(site, monkeypatch):
    keep = disk.DiskBlobStore._keep

    def keep_damaged(self, source, blob):
        if blob.key.endswith(".out.zst"):
            source.write_bytes(b"?" + source.read_bytes()[1:])
        keep(self, source, blob)

    monkeypatch.setattr(disk.DiskBlobStore, "_keep", keep_damaged)
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert "has changed since it was stored" in site.results("send-to-bank")[0]["error"]
    assert site.files() == []


def test_every_claim_is_on_disk_before_any_file_is_read(site, monkeypatch):
    flushed, fetch = set(), local.LocalChannel.fetch
    unflushed = []

    def noting_fetch(channel, file, target):
        claims = site.inbox / ".claimed"
        unflushed.append({site.inbox, claims, *claims.iterdir()} - flushed)
        fetch(channel, file, target)

    monkeypatch.setattr(local, "sync", flushed.add)
    monkeypatch.setattr(local.LocalChannel, "fetch", noting_fetch)
    for number in range(3):
        site.drop(f"{number}.csv", payments(1, first=number))
    site.tick(MORNING)
    assert unflushed == [set()] * 3


def test_a_kept_connection_commits_each_transaction_and_forgets_a_failed_one(site):
    site.tick(MORNING)
    ledger = site.pipeline().ledger
    with ledger.kept_open():
        with ledger.write() as db:
            WINDOWS.set(db, WINDOW, accepted=1)
        with site.pipeline().ledger.read() as other:
            assert WINDOWS.get(other, WINDOW).accepted == 1
        with pytest.raises(ZeroDivisionError), ledger.write() as db:
            WINDOWS.set(db, WINDOW, accepted=2)
            raise ZeroDivisionError
        with ledger.read() as db:
            assert WINDOWS.get(db, WINDOW).accepted == 1
    assert not list(ledger.path.parent.glob("*-wal"))


def test_status_of_many_windows_is_that_of_each_alone(site):
    for day in (2, 3, 4):
        site.drop(f"{day}.csv", payments(day, first=day) + "broken\n")
        site.tick(f"2026-03-0{day}T08:20-05:00")
        site.tick(f"2026-03-0{day}T17:00-05:00")
    pipeline = site.pipeline()
    with pipeline.ledger.read() as db:
        alone = [status.describe(db, pipeline, window) for window in WINDOWS.all(db)]
    assert [len(window["deliveries"]) for window in alone] == [1, 1, 1]
    assert status.overview(pipeline) == alone


def posted_at_once(site, postings):
    """Each one's receipt or error, and the number of commits."""
    site.tick(MORNING)
    pipeline, commits = site.pipeline(), []
    desk = posted_events.PostingDesk(pipeline, pipeline.project.profile("payroll"), commits.append)
    with ThreadPoolExecutor(len(postings)) as pool, desk._turn:
        answers = []
        for one in postings:
            answers.append(pool.submit(desk.post, one, Clock(at(MORNING))))
            while len(desk._waiting) < len(answers):
                time.sleep(0.001)
    return [answer.exception() or answer.result() for answer in answers], len(commits)


def event(name, day="2026-03-03", amount="1.00"):
    fields = {"name": "Ada", "routingNumber": "011000015", "accountNumber": "123"}
    return {"paymentId": name, **fields, "amount": amount, "effectiveDate": day}


def test_requests_share_a_commit_and_each_gets_its_own_receipt(site):
    first = posted_events.Posting([event("A"), event("B", amount="x")], idempotency_key="k")
    second = posted_events.Posting([event("C", amount="y"), event("D"), event("A", amount="2")])
    reused = posted_events.Posting([event("E")], idempotency_key="k")
    (one, two, again, refused), commits = posted_at_once(site, [first, second, first, reused])
    assert commits == 1
    assert ([item["index"] for item in one["rejected"]], one["duplicates"]) == ([1], [])
    assert [item["index"] for item in two["rejected"]] == [0]
    assert two["duplicates"] == [{"index": 2, "conflict": True}]
    assert again == one
    assert "used for other events" in str(refused)
    assert site.counts() == (5, 2, 2, 1)


def test_a_refused_request_takes_no_other_with_it(site):
    doubtful = posted_events.Posting([event("B"), event("C", day="03/04/2026")])
    postings = [posted_events.Posting([event("A")]), doubtful, posted_events.Posting([event("D")])]
    (before, refused, after), _ = posted_at_once(site, postings)
    assert "No event was taken, because of the one at index 1" in str(refused)
    assert before["counts"]["accepted"] == after["counts"]["accepted"] == 1
    assert site.counts() == (2, 2, 0, 0)


def test_the_marker_of_a_file_that_comes_during_the_claims_stays(site, monkeypatch):
    site.set_integration("inbox", markerSuffix=".done")
    claim = local.LocalChannel.claim

    def hand_in(name, first):
        site.drop(name, payments(1, first), modified=MORNING)
        site.drop(f"{name}.done", "")

    def claim_while_another_comes(channel, file):
        if file.name == "b.csv":
            hand_in("a.csv", 3)
        return claim(channel, file)

    monkeypatch.setattr(local.LocalChannel, "claim", claim_while_another_comes)
    hand_in("a.csv", 1)
    hand_in("b.csv", 2)
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert site.paid() == ["P1", "P2", "P3"]
