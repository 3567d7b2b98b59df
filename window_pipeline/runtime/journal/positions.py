"""Which of a window's events the journal's entries cover."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa
from sqlalchemy import Connection

from window_pipeline.ledger import journal
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.journal import Entry, EntryKind
from window_pipeline.records import segments
from window_pipeline.records.segments import WAS_AT


def positions_of(store: BlobStore, entries: Iterable[Entry]) -> pa.Array:
    batches = (b for entry in entries for b in segments.read(store.source(entry.blob), [WAS_AT]))
    return pa.concat_arrays([pa.array([], pa.int64()), *(batch[WAS_AT] for batch in batches)])


def left_out(
    db: Connection,
    store: BlobStore,
    window_id: str,
    *kinds: EntryKind,
) -> pa.Array:
    """Those that wait, were carried on or are cancelled; or only those of some kinds."""
    entries = journal.of_window(db, window_id)
    chosen = (one for one in entries if not kinds or one.kind in kinds)
    return positions_of(store, chosen)
