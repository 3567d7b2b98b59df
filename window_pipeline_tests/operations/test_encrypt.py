"""No account number can be read from an encrypted state, its backup or what a kill leaves."""

import base64
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
import zstandard

from window_pipeline.errors import UsageError
from window_pipeline.ledger.blobs.encrypted import EncryptedBlobStore
from window_pipeline.ledger.database import Ledger
from window_pipeline.operations.answers import lift
from window_pipeline_tests.actions.answers.test_account_rules import changed, rules
from window_pipeline_tests.answering import returned, sent_entries
from window_pipeline_tests.api.test_api import EVENTS, client, event
from window_pipeline_tests.bank import Bank, pay, payroll
from window_pipeline_tests.harness import CUT_OFF, HEADER, MORNING, Crash
from window_pipeline_tests.ledger.test_released_state import (
    assert_whole_and_able_to_go_on,
    install_released_state,
)
from window_pipeline_tests.shared_state import move
from window_pipeline_tests.single_payments import findings

ACCOUNT = 86753090
SECRET = re.compile(rb"8675309\d|77665544")
ZSTD = b"\x28\xb5\x2f\xfd"


def set_key(site, number=1, **more):
    site.write(f"keys/{number}", base64.b64encode(bytes([number]) * 32).decode() + "\n")
    site.write("settings.yaml", {"encryption": {"keyRef": f"file:keys/{number}"}, **more})


def shows_an_account(content):
    """As it is, or in any Zstandard frame within it, as of a segment that the ledger holds."""
    for at in (found.start() for found in re.finditer(re.escape(ZSTD), content)):
        with suppress(zstandard.ZstdError):
            if SECRET.search(zstandard.ZstdDecompressor().decompressobj().decompress(content[at:])):
                return True
    return bool(SECRET.search(content))


def leaks(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if shows_an_account(path.read_bytes())]


def work(site):
    """Leaves files, a posted event in the ledger, a block and a change."""
    site.set_window(returns={"blockOn": ["R02"], "applyChanges": True})
    bank = Bank(site, "ach")
    pay(site, ("P1", "10.00", 3, ACCOUNT + 1), ("P2", "20.00", 3, ACCOUNT + 2))
    first, second = sent_entries(site)
    bank.sends(("ach", returned(first, "R02") + changed(second, "C01", "77665544", 2)))
    site.tick("2026-03-05T08:20-05:00")
    posted = event(3, accountNumber=str(ACCOUNT + 3))
    client(site, "2026-03-05T08:21-05:00").post(EVENTS, json=posted).raise_for_status()
    return bank


def assert_goes_on(site):
    """With its keys, its block and its change."""
    pay(
        site, ("P1", "10.00"), ("P4", "1.00", 6, ACCOUNT + 1), ("P5", "1.00", 6, ACCOUNT + 2), day=5
    )
    assert (site.paid(), findings(site)) == (["P1", "P2", "P3", "P5"], [])
    assert "77665544" in sent_entries(site)[-1]


def test_a_new_state_is_encrypted_from_its_start_and_so_is_its_backup(site, tmp_path):
    assert "holds sensitive fields unencrypted" in site.cli("validate").stderr
    set_key(site)
    assert "unencrypted" not in site.cli("validate").stderr
    bank = work(site)
    assert site.cli("backup", tmp_path / "backup").returncode == 0
    assert leaks(site.root / ".state", tmp_path / "backup") == []
    site.drop("a.csv", payroll(("P1", "10.00")))
    told = site.cli("run", "payroll", "--dry-run", "--now", "2026-03-05T09:00-05:00").stdout
    assert str(ACCOUNT + 3) in told and "duplicates 1" in told
    assert_goes_on(site)
    bank.do(lift, [rules(site)[0]["id"]])
    assert (len(rules(site)), leaks(site.root / ".state")) == (1, [])


def test_encrypting_and_changing_the_key_can_be_killed_at_each_step(site, monkeypatch):
    work(site)
    state = site.root / ".state"
    assert "ledger.sqlite" in leaks(state) and len(leaks(state)) > 3

    def dying(call):
        def once(*arguments):
            call(*arguments)
            raise Crash

        return once

    for number, options in ((1, ()), (2, ("--old-key-ref", "file:keys/1"))):
        set_key(site, number)
        before = {path: path.read_bytes() for path in site.files(state / "segments")}
        for owner, name in ((EncryptedBlobStore, "_write"), (Ledger, "vacuum")):
            with monkeypatch.context() as patch:
                patch.setattr(owner, name, dying(getattr(owner, name)))
                for _ in before if name == "_write" else [None]:
                    with pytest.raises(Crash):
                        site.cli("encrypt", *options)
                    assert "only partly encrypted" in site.cli("status").stderr
        assert site.cli("encrypt").returncode == 0
        assert not any(path.read_bytes() == content for path, content in before.items())
        assert leaks(state) == []
    assert_goes_on(site)


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("none", "encryption.keyRef"),
        ("another", "encrypted with another key"),
        ("gone", "key is missing"),
        ("short", "not 32 bytes"),
    ],
)
def test_a_wrong_or_missing_key_is_a_clear_error_that_changes_nothing(site, tmp_path, key, cause):
    set_key(site)
    pay(site, ("P1", "10.00"))
    site.cli("backup", tmp_path / "backup")
    site.drop("b.csv", payroll(("P2", "10.00")))
    set_key(site, 2)
    if key == "none":
        site.write("settings.yaml", "")
    elif key == "gone":
        (site.root / "keys/2").unlink()
    elif key == "short":
        site.write("keys/2", "c2hvcnQ=")
    before = {path: path.read_bytes() for path in site.files(site.root)}
    restore = "restore", tmp_path / "backup", "--replace", "--reason", "x"
    for command in (
        ["tick"],
        ["status"],
        ["audit"],
        ["encrypt"],
        ["backup", tmp_path / "b"],
        restore,
    ):
        done = site.cli(*command)
        assert (done.returncode, cause in done.stderr) == (2, True), (command, done.stderr)
    assert before == {path: path.read_bytes() for path in site.files(site.root)}


@pytest.mark.parametrize("state", ["lost", "replaced"])
@pytest.mark.parametrize("backup", ["plain", "under the former key"])
def test_an_older_backup_is_restored_under_todays_key(site, tmp_path, backup, state):
    former = ("--old-key-ref", "file:keys/1") if backup != "plain" else ()
    if former:
        set_key(site)
    work(site)
    site.cli("backup", tmp_path / "backup")
    set_key(site, 2)
    assert site.cli("encrypt", *former).returncode == 0
    if state == "lost":
        shutil.rmtree(site.root / ".state")
    done = site.cli("restore", tmp_path / "backup", "--replace", "--reason", "x", *former)
    assert (done.returncode, findings(site), leaks(site.root / ".state")) == (0, [], []), (
        done.stderr
    )
    told = site.cli("trace", "payroll", f"accountNumber={ACCOUNT + 3}")
    assert ("paymentId=P3" in told.stdout, len(rules(site))) == (True, 2)


def test_a_damaged_or_swapped_file_is_named(site):
    set_key(site)
    pay(site, ("P1", "10.00"))
    first, second, *_ = site.files(site.root / ".state/segments")
    first.write_bytes(second.read_bytes())
    assert [first.name in one and "has changed" in one for one in findings(site)] == [True]


def test_a_released_state_can_be_encrypted(site):
    install_released_state(site)
    set_key(site)
    with pytest.raises(UsageError, match="not encrypted yet"):
        site.pipeline()
    assert site.cli("encrypt").returncode == 0
    assert_whole_and_able_to_go_on(site)


def test_it_moves_to_postgresql_and_s3_and_changes_its_key_there(site, places):
    set_key(site)
    work(site)
    set_key(site, **places.settings)
    move(site)
    set_key(site, 2, **places.settings)
    done = site.cli("encrypt", "--old-key-ref", "file:keys/1")
    assert done.returncode == 0, done.stderr
    assert_goes_on(site)
    get = places.minio.client.get_object
    stored = [get(Bucket=places.bucket, Key=key)["Body"].read() for key in places.objects()]
    with places.connect() as db:
        stored += [str(db.execute("SELECT * FROM account_rules").fetchall()).encode()]
    assert (len(stored) > 8, any(map(shows_an_account, stored))) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("at_work_on", [b"Payee 1,011000015", b"622011000015"], ids=["in", "out"])
def test_a_run_that_is_killed_half_way_leaves_no_account_number(site, tmp_path, at_work_on):
    """The folder for work stands in for /dev/shm. It is searched too."""
    memory, temporary = tmp_path / "memory", tmp_path / "tmp"
    for folder in (memory, temporary):
        folder.mkdir()
    set_key(site)
    with site.editing("settings.yaml") as settings:
        settings["encryption"]["scratch"] = str(memory)
    count = 150_000
    site.set_action("send-to-bank", {"batchSize": count})
    rows = (f"P{n},Payee {n},011000015,{ACCOUNT + n % 10},1.00,2026-03-03\n" for n in range(count))
    site.drop("a.csv", HEADER + "".join(rows), modified=MORNING)
    command = [sys.executable, "-m", "window_pipeline", "run", "payroll", "--now", MORNING]
    environment = os.environ | {"TMPDIR": str(temporary)}

    def is_at_work():
        for path in memory.rglob("*"):
            with suppress(OSError), path.open("rb") as file:
                if at_work_on in file.read(1000):
                    return True
        return False

    with subprocess.Popen(command, cwd=site.root, env=environment, start_new_session=True) as run:
        while not is_at_work():
            assert run.poll() is None, "it ended before it was seen at work"
            time.sleep(0.005)
        os.killpg(run.pid, signal.SIGKILL)
    deadline = time.monotonic() + 60
    while any(memory.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert site.cli("backup", tmp_path / "backup").returncode == 0
    assert leaks(site.root / ".state", tmp_path / "backup", temporary, memory) == []
    site.tick(CUT_OFF)
    assert (len(set(site.paid())), len(site.paid()), findings(site)) == (count, count, [])
