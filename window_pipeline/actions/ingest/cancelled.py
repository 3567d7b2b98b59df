"""A cancelled record that comes again unchanged stays cancelled. Changed, it is the correction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.ingest.repeated_files import release_command
from window_pipeline.config.window import Deduplication
from window_pipeline.ledger import journal
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.blobs.disk import Blob, BlobStore
from window_pipeline.ledger.inputs import Input
from window_pipeline.ledger.journal import Why
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE
from window_pipeline.records.dedupe.find import FOUND, ROW, Suspects, find_duplicates, own_fields
from window_pipeline.records.dedupe.key_hashes import comparable, unpadded
from window_pipeline.records.dedupe.register_file import prefixes_of
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE

MOST_LINES_NAMED = 20


def recent(db: Connection, profile_key: str, rule: Deduplication, now: datetime) -> list[Blob]:
    """The copies of the records that were cancelled one by one."""
    entries = journal.cancelled_since(db, profile_key, now - rule.cancellations_kept_for)
    return [entry.blob for entry in entries if entry.why is Why.RECORD]


@dataclass(frozen=True)
class Cancelled:
    store: BlobStore
    copies: Sequence[Blob]
    renames: Mapping[str, str]

    def among(
        self, fields: pa.Schema, keys: Sequence[str], new: Iterable[pa.RecordBatch], scratch: Path
    ) -> pa.Table:
        """A FOUND row for each new record that equals a cancelled one, with its INPUT and LINE."""
        sources = map(self.store.source, self.copies)
        old = [batch for one in sources for batch in segments.read(one, None, self.renames)]
        compared = dict.fromkeys([*keys, *own_fields(fields.names)])
        by_names: dict[tuple[str, ...], list[pa.RecordBatch]] = {}
        for batch in old:
            shared = tuple(name for name in compared if name in batch.schema.names)
            if shared and set(keys) <= set(shared):
                by_names.setdefault(shared, []).append(batch)
        found = [pa.schema([*FOUND, (INPUT, pa.int64()), (LINE, pa.int64())]).empty_table()]
        if by_names:
            types = segments.unify([fields, *(batch.schema for batch in old)])
            likely = list(
                _likely(new, old, types.field(keys[-1] if keys else next(iter(by_names))[0]))
            )
            found += [
                _equal(pa.schema(map(types.field, shared)), keys, batches, likely, scratch)
                for shared, batches in by_names.items()
                if likely
            ]
        return pa.concat_tables(found)


def with_corrections_first(
    found: pa.Table, again: pa.Table, new: Iterable[pa.RecordBatch]
) -> pa.Table:
    """A record that stays cancelled is nobody's original. The next with its key is that instead."""
    stays = {(row[INPUT], row[LINE]) for row in again.select([INPUT, LINE]).to_pylist()}
    is_likely = pc.and_(
        pc.is_in(found[ORIGINAL_INPUT], again[INPUT].combine_chunks()),
        pc.invert(pc.is_in(found[ROW], again[ROW].combine_chunks())),
    )
    if not (rows := found.filter(is_likely).to_pylist()):
        return found
    places = pa.Table.from_batches([batch.select([INPUT, LINE]) for batch in new])
    firsts: dict[tuple[int, int], dict[str, int]] = {}
    kept = []
    for row in rows:
        original = row[ORIGINAL_INPUT], row[ORIGINAL_LINE]
        if original in stays and original not in firsts:
            (own,) = places.slice(row[ROW], 1).to_pylist()
            firsts[original] = {ORIGINAL_INPUT: own[INPUT], ORIGINAL_LINE: own[LINE]}
        else:
            kept.append(row | firsts.get(original, {}))
    rest = found.filter(pc.invert(is_likely))
    return pa.concat_tables([rest, pa.Table.from_pylist(kept, FOUND)]).sort_by(ROW)


def _likely(
    new: Iterable[pa.RecordBatch], old: Sequence[pa.RecordBatch], column: pa.Field
) -> Iterator[pa.RecordBatch]:
    """One column rules nearly all of them out. Each comes with its ROW."""

    def values(batch: pa.RecordBatch) -> pa.Array:
        return unpadded(comparable(segments.conform(batch, pa.schema([column]))[0]))

    known = pa.concat_arrays(list(map(values, old)))
    for batch in segments.numbered(new, ROW, 0):
        if len(some := batch.filter(pc.is_in(values(batch), known))):
            yield some


def _equal(
    fields: pa.Schema,
    keys: Sequence[str],
    old: Sequence[pa.RecordBatch],
    likely: Sequence[pa.RecordBatch],
    scratch: Path,
) -> pa.Table:
    def alike(batch: pa.RecordBatch) -> pa.RecordBatch:
        own = segments.conform(batch, pa.schema([*fields, (INPUT, pa.int64()), (LINE, pa.int64())]))
        for name in keys:
            own = own.set_column(
                fields.get_field_index(name), name, unpadded(comparable(own[name]))
            )
        return own

    places = pa.Table.from_batches([batch.select([ROW, INPUT, LINE]) for batch in likely])
    found = find_duplicates(
        fields,
        fields.names,
        lambda _: map(alike, likely),
        lambda hashes: Suspects(prefixes_of(hashes), sum(map(len, old)), lambda _: map(alike, old)),
        scratch,
    )
    if keys:
        # Zeros that are gained outside the key, as by an account, make a correction.
        found = found.filter(pc.invert(found[CONFLICT]))
    # Those that only repeat each other are not meant.
    found = found.filter(pc.invert(pc.is_in(found[ORIGINAL_INPUT], places[INPUT].unique())))
    own = places.take(found[ROW])
    return (
        found.set_column(0, ROW, own[ROW])
        .append_column(INPUT, own[INPUT])
        .append_column(LINE, own[LINE])
    )


def item(profile_key: str, taken: Input, lines: Sequence[int]) -> Item:
    named = "".join(f" --line {line}" for line in sorted(lines)[:MOST_LINES_NAMED])
    message = (
        f"{len(lines):,} of the records of {taken.name} were cancelled before, and have come again "
        "unchanged, so they stay cancelled. If they are owed after all: "
        f"{release_command(taken)}{named} --reason WHY"
    )
    kind = AttentionKind.CANCELLED_AGAIN
    return Item(kind, profile_key, taken.window_id, str(taken.id), message, len(lines))
