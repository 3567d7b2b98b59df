"""Puts the product on virtual time and faulty hardware, from outside. It has no hook for this."""

import errno
import importlib
import random
import sys
import uuid
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from types import SimpleNamespace
from unittest.mock import patch

from pytest import MonkeyPatch
from sqlalchemy import QueuePool, event

from window_pipeline.actions.ingest import selection
from window_pipeline.channels.files.folder_channel import FolderChannel
from window_pipeline.channels.files.local import Local
from window_pipeline.engines.embedded import Engine
from window_pipeline.errors import TransientError
from window_pipeline.ledger import database, leases, processes, sqlite
from window_pipeline.ledger.blobs.disk import DiskBlobStore
from window_pipeline.ledger.database import Ledger
from window_pipeline_tests import eager_upkeep

_LOADED_LATE = (
    "actions.ingest.poll",
    "actions.deliver.prepare",
    "actions.deliver.outputs",
    "actions.deliver.resend",
    "actions.deliver.transform_and_route",
    "operations.backup_restore",
    "operations.adopt",
    "operations.approvals",
    "operations.duplicates",
    "actions.ingest.corrections",
    "actions.deliver.unrouted",
    "operations.dismiss",
    "operations.pause",
    "runtime.register.building",
    "runtime.register.compaction",
)


class _InTurn:
    """An executor with no threads, whose order a seed could not fix."""

    def __init__(self, _size):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    map = staticmethod(map)

    def submit(self, work, *arguments):
        return SimpleNamespace(result=partial(work, *arguments))


class Seams:
    """Installed once for many schedules. `begin` names the one that runs."""

    def __init__(self, folder):
        self._folder = folder
        self._engines = {}
        self._patches = ExitStack()

    def begin(self, scheduler, server):
        self.scheduler, self.server = scheduler, server
        self.full_until = 0.0
        self._ids = random.Random(scheduler.seed)

    def disconnect(self):
        for engine in self._engines.values():
            engine.dispose()

    def __enter__(self):
        for name in _LOADED_LATE:
            importlib.import_module(f"window_pipeline.{name}")
        self._everywhere(uuid.uuid4, lambda: uuid.UUID(int=self._ids.getrandbits(128)))
        self._everywhere(processes.this_process, self._this_process)
        self._everywhere(processes.has_died, self._has_died)
        self._everywhere(leases.heartbeat, self._heartbeat)
        self._everywhere(sys.modules["concurrent.futures"].ThreadPoolExecutor, _InTurn)
        self._everywhere(database.database_time, lambda _: 86400 + self.scheduler.seconds)
        self._wait_for_leases_in_turn()
        self._fail_at_writes()
        eager_upkeep.install(self._patches.enter_context(MonkeyPatch.context()))
        self._share_duckdb()
        self._set(sqlite, "_engine", self._engine)
        self._set(selection, "time", SimpleNamespace(sleep=lambda s: self.scheduler.sleep(s)))
        self._set(Local, "has_true_times", False)
        self._set(
            Local,
            "open",
            lambda local, _: FolderChannel(local, "", lambda: self.server, self.server.rules),
        )
        return self

    def __exit__(self, *_):
        self.disconnect()
        self._patches.close()

    def _set(self, owner, name, value):
        self._patches.enter_context(patch.object(owner, name, value))

    def _everywhere(self, original, replacement):
        for name, module in list(sys.modules.items()):
            is_ours = name.startswith("window_pipeline.")
            if is_ours and vars(module).get(original.__name__) is original:
                self._set(module, original.__name__, replacement)

    def _this_process(self):
        return self.scheduler.current.name if self.scheduler.current else "person"

    def _has_died(self, name):
        worker = self.scheduler.workers.get(name)
        return bool(worker and worker.is_done and not worker.is_far)

    @contextmanager
    def _heartbeat(self, ledger, beat):
        def renew():
            with ledger.write() as db:
                beat(db)

        beats = self.scheduler.current.beats
        beats.append(renew)
        try:
            yield
        finally:
            beats.remove(renew)

    def _wait_for_leases_in_turn(self):
        is_taken = leases._is_taken

        def wait(ledger, name):
            self.scheduler.sleep(0, lambda: is_taken(ledger, name))
            return False

        self._set(leases, "_is_taken", wait)
        self._set(leases, "time", SimpleNamespace())

    def _fail_at_writes(self):
        write, keep, delete = Ledger.write, DiskBlobStore._keep, DiskBlobStore.delete

        @contextmanager
        def faulty_write(ledger):
            place, failure = f"commit in {_writer()}", TransientError("The ledger cannot be used.")
            self.scheduler.point(f"before {place}", failure)
            with write(ledger) as db:
                yield db
                if self._is_full:
                    raise failure
            self.scheduler.point(f"after {place}", failure)

        def faulty_keep(store, source, blob):
            full = OSError(errno.ENOSPC, "No space left on device")
            self.scheduler.point("before storing a file", full)
            if self._is_full:
                raise full
            keep(store, source, blob)
            self.scheduler.point("after storing a file", full)

        def faulty_delete(store, key):
            failure = OSError(errno.EIO, "Input/output error")
            self.scheduler.point("before deleting a file", failure)
            delete(store, key)
            self.scheduler.point("after deleting a file", failure)

        self._set(DiskBlobStore, "delete", faulty_delete)
        self._set(Ledger, "write", faulty_write)
        self._set(DiskBlobStore, "_keep", faulty_keep)

    @property
    def _is_full(self):
        scheduler = self.scheduler
        return scheduler.current and scheduler.has_faults and scheduler.seconds < self.full_until

    def _share_duckdb(self):
        """Starting DuckDB would take longer than all else in a step."""
        shared = Engine(self._folder)
        self._patches.callback(shared._started().close)

        def join(engine, scratch):
            vars(engine).update(vars(shared), scratch=scratch)

        self._set(Engine, "__init__", join)
        self._set(Engine, "close", lambda _: None)

    def _engine(self, url):
        """The same SQLite, with its connections kept."""
        if url.database.startswith("file:"):
            url = url.set(database=url.database.removeprefix("file://"), query={})
        if not url.database.startswith(str(self._folder)):
            return self._new_engine(url)
        if url not in self._engines:
            self._engines[url] = self._new_engine(url)
        return self._engines[url]

    def _new_engine(self, url):
        options = {"timeout": 0, "isolation_level": None, "check_same_thread": False}
        engine = sqlite.create_engine(
            url, poolclass=QueuePool, max_overflow=-1, connect_args=options
        )

        @event.listens_for(engine, "connect")
        def configure(connection, record):
            sqlite._configure(connection, record)
            connection.execute("PRAGMA synchronous = OFF")

        return engine


def _writer():
    """The product's function that asked for the transaction."""
    frame = sys._getframe(2)
    while _is_plumbing(frame.f_code):
        frame = frame.f_back
    if frame.f_code.co_name == "_change":
        transition = frame.f_locals["transition"].__name__
        return f"{transition} of a send"
    return frame.f_code.co_name


@cache
def _is_plumbing(code):
    return code.co_filename.endswith("contextlib.py") or code.co_name in ("_state", "write")
