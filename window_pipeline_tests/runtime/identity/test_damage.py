import shutil

import pytest

from window_pipeline.errors import DamagedStateError
from window_pipeline.ledger.copying import State
from window_pipeline.ledger.database import Ledger
from window_pipeline.project.load import load_project
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline_tests.harness import CUT_OFF, NEXT_CUT_OFF, NEXT_MORNING, Site, payments
from window_pipeline_tests.operations.test_backup_restore import EVENING, back_up, restore, states
from window_pipeline_tests.runtime.identity.test_copies import begin


def emptied(ledger):
    ledger.write_bytes(b"")


def deleted(ledger):
    ledger.unlink()


def made_anew(ledger):
    ledger.unlink()
    Ledger(ledger).upgrade()


def of_another_project(ledger):
    other = begin(Site(ledger.parents[2] / "other"))
    shutil.copyfile(other.root / ".state" / ledger.name, ledger)


def deleted_with_the_segments(ledger):
    ledger.unlink()
    shutil.rmtree(ledger.with_name("segments"))


@pytest.mark.parametrize(
    "harm", [emptied, deleted, made_anew, of_another_project, deleted_with_the_segments]
)
def test_a_lost_ledger_stops_every_command_until_a_restore(site, harm, tmp_path):
    back_up(site)
    harm(site.root / ".state/ledger.sqlite")
    waiting = site.drop("again.csv", payments(2))
    commands = (
        ["tick", "--now", CUT_OFF],
        ["tick", "--now", CUT_OFF, "--dry-run"],
        ["status"],
        ["audit"],
        ["validate"],
        ["adopt", "--force"],
        ["prune"],
        ["backup", tmp_path / "second"],
    )
    for command in commands if harm is emptied else commands[:1]:
        ended = site.cli(*command)
        assert ended.returncode == 1, command
        assert "is damaged" in ended.stderr and "window-pipeline restore" in ended.stderr, command
    with pytest.raises(DamagedStateError):
        Pipeline(load_project(site.root), State.in_folder(site.root / ".state"))
    assert (waiting.exists(), site.paid()) == (True, [])
    restore(site, lost=False)
    site.tick(EVENING)
    assert (states(site), site.attention("COPIED_STATE")) == (["IN_DOUBT"], [])


def test_segments_alone_show_that_a_released_ledger_was_lost(site):
    begin(site)
    shutil.rmtree(site.root / ".state/mark")
    emptied(site.root / ".state/ledger.sqlite")
    with pytest.raises(DamagedStateError):
        site.pipeline()


def test_lost_segments_beside_a_whole_ledger_pay_nothing_twice(site):
    back_up(site)
    site.tick(CUT_OFF)
    shutil.rmtree(site.root / ".state/segments")
    site.drop("b.csv", payments(3), modified=NEXT_MORNING)
    site.tick(NEXT_MORNING)
    site.tick(NEXT_CUT_OFF)
    assert site.paid() == ["P1", "P2"]
    assert "Restore it from a backup" in site.attention("FAILED")[0]["message"]
    assert "MISSING" in site.cli("audit").stderr
    restore(site, lost=False, replace=True)
    assert site.cli("audit").returncode == 0
