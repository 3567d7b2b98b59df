"""A write that stops half way leaves the old data whole, and its retry completes it."""

import random
import resource
from contextlib import contextmanager
from itertools import count

import pytest

from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.tables.files.filesystem import LocalFileSystem
from window_pipeline_tests.tables.support import day, unordered

OLD = [{"id": "1", "shop": "x", "tea": "old"}, {"id": "2", "shop": "y", "tea": "old"}]
NEW = [{"id": "1", "shop": "x", "tea": "new"}, {"id": "2", "shop": "y", "tea": "new"}]
# The first partition fits on the disk, and the second does not.
LARGE = NEW + [
    {"id": str(n), "shop": "y", "tea": random.Random(n).randbytes(2**18).hex()} for n in range(3, 9)
]


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("kind", ["CSV", "JSON", "PARQUET", "DELTA", "ICEBERG", "SQLITE"])
def test_an_overwrite_that_fills_the_disk(kind, new_files, new_table):
    is_files = kind in ("CSV", "JSON", "PARQUET")
    subject = new_files(kind, partitions=["shop"]) if is_files else new_table(partitions=["shop"])
    subject.save(OLD)
    with pytest.raises(TransientError), full_disk():
        subject.save(LARGE, load="large")
    assert (subject.rows(), subject.dataset.committed("large")) == (OLD, None)
    subject.save(LARGE, load="large")
    assert subject.rows() == LARGE


@pytest.mark.parametrize("kind", ["DELTA", "ICEBERG", "SQLITE"])
def test_a_history_load_that_fills_the_disk(new_table):
    table = new_table(partitions=["shop"])
    table.historize(OLD, day(0))
    before = table.rows()
    with pytest.raises(TransientError), full_disk():
        table.historize(LARGE, day(1), "large")
    assert table.rows() == before
    assert table.historize(LARGE, day(1), "large")["rows_updated"] == 2


@pytest.mark.parametrize("kind", ["POSTGRES"])
def test_a_connection_that_is_cut_before_the_commit(new_table):
    table = new_table(allowSchemaEvolution=True)
    table.historize(OLD, day(0))
    before, wider = table.rows(), [row | {"grams": 1} for row in NEW]
    cut = table.having(postWriteSql="SELECT pg_terminate_backend(pg_backend_pid())")
    with pytest.raises(TransientError):
        cut.historize(wider, day(1), "cut")
    assert (table.rows(), table.dataset.committed("cut")) == (before, None)
    assert table.historize(wider, day(1), "cut")["rows_updated"] == 2


class Killed(BaseException):
    pass


def test_files_are_all_old_or_all_new_wherever_a_write_is_killed(new_files, monkeypatch, tmp_path):
    def dying(method, steps):
        def step(*arguments, **keywords):
            if not next(steps):
                raise Killed
            return method(*arguments, **keywords)

        return step

    seen = set()
    for survived in count():
        subject = new_files("CSV", partitions=["shop"], path=f"data-{survived}")
        subject.save(OLD)
        with monkeypatch.context() as patch:
            steps = count(survived, -1)
            for name in ("upload", "move", "remove"):
                patch.setattr(LocalFileSystem, name, dying(getattr(LocalFileSystem, name), steps))
            try:
                subject.save(NEW, load="new")
                break
            except Killed:
                pass
        found = subject.rows()
        assert found == unordered(OLD if subject.dataset.committed("new") is None else NEW)
        seen.add(found[0]["tea"])
        subject.save(NEW, load="new")
        assert subject.rows() == NEW
        assert not list((tmp_path / f"data-{survived}/_loads/staged").iterdir())
    assert seen == {"old", "new"}


def test_a_journal_entry_cannot_remove_files_elsewhere(new_files, tmp_path):
    entry = '{"added": [], "removed": ["../precious"], "metrics": {}}'
    (tmp_path / "precious").touch()
    with pytest.raises(PipelineError, match="outside"):
        new_files("CSV", {"_loads/pending/x": entry}).rows()
    assert (tmp_path / "precious").exists()
