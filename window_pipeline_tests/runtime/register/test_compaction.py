import os
import shutil
from contextlib import contextmanager
from itertools import count

import pytest

from window_pipeline.actions.deliver import render
from window_pipeline.ledger import copying
from window_pipeline.ledger.blobs.disk import DiskBlobStore
from window_pipeline.ledger.database import Ledger
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.operations import duplicates, windows
from window_pipeline.runtime.register import small_segments, upkeep
from window_pipeline_tests import eager_upkeep
from window_pipeline_tests.harness import (
    CUT_OFF,
    HEADER,
    MORNING,
    WINDOW,
    Crash,
    Site,
    at,
    payments,
)
from window_pipeline_tests.runtime.register.support import (
    desk_of,
    event,
    findings,
    post,
    stored_segments,
    traced,
)


def files_of(site):
    return sorted(path for path in (site.root / ".state/segments").rglob("*") if path.is_file())


def events_of(site):
    return [one.records for one in stored_segments(site, kind=SegmentKind.EVENTS)]


def keep_up(site):
    upkeep.keep_up(site.pipeline(), WINDOW, at(MORNING))


def poll(site, number, content):
    site.drop(f"{number}.csv", content)
    site.tick(f"2026-03-02T{9 + number // 4:02}:{number % 4 * 15 + 1:02}:00-05:00")


def test_posts_leave_no_file_each_and_none_in_the_ledger_after_the_close(site):
    desk = desk_of(site)
    first = post(desk, [event(0), event(0), event(1, amount="x")], key="first")
    for number in range(2, 50):
        post(desk, [event(number)])
    assert len(events_of(site)) < 16 and len(files_of(site)) < 3
    assert post(desk, [event(0), event(0), event(1, amount="x")], key="first") == first
    assert post(desk, [event(7)])["counts"]["duplicates"] == 1
    site.tick(CUT_OFF)
    assert site.paid() == [f"P{number}" for number in range(50) if number != 1]
    assert not any(one.blob.is_in_ledger for one in stored_segments(site))
    assert events_of(site) == [49]
    assert findings(site) == []


def test_a_changed_post_in_the_ledger_is_refused(site):
    post(desk_of(site), [event(1)])
    with site.pipeline().ledger.write() as db:
        db.exec_driver_sql("UPDATE segments SET content = substr(content, 2)")
    assert "has changed since it was stored" in findings(site)[0]
    site.tick(CUT_OFF)
    assert site.paid() == []


def test_a_replaced_file_stays_for_earlier_readers_until_a_later_prune(site, eager):
    poll(site, 1, payments(1))
    (first,) = files_of(site)
    poll(site, 2, payments(1, first=2))
    assert events_of(site) == [2]
    for path in files_of(site):
        os.utime(path, (0, 0))
    site.cli("prune", "--now", CUT_OFF)
    assert first.exists()
    site.cli("prune", "--now", "2026-03-03T09:00:00-05:00")
    assert not first.exists()
    assert findings(site) == []


def test_a_backup_that_began_before_a_merge_is_whole(site, monkeypatch, tmp_path):
    for number in (1, 2):
        poll(site, number, payments(1, first=number))
        post(desk_of(site), [event(10 + number)])
    copy_blobs = copying.copy_blobs

    def merge_first(*arguments):
        with pytest.MonkeyPatch.context() as patch:
            eager_upkeep.install(patch)
            keep_up(site)
        assert events_of(site) == [4]
        copy_blobs(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(copying, "copy_blobs", merge_first)
        assert site.cli("backup", tmp_path / "copy").returncode == 0
    shutil.rmtree(site.root / ".state")
    assert site.cli("restore", tmp_path / "copy", "--reason", "a test").returncode == 0
    assert events_of(site) == [1, 1, 1, 1]
    assert findings(site) == []


def with_a_flush(site):
    site.add_action(
        "flush",
        "ON_MANUAL_TRIGGER",
        "EVENTS_TO_FILE",
        1,
        {"specId": "payments", "integrationId": "bank"},
    )
    site.tick(MORNING)


def test_no_segment_reaches_across_the_end_of_a_dispatch(site, eager):
    with_a_flush(site)
    post(desk_of(site), [event(1)])
    site.operate(windows.trigger, WINDOW, now=MORNING)
    for number in (2, 3):
        post(desk_of(site), [event(number)])
    assert events_of(site) == [1, 2]
    site.tick(CUT_OFF)
    assert site.paid() == ["P1", "P2", "P3"]


@pytest.mark.parametrize("is_noticed", [True, False])
def test_a_post_during_a_render_is_sent_once(site, eager, monkeypatch, is_noticed):
    with_a_flush(site)
    post(desk_of(site), [event(1)])
    here, renders = render.Render.here, []

    def post_meanwhile(self, folder):
        renders.append(folder)
        if len(renders) == 1:
            post(desk_of(site), [event(2)])
        return here(self, folder)

    monkeypatch.setattr(render.Render, "here", post_meanwhile)
    if not is_noticed:
        monkeypatch.setattr(small_segments, "_is_a_step_running", lambda *_: False)
    site.operate(windows.trigger, WINDOW, now=MORNING)
    assert (len(renders), site.paid()) == ((1, ["P1"]) if is_noticed else (2, ["P1", "P2"]))
    site.tick(CUT_OFF)
    assert site.paid() == ["P1", "P2"]
    assert findings(site) == []


def test_released_records_keep_segments_of_their_own(site, eager):
    poll(site, 1, payments(2) + payments(2).removeprefix(HEADER))
    for line in (4, 5):
        site.operate(duplicates.release, WINDOW, None, [line], now=MORNING)
    keep_up(site)
    assert events_of(site) == [2, 1, 1]
    assert findings(site) == []


@contextmanager
def crashing_at(step):
    """Before or after the write, the storing or the deletion with this number. Yield the steps."""
    steps = []

    def point(name):
        steps.append(name)
        if len(steps) > step:
            raise Crash

    def around(name, call):
        def both(*arguments):
            point(f"before {name}")
            call(*arguments)
            point(f"after {name}")

        return both

    @contextmanager
    def write(ledger, whole=Ledger.write):
        with whole(ledger) as db:
            yield db
            point("before commit")
        point("after commit")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ledger, "write", write)
        patch.setattr(DiskBlobStore, "_keep", around("store", DiskBlobStore._keep))
        patch.setattr(DiskBlobStore, "delete", around("delete", DiskBlobStore.delete))
        yield steps


@pytest.mark.slow
def test_a_crash_at_any_step_of_upkeep_loses_and_doubles_nothing(site, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        eager_upkeep.install(patch)
        poll(site, 1, payments(4))
    poll(site, 2, payments(3, first=4) + "BAD,x,1,1,1,1\n")
    desk = desk_of(site)
    for number in (7, 8):
        post(desk, [event(number), event(1), event(99, amount="x")])
    for step in count():
        copy = Site(tmp_path / str(step))
        copy.copy_from(site)
        with pytest.MonkeyPatch.context() as patch:
            eager_upkeep.install(patch)
            with crashing_at(step) as steps:
                try:
                    keep_up(copy)
                    break
                except Crash:
                    pass
            assert findings(copy) == [], steps
            answer = post(desk_of(copy), [event(number) for number in range(1, 10)])
            assert answer["counts"] == {
                "received": 9,
                "accepted": 1,
                "rejected": 0,
                "duplicates": 8,
            }
            assert [one["fate"] for one in traced(copy, "P1")].count("DUPLICATE") == 3
            assert copy.counts() == (23, 9, 3, 11)
    assert {name.split()[1] for name in steps} == {"commit", "store", "delete"}
