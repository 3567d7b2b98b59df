"""The records of a JSON document of any size, decoded one at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.json.picking import DECODER, TOO_DEEP, complaint

Found = tuple[int, str, object]
"""A value's line, its text, and what it decodes to."""
Wanted = Mapping[tuple[str | int, ...], list[Found]]
"""Paths to single values outside the records, each with the first two values found there."""

_SPACE = re.compile(r"[ \t\n]*")


def records_of(
    chunks: Iterable[bytes], path: tuple[str, ...], wanted: Wanted | None = None
) -> Iterator[Found]:
    """Several documents may follow each other."""
    stream = _Stream(chunks, wanted or {})
    while (opening := stream.peek()) not in ("", "\x1a"):
        if opening not in "[{":
            raise stream.refusal("is not valid JSON: expecting an object or an array")
        yield from _under(stream, () if opening == "[" else path, path)
    if opening:
        stream.take(opening)
        if stream.peek():
            raise stream.refusal("is not valid JSON: extra data")


def _under(stream: _Stream, path: tuple[str, ...], whole_path: tuple[str, ...]) -> Iterator[Found]:
    opening, line = stream.peek(), stream.line
    if opening == "[":
        for _ in stream.items():
            yield from _under(stream, path, whole_path) if path else [stream.value()]
    elif not path:
        # Some programs write null for an empty array.
        if (found := stream.value())[2] is not None:
            yield found
    else:
        count = 0
        for key in stream.keys() if opening == "{" else ():
            count += key == path[0]
            if key == path[0]:
                yield from _under(stream, path[1:], whole_path)
            else:
                stream.skip((*whole_path[: -len(path)], key))
        if count != 1:
            raise FileRefusedError(
                f"the file has {'more than one' if count else 'no'} key {path[0]} where recordPath "
                f"({'.'.join(whole_path)}) expects one. Correct the file, or recordPath",
                line,
            )


class _Stream:
    """Keeps the longest allowed value in view, so a failure to decode is the file's fault."""

    def __init__(self, chunks: Iterable[bytes], wanted: Wanted) -> None:
        self._wanted = wanted
        self._chunks = iter(chunks)
        self._is_drained = False
        self._text = ""
        self._at = self._depth = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is no white space, or nothing at the end."""
        while True:
            while not self._is_drained and len(self._text) - self._at <= limits.LINE_BYTES:
                chunk = next(self._chunks, None)
                self._is_drained = chunk is None
                self._text, self._at = self._text[self._at :] + (chunk or b"").decode(), 0
            space = _SPACE.match(self._text, self._at)
            if not space or space.end() == self._at:
                return self._text[self._at : self._at + 1]
            self._advance(space.end())

    def take(self, choices: str) -> str:
        if not (character := self.peek()) or character not in choices:
            raise self.refusal(f"is not valid JSON: expecting {' or '.join(map(repr, choices))}")
        self._at += 1
        return character

    def value(self) -> Found:
        self.peek()
        start, line = self._at, self.line
        try:
            value, end = DECODER.raw_decode(self._text, start)
        except RecursionError:
            raise self.refusal(TOO_DEEP) from None
        except json.JSONDecodeError as error:
            end = len(self._text) if error.msg.startswith("Unterminated") else error.pos
            self._require_short(end)
            self._advance(error.pos)
            raise self.refusal(complaint(error)) from None
        self._require_short(end)
        self._advance(end)
        return line, self._text[start:end], value

    def items(self, brackets: str = "[]") -> Iterator[None]:
        """Stops before each item, for the caller to consume it."""
        self.take(brackets[0])
        self._depth += 1
        if self._depth > limits.NESTING:
            raise self.refusal(TOO_DEEP)
        mark = self.take(brackets[1]) if self.peek() == brackets[1] else ","
        while mark == ",":
            yield
            mark = self.take("," + brackets[1])
        self._depth -= 1

    def keys(self) -> Iterator[str]:
        for _ in self.items("{}"):
            if self.peek() != '"':
                raise self.refusal("is not valid JSON: expecting a key in double quotes")
            key = str(self.value()[2])
            self.take(":")
            yield key

    def skip(self, path: tuple[str | int, ...]) -> None:
        opening = self.peek()
        if opening == "[":
            for index, _ in enumerate(self.items()):
                self.skip((*path, index))
        elif opening == "{":
            for key in self.keys():
                self.skip((*path, key))
        else:
            value = self.value()
            if path in self._wanted and len(found := self._wanted[path]) < 2:
                found.append(value)

    def refusal(self, cause: str) -> FileRefusedError:
        before, after = self._text[: self._at].rstrip(), self._text[self._at :]
        remedy = "Correct the file, or ask for it again if it was cut short"
        if after.startswith(("//", "/*", "#", "```")):
            remedy = "Remove the comment or the markup"
        elif before.endswith(",") and after.startswith(("]", "}")):
            remedy = "Remove the comma before the closing bracket"
        return FileRefusedError(f"the file {cause}. {remedy}", self.line)

    def _advance(self, end: int) -> None:
        self.line += self._text.count("\n", self._at, end)
        self._at = end

    def _require_short(self, end: int) -> None:
        if end - self._at > limits.LINE_BYTES:
            raise FileRefusedError(
                f"the value is longer than the limit of {limits.LINE_BYTES >> 20} MiB. "
                "If the records are inside it, set recordPath",
                self.line,
            )
