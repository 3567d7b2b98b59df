"""How well the day of an entry fits that of a payment."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from window_pipeline.blocks import Numbers
from window_pipeline.ledger.statements import EARLIEST, LATEST

EXACT, NEAR, FAR, TOO_FAR = range(4)
NEAR_WEEKDAYS = 2
"""Enough for a holiday or a bank that books ahead, and too few to reach last week's payment."""


def as_numbers(days: pa.Array | pa.ChunkedArray) -> Numbers:
    return np.asarray(days.cast(pa.int32()), np.int64)


def closeness(
    booked: Numbers, valued: Numbers, dated: Numbers, expected: Numbers, earliest: Numbers
) -> Numbers:
    """`expected` is the payment's date, or the day on which it was sent if that is later."""
    is_exact = (booked == dated) | (booked == expected) | (valued == dated) | (valued == expected)
    is_within = (booked >= np.maximum(dated - EARLIEST.days, earliest)) & (
        booked <= expected + LATEST.days
    )
    is_near = np.zeros(len(booked), np.bool_)
    at = np.flatnonzero(is_within & ~is_exact)
    for day in (dated, expected):
        apart = np.busday_count(day[at].astype("datetime64[D]"), booked[at].astype("datetime64[D]"))
        is_near[at] |= np.abs(apart) <= NEAR_WEEKDAYS
    return np.select([~is_within, is_exact, is_near], [TOO_FAR, EXACT, NEAR], FAR)
