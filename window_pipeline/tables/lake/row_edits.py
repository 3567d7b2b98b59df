"""Updates and deletions applied to one file's rows, for a table that has no MERGE of its own."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.engines.embedded import Engine
from window_pipeline.tables.table import OPERATION, UPDATE, Match, old


def matches(engine: Engine, stored: pa.Table, edits: pa.Table, match: Match) -> pa.Table:
    """The positions of each stored row that an edit finds, and of that edit."""
    olds = [old(n) for n in range(len(match.columns))]

    def numbered(keys: pa.Table) -> pa.Table:
        return keys.append_column("place", pa.arange(0, len(keys)))

    same = " AND ".join(f"s.{name} IS NOT DISTINCT FROM e.{name}" for name in olds)
    return engine.query(
        f"SELECT s.place AS stored, e.place AS edit FROM s JOIN e ON {same}",
        s=numbered(stored.select(match.columns).rename_columns(olds)),
        e=numbered(edits.select(olds)),
    )


def edited(stored: pa.Table, edits: pa.Table, found: pa.Table, match: Match) -> pa.Table:
    kept = stored.filter(pc.invert(pc.is_in(pa.arange(0, len(stored)), found["stored"])))
    found = found.filter(pc.equal(edits[OPERATION].take(found["edit"]), UPDATE))
    columns = [
        edits[field.name].take(found["edit"]).cast(field.type)
        if field.name in match.updated
        else stored[field.name].take(found["stored"])
        for field in stored.schema
    ]
    return pa.concat_tables([kept, pa.table(columns, schema=stored.schema)])
