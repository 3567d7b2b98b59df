"""State that release 0.1 wrote: Monday's window is closed and delivered, Tuesday's is open."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from window_pipeline.ledger.copying import named_blobs
from window_pipeline_tests import eager_upkeep
from window_pipeline_tests.harness import HEADER, entries
from window_pipeline_tests.runtime.register.support import findings, register_paths, traced

RELEASED = Path(__file__).with_name("release_0_1")
TUESDAY = "payroll_20260303T130000Z"


def unpack_state(frozen, folder):
    """A frozen ledger is kept as SQL, which is smaller than its file and can be read."""
    shutil.copytree(frozen / "segments", folder / "segments")
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.executescript((frozen / "ledger.sql").read_text())


def install_released_state(site):
    unpack_state(RELEASED, site.root / ".state")


def as_much_as(found, expected):
    """Later releases may tell more."""
    if isinstance(expected, dict):
        return {key: as_much_as(found[key], expected[key]) for key in expected}
    if isinstance(expected, list):
        return [as_much_as(*pair) for pair in zip(found, expected, strict=True)]
    return found


def assert_whole_and_able_to_go_on(site):
    expected = json.loads((RELEASED / "status.json").read_text())
    assert as_much_as(site.windows(), expected) == expected
    pipeline = site.pipeline()
    with pipeline.ledger.read() as db:
        assert len({pipeline.store.verified_path(blob) for blob in named_blobs(db)}) == 6
    rows = [f"{name},Payee,011000015,12345,5.00,2026-03-04\n" for name in ("P001", "P2", "P9")]
    site.drop("more.csv", HEADER + "".join(rows))
    site.tick("2026-03-03T17:00:00-05:00")
    assert (site.window(TUESDAY)["state"], site.counts(TUESDAY)) == ("CLOSED", (5, 3, 0, 2))
    assert site.paid() == ["P1", "P2", "P9"]
    # Monday's file used the trace numbers 1 to 4.
    assert [int(entry[-7:]) for entry in entries(site.files()[0])] == [5, 6, 7]


def test_released_state_opens_whole_deduplicates_and_finishes_its_open_window(site):
    install_released_state(site)
    assert_whole_and_able_to_go_on(site)


def test_it_gets_a_register_by_itself(site, monkeypatch):
    eager_upkeep.install(monkeypatch)
    install_released_state(site)
    assert_whole_and_able_to_go_on(site)
    assert register_paths(site)
    assert (len(traced(site, "P001")), findings(site)) == (2, [])
