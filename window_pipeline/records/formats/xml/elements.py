"""A document as a stream of elements. No entity is expanded, and nothing is fetched."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NoReturn
from xml.parsers import expat

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.xml.prolog import document_chunks
from window_pipeline.records.read.source import Source

_PIECE_BYTES = 1 << 16
_NAME_CHARACTERS = 1_000
_CUT_SHORT = (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN)


class Element:
    __slots__ = (
        *("attributes", "children", "is_leaf", "line", "name"),
        *("namespace", "notes", "parent", "raw", "text"),
    )
    parent: Element | None
    """Set unless the element is inside one that is read whole."""
    notes: dict[Any, Any]
    """For the reader's own use, and set likewise."""

    def __init__(self, namespace: str, name: str, attributes: dict[str, str], line: int) -> None:
        self.namespace = namespace
        self.name = name
        self.attributes = attributes
        """By `name`, or by `namespace}name`."""
        self.line = line
        self.children: list[Element] = []
        self.is_leaf = True
        self.text = ""
        """Of a leaf."""
        self.raw = ""
        """As it was written, if it was asked for whole."""


def elements(
    source: Source, encoding: str | None, is_whole: Callable[[Element], bool]
) -> Iterator[Element]:
    """Each element as it ends. One that `is_whole` at its start comes with all that it holds.

    The others come without children, so a document of any size fits in memory.
    """
    stream = _Stream(is_whole)
    for chunk in document_chunks(source, encoding):
        for start in range(0, len(chunk), _PIECE_BYTES):
            yield from stream.feed(chunk[start : start + _PIECE_BYTES])
    yield from stream.feed(b"")


class _Stream:
    def __init__(self, is_whole: Callable[[Element], bool]) -> None:
        self._is_whole = is_whole
        self._open: list[Element] = []
        self._ended: list[Element] = []
        self._texts: list[str] = []
        self._names: dict[str, tuple[str, str]] = {}
        self._whole: Element | None = None
        self._whole_start = 0
        self._bytes, self._dropped = b"", 0
        self._interned: dict[str, str] = {}
        parser = self._parser = expat.ParserCreate("utf-8", "}", self._interned)
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._texts.append
        parser.StartNamespaceDeclHandler = lambda _, namespace: self._require_short(namespace)
        parser.EntityDeclHandler = parser.AttlistDeclHandler = self._refuse_dtd
        parser.NotStandaloneHandler = self._refuse_dtd

    def feed(self, piece: bytes) -> list[Element]:
        """An empty piece ends the document."""
        self._bytes += piece
        try:
            self._parser.Parse(piece, not piece)
        except expat.ExpatError as error:
            what = expat.ErrorString(error.code)
            if what in _CUT_SHORT:
                cause = "the file ends before its root element does. Ask for it again"
            else:
                cause = (
                    f"the file is not well-formed XML: {what.rpartition('(')[2].rstrip(')')} "
                    f"at character {error.offset + 1}. Correct it; in text, write & as &amp; "
                    "and < as &lt;"
                )
            raise FileRefusedError(cause, error.lineno) from None
        needed = self._whole_start if self._whole else max(self._parser.CurrentByteIndex, 0)
        self._bytes, self._dropped = self._bytes[needed - self._dropped :], needed
        if self._open and not self._open[-1].is_leaf:
            self._texts.clear()
        self._require_small(max(len(self._bytes), sum(map(len, self._texts))))
        if len(self._interned) > limits.COLUMNS:
            self._refuse(f"the file has more different names than the limit of {limits.COLUMNS:,}")
        ended, self._ended = self._ended, []
        return ended

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if name not in self._names:
            namespace, _, local = name.rpartition("}")
            self._require_short(local)
            self._names[name] = namespace, local
        element = Element(*self._names[name], attributes, self._parser.CurrentLineNumber)
        opened = self._open
        if len(opened) >= limits.NESTING:
            self._refuse(f"the file is nested deeper than the limit of {limits.NESTING} levels")
        if opened:
            opened[-1].is_leaf = False
        if self._whole:
            opened[-1].children.append(element)
        else:
            element.parent, element.notes = opened[-1] if opened else None, {}
            if self._is_whole(element):
                self._whole, self._whole_start = element, self._parser.CurrentByteIndex
        opened.append(element)
        self._texts.clear()

    def _end(self, name: str) -> None:
        element = self._open.pop()
        if element.is_leaf:
            element.text = "".join(self._texts)
        self._texts.clear()
        if element is self._whole:
            element.raw = self._written(element)
            self._whole = None
        if not self._whole:
            self._ended.append(element)

    def _written(self, element: Element) -> str:
        start = self._whole_start - self._dropped
        end = self._parser.CurrentByteIndex - self._dropped
        # The parser stands after <a/>, but before </a>.
        if element.text or element.children or not self._bytes.endswith(b"/>", start, end):
            end = self._bytes.index(b">", end) + 1
        self._require_small(end - start)
        return self._bytes[start:end].decode()

    def _require_small(self, size: int) -> None:
        if size > limits.LINE_BYTES:
            raise FileRefusedError(
                f"a record, a tag or a text is longer than the limit of {limits.LINE_BYTES >> 20} "
                "MiB. If the records are inside it, correct recordPath",
                self._whole.line if self._whole else self._parser.CurrentLineNumber,
            )

    def _require_short(self, name: str | None) -> None:
        if len(name or "") > _NAME_CHARACTERS:
            self._refuse(f"a name is longer than the limit of {_NAME_CHARACTERS:,} characters")

    def _refuse_dtd(self, *_: object) -> NoReturn:
        raise FileRefusedError(
            "the DOCTYPE declares entities or attributes, which are never applied. "
            "Send the file without them",
            self._parser.CurrentLineNumber,
        )

    def _refuse(self, cause: str) -> NoReturn:
        raise FileRefusedError(f"{cause}. Ask for a simpler file", self._parser.CurrentLineNumber)
