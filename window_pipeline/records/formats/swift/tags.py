"""Lines to tagged fields, without the envelopes and headings that banks put around them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.iso20022.entries import refuse
from window_pipeline.records.read.decoding import utf8_chunks
from window_pipeline.records.read.lines import Lines, read_lines
from window_pipeline.records.read.source import Source

END = "-"
"""The tag of a message's end mark."""

_TAG = re.compile(r"\s*:([0-9]{2}[A-Z]?|NS):")
_END = re.compile(r"-(?:XXX)?\s*(?:\$|\}.*)?|\$|\}.*")
_MESSAGE_TYPE = re.compile(r"\{2:[IO] ?([0-9]{3})")
_TRANSMISSION_MARKS = "\x01\x02\x03\x1a"
# Free text is cut into lines anywhere, so a line of it may start like a tag, as in 12:20:15.
_AFTER_FREE_TEXT = (
    *("25", "25P", "60F", "60M", "61", "62", "62F", "62M", "86", "90C", "90D", "NS"),
)
# German home banking programs end a line with @@.
_AT_SIGNS = re.compile(r"@@(?=:[0-9]{2}[A-Z]?:|-(?:@@|$)|$)")


@dataclass
class Field:
    tag: str
    line: int
    lines: list[str]
    size: int = 0

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()

    @property
    def first_line(self) -> str:
        """Of a value that has one line, which some banks put below its tag."""
        return self.text.partition("\n")[0].strip()

    @property
    def raw(self) -> str:
        return f":{self.tag}:" + "\n".join(self.lines)


def fields_of(source: Source, encoding: str | None) -> Iterator[Field]:
    field: Field | None = None
    awaits_balance = False
    for number, line in _lines(source, encoding):
        is_free_text = awaits_balance and field is not None and field.tag == "86"
        tag = _TAG.match(line)
        if tag and not (is_free_text and tag[1] not in _AFTER_FREE_TEXT):
            if field:
                yield field
            field = Field(tag[1], number, [line[tag.end() :]])
            awaits_balance = field.tag.startswith("60") or (
                awaits_balance and not field.tag.startswith("62")
            )
        elif field and _END.fullmatch(line) and not awaits_balance:
            yield field
            yield Field(END, number, [])
            field, awaits_balance = None, False
        elif field:
            _extend(field, line)
    if field:
        yield field


def _extend(field: Field, line: str) -> None:
    field.lines.append(line)
    field.size += len(line)
    if len(field.lines) > limits.LINES_IN_A_RECORD or field.size > limits.LINE_BYTES:
        refuse(f"the field :{field.tag}: is longer than any real one", field.line)


def _lines(source: Source, encoding: str | None) -> Iterator[tuple[int, str]]:
    for block in read_lines(utf8_chunks(source, encoding, takes_any_code_page=True)):
        for number, text in _with_numbers(block):
            line = text.strip(_TRANSMISSION_MARKS).rstrip()
            if "{" in line and line.lstrip("-$} ").startswith("{"):
                kind = _MESSAGE_TYPE.search(line)
                if kind and kind[1] not in ("940", "942"):
                    raise FileRefusedError(
                        f"the message is an MT{kind[1]}. Send only MT940 and MT942 here", number
                    )
                envelope, opening, line = line.rpartition("{4:")
                if (envelope if opening else line).startswith("-"):
                    yield number, "-}"
                line = line if opening else ""
            if line:
                yield number, line


def _with_numbers(block: Lines) -> Iterator[tuple[int, str]]:
    numbered = enumerate(block.text.to_pylist(), block.first)
    if not block.may_hold("@@"):
        return numbered
    return ((number, part) for number, text in numbered for part in _AT_SIGNS.split(text))
