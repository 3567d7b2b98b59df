"""Checks that the register finds every stored record. A file that would miss one is discarded."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from sqlalchemy import Connection

from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.ledger import register
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.register import REGISTER_FILES, RegisterFile
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.records.dedupe.register_file import RegisterReader
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.register import building, upkeep
from window_pipeline.runtime.register.upkeep_turn import Upkeep


def register_faults(pipeline: Pipeline) -> Iterator[str]:
    with pipeline.ledger.read() as db:
        yield from _numbering(db)
        files = REGISTER_FILES.all(db)
    for file in files:
        with pipeline.ledger.read() as db:
            is_sound = _is_sound(db, pipeline.store, file)
        with pipeline.ledger.read() as db:
            # It may have been merged into another meanwhile.
            if is_sound or REGISTER_FILES.last(db, id=file.id) != file:
                continue
        with upkeep.only_warning():
            building.discard(Upkeep(pipeline), [file])
        yield (
            f"The register's file {file.blob.key} is missing, damaged or incomplete. "
            "No look-up relies on it now, and the next run builds it anew."
        )


def _numbering(db: Connection) -> Iterator[str]:
    """A record that shared its serial with another would be looked for in the wrong place."""
    for name, length in register.lengths(db).items():
        reached = 0
        for part in register.series_named(name).parts(db, register.EVERY_SERIAL):
            if part.serial < reached or part.stop > length:
                yield f"The serial numbers of {part.blob.key} are not its own."
            reached = part.stop
    if unnumbered := register.count_misfiled(db):
        yield f"Segments that are not numbered with their profile and kind: {unnumbered:,}."


def _is_sound(db: Connection, store: BlobStore, file: RegisterFile) -> bool:
    if (key := Key.named(file.key)) is None:
        return True
    try:
        store.verify(file.blob)
        held = np.concatenate(
            [np.zeros(1, np.uint64), *RegisterReader(store.source(file.blob)).all()]
        )
    except TransientError:
        raise
    except PipelineError:
        return False
    if (held[1:] < held[:-1]).any():
        return False
    series = register.series_named(file.series)
    for part in series.parts(db, file.serials):
        # A damaged segment is a finding of its own window.
        with suppress(PipelineError):
            owed = building.entries_in(store, key, file.serials, series.with_content(db, part))
            owed.sort()
            if (held.take(held.searchsorted(owed), mode="clip") != owed).any():
                return False
    return True
