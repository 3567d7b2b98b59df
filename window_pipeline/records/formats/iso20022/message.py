"""What reading any of the messages takes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from window_pipeline.records.formats.iso20022.entries import Entry, Reading, refuse
from window_pipeline.records.formats.iso20022.lookup import Lookup
from window_pipeline.records.formats.xml.elements import Element

_HEADING, _IS_USED = "heading", "is used"
_AFTER_RECORDS = ("AddtlStmtInf", "AddtlRptInf", "AddtlNtfctnInf", "SplmtryData")


class Message(ABC):
    kind: ClassVar[str]
    containers: ClassVar[frozenset[tuple[str, str]]]
    """The elements that may be of any size, as (parent, name). Their children come one by one."""

    def __init__(self, root: Element, reading: Reading) -> None:
        self.root = root
        self.reading = reading
        reading.begin(self.kind, root.line)

    @abstractmethod
    def take(self, element: Element, parent: Element) -> Iterator[Entry]:
        """A container or a child of one, as it ends."""

    def last(self) -> Iterator[Entry]:
        """The records that only the end of the message shows."""
        return iter(())

    @abstractmethod
    def finish(self) -> None: ...


def heading(container: Element) -> Lookup:
    """The children that describe a container's records."""
    if _HEADING not in container.notes:
        container.notes[_HEADING] = Lookup(container.line)
    found: Lookup = container.notes[_HEADING]
    return found


def used_heading(container: Element) -> Lookup:
    """For a record to take values from, after which none may be added."""
    container.notes[_IS_USED] = True
    return heading(container)


def add_to_heading(element: Element, container: Element) -> None:
    if _IS_USED in container.notes and element.name not in _AFTER_RECORDS:
        refuse("this element is unknown, or comes after the records it describes", element.line)
    heading(container).add(element)
