"""The file server, and the model of those behind it: a sender and a bank.

The model shares no code with the product. It knows what was handed in, and reads what arrives.
"""

import hashlib
import sys
from collections import Counter
from posixpath import basename, dirname

from window_pipeline.channels.files.folder_channel import Entry, Folders, Kind
from window_pipeline.errors import TransientError
from window_pipeline_tests.harness import HEADER
from window_pipeline_tests.simulation.scheduler import Violation

INBOX, ARCHIVE = "/in", "/done"
OUTBOXES = ("/bank", "/other")
FOREIGN = b"someone else's file"


def payments_in(content):
    """The id, cents and trace number of each entry of a NACHA file."""
    lines = content.decode("ascii").splitlines()
    entries = [(x[39:54].strip(), int(x[29:39]), x[79:94]) for x in lines if x.startswith("6")]
    control = next((line for line in lines if line.startswith("9")), None)
    if control is None or int(control[43:55]) != sum(cents for _, cents, _ in entries):
        raise Violation("torn", "the bank got part of a file")
    return entries


class Model:
    def __init__(self, needs_approval):
        self.owed = {}
        """Cents, by the id of each valid payment that was handed in."""
        self.paid = Counter()
        self.approved = set()
        self.declined = set()
        self._needs_approval = needs_approval
        self._numbers = set()

    def new_payments(self, count, random):
        ids = [f"P{len(self.owed) + n}" for n in range(count)]
        self.owed |= {one: random.randrange(1, 10_000) for one in ids}
        return ids

    def file_of(self, ids):
        rows = (
            f"{one},Payee,011000015,12345,{self.owed[one] / 100:.2f},2026-03-10\n" for one in ids
        )
        return (HEADER + "".join(rows)).encode()

    def receive(self, content):
        """The bank acts on a file as soon as it can see it."""
        entries = payments_in(content)
        for payment, cents, _ in entries:
            self.paid[payment] += 1
            if self.paid[payment] > 1:
                raise Violation("doubled", f"{payment} was paid twice")
            if self.owed.get(payment) != cents:
                raise Violation("invented", f"{payment} was not handed in with {cents} cents")
        if self._needs_approval and hashlib.sha256(content).hexdigest() not in self.approved:
            raise Violation("unapproved", "the bank got bytes that nobody approved")
        day_and_modifier = content[23:29] + content[33:34]
        for number in (day_and_modifier, *(trace for *_, trace in entries)):
            if number in self._numbers:
                raise Violation("renumbered", f"{number} was used before")
            self._numbers.add(number)

    def unpaid(self):
        return sorted(self.owed.keys() - self.paid.keys() - self.declined)


class Server(Folders):
    """Files in memory, behind the channel that SFTP uses. Any request can fail, on either leg."""

    def __init__(self, scheduler, model, collects_at_once):
        self.files = {}
        """Content and time, by path."""
        self._folders = {INBOX, ARCHIVE, *OUTBOXES}
        self._scheduler = scheduler
        self._model = model
        self._collects_at_once = collects_at_once
        self._has_squatters = scheduler.chance(0.15)

    def put(self, path, content):
        self.files[path] = content, self._scheduler.now

    def collect(self):
        for path in [p for p in self.files if dirname(p) in OUTBOXES and not p.endswith(".part")]:
            del self.files[path]

    def entries(self, folder):
        def listing():
            paths = sorted(
                path for path in (*self.files, *self._folders) if dirname(path) == folder
            )
            return [self._entry(path) for path in paths] if folder in self._folders else None

        return self._request("list", listing)

    def entry(self, path):
        is_new_name = dirname(path) in OUTBOXES and not path.endswith(".part")
        if is_new_name and self._has_squatters and self._scheduler.has_faults:
            self.files.setdefault(path, (FOREIGN, self._scheduler.now))
        return self._request("stat", lambda: self._entry(path))

    def make_folder(self, path):
        self._request("mkdir", lambda: self._folders.update((path, dirname(path))))

    def download(self, path, target):
        def copy():
            return path in self.files and target.write_bytes(self.files[path][0]) >= 0

        return self._request("read", copy)

    def upload(self, source, path):
        content = source.read_bytes()
        self._request("write", lambda: self.put(path, content[: len(content) // 2]))
        # A file that was removed while it was open takes the rest, and stays removed.
        self._request("close", lambda: path in self.files and self.put(path, content))

    def rename(self, source, target):
        def move():
            if source not in self.files or target in self.files:
                return False
            self.files[target] = self.files.pop(source)
            self._scheduler.note(f"renamed {source} to {target}")
            if dirname(target) in OUTBOXES:
                self._model.receive(self.files[target][0])
                if self._collects_at_once:
                    del self.files[target]
            return True

        return self._request("rename", move)

    def remove(self, path):
        return self._request("remove", lambda: self.files.pop(path, None) is not None)

    def remove_folder(self, path):
        def remove():
            if not any(dirname(other) == path for other in self.files):
                self._folders.discard(path)

        self._request("rmdir", remove)

    def close(self):
        pass

    def _entry(self, path):
        if path in self.files:
            content, time = self.files[path]
            return Entry(basename(path), Kind.FILE, len(content), time)
        is_there = path in self._folders
        return Entry(basename(path), Kind.FOLDER, 0, self._scheduler.now) if is_there else None

    def _request(self, verb, act):
        frame = sys._getframe(2)
        while frame.f_back.f_code.co_filename == frame.f_code.co_filename:
            frame = frame.f_back
        place, cut = f"{verb} in {frame.f_code.co_name}", TransientError("The line was cut.")
        self._scheduler.point(f"before {place}", cut)
        answer = act()
        self._scheduler.point(f"after {place}", cut)
        return answer
