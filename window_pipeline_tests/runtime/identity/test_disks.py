"""The state on a small disk of its own."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

from window_pipeline_tests.harness import CUT_OFF, WINDOW, payments
from window_pipeline_tests.operations.test_backup_restore import restore
from window_pipeline_tests.runtime.identity.test_copies import begin


@pytest.fixture
def disk(site):
    (folder := site.root / ".state").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if os.getuid() or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("it needs the right to mount")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def make_read_only(disk):
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)


def read_only_after_a_crash(disk):
    """The latest commit is in the WAL alone."""
    script = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None); "
        "db.execute(\"INSERT INTO pauses VALUES ('payroll', '2026-03-02 15:00:00', 'Ann', '')\"); "
        "os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, disk / "ledger.sqlite"], check=True)
    make_read_only(disk)


@pytest.mark.parametrize("harm", [fill, make_read_only, read_only_after_a_crash])
def test_status_audit_and_backup_work_on_a_disk_that_takes_no_writes(site, disk, harm, tmp_path):
    begin(site)
    harm(disk)
    shown = site.cli("status")
    assert (shown.returncode, WINDOW in shown.stdout) == (0, True), shown.stderr
    assert "COPIED_STATE" not in shown.stdout
    assert ("Ann paused" in shown.stdout) == (harm is read_only_after_a_crash)
    assert "Records: 2. Findings: 0" in site.cli("audit").stdout
    assert site.cli("backup", tmp_path / "copy").returncode == 0
    ticked = site.cli("tick", "--now", CUT_OFF)
    assert (ticked.returncode != 0, str(disk) in ticked.stderr, site.paid()) == (True, True, [])

    subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
    (disk / "filler").unlink(missing_ok=True)
    restore(site, lost=False, replace=True)
    assert site.counts() == (2, 2, 0, 0)


def test_a_file_that_does_not_fit_blames_the_states_disk(site, disk):
    site.set_action("collect", retry={"maxAttempts": 1})
    site.drop("a.csv", payments(2) + "\n" * 5_000_000)
    site.tick("2026-03-02T09:00-05:00")
    (item,) = site.attention("FAILED")
    assert f"The disk that holds {disk}" in item["message"]
    assert str(site.inbox) not in item["message"]
