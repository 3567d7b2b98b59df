import random
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from window_pipeline.records.dedupe import find
from window_pipeline.records.dedupe.key_hashes import hashes_of

COLUMNS = {
    "text": (pa.string(), ["", "a", "a\0", "é" * 4, "12345678", "123456789", "x" * 600, "x" * 601]),
    "long": (pa.string(), ["y" * 600 + "1", "y" * 600 + "2"]),
    "amount": (pa.decimal128(18, 2), [Decimal("0.00"), Decimal("-1.50"), Decimal("1.50")]),
    "count": (pa.int64(), [0, -1, 2**40]),
    "day": (pa.date32(), [date(1970, 1, 1), date(2026, 3, 2)]),
    "moment": (pa.timestamp("us", "UTC"), [datetime(2026, 3, 2, tzinfo=UTC)]),
    "flag": (pa.bool_(), [True, False]),
}
FIELDS = pa.schema({name: kind for name, (kind, _) in COLUMNS.items()})
STORED = pa.schema([*FIELDS, ("_input", pa.int64()), ("_line", pa.int64())])


class Part:
    is_large = True

    def __init__(self, rows):
        self.batches = batches_of(rows)

    def hashes(self, keys):
        return [find.hashes_of(batch.select(keys.names)) for batch in self.batches]

    def take(self, rows, columns):
        return find.rows_of(self.batches, rows, "_unused")


def batches_of(rows):
    """Slices, so that no array starts at its buffer's start."""
    whole = pa.RecordBatch.from_pylist(rows, STORED)
    return [whole[start : start + 7] for start in range(0, len(rows), 7)]


def records(choices, input_id, count):
    kinds = [
        {name: choices.choice([None, *values]) for name, (_, values) in COLUMNS.items()}
        for _ in range(count // 2)
    ]
    return [choices.choice(kinds) | {"_input": input_id, "_line": n} for n in range(count)]


def by_a_plain_loop(old, new, keys):
    first, found = {}, []
    for row, record in enumerate([*old, *new], -len(old)):
        key = tuple(record[name] for name in keys)
        original = first.setdefault(key, record)
        if original is not record and row >= 0 and set(key) != {None}:
            differs = any(original[name] != record[name] for name in COLUMNS)
            found.append((row, original["_input"], original["_line"], differs))
    return found


@pytest.mark.parametrize("how", ["as usual", "in heaps", "with every hash alike"])
def test_it_finds_what_a_plain_loop_finds(how, tmp_path, monkeypatch):
    if how == "in heaps":
        monkeypatch.setattr(find, "COMPARED_AT_ONCE", 20)
    if how == "with every hash alike":
        monkeypatch.setattr(find, "hashes_of", lambda keys: np.ones(len(keys), np.uint64))
    for seed in range(25):
        choices = random.Random(seed)
        keys = choices.sample(list(COLUMNS), choices.randint(1, 3))
        first, second, new = (records(choices, n, size) for n, size in enumerate((10, 10, 40)))
        history, batches = [Part(first), Part(second)], batches_of(new)
        found = find.find_duplicates(FIELDS, keys, lambda _, b=batches: b, history, tmp_path)
        expected = by_a_plain_loop(first + second, new, keys)
        assert expected
        assert [tuple(row.values()) for row in found.to_pylist()] == expected, seed


def test_keys_that_count_up_do_not_share_hashes():
    keys = pa.record_batch({"id": [f"P{number:010}" for number in range(100_000)]})
    assert len(np.unique(hashes_of(keys))) == len(keys)
