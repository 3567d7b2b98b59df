"""Measures an Avro file's blocks, since the library unpacks each whole, whatever its size."""

from __future__ import annotations

import bz2
import io
import lzma
import zlib
from collections.abc import Iterator
from typing import IO, Any

import cramjam
import fastavro
import pyarrow as pa

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.read.source import too_large, too_many_records

_SYNC_BYTES = 16
_COLLECTIONS = ("array", "map")


def require_within_limits(file: IO[bytes], file_bytes: int) -> None:
    """Damage raises whatever the codec's library does."""
    header = fastavro.block_reader(file)
    start, end = file.tell(), file.seek(0, io.SEEK_END)
    file.seek(start)
    is_nested = _has_collections(header.writer_schema)
    most = limits.AVRO_NESTED_BLOCK_BYTES if is_nested else limits.AVRO_BLOCK_BYTES
    most_records, most_bytes = limits.records(file_bytes), limits.unpacked_bytes(file_bytes)
    records = unpacked = 0
    while file.tell() < end:
        count, packed = _size(file), _size(file)
        if file.tell() + packed > end:
            raise EOFError
        size = _unpacked_size(file.read(min(packed, 2 * most)), header.codec, most)
        if max(size, packed // 2) > most:
            raise FileRefusedError(
                f"a block unpacks to more than the limit of {most >> 20} MiB. "
                "Have the file written with smaller blocks",
                records + 1,
            )
        records, unpacked = records + count, unpacked + size
        if unpacked > most_bytes:
            raise too_large(most_bytes)
        if records > most_records:
            raise too_many_records(most_records)
        file.seek(_SYNC_BYTES, io.SEEK_CUR)
    file.seek(0)


def _size(file: IO[bytes]) -> int:
    size: Any = fastavro.schemaless_reader(file, "long", None)
    if size < 0:
        raise ValueError("A size is negative")
    return int(size)


def _unpacked_size(data: bytes, codec: str, most: int) -> int:
    """Any number above `most`, if it is larger."""
    match codec:
        case "null":
            return len(data)
        case "deflate":
            return len(zlib.decompressobj(-15).decompress(data, most + 1))
        case "snappy":
            return int(cramjam.snappy.decompress_raw_len(data))
        case "bzip2":
            return len(bz2.BZ2File(io.BytesIO(data)).read(most + 1))
        case "xz":
            return len(lzma.LZMAFile(io.BytesIO(data)).read(most + 1))
        case "zstandard":
            return len(pa.CompressedInputStream(pa.BufferReader(data), "zstd").read(most + 1))
        case "lz4":
            return int.from_bytes(data[:4], "little")
    raise ValueError("The codec is unknown")


def _has_collections(schema: Any) -> bool:
    """Refuses an array whose items take no bytes: a few bytes could then count billions."""
    kinds = list(_kinds(schema))
    named = {kind["name"]: kind for kind in kinds if kind["type"] in ("record", "error", "fixed")}
    empty: set[str] = set()

    def is_empty(kind: Any) -> bool:
        if isinstance(kind, dict):
            return kind["name"] in empty if kind.get("name") in named else is_empty(kind["type"])
        return isinstance(kind, str) and (kind == "null" or kind in empty)

    # A type comes after those that it holds.
    for name, kind in named.items():
        if not kind.get("size") and all(is_empty(f["type"]) for f in kind.get("fields", ())):
            empty.add(name)
    if any(kind["type"] == "array" and is_empty(kind["items"]) for kind in kinds):
        raise FileRefusedError("the schema has an array whose items hold nothing. Leave it out")
    return any(kind["type"] in _COLLECTIONS for kind in kinds)


def _kinds(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, list):
        for choice in schema:
            yield from _kinds(choice)
    elif isinstance(schema, dict):
        for inner in (*schema.get("fields", ()), schema):
            for key in ("type", "items", "values"):
                yield from _kinds(inner.get(key))
        yield schema
