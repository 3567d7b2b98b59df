from dataclasses import replace

import numpy as np
import pytest

from window_pipeline.ledger.blobs.disk import REGISTER_FOLDER, DiskBlobStore
from window_pipeline.ledger.register import REGISTER_FILES
from window_pipeline.records.dedupe import register_file
from window_pipeline.runtime.register import building, small_segments
from window_pipeline_tests.harness import (
    CUT_OFF,
    HEADER,
    MORNING,
    NEXT_CUT_OFF,
    NEXT_MORNING,
    NEXT_WINDOW,
    payments,
)
from window_pipeline_tests.runtime.register.support import (
    findings,
    register_paths,
    rows,
    stored_segments,
    traced,
)


@pytest.fixture(autouse=True)
def _segments_stay_apart(eager, monkeypatch):
    monkeypatch.setattr(small_segments, "MERGED_AT_ONCE", 16)


@pytest.fixture
def paid(site):
    """Two files were paid, and the register has both."""
    site.drop("one.csv", payments(20))
    site.tick(MORNING)
    site.drop("two.csv", payments(20, first=21))
    site.tick(CUT_OFF)
    assert [one.serials for one in rows(site, REGISTER_FILES)] == [range(20), range(20, 40)]
    return site


@pytest.fixture
def opened(monkeypatch):
    keys, source = [], DiskBlobStore.source
    monkeypatch.setattr(
        DiskBlobStore, "source", lambda s, blob: keys.append(blob.key) or source(s, blob)
    )
    return keys


def hand_in_repeats(site):
    site.drop("three.csv", payments(3, first=19) + payments(1, first=99).removeprefix(HEADER))
    site.tick(NEXT_MORNING)
    site.tick(NEXT_CUT_OFF)
    assert site.counts(NEXT_WINDOW) == (4, 1, 0, 3)


def test_trace_opens_only_the_segment_that_has_the_record(paid, opened):
    (story,) = traced(paid, "P25")
    assert (story["file"], story["line"], story["destinations"][0]["fate"]) == (
        "two.csv",
        6,
        "DELIVERED",
    )
    assert [key for key in opened if ".events." in key] == [stored_segments(paid)[1].blob.key]
    assert traced(paid, "P41") == []


def test_an_ingest_opens_no_segment_that_lacks_its_keys(paid, opened):
    paid.drop("three.csv", payments(2, first=40))
    paid.tick(NEXT_MORNING)
    assert paid.counts(NEXT_WINDOW) == (2, 1, 0, 1)
    assert stored_segments(paid)[0].blob.key not in opened


def flip(path):
    content = bytearray(path.read_bytes())
    content[7] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "harm", [flip, lambda path: path.unlink(), lambda path: path.write_text("")]
)
def test_a_harmed_file_is_never_read_as_no_duplicate_and_is_built_anew(paid, harm):
    harmed = register_paths(paid)
    for path in harmed:
        harm(path)
    assert len(traced(paid, "P25")) == 1
    hand_in_repeats(paid)
    assert rows(paid, REGISTER_FILES)[0].first == 0
    assert not any(path.exists() for path in harmed)
    assert findings(paid) == []


def test_audit_finds_a_sound_file_that_lacks_a_record(paid, tmp_path):
    pipeline, file = paid.pipeline(), rows(paid, REGISTER_FILES)[1]
    entries = np.concatenate(
        list(register_file.RegisterReader(pipeline.store.path(file.blob)).all())
    )
    register_file.write(tmp_path / "forged", entries[1:].copy())
    with pipeline.ledger.write() as db:
        REGISTER_FILES.set(
            db, file.id, blob=pipeline.store.put(tmp_path / "forged", REGISTER_FOLDER, "r")
        )
    (finding,) = findings(paid)
    assert "is missing, damaged or incomplete" in finding
    assert findings(paid) == []


def test_a_damaged_segment_stays_out_of_the_register_and_stops_the_ingest(paid):
    pipeline = paid.pipeline()
    with pipeline.ledger.write() as db:
        db.execute(REGISTER_FILES._table.delete())
    flip(pipeline.store.path(stored_segments(paid)[0].blob))
    paid.drop("three.csv", payments(1))
    paid.tick(NEXT_MORNING)
    assert paid.counts(NEXT_WINDOW) == (0, 0, 0, 0)
    assert stored_segments(paid)[0].blob.key in paid.results("collect", NEXT_WINDOW)[-1]["error"]
    assert [one.serials for one in rows(paid, REGISTER_FILES)] == [range(20, 40)]


def test_a_restored_state_builds_its_own(paid, tmp_path):
    assert paid.cli("backup", tmp_path / "copy").returncode == 0
    assert not (tmp_path / "copy" / "segments" / REGISTER_FOLDER).exists()
    done = paid.cli("restore", tmp_path / "copy", "--replace", "--reason", "a test")
    assert done.returncode == 0, done.stderr
    assert rows(paid, REGISTER_FILES) == []
    hand_in_repeats(paid)
    assert rows(paid, REGISTER_FILES)


def test_a_dry_run_uses_it_and_changes_nothing(paid):
    before = rows(paid, REGISTER_FILES)
    register_paths(paid)[0].write_text("")
    paid.drop("three.csv", payments(3, first=19))
    done = paid.cli("run", "payroll", "--dry-run", "--now", NEXT_MORNING)
    assert "duplicates 3" in done.stdout
    assert rows(paid, REGISTER_FILES) == before
    assert all(path.exists() for path in register_paths(paid))


def test_prune_takes_the_files_of_pruned_records(paid):
    paid.write("settings.yaml", {"retentionDays": 40})
    paths = register_paths(paid)
    assert paid.cli("prune", "--now", "2026-03-20T00:00:00Z").returncode == 0
    assert register_paths(paid) == paths
    paid.tick("2026-05-29T17:00:00-04:00")
    assert paid.cli("prune", "--now", "2026-06-01T00:00:00Z").returncode == 0
    assert rows(paid, REGISTER_FILES) == []
    assert not any(path.exists() for path in paths)


def test_a_payee_is_looked_up_like_a_key(site, opened):
    site.set_window(payee={"key": ["name"], "account": ["routingNumber", "accountNumber"]})
    site.drop("one.csv", payments(20))
    site.tick(MORNING)
    site.drop("two.csv", payments(20, first=21))
    site.tick(CUT_OFF)
    opened.clear()
    # As it is stored, and as it came before its correction.
    assert [traced(site, name, "name")[0]["line"] for name in ("PAYEE 3", "Payee 3")] == [4, 4]
    assert stored_segments(site)[1].blob.key not in opened


def test_files_are_merged_so_that_few_cover_any_number_of_ingests(paid, monkeypatch):
    monkeypatch.setattr(register_file, "MOST_RECORDS", 2**24)
    files, model = [], rows(paid, REGISTER_FILES)[0]
    for number in range(3_000):
        files.append(replace(model, first=number * 2**14, stop=(number + 1) * 2**14))
        for group in list(building._groups(files)):
            files = [one for one in files if one not in group[1:]]
            files[files.index(group[0])] = replace(group[0], stop=group[-1].stop)
        assert len(files) <= 6 + 2 * (number * 2**14) // 2**24
    assert max(len(one.serials) for one in files) <= 2**24
