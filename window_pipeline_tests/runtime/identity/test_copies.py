import os
import shutil
import subprocess

import pytest

from window_pipeline import build_definitions
from window_pipeline.errors import HaltedError, TransientError, WrongStateError
from window_pipeline.ledger.operations import STATE_OPERATIONS
from window_pipeline.operations import deliveries, pause, prune_windows, windows
from window_pipeline.operations.adopt import adopt
from window_pipeline.runtime.identity import copies, fingerprint
from window_pipeline_tests.api.test_api import client
from window_pipeline_tests.harness import (
    CUT_OFF,
    MORNING,
    NEXT_CUT_OFF,
    NEXT_MORNING,
    WINDOW,
    Site,
    entries,
    payments,
)
from window_pipeline_tests.ledger.test_release_0002 import RELEASED
from window_pipeline_tests.ledger.test_released_state import unpack_state
from window_pipeline_tests.servers.http import HttpServer

EVENING = "2026-03-02T18:00-05:00"


def begin(site):
    """An open window with two payments."""
    site.drop("a.csv", payments(2), modified=MORNING)
    site.tick(MORNING)
    return site


def site_at(root, command, **names):
    """The project that a shell command puts at `root`."""
    site = Site(root)
    shutil.rmtree(root)
    environment = os.environ | {"TO": str(root)} | {k: str(v) for k, v in names.items()}
    subprocess.run(command, shell=True, check=True, env=environment)
    return site


def copy_of(site, name="copy"):
    return site_at(site.root.parent / name, 'cp -a "$FROM" "$TO"', FROM=site.root)


def states(site):
    return [delivery["state"] for delivery in site.window()["deliveries"]]


def test_a_copy_takes_and_sends_nothing_and_says_what_to_do(site):
    copy = copy_of(begin(site))
    waiting = copy.drop("b.csv", payments(1, first=3))
    site.tick(CUT_OFF)
    ticked = copy.cli("tick", "--now", CUT_OFF)
    assert (site.paid(), site.kinds()) == (["P1", "P2"], [])
    assert (copy.paid(), copy.kinds(), waiting.exists()) == ([], ["COPIED_STATE"], True)
    assert (ticked.returncode, "window-pipeline adopt" in ticked.stderr) == (1, True)
    with pytest.raises(HaltedError, match="is a copy"):
        copy.operate(windows.close, WINDOW)
    with pytest.raises(HaltedError, match="is a copy"):
        copy.operate(lambda operator: list(prune_windows.sweep(operator, dry_run=False)))
    assert "ACH_20260302_1.ach" in copy.cli("tick", "--dry-run", "--now", CUT_OFF).stdout


@pytest.mark.parametrize(
    "command",
    [
        'mkdir "$TO" && tar -C "$FROM" -c . | tar -C "$TO" -x',
        'cp -al "$FROM" "$TO"',
        # In the same place, where the file system hands out the same inodes again.
        'cd "$FROM" && tar -cf s.tar .state && rm -r .state && tar -xf s.tar && mv "$FROM" "$TO"',
    ],
)
def test_other_ways_to_copy(site, command):
    begin(site)
    assert site_at(site.root.parent / "copy", command, FROM=site.root).kinds() == ["COPIED_STATE"]


def test_a_used_inode_number_is_told_apart_by_its_birth(tmp_path):
    (path := tmp_path / "file").touch()
    shown = subprocess.run(["stat", "-c", "%.9W", path], capture_output=True, text=True).stdout
    if not shown.strip("0.\n"):
        pytest.skip("this file system, or this stat, does not tell when a file was made")
    assert fingerprint._birth(path) == shown.strip()


def test_a_moved_folder_goes_on_under_another_host_name_and_owner(site, monkeypatch):
    begin(site)
    moved = site_at(
        site.root.parent / "moved", 'mv "$FROM" "$TO" && chmod -R g+r "$TO"', FROM=site.root
    )
    monkeypatch.setenv("WINDOW_PIPELINE_HOST", "another-container")
    moved.tick(CUT_OFF)
    assert (moved.paid(), moved.kinds()) == (["P1", "P2"], [])


def test_a_copy_of_a_state_without_windows_is_a_new_state(site):
    site.pipeline()
    copy = begin(copy_of(site))
    assert (copy.counts(), copy.kinds()) == ((2, 2, 0, 0), [])


def test_no_work_begins_before_the_state_has_its_fingerprint(site, monkeypatch):
    def busy(*_):
        raise TransientError("The ledger is busy.")

    monkeypatch.setattr(copies, "fingerprint", busy)
    with pytest.raises(TransientError, match="busy"):
        site.pipeline()


def test_a_released_state_is_the_original_where_it_is_first_opened(site):
    shutil.copytree(RELEASED / "project", site.root, dirs_exist_ok=True)
    unpack_state(RELEASED / "state", site.root / ".state")
    assert "COPIED_STATE" not in site.kinds()
    assert "COPIED_STATE" in copy_of(site).kinds()


@pytest.mark.parametrize("what", ["ledger.sqlite", "."])
def test_an_older_copy_that_is_written_over_the_state_pays_nothing_again(site, what):
    older = copy_of(begin(site))
    site.tick(CUT_OFF)
    site.files()[0].unlink()
    subprocess.run(["cp", "-a", f"{older.root}/.state/{what}", site.root / ".state"], check=True)
    site.tick(EVENING)
    assert "older copy" in site.attention("COPIED_STATE")[0]["message"]
    site.operate(adopt, now=EVENING)
    assert (site.paid(), site.attention("COPIED_STATE")) == ([], [])
    site.tick(EVENING)
    assert (site.paid(), states(site)) == ([], ["IN_DOUBT"])


def test_an_older_ledger_that_only_lacks_an_inbound_file_awaits_it(site):
    older = copy_of(begin(site))
    site.drop("b.csv", payments(1, first=3), modified="2026-03-02T09:00-05:00")
    site.tick("2026-03-02T10:00-05:00")
    shutil.copyfile(older.root / ".state/ledger.sqlite", site.root / ".state/ledger.sqlite")
    assert site.kinds() == ["COPIED_STATE"]
    site.operate(adopt, now="2026-03-02T11:00-05:00")
    assert "b.csv" in site.attention("AWAITED_FILE")[0]["message"]


def test_adopt_doubts_what_may_have_gone_skips_numbers_and_keeps_pauses(site):
    copy = copy_of(begin(site))
    site.tick(CUT_OFF)
    profile = copy.pipeline().project.profile("payroll")
    copy.operate(pause.pause, profile)
    assert copy.cli("adopt", "--now", EVENING, "--reason", "a new host").returncode == 0
    assert copy.kinds() == ["PAUSED", "RESTORED"]
    with copy.pipeline().ledger.read() as db:
        assert STATE_OPERATIONS.last(db, operation="adopt").reason == "a new host"
    copy.operate(pause.resume, profile, now=EVENING)
    copy.tick(EVENING)
    assert (states(copy), copy.paid()) == (["IN_DOUBT"], [])
    copy.operate(deliveries.resolve, WINDOW, delivered=True, now=EVENING)

    copy.drop("b.csv", payments(1, first=3), modified=NEXT_MORNING)
    copy.tick(NEXT_MORNING)
    copy.tick(NEXT_CUT_OFF)
    assert (copy.paid(), copy.kinds()) == (["P3"], [])
    assert int(entries(copy.files()[0])[0][-7:]) > 1_000_000
    assert copy.cli("audit").returncode == 0


def test_the_original_is_adopted_only_by_force(site):
    begin(site)
    with pytest.raises(WrongStateError, match="--force"):
        site.operate(adopt)
    assert site.kinds() == []
    site.operate(adopt, force=True, now=MORNING)
    assert site.kinds() == ["RESTORED"]


def test_the_api_and_the_ui_adopt_too(site):
    by_api, by_ui = (copy_of(begin(site), "api"), copy_of(site, "ui"))
    api = client(by_api)
    assert [item["kind"] for item in api.get("/attention").json()["attention"]] == ["COPIED_STATE"]
    left = api.post("/adopt", json={"skipFiles": 2}).json()["attention"]
    assert ([item["kind"] for item in left], api.post("/adopt").status_code) == (["RESTORED"], 409)
    form = {"ops": {"adopt": {"config": {"who": "Ann", "reason": "a new host"}}}}
    build_definitions(by_ui.root).resolve_job_def("operator_adopt").execute_in_process(form)
    assert by_ui.kinds() == ["RESTORED"]


def test_a_copy_tells_people_through_on_attention(site):
    with HttpServer() as server:
        hook = {"channel": "WEBHOOK", "recipients": [server.url], "template": "{{windowId}}"}
        site.add_action("tell", "ON_ATTENTION", "NOTIFY", 1, hook)
        copy = copy_of(begin(site))
        copy.tick(CUT_OFF)
        copy.tick(EVENING)
        assert (len(server.requests), copy.paid()) == (1, [])
