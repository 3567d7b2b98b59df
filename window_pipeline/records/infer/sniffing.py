"""Which format a sample has, by its content alone."""

from __future__ import annotations

import re
import zipfile

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.formats.iso20022.fields import MESSAGE_TYPE
from window_pipeline.records.formats.iso20022.reader import DEBIT_ROOTS, ROOTS
from window_pipeline.records.formats.xml.prolog import declared_code_page
from window_pipeline.records.infer import fixed, tables, trees
from window_pipeline.records.infer.outline import Column, Outline
from window_pipeline.records.read.decoding import utf8_chunks
from window_pipeline.records.read.lines import with_line_feeds
from window_pipeline.records.read.source import ARCHIVE_FAULTS, Source

_MOST_BYTES = 32 << 20
_OPENING = 1 << 16
_NACHA = re.compile(r"101[ 0-9]{10}.{10}[0-9]{6}.{5}094|6[0-9]{11}.{17}[0-9]{10}.{55}\n?79[89]")
_SWIFT_TAG = re.compile(r"(?m)(?:^|\{4:|@@)\x01?:(20|25|60)[A-Z]?:")
_BAI2 = re.compile(r"01,[^,\n]*,[^,\n]*,[0-9]{6},[0-9]{0,4},.*?[/\n]\s*(?:02|88|99),")
_ISO_ROOT = re.compile(rf"<(?:[\w.-]+:)?({'|'.join(ROOTS | DEBIT_ROOTS)})[\s>]")


def outline_of(source: Source) -> Outline:
    if _is_workbook(source):
        return tables.workbook(source)
    magic = next(source.chunks(), b"")[:4]
    if magic == b"PAR1":
        return tables.parquet(source)
    if magic == b"Obj\x01":
        return tables.avro(source)
    text, is_whole = _text(source)
    opening = text.lstrip()[:_OPENING]
    if not opening:
        raise FileRefusedError("the file is empty. Use a sample with a few records")
    if opening.startswith("<"):
        return (
            _iso20022(root[1]) if (root := _ISO_ROOT.search(opening)) else trees.xml_outline(source)
        )
    if _BAI2.match(opening):
        return Outline({"format": "BAI2"})
    if len({tag[1] for tag in _SWIFT_TAG.finditer(opening)}) > 1:
        return Outline({"format": "SWIFT_MT"})
    if re.match(r'\{\s*["}]|\[\s*[\[{\]]', opening):
        return trees.json_outline(text)
    if _NACHA.match(opening):
        return Outline({"format": "NACHA"})
    lines = text.rstrip("\x1a").split("\n")[: None if is_whole else -1] or [text]
    outline = tables.delimited(lines, is_whole=is_whole)
    if fixed.is_aligned(lines, str(outline.keys["delimiter"]) if outline else None):
        return fixed.fixed_width(lines, is_whole=is_whole)
    return outline or tables.single_column(lines)


def _is_workbook(source: Source) -> bool:
    with source.seekable() as file:
        try:
            return file.read(2) == b"PK" and zipfile.is_zipfile(file)
        except ARCHIVE_FAULTS:
            return False


def _text(source: Source) -> tuple[str, bool]:
    """The start of the file, and whether that is all of it."""
    data = b""
    for chunk in with_line_feeds(utf8_chunks(source, None, declared_code_page(source))):
        if len(data) >= _MOST_BYTES:
            return data.decode(), False
        data += chunk
    return data.decode(), True


def _iso20022(root: str) -> Outline:
    if root in DEBIT_ROOTS:
        return Outline({"format": "ISO20022_DEBIT"})
    column = Column("", {}, MESSAGE_TYPE, {"allowedValues": [ROOTS[root].kind]})
    return Outline({"format": "ISO20022"}, [column])
