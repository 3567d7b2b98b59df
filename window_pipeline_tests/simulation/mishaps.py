"""What befalls the state itself: it is lost, emptied, copied, or put back as it once was."""

import shutil

from window_pipeline.errors import WrongStateError
from window_pipeline.ledger.copying import LEDGER_FILE, State
from window_pipeline.ledger.windows import has_any
from window_pipeline.operations import backup_restore
from window_pipeline.operations.adopt import adopt
from window_pipeline_tests.simulation.scheduler import Violation


class Mishaps:
    def __init__(self, world):
        self._world = world
        self._scheduler = world.scheduler
        self._backup, self._copy = world.folder / "backup", world.folder / "copy"
        self._has_backup = self._has_copy = self._is_emptied = False
        self.kind = None

    def pick(self):
        """One mishap: an event for some time during the work, and those for its end."""
        choices = {
            "restores": [self._back_up, self._restore],
            "emptied ledgers": [self._back_up, self._empty, self._restore],
            "copies that run": [self._make_a_copy, self._tick_the_copy],
            "adopted copies": [self._make_a_copy, self._tick_the_copy, self._adopt_the_copy],
            "ledgers put back": [self._make_a_copy, self._put_the_old_ledger_back],
        }
        (self.kind,) = self._scheduler.random.choices(list(choices), (3, 1, 2, 2, 1))
        return choices[self.kind]

    @property
    def _state_folder(self):
        return self._world.project.state_folder

    def _back_up(self):
        def back_up():
            backup_restore.backup(self._world.project, self._backup, self._scheduler.now, "staff")
            self._has_backup = True

        self._scheduler.start("backup", back_up)

    def _empty(self):
        """Work is tried on what is left."""
        world = self._world
        if not (self._has_backup and any(self._state_folder.glob("segments/*/*"))):
            return
        world.stop_everything()
        self._scheduler.note("the ledger is emptied")
        (self._state_folder / LEDGER_FILE).write_bytes(b"")
        world.state.ledger.upgrade()
        before = world.model.paid.total(), dict(world.server.files)
        world.tick()
        self._scheduler.settle()
        if world.read(has_any) or before != (world.model.paid.total(), world.server.files):
            raise Violation("blind", "work went on with an emptied ledger")
        self._is_emptied = True

    def _restore(self):
        world = self._world
        if not self._has_backup:
            return
        world.stop_everything()
        if is_lost := not self._is_emptied and self._scheduler.chance(0.7):
            shutil.rmtree(self._state_folder)
        self._scheduler.note(f"restore, and the state is {'lost' if is_lost else 'replaced'}")
        restored = backup_restore.restore(
            world.project, self._backup, self._scheduler.now, "staff", "a reason", replace=True
        )
        world.is_restored = True
        world.staff.put_back(restored.strays.found)

    def _make_a_copy(self):
        """No worker is ever interrupted inside a transaction, so the copy is whole."""
        self._scheduler.note("the state is copied")
        shutil.copytree(
            self._state_folder, self._copy, ignore=shutil.ignore_patterns("*-shm", "scratch")
        )
        self._has_copy = self._world.read(has_any)

    def _tick_the_copy(self):
        # A copy of a state that had never run is a new project, which nothing can tell.
        if self._has_copy:
            self._world.tick(State.in_folder(self._copy))

    def _adopt_the_copy(self):
        if self._has_copy:
            self._world.stop_everything()
            shutil.rmtree(self._state_folder)
            self._copy.rename(self._state_folder)
            self._adopt()

    def _put_the_old_ledger_back(self):
        """Into the same file, so that only the stored files can tell."""
        if not self._has_copy:
            return
        self._world.stop_everything()
        for path in self._copy.glob(f"{LEDGER_FILE}*"):
            (self._state_folder / path.name).write_bytes(path.read_bytes())
        self._scheduler.note("an old ledger is put back")
        self._world.tick()
        self._world.stop_everything()
        self._adopt()

    def _adopt(self):
        self._scheduler.note("adopt")
        try:
            adopted = adopt(self._world.staff.operator())
        except WrongStateError:
            # Nothing has been taken or sent since the copy.
            return
        self._world.is_restored = True
        self._world.staff.put_back(adopted.strays.found)
