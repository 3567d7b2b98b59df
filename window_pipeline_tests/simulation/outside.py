"""The file server between the product and the model, in each of the ways that servers behave."""

import sys
from datetime import timedelta
from enum import Enum, auto
from posixpath import basename, dirname

from window_pipeline.channels.files.folders import Entry, Folders, Kind, UploadMode, UploadRules
from window_pipeline.channels.net.failures import DeniedError
from window_pipeline.errors import TransientError
from window_pipeline_tests.simulation.scheduler import Violation

INBOX, ARCHIVE = "/in", "/done"
CLIENT = "/client"
OUTBOXES = ("/bank", "/other", CLIENT)
FOREIGN = b"someone else's file"


class Receiver(Enum):
    PLAIN = auto()
    """A file system: it leaves hidden files alone, and renames in one step."""
    GREEDY = auto()
    """It collects any file as soon as that is closed, whatever its name."""
    COPYING = auto()
    """Its rename is a copy and a delete, and may fail between the two."""
    DROP_BOX = auto()
    """It allows no rename and no removal."""


class Server(Folders):
    """Files in memory, behind the channel that SFTP uses. Any request can fail, on either leg."""

    def __init__(self, scheduler, model, collects_at_once):
        self.files = {}
        """Content and time, by path."""
        self._folders = {INBOX, ARCHIVE, *OUTBOXES}
        self._writers = {}
        self._growing = {}
        self._scheduler = scheduler
        self._model = model
        self._collects_at_once = collects_at_once
        self._has_squatters = scheduler.chance(0.15)
        pick = scheduler.random.choice
        self.receiver = pick([Receiver.PLAIN] * 4 + list(Receiver))
        is_direct = self.receiver in (Receiver.GREEDY, Receiver.DROP_BOX) and scheduler.chance(0.5)
        self.rules = UploadRules(UploadMode.DIRECT if is_direct else UploadMode.RENAME)
        self.clock_error = timedelta(seconds=pick((0, 0, 60, -60, 1800, -1800)))

    def put(self, path, content):
        self.files[path] = content, self._scheduler.now + self.clock_error

    def put_slowly(self, path, content):
        """The sender writes whole lines, pauses for three seconds, and writes the rest."""
        self.put(path, b"".join(content.splitlines(keepends=True)[:-1]))
        self._growing[path] = content, self._scheduler.seconds + 3

    def finish_uploads(self, until=float("inf")):
        for path, (content, seconds) in list(self._growing.items()):
            if seconds <= until:
                del self._growing[path]
                self.put(path, content)

    def is_plain(self):
        return self.receiver is Receiver.PLAIN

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
        self.upload_telling(source, path, lambda: None)

    def upload_telling(self, source, path, begun):
        content = source.read_bytes()
        handle = object()

        def create():
            if path in self.files:
                raise TransientError("There is such a file already.")
            self.put(path, b"")
            self._writers[path] = handle

        def write(part):
            # A file that was removed while it was open takes the rest, and stays removed.
            is_there = path in self.files and self._writers[path] is handle
            if is_there:
                self.put(path, part)
            return is_there

        def close():
            is_whole = write(content)
            if is_whole and (self.receiver is Receiver.GREEDY or not path.endswith(".part")):
                self._hand_over(path, at_once=self.receiver is Receiver.GREEDY)
            elif not is_whole and not path.endswith(".part"):
                raise TransientError("The file was taken away while it was written.")

        self._request("open", create)
        begun()
        self._request("write", lambda: write(content[: len(content) // 2]))
        self._request("close", close)

    def rename(self, source, target):
        def move():
            self._refuse_in_a_drop_box(source)
            if source in self._growing:
                raise Violation("torn", f"{source} was taken while it was being written")
            if source not in self.files or target in self.files:
                return False
            is_out = dirname(target) in OUTBOXES
            fails_half_way = (
                is_out
                and self.receiver is Receiver.COPYING
                and self._scheduler.has_faults
                and self._scheduler.chance(0.3)
            )
            self.files[target] = self.files[source] if fails_half_way else self.files.pop(source)
            self._scheduler.note(
                f"{'copied' if fails_half_way else 'renamed'} {source} to {target}"
            )
            if is_out:
                self._hand_over(target)
            return not fails_half_way

        return self._request("rename", move)

    def remove(self, path):
        def remove():
            self._refuse_in_a_drop_box(path)
            return self.files.pop(path, None) is not None

        return self._request("remove", remove)

    def remove_folder(self, path):
        def remove():
            if not any(dirname(other) == path for other in self.files):
                self._folders.discard(path)

        self._request("rmdir", remove)

    def close(self):
        pass

    def _refuse_in_a_drop_box(self, path):
        if self.receiver is Receiver.DROP_BOX and dirname(path) in OUTBOXES:
            raise DeniedError("Permission denied.")

    def _hand_over(self, path, at_once=False):
        self._scheduler.note(f"the receiver has {path}")
        take = self._model.confirm if dirname(path) == CLIENT else self._model.receive
        take(self.files[path][0])
        if at_once or self._collects_at_once:
            del self.files[path]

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
        self.finish_uploads(self._scheduler.seconds)
        answer = act()
        self._scheduler.point(f"after {place}", cut)
        return answer
