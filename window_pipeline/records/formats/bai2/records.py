"""Lines to records, each with its continuations, and a record's fields one after another."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.iso20022.entries import refuse
from window_pipeline.records.read.decoding import utf8_chunks
from window_pipeline.records.read.lines import read_lines
from window_pipeline.records.read.source import Source

FILE, GROUP, ACCOUNT, DETAIL, CONTINUATION = "01", "02", "03", "16", "88"
ACCOUNT_END, GROUP_END, FILE_END = "49", "98", "99"
_START = "(?:01|02|03|16|49|88|98|99),"
_STARTS_RECORD = re.compile(_START)
_BETWEEN_RECORDS = re.compile(rf"(?<=/) *(?={_START})")
_NUMBER = re.compile("[-+]?[0-9]{1,24}")


class Record:
    def __init__(self, line: int, text: str) -> None:
        self.code, self.line = text[:2], line
        self.count = 0
        """As the trailers count, to whom a continuation is a record."""
        self._lines: list[str] = []
        self._size = 0
        self._parts: deque[str] = deque()
        self._fields: deque[str] = deque()
        self.extend(text, has_code=True)

    def extend(self, text: str, *, has_code: bool) -> None:
        self._lines.append(text)
        self._size += len(text)
        if len(self._lines) > limits.LINES_IN_A_RECORD or self._size > limits.LINE_BYTES:
            refuse(f"the record {self.code} is longer than any real one", self.line)
        self.count += has_code
        self._parts.append((text[3:] if has_code else text).removesuffix("/"))

    @property
    def raw(self) -> str:
        return "\n".join(self._lines)

    @property
    def has_more(self) -> bool:
        return bool(self._fields or self._parts)

    def field(self) -> str:
        """The next one. A record may end early, which leaves the rest empty."""
        if not self._fields and self._parts:
            self._fields.extend(self._parts.popleft().split(","))
        return self._fields.popleft().strip() if self._fields else ""

    def fields(self, count: int) -> list[str]:
        return [self.field() for _ in range(count)]

    def number(self, name: str) -> int | None:
        if (text := self.field()) and not _NUMBER.fullmatch(text):
            refuse(f"the {name} in the record {self.code} is not a number of digits", self.line)
        return int(text) if text else None

    def text(self) -> str:
        """All that is left, in which commas and slashes are text."""
        parts = (part.strip() for part in (",".join(self._fields), *self._parts))
        return "\n".join(filter(None, parts))


def records_of(source: Source, encoding: str | None) -> Iterator[Record]:
    record = None
    for number, text in _physical_records(source, encoding):
        has_code = bool(_STARTS_RECORD.match(text))
        if record is None:
            if not text.startswith(f"{FILE},"):
                raise FileRefusedError(
                    "the file does not start with a BAI2 file header (01). "
                    "Send it as the bank made it",
                    number,
                )
            record = Record(number, text)
        elif has_code and not text.startswith(CONTINUATION):
            yield record
            record = Record(number, text)
        elif has_code or record.code == DETAIL:
            # Some banks break an entry's text over lines, with no continuation code.
            record.extend(text, has_code=has_code)
        else:
            refuse("the line starts with no BAI2 record code", number)
    if record:
        yield record


def _physical_records(source: Source, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Text may hold what looks like a new record, so only a header shows that lines hold many."""
    is_packed = False
    for block in read_lines(utf8_chunks(source, encoding, takes_any_code_page=True)):
        for number, line in enumerate(block.text.to_pylist(), block.first):
            if not (text := line.strip()):
                continue
            if text.startswith(f"{FILE},"):
                is_packed = bool(_BETWEEN_RECORDS.search(text))
            for part in _BETWEEN_RECORDS.split(text) if is_packed else (text,):
                yield number, part
