"""A BAI2 file to records: a file holds groups, a group accounts, and each ends with its totals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.bai2 import KIND, MESSAGES, records
from window_pipeline.records.formats.bai2.account import Account, Group
from window_pipeline.records.formats.bai2.blocks import Blocks
from window_pipeline.records.formats.bai2.records import Record
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.iso20022.entries import Entry, Reading, refuse
from window_pipeline.records.read.source import Source


@dataclass
class _Section:
    """A file, a group or an account, as its trailer must state it."""

    name: str
    header: Record
    trailer_code: str
    member_code: str
    member_name: str | None = None
    """What the trailer counts besides records."""
    total: int = 0
    members: int = 0
    count: int = 0

    def take(self, stream: Iterator[Record]) -> Iterator[Record]:
        """Its members' first records, until the trailer has been verified."""
        for record in stream:
            if record.code == self.trailer_code:
                self.count += self.header.count + record.count
                self._verify(record)
                return
            if record.code != self.member_code:
                expected = f"{self.member_code} or {self.trailer_code}"
                refuse(f"the record {record.code} stands where {expected} must", record.line)
            self.members += 1
            yield record
        cause = f"the {self.name} has no trailer ({self.trailer_code}), so the file is cut short"
        refuse(cause, self.header.line)

    def add(self, member: _Section) -> None:
        self.total += member.total
        self.count += member.count

    def _verify(self, trailer: Record) -> None:
        total = trailer.number("control total")
        counts = {self.member_name: self.members} if self.member_name else {}
        for name, found in (counts | {"records": self.count}).items():
            if (stated := trailer.number(f"number of {name}")) != found:
                cause = f"the {self.name}'s trailer counts {stated or 0:,} {name}, not {found:,}"
                refuse(cause, trailer.line)
        if total != self.total:
            refuse(f"the {self.name}'s control total is not the sum of its amounts", trailer.line)


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control]:
    reading = Reading(spec, source, MESSAGES)
    entries = _entries(records.records_of(source, spec.encoding), reading)
    return reading.batches(entries, "BAI2 file header")


def _entries(stream: Iterator[Record], reading: Reading) -> Iterator[Entry]:
    blocks = Blocks()
    for header in stream:
        if header.code != records.FILE:
            refuse(f"the record {header.code} comes after the file's trailer", header.line)
        *_, file_id, _length, _block_size, version = header.fields(8)
        if version.lstrip("0") not in ("", "2"):
            raise FileRefusedError("the file is not of BAI version 2. Ask for BAI2", header.line)
        reading.begin(KIND, header.line)
        blocks.begin_file()
        file = _Section("file", header, records.FILE_END, records.GROUP, "groups")
        for first in file.take(stream):
            group = _Section("group", first, records.GROUP_END, records.ACCOUNT, "accounts")
            yield from _of_group(group, Group.of(first, file_id), stream, reading, blocks)
            file.add(group)


def _of_group(
    section: _Section, group: Group, stream: Iterator[Record], reading: Reading, blocks: Blocks
) -> Iterator[Entry]:
    for header in section.take(stream):
        account = Account(header, group, reading)
        own = _Section("account", header, records.ACCOUNT_END, records.DETAIL, total=account.total)
        for detail in own.take(stream):
            yield from account.take(detail)
            own.total = account.total
            own.count += detail.count
        yield from account.finish(header.line, blocks)
        section.add(own)
