"""Values inside an element, by paths such as `Amt/InstdAmt`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal

from window_pipeline.records import limits
from window_pipeline.records.formats.iso20022.entries import refuse
from window_pipeline.records.formats.xml.elements import Element

AMOUNT = re.compile(r"\+?(?:[0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})")
_ELEMENT_BYTES = 50
_COUNT = re.compile("[0-9]{1,15}")
_DAY = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[TZ+-].*)?")


class Lookup:
    """Notes its first fault instead of raising, since that rejects one record only."""

    def __init__(self, line: int, elements: Iterable[Element] = ()) -> None:
        self.line = line
        self.error: str | None = None
        self._leaves: dict[str, list[Element]] = {}
        self._size = 0
        for element in elements:
            self.add(element)

    def add(self, element: Element, prefix: str = "") -> None:
        path = prefix + element.name
        if element.is_leaf:
            self._leaves.setdefault(path, []).append(element)
        self._size += _ELEMENT_BYTES + len(path) + len(element.text)
        if self._size > 4 * limits.LINE_BYTES:
            refuse("this part of the message holds more than any real one does", self.line)
        for child in element.children:
            self.add(child, path + "/")

    def fault(self, reason: str) -> None:
        self.error = self.error or reason

    def texts(self, path: str) -> list[str]:
        return [text for leaf in self._leaves.get(path, ()) if (text := leaf.text.strip())]

    def joined(self, path: str, separator: str = " ") -> str | None:
        return separator.join(self.texts(path)) or None

    def text(self, *paths: str) -> str | None:
        """Of the first of `paths` that is filled. Versions differ in where a value stands."""
        for path in paths:
            if leaves := self._leaves.get(path):
                if len(leaves) > 1:
                    self.fault(f"{path} is given more than once")
                if text := leaves[0].text.strip():
                    return text
        return None

    def values(self, places: Mapping[str, str]) -> dict[str, str | None]:
        return {name: self.text(*paths.split()) for name, paths in places.items()}

    def currency(self, path: str) -> str | None:
        return next((leaf.attributes.get("Ccy") for leaf in self._leaves.get(path, ())), None)

    def day(self, path: str) -> str | None:
        """The date as the sender wrote it, whatever time and zone follow."""
        text = self.text(path, f"{path}/Dt", f"{path}/DtTm")
        if text and not (match := _DAY.fullmatch(text)):
            self.fault(f"{path} is not a date such as 2026-03-02")
            return None
        return match[1] if text and match else None

    def amount(self, path: str) -> Decimal | None:
        return None if (text := self._number(path, AMOUNT)) is None else Decimal(text)

    def count(self, path: str) -> int | None:
        return None if (text := self._number(path, _COUNT)) is None else int(text)

    def _number(self, path: str, form: re.Pattern[str]) -> str | None:
        """Sums depend on these, so a wrong one refuses the file."""
        if not (leaves := self._leaves.get(path)):
            return None
        if len(leaves) > 1 or not form.fullmatch(text := leaves[0].text.strip()):
            cause = f"{path} is not one number of digits and a decimal point, without a sign"
            refuse(cause, leaves[-1].line)
        return text
