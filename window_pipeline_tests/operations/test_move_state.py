import sqlite3
from contextlib import closing, contextmanager
from itertools import count

import pytest

from window_pipeline.errors import PipelineError, UsageError, WrongStateError
from window_pipeline.ledger import counters, leases
from window_pipeline.ledger.blobs.s3 import S3BlobStore
from window_pipeline.ledger.database import Ledger
from window_pipeline.operations import move_state
from window_pipeline.project.load import load_project
from window_pipeline_tests.harness import CUT_OFF, MORNING, Crash, Site, entries, payments
from window_pipeline_tests.shared_state import Places, move

TUESDAY = "2026-03-03T08:20:00-05:00"


def with_history(site):
    """One window is sent, and the next has taken a file."""
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    site.drop("b.csv", payments(2, first=2))
    site.tick(TUESDAY)
    return site.windows()


def goes_on(site):
    site.drop("c.csv", payments(2, first=3))
    site.tick("2026-03-03T17:00:00-05:00")
    traces = {entry[79:] for file in site.files() for entry in entries(file)}
    return (site.paid(), len(traces)) == (["P1", "P2", "P3", "P4"], 4)


def test_work_goes_on_where_it_was_and_the_old_state_cannot_be_used(site, places):
    before, running = with_history(site), site.pipeline()
    site.write("settings.yaml", places.settings)
    with pytest.raises(UsageError, match="Run `window-pipeline move-state`"):
        site.pipeline()
    copied = move(site)
    assert copied.blobs == len(places.objects()) == len(site.files(site.root / ".state/segments"))
    assert (site.windows(), move(site)) == (before, None)
    with pytest.raises(UsageError, match="has moved"), running.ledger.write() as db:
        counters.advance(db, "trace", 1)
    with closing(sqlite3.connect(running.ledger.path)) as db, pytest.raises(sqlite3.IntegrityError):
        db.execute("DELETE FROM counters")
    (site.root / "settings.yaml").unlink()
    with pytest.raises(UsageError, match="Put `state` back"):
        site.pipeline()
    site.write("settings.yaml", places.settings)
    (site.root / ".state").rename(site.root / "put-away")
    assert goes_on(site)
    assert not (site.root / ".state").exists()


def test_it_can_be_cut_short_at_any_commit_or_upload(tmp_path, places, monkeypatch):
    def fused(transaction):
        @contextmanager
        def run(ledger):
            with transaction(ledger) as db:
                yield db
                burn()
            burn()

        return run

    def burn():
        if next(burnt) == point:
            raise Crash

    keep, first = S3BlobStore._keep, Site(tmp_path / "first")
    before = with_history(first)
    for point in count():
        site, burnt = Site(tmp_path / str(point)), count()
        site.copy_from(first)
        local, own = site.pipeline().ledger, Places.on(places.postgres, places.minio)
        site.write("settings.yaml", own.settings)
        try:
            with monkeypatch.context() as patch:
                patch.setattr(Ledger, "write", fused(Ledger.write))
                patch.setattr(Ledger, "upgrading", fused(Ledger.upgrading))
                patch.setattr(S3BlobStore, "_keep", lambda *all_: (keep(*all_), burn()))
                move(site)
            break
        except Crash:
            pass
        with own.connect() as db:
            is_shared = db.execute("SELECT to_regclass('windows')").fetchone()[0]
        if is_shared:
            with pytest.raises(UsageError, match="has moved"), local.write() as db:
                counters.advance(db, "trace", 1)
        move(site)
        assert site.windows() == before, point
        assert len(own.objects()) >= len(site.files(site.root / ".state" / "segments")), point
    assert point > 10
    assert goes_on(site)


def test_nothing_moves_while_work_is_under_way_or_a_file_is_damaged(site, places):
    before, pipeline = with_history(site), site.pipeline()
    site.write("settings.yaml", places.settings)
    segment = site.files(site.root / ".state" / "segments")[0]
    content = segment.read_bytes()
    segment.write_bytes(content + b"!")
    with pytest.raises(PipelineError, match="has changed since it was stored"):
        move(site)
    segment.write_bytes(content)
    with leases.hold(pipeline.ledger, "work"), pytest.raises(WrongStateError, match="under way"):
        move(site)
    (site.root / "settings.yaml").unlink()
    assert site.windows() == before
    assert goes_on(site)


def test_two_histories_are_not_merged(site, places, tmp_path):
    other = Site(tmp_path / "other")
    for each in (site, other):
        each.tick(MORNING)
        each.write("settings.yaml", places.settings)
    move(other)
    with pytest.raises(WrongStateError, match="a history of its own"):
        move_state.move_state(load_project(site.root), pytest.fail)
