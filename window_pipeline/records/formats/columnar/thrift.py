"""Thrift's compact protocol, in which Parquet writes its footer and its page headers."""

from __future__ import annotations

from typing import IO, Any

import pyarrow as pa

from window_pipeline.records import limits

_TRUTHS, _BYTE, _INTEGERS, _DOUBLE, _BINARY, _LISTS, _STRUCT = (
    (1, 2),
    3,
    (4, 5, 6),
    7,
    8,
    (9, 10),
    12,
)
_LONG_LIST = 15
_LONGEST_BINARY = 100 << 20


def read_struct(file: IO[bytes], depth: int = limits.NESTING) -> dict[int, Any]:
    """Its values by their field's number. Damage raises ArrowInvalid, as it does in Arrow."""
    found: dict[int, Any] = {}
    number = 0
    while head := _byte(file):
        number, kind = number + (head >> 4) if head >> 4 else _signed(file), head & 15
        found[number] = kind == 1 if kind in _TRUTHS else _value(file, kind, depth - 1)
    return found


def member(struct: dict[int, Any], number: int, kind: type) -> Any:
    require(isinstance(struct, dict) and isinstance(struct.get(number), kind))
    return struct[number]


def require(holds: bool) -> None:
    if not holds:
        raise pa.ArrowInvalid("The footer or a page header is damaged")


def _value(file: IO[bytes], kind: int, depth: int) -> Any:
    require(depth > 0)
    if kind in _INTEGERS:
        return _signed(file)
    if kind == _STRUCT:
        return read_struct(file, depth)
    if kind in _LISTS:
        head = _byte(file)
        count = _unsigned(file) if head >> 4 == _LONG_LIST else head >> 4
        return [_value(file, head & 15, depth - 1) for _ in range(count)]
    require(kind in (*_TRUTHS, _BYTE, _DOUBLE, _BINARY))
    size = _unsigned(file) if kind == _BINARY else 8 if kind == _DOUBLE else 1
    require(size <= _LONGEST_BINARY)
    data = file.read(size)
    require(len(data) == size)
    return data


def _signed(file: IO[bytes]) -> int:
    zigzag = _unsigned(file)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _unsigned(file: IO[bytes]) -> int:
    number = shift = 0
    while (byte := _byte(file)) & 128:
        number, shift = number | (byte & 127) << shift, shift + 7
        require(shift < 64)
    return number | byte << shift


def _byte(file: IO[bytes]) -> int:
    require(bool(byte := file.read(1)))
    return byte[0]
