"""Real power cuts: the project is on an ext4 image, and only what reached the image survives.

A worker dies at a random moment, and the image is copied while the file system is still mounted,
so the copy lacks all that was not flushed. Work resumes on that copy. The bank is outside it.

    python -m window_pipeline_tests.simulation.power_cuts [NUMBER...] [--without-sync NUMBER...]
"""

import argparse
import importlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from uuid import uuid4

from window_pipeline.errors import PipelineError
from window_pipeline.ledger.database import Ledger
from window_pipeline.operations import deliveries
from window_pipeline.reports.audit import audit_state
from window_pipeline_tests.harness import CUT_OFF, MORNING, ROOT, Site, entries, payments

FILES, RECORDS = 3, 5
STAGES = ("taking", "rendering", "sending")
OWED = {f"P{number}" for number in range(1, FILES * RECORDS + 1)}

_IMAGE_BYTES = 16 * 2**20
_MOST_DELAY_SECONDS = 0.002
_PATIENCE_SECONDS = 120
_STAGE_OF_CODE = {"/deliver/send_": "sending", "/deliver/": "rendering", "/ingest/": "taking"}


def why_impossible():
    """None where power can be cut."""
    if os.getuid() or not all(map(shutil.which, ("mkfs.ext4", "unshare", "mount"))):
        return "it needs root, mkfs.ext4 and unshare"
    tried = subprocess.run(["unshare", "--mount", "losetup", "--find"], capture_output=True)
    return "it needs the right to mount a loop device" if tried.returncode else None


def power_cuts(numbers, *options):
    """Yield each cut's result. The mounts are a process's own, and end with it."""
    command = ["unshare", "--mount", sys.executable, "-m", __name__, *map(str, numbers), *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        yield from map(json.loads, process.stdout)
    if process.returncode:
        raise RuntimeError(f"The power cuts ended with status {process.returncode}.")


class Rig:
    def __init__(self, folder):
        self._folder = folder
        self._bank, self._collected = folder / "bank", folder / "collected"
        self._fresh = folder / "fresh.img"
        with self._fresh.open("wb") as image:
            image.truncate(_IMAGE_BYTES)
        # Inodes of 256 bytes keep the time of their birth, as on a disk of a usual size.
        layout = ["-b", "4096", "-I", "256", "-E", "lazy_itable_init=0,lazy_journal_init=0"]
        subprocess.run(["mkfs.ext4", "-q", *layout, self._fresh], check=True)
        with self._mounted(self._fresh) as disk:
            self._site = self._write_project(Site(disk / "project"))
            _in_a_child(lambda: self._site.problems())
        with self._new_day() as site:
            self._moments, modules = _in_a_child(lambda: self._work(site, None, 0, 0, syncs=True))
        # So that no child has to.
        for name in modules:
            importlib.import_module(name)

    def cut(self, number, *, syncs):
        choices, began = random.Random(number), time.monotonic()
        stage = STAGES[number % len(STAGES)]
        moment = choices.randint(1, self._moments[stage])
        delay = choices.uniform(1e-6, _MOST_DELAY_SECONDS)
        with self._new_day() as site:
            if _in_a_child(lambda: self._work(site, stage, moment, delay, syncs=syncs)) is not None:
                raise RuntimeError(f"Cut {number} never came.")
            survivor = shutil.copyfile(self._folder / "live.img", self._folder / "survivor.img")
            if choices.random() < 0.7:
                self._collect()
            # Beside the first, so under another path and device number.
            with self._mounted(survivor) as disk:
                verdict = _in_a_child(lambda: self._resume(self._site_on(disk)))
        if verdict is None:
            raise RuntimeError(f"Work did not resume within {_PATIENCE_SECONDS} s of cut {number}.")
        return {"number": number, "during": stage, **verdict, "seconds": time.monotonic() - began}

    def _work(self, site, stage, moment, delay, *, syncs):
        """Die just after that moment of the stage. Without one, count each stage's moments."""
        seen, fsync, write = Counter(), os.fsync, Ledger.write

        def passing():
            seen[now := _stage()] += 1
            if stage and (now, seen[now]) == (stage, moment):
                # Nothing handles the signal, so it kills wherever it strikes, even within SQLite.
                signal.setitimer(signal.ITIMER_REAL, delay)

        def flush(descriptor):
            passing()
            if syncs:
                fsync(descriptor)
            passing()

        @contextmanager
        def commit(ledger):
            with write(ledger) as db:
                yield db
                passing()
            passing()

        os.fsync, Ledger.write = flush, commit
        site.tick(MORNING)
        site.tick(CUT_OFF)
        return seen, [name for name in sys.modules if name.startswith("window_pipeline.")]

    def _resume(self, site):
        """First with nobody's help. Then a person asks the bank about what is in doubt."""
        kinds, doubtful, faults = [], [], []
        try:
            site.tick(CUT_OFF)
            kinds = site.kinds()
            unpaid = OWED - self._collect().keys()
            doubtful = [one for one in site.window()["deliveries"] if one["state"] == "IN_DOUBT"]
            for one in doubtful:
                has_arrived = any(self._collected.glob(f"*-{one['name']}"))
                site.operate(deliveries.resolve, one["id"], delivered=has_arrived)
            faults = [f"{item['kind']}: {item['message']}" for item in site.attention()]
            faults += [finding.message for finding in audit_state(site.pipeline()).findings]
        except PipelineError as error:
            unpaid, faults = OWED - self._collect().keys(), [str(error)]
        paid = self._collect()
        return {
            "lost": len(OWED - paid.keys()),
            "doubled": paid.total() - len(paid),
            "quiet": 0 if kinds else len(unpaid),
            "in_doubt": len(doubtful),
            "violation": faults[0] if faults else None,
        }

    def _collect(self):
        """The bank takes what it sees. Return how often it has had each payment."""
        for path in self._bank.glob("*.ach"):
            path.rename(self._collected / f"{uuid4().hex}-{path.name}")
        files = self._collected.iterdir()
        return Counter(entry[39:54].strip() for path in files for entry in entries(path))

    def _write_project(self, site):
        """Nothing is deduplicated, so records that were taken twice would be paid twice."""
        site.set_window(deduplication={"strategy": "NONE"})
        site.set_integration("bank", outboundDirectory=str(self._bank))
        site.set_action("send-to-bank", {"batchSize": RECORDS})
        for number in range(FILES):
            site.drop(f"{number}.csv", payments(RECORDS, 1 + number * RECORDS), modified=MORNING)
        return site

    @contextmanager
    def _new_day(self):
        for folder in (self._bank, self._collected):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        with self._mounted(shutil.copyfile(self._fresh, self._folder / "live.img")) as disk:
            yield self._site_on(disk)

    def _site_on(self, disk):
        site = copy(self._site)
        site.root = disk / "project"
        return site

    @contextmanager
    def _mounted(self, image):
        (disk := image.with_suffix("")).mkdir(exist_ok=True)
        # The journal is written only when someone asks. Unmounting detaches the loop device.
        subprocess.run(["mount", "-o", "loop,commit=600", image, disk], check=True)
        try:
            yield disk
        finally:
            subprocess.run(["umount", disk], check=True)


def _stage():
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)]
    return next((s for part, s in _STAGE_OF_CODE.items() if any(part in f for f in files)), "other")


def _in_a_child(work):
    """What `work` returns, or None if an alarm killed it. This process never starts a thread."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            signal.setitimer(signal.ITIMER_REAL, _PATIENCE_SECONDS)
            with os.fdopen(writing, "w") as pipe:
                json.dump(work(), pipe)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        answer = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status not in (0, -signal.SIGALRM):
        raise RuntimeError(f"A worker ended with status {status}.")
    return None if status else json.loads(answer)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", type=int, nargs="*")
    parser.add_argument(
        "--without-sync", type=int, nargs="+", default=[], help="only the ledger flushes"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder))
        for numbers, syncs in ((options.numbers, True), (options.without_sync, False)):
            for number in numbers:
                print(json.dumps(rig.cut(number, syncs=syncs)), flush=True)


if __name__ == "__main__":
    main()
