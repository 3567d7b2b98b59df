"""A text file as UTF-8, refused at the first byte that is no character."""

from __future__ import annotations

from collections.abc import Iterator

from window_pipeline.config.data.file_options import TextOptions
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.read.decoding import DAMAGE, utf8_chunks
from window_pipeline.records.read.source import Source


def text_chunks(source: Source, options: TextOptions) -> Iterator[bytes]:
    line, damage = 1, DAMAGE.encode()
    try:
        for chunk in utf8_chunks(source, options.encoding or options.charset):
            if source.decoding.has_damage and (at := chunk.find(damage)) >= 0:
                raise FileRefusedError(
                    "some bytes are not text in the file's encoding. "
                    "Save the file as UTF-8, or set `encoding`",
                    line + chunk.count(b"\n", 0, at),
                )
            line += chunk.count(b"\n")
            yield chunk
    except FileRefusedError as error:
        cause = error.cause.replace("encoding in the spec", "`encoding`")
        raise FileRefusedError(cause.replace("spec's", "data object's"), error.line) from None
