"""The XML parts of a workbook's zip, streamed within limits."""

from __future__ import annotations

import posixpath
import zipfile
from collections import deque
from collections.abc import Collection, Iterator
from functools import lru_cache
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.read.source import (
    damaged_workbook,
    member_chunks,
    require_plain_member,
    too_large,
    within_limits,
)

_READ_BYTES = 64 << 10


@lru_cache(maxsize=512)
def _local(name: str) -> str:
    """Strict and transitional workbooks differ in their namespaces, and programs in prefixes."""
    return name.rpartition(":")[2]


class Parts:
    def __init__(self, archive: zipfile.ZipFile, packed_bytes: int) -> None:
        self._archive = archive
        self._members = {m.filename.replace("\\", "/").lower(): m for m in archive.infolist()}
        # A member is never unpacked past the size that it declares.
        limit = limits.unpacked_bytes(packed_bytes)
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large(limit)
        if sum(member.file_size for member in archive.infolist()) > limits.marks(packed_bytes):
            chunks = (
                chunk for part in archive.infolist() for chunk in member_chunks(archive, part)
            )
            deque(within_limits(chunks, packed_bytes), 0)

    def may_hold(self, name: str, word: str) -> bool:
        """Far quicker than parsing. A part in UTF-16 may hold anything."""
        tail = b""
        for chunk in member_chunks(self._archive, self._member(name)):
            if word.encode() in tail + chunk or b"\0" in chunk:
                return True
            tail = chunk[-len(word) :]
        return False

    def size(self, name: str) -> int:
        return self._member(name).file_size

    def links(self, name: str) -> dict[str, tuple[str, str]]:
        """By id, the kind and the name of each part that the part `name` refers to."""
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        if listing.lower() not in self._members:
            return {}
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join(folder, unquote(link.attrib["Target"]))),
            )
            for link in self.elements(listing, {"Relationship"})
        }

    def elements(self, name: str, tags: Collection[str]) -> Iterator[Element]:
        """Each outermost element with one of `tags`. All the rest is dropped as it is read."""
        collector = _Collector(tags)
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = collector.start
        parser.EndElementHandler = collector.end
        parser.CharacterDataHandler = collector.text
        parser.StartDoctypeDeclHandler = _refuse_entities
        member, read, mark = self._member(name), 0, 0
        require_plain_member(member)
        with self._archive.open(member) as stream:
            while chunk := stream.read(_READ_BYTES):
                parser.Parse(chunk)
                read += len(chunk)
                if collector.done or not collector.is_inside:
                    mark = parser.CurrentByteIndex
                if read - mark > limits.ROW_BYTES:
                    raise FileRefusedError(
                        f"a row or a text takes more than the limit of {limits.ROW_BYTES >> 20} "
                        "MiB. Remove it from the workbook"
                    )
                yield from collector.done
                collector.done.clear()
            parser.Parse(b"", True)
            yield from collector.done

    def _member(self, name: str) -> zipfile.ZipInfo:
        return self._members[name.lstrip("/").lower()]


def _refuse_entities(*declaration: object) -> None:
    raise damaged_workbook()


class _Collector:
    def __init__(self, tags: Collection[str]) -> None:
        self._tags = tags
        self._builder: TreeBuilder | None = None
        self._depth = self._floor = 0
        self.done: list[Element] = []

    @property
    def is_inside(self) -> bool:
        return self._builder is not None

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise damaged_workbook()
        if self._builder is None and _local(name) in self._tags:
            self._builder, self._floor = TreeBuilder(), self._depth
        if self._builder is not None:
            self._builder.start(_local(name), attributes)

    def end(self, name: str) -> None:
        if self._builder is not None:
            element = self._builder.end(_local(name))
            if self._depth == self._floor:
                self.done.append(element)
                self._builder = None
        self._depth -= 1

    def text(self, text: str) -> None:
        if self._builder is not None:
            self._builder.data(text)
