"""An inbound file's bytes. Gzip and zip are known by their content, and open by themselves."""

from __future__ import annotations

import gzip
import tempfile
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from window_pipeline.decoding import Decoding
from window_pipeline.errors import FileRefusedError
from window_pipeline.memory_folder import for_records
from window_pipeline.records import limits
from window_pipeline.records.read.repeats import Listed

CHUNK_BYTES = 4 << 20
ARCHIVE_FAULTS = (
    *(gzip.BadGzipFile, zipfile.BadZipFile, zlib.error),
    *(EOFError, UnicodeError, NotImplementedError),
)
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")
_ZIP_HEADER_BYTES = 30
_MEASURED_FIRST_BYTES = 2 << 20
_WORKBOOK_PARTS = (b"[Content_Types].xml", b"_rels/", b"docProps/", b"xl/")


@dataclass
class Source:
    path: Path
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None
    """One of the several files in a zip."""
    decoding: Decoding = field(default_factory=Decoding)
    statements: Sequence[Listed] = ()
    """Known once it has been read."""
    _is_measured: bool = False

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    @property
    def member_name(self) -> str:
        name = self.member[1].filename if self.member else ""
        return "".join(c if c.isprintable() else "?" for c in name[-200:])

    @contextmanager
    def members(self) -> Iterator[list[Source]]:
        """Each file of a zip that holds several, by name. Otherwise none."""
        with ExitStack() as stack:
            file = stack.enter_context(self.path.open("rb"))
            found: list[Source] = []
            if not self.member and file.read(2) == b"PK":
                # Damage is reported when the content is read.
                with suppress(*ARCHIVE_FAULTS):
                    archive = stack.enter_context(zipfile.ZipFile(file))
                    if not _is_document(archive) and len(files := _files_of(archive)) > 1:
                        self._measure_members(archive, files)
                        found = [
                            Source(self.path, (archive, one), _is_measured=True) for one in files
                        ]
            yield found

    def chunks(self) -> Iterator[bytes]:
        """The unpacked content from its start. Only the last chunk is short."""
        with self.path.open("rb") as file:
            if not file.peek(4).startswith(_PACKED):
                yield from iter(lambda: file.read(CHUNK_BYTES), b"")
                return
            try:
                if not self._is_measured and self.size <= _MEASURED_FIRST_BYTES:
                    # Unpacking is quick and reading is slow, so a refusal comes before any reading.
                    deque(within_limits(self._unpacked(file), self.size), 0)
                    self._is_measured = True
                chunks = self._unpacked(file)
                yield from chunks if self._is_measured else within_limits(chunks, self.size)
            except ARCHIVE_FAULTS:
                raise (
                    damaged_workbook() if _starts_as_workbook(file) else _damaged_archive()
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
        with tempfile.TemporaryFile(dir=for_records()) as copy:
            copy.writelines(self.chunks())
            copy.seek(0)
            yield copy

    def _unpacked(self, file: IO[bytes]) -> Iterator[bytes]:
        file.seek(0)
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        if self.member:
            yield from member_chunks(*self.member)
        elif is_zip:
            with zipfile.ZipFile(file) as archive:
                yield from member_chunks(archive, _only_member(archive))
        else:
            with gzip.GzipFile(fileobj=file) as stream:
                yield from iter(lambda: stream.read(CHUNK_BYTES), b"")

    def _measure_members(self, archive: zipfile.ZipFile, files: list[zipfile.ZipInfo]) -> None:
        """The limits are for all of them together."""
        if len(files) > limits.FILES_IN_A_ZIP:
            raise FileRefusedError(
                f"the zip holds more files than the limit of {limits.FILES_IN_A_ZIP:,}. Split it"
            )
        contents = Counter((one.CRC, one.file_size) for one in files if one.file_size)
        if (copies := max(contents.values(), default=0)) > 1:
            raise FileRefusedError(f"the zip holds {copies} files that are the same. Keep only one")
        chunks = (chunk for one in files for chunk in member_chunks(archive, one))
        try:
            deque(within_limits(chunks, self.size), 0)
        except ARCHIVE_FAULTS:
            raise _damaged_archive() from None


def member_chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    require_plain_member(member)
    with archive.open(member) as stream:
        yield from iter(lambda: stream.read(CHUNK_BYTES), b"")


def within_limits(chunks: Iterable[bytes], packed_bytes: int) -> Iterator[bytes]:
    """Refuses content that is out of all proportion to the file that it was unpacked from."""
    most_bytes, most_marks = limits.unpacked_bytes(packed_bytes), limits.marks(packed_bytes)
    size = marks = 0
    for chunk in chunks:
        size += len(chunk)
        if size > most_bytes:
            raise too_large(most_bytes)
        marks += sum(chunk.count(mark) for mark in b"\n<{[" if mark in chunk)
        if marks > most_marks:
            raise FileRefusedError(
                f"the file unpacks to more than {most_marks:,} lines, tags and brackets, the limit "
                "for its size. Remove what is empty, or send it in parts"
            )
        yield chunk


def too_many_records(limit: int) -> FileRefusedError:
    return FileRefusedError(
        f"the file holds more than {limit:,} records, the limit for its size. Send it in parts"
    )


def too_long_record(line: int) -> FileRefusedError:
    return FileRefusedError(
        f"the record holds more text than the limit of {limits.LINE_BYTES >> 20} MiB. Shorten it",
        line,
    )


def _damaged_archive() -> FileRefusedError:
    return FileRefusedError(
        "the archive is damaged, cut short or packed by an unusual method. "
        "Ask for it again, as gzip or plain zip"
    )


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


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    if _is_document(archive):
        raise FileRefusedError(
            "this is a workbook or an office document. Save it in the spec's format"
        )
    members = _files_of(archive)
    if len(members) != 1:
        raise FileRefusedError(f"the zip holds {len(members)} files. Send one file in each zip")
    return members[0]


def _files_of(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    files = (member for member in archive.infolist() if not _is_litter(member))
    return sorted(files, key=lambda member: member.filename)


def _is_litter(member: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(member.filename)
    is_system_file = path.name.startswith("._") or path.name in (".DS_Store", "Thumbs.db")
    return member.filename.endswith("/") or "__MACOSX" in path.parts or is_system_file
