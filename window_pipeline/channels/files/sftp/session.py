"""paramiko's SFTP client, with transfers and listings of our own.

Its files ignore a refused close and a refused pipelined write, and take a cut connection for the
end of a file. Its listing fails on a name that is not UTF-8. These use its request layer instead.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from typing import Any, BinaryIO

from paramiko import Channel, Message, SFTPAttributes, SFTPClient, SFTPError, sftp

# All servers take requests of this size. So many are on their way at once.
_BLOCK = 32 * 1024
_BLOCKS_AT_ONCE = 64
_FSYNC = "fsync@openssh.com"


class _Answers(dict[int, tuple[int, Message]]):
    def _async_response(self, kind: int, message: Message, number: int) -> None:
        self[number] = kind, message


class _Client(SFTPClient):
    greeting = b""

    def _read_packet(self) -> tuple[int, bytes]:
        kind, data = super()._read_packet()  # type: ignore[misc]
        if kind == sftp.CMD_VERSION:
            self.greeting = data
        return kind, data


class Session:
    """Paths are bytes. A refusal is an OSError, as in paramiko."""

    def __init__(self, channel: Channel) -> None:
        self.client = _Client(channel)
        self._requests: Any = self.client
        self._channel = channel

    @property
    def is_open(self) -> bool:
        return not (self._channel.closed or self._channel.eof_received)

    @property
    def is_openssh(self) -> bool:
        """Its sshd may run another maker's SFTP program, so both must look like OpenSSH's."""
        version = self._channel.get_transport().remote_version
        return version.startswith("SSH-2.0-OpenSSH_") and self.offers("fstatvfs@openssh.com")

    def offers(self, extension: str) -> bool:
        return extension.encode() in self.client.greeting

    def entries(self, folder: bytes) -> list[tuple[str, SFTPAttributes]]:
        entries = []
        with self._handle(sftp.CMD_OPENDIR, folder) as handle:
            while answer := self._ask(sftp.CMD_NAME, [(sftp.CMD_READDIR, handle)])[0]:
                for _ in range(answer.get_int()):
                    name, _long_form = answer.get_binary(), answer.get_binary()
                    attributes = SFTPAttributes._from_msg(answer)  # type: ignore[attr-defined]
                    entries.append((os.fsdecode(name), attributes))
        return entries

    def download(self, path: bytes, target: BinaryIO) -> None:
        with self._handle(sftp.CMD_OPEN, path, sftp.SFTP_FLAG_READ, SFTPAttributes()) as handle:
            at_once = 2
            while True:
                offsets = islice(count(target.tell(), _BLOCK), at_once)
                reads = [(sftp.CMD_READ, handle, sftp.int64(at), _BLOCK) for at in offsets]
                for answer in self._ask(sftp.CMD_DATA, reads):
                    if answer is None:
                        return
                    if not (written := target.write(answer.get_binary())):
                        raise SFTPError("an empty block")
                    # A server may give less than was asked. Then the next blocks are out of step.
                    if written < _BLOCK:
                        at_once = 1
                        break
                else:
                    at_once = min(2 * at_once, _BLOCKS_AT_ONCE)

    def upload(
        self,
        source: BinaryIO,
        path: bytes,
        mode: int | None,
        begun: Callable[[], None],
        *,
        exclusive: bool,
    ) -> None:
        flags = sftp.SFTP_FLAG_WRITE | sftp.SFTP_FLAG_CREATE | sftp.SFTP_FLAG_TRUNC
        if exclusive:
            flags |= sftp.SFTP_FLAG_EXCL
        attributes = SFTPAttributes()
        attributes.st_mode = mode
        blocks = zip(count(0, _BLOCK), iter(lambda: source.read(_BLOCK), b""), strict=False)
        with self._handle(sftp.CMD_OPEN, path, flags, attributes) as handle:
            if mode is not None:
                # The server's umask has narrowed the mode given with the open.
                self._ask(sftp.CMD_STATUS, [(sftp.CMD_FSETSTAT, handle, attributes)])
            begun()
            while some := list(islice(blocks, _BLOCKS_AT_ONCE)):
                writes = [(sftp.CMD_WRITE, handle, sftp.int64(at), data) for at, data in some]
                self._ask(sftp.CMD_STATUS, writes)
            if self.offers(_FSYNC):
                self._ask(sftp.CMD_STATUS, [(sftp.CMD_EXTENDED, _FSYNC, handle)])

    @contextmanager
    def _handle(self, *request: object) -> Iterator[bytes]:
        """After a failure the handle stays open until the session ends."""
        if (answer := self._ask(sftp.CMD_HANDLE, [request])[0]) is None:
            raise SFTPError("no handle")
        handle = answer.get_binary()
        yield handle
        self._ask(sftp.CMD_STATUS, [(sftp.CMD_CLOSE, handle)])

    def _ask(self, expected: int, requests: Sequence[Sequence[object]]) -> list[Message | None]:
        """Send all, then read all. None stands for the end of a file or of a folder."""
        answers = _Answers()
        numbers = [self._requests._async_request(answers, *request) for request in requests]
        while len(answers) < len(numbers):
            self._requests._read_response()
        return [self._checked(expected, *answers[number]) for number in numbers]

    def _checked(self, expected: int, kind: int, answer: Message) -> Message | None:
        if kind == sftp.CMD_STATUS:
            try:
                self._requests._convert_status(answer)
            except EOFError:
                if expected == sftp.CMD_STATUS:
                    raise
                return None
        if kind != expected:
            raise SFTPError("an answer of the wrong kind")
        return answer
