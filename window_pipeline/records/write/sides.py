"""Each record's credit or debit, for limits and for splitting files."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.blocks import Numbers
from window_pipeline.records.contract import Totals
from window_pipeline.records.formats.base import Writer
from window_pipeline.records.totals import CREDITS, DEBITS, add

SIGNED = "_signed"
"""A staged record's amount in thousandths, which is negative for a debit."""


def signed_amounts(
    writer: Writer, staged: Mapping[str, pa.Array], amounts: pa.Array | None
) -> pa.Array:
    """As the format writes them. For one that knows no payments, as the events have them."""
    own = getattr(writer, "thousandths", None)
    return pc.fill_null(own(staged) if own else in_thousandths(amounts), 0)


def in_thousandths(amounts: pa.Array) -> pa.Array:
    rounded = pc.round(amounts.cast(pa.decimal128(38, amounts.type.scale)), 3)
    return rounded.cast(pa.decimal128(38, 3)).view(pa.decimal128(38, 0)).cast(pa.int64())


def fitting(signed: pa.Array, room: int) -> int:
    """How many of the first add up to no more than `room`, without their signs."""
    sums: Numbers = np.abs(np.asarray(signed)).cumsum()
    return int(sums.searchsorted(room, "right"))


def add_by_originator(sums: dict[str, Totals], originators: pa.Array, signed: pa.Array) -> None:
    sides = {
        CREDITS: pc.max_element_wise(signed, 0),
        DEBITS: pc.max_element_wise(pc.negate(signed), 0),
    }
    grouped = pa.table({"id": originators, **sides}).group_by("id", use_threads=False)
    for row in grouped.aggregate([(side, "sum") for side in sides]).to_pylist():
        if row["id"] is not None:
            more = {side: Decimal(row[f"{side}_sum"]).scaleb(-3) for side in sides}
            sums[row["id"]] = add([sums.get(row["id"], {}), more])
