"""An inbound file's bytes. Gzip and zip are known by their content, and open by themselves."""

from __future__ import annotations

import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits

CHUNK_BYTES = 4 << 20
ARCHIVE_FAULTS = (
    *(gzip.BadGzipFile, zipfile.BadZipFile, zlib.error),
    *(EOFError, UnicodeError, NotImplementedError),
)
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")
_ZIP_HEADER_BYTES = 30
_WORKBOOK_PARTS = (b"[Content_Types].xml", b"_rels/", b"docProps/", b"xl/")


@dataclass(frozen=True)
class Source:
    path: Path

    def chunks(self) -> Iterator[bytes]:
        """The unpacked content from its start. Only the last chunk is short."""
        with ExitStack() as stack:
            file = stack.enter_context(self.path.open("rb"))
            magic = file.peek(4)[:4]
            if not magic.startswith(_PACKED):
                yield from iter(lambda: file.read(CHUNK_BYTES), b"")
                return
            try:
                if magic.startswith(b"PK"):
                    archive = stack.enter_context(zipfile.ZipFile(file))
                    yield from self._limited(stack.enter_context(_only_member(archive)))
                else:
                    yield from self._limited(stack.enter_context(gzip.GzipFile(fileobj=file)))
            except ARCHIVE_FAULTS:
                if _starts_as_workbook(file):
                    raise damaged_workbook() from None
                raise FileRefusedError(
                    "the archive is damaged, cut short or packed by an unusual method. "
                    "Ask for it again, as gzip or plain zip"
                ) from None

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The unpacked content, for formats that jump about in it. A workbook stays a zip."""
        with self.path.open("rb") as file:
            is_packed = file.read(4).startswith(_PACKED) and not _holds_document(file)
            file.seek(0)
            if not is_packed:
                yield file
                return
        with tempfile.TemporaryFile() as copy:
            copy.writelines(self.chunks())
            copy.seek(0)
            yield copy

    def _limited(self, stream: IO[bytes] | BufferedIOBase) -> Iterator[bytes]:
        limit = room = limits.unpacked_bytes(self.path.stat().st_size)
        while chunk := stream.read(CHUNK_BYTES):
            room -= len(chunk)
            if room < 0:
                raise too_large(limit)
            yield chunk


def too_large(limit: int) -> FileRefusedError:
    return FileRefusedError(
        f"the file unpacks to more than {limit >> 20:,} MiB, the limit for its size. "
        "Send it unpacked, or in parts"
    )


def damaged_workbook() -> FileRefusedError:
    return FileRefusedError("the workbook is damaged or cut short. Save it again as .xlsx")


def require_plain_member(member: zipfile.ZipInfo) -> None:
    if member.flag_bits & 1:
        raise FileRefusedError("the zip has a password. Send it without one")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # The other methods unpack a whole block at once, however large it turns out to be.
        raise NotImplementedError
    if not 0 <= member.header_offset < 2**62:
        raise zipfile.BadZipFile


def _is_document(archive: zipfile.ZipFile) -> bool:
    return bool({"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()))


def _holds_document(file: IO[bytes]) -> bool:
    file.seek(0)
    try:
        return file.read(2) == b"PK" and _is_document(zipfile.ZipFile(file))
    except ARCHIVE_FAULTS:
        return False


def _starts_as_workbook(file: IO[bytes]) -> bool:
    """By its first member's name, since a zip that was cut short has lost its index."""
    file.seek(0)
    header = file.read(_ZIP_HEADER_BYTES)
    return header.startswith(b"PK") and file.read(32).startswith(_WORKBOOK_PARTS)


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    if _is_document(archive):
        raise FileRefusedError(
            "this is a workbook or an office document. Save it in the spec's format"
        )
    members = [member for member in archive.infolist() if not _is_litter(member)]
    if len(members) != 1:
        raise FileRefusedError(f"the zip holds {len(members)} files. Send one file in each zip")
    require_plain_member(members[0])
    return archive.open(members[0])


def _is_litter(member: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(member.filename)
    is_system_file = path.name.startswith("._") or path.name in (".DS_Store", "Thumbs.db")
    return member.filename.endswith("/") or "__MACOSX" in path.parts or is_system_file
