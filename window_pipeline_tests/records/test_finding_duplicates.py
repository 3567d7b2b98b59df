import random
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from window_pipeline.records.dedupe import find
from window_pipeline.records.dedupe.key_hashes import comparable, key_hashes_of
from window_pipeline.records.dedupe.keys import HASHING
from window_pipeline.records.dedupe.register_file import prefixes_of
from window_pipeline.records.segments import unify
from window_pipeline.records.values import placeholders

COLUMNS = {
    "text": (
        pa.string(),
        ["", "a", " a", "N/A", "a\0", "é" * 4, "12345678", "123456789", "x" * 600, "x" * 601],
    ),
    "long": (pa.string(), ["y" * 600 + "1", "y" * 600 + "2"]),
    "amount": (pa.decimal128(18, 2), [Decimal("0.00"), Decimal("-1.50"), Decimal("1.50")]),
    "count": (pa.int64(), [0, -1, 2**40]),
    "day": (pa.date32(), [date(1970, 1, 1), date(2026, 3, 2)]),
    "moment": (pa.timestamp("us", "UTC"), [datetime(2026, 3, 2, tzinfo=UTC)]),
    "flag": (pa.bool_(), [True, False]),
}
FIELDS = pa.schema({name: kind for name, (kind, _) in COLUMNS.items()})
STORED = pa.schema([*FIELDS, ("_input", pa.int64()), ("_line", pa.int64())])


def everything_in(rows):
    def search(_hashes):
        prefixes = prefixes_of(_hashes.copy())
        return find.Suspects(prefixes, len(rows), lambda _: batches_of(rows))

    return search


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
    first, found, seen = {}, [], Counter()
    for row, record in enumerate([*old, *new], -len(old)):
        if "text" in keys and record["text"] is not None:
            text = record["text"].strip(" \0")
            record = record | {"text": None if text in ("", "N/A") else text}
        lacks_key = all(record[name] is None for name in keys)
        identity = tuple(record[n] for n in (COLUMNS if lacks_key else keys))
        original = first.setdefault(identity, record)
        seen[identity, record["_input"]] += 1
        is_twin = lacks_key and original["_input"] == record["_input"]
        if original is not record and row >= 0 and not is_twin:
            differs = any(original[name] != record[name] for name in COLUMNS)
            is_extra = seen[identity, record["_input"]] > seen[identity, original["_input"]]
            differs |= lacks_key and is_extra
            found.append((row, original["_input"], original["_line"], differs))
    return found


@pytest.mark.parametrize("how", ["as usual", "in heaps", "with every hash alike"])
def test_it_finds_what_a_plain_loop_finds(how, tmp_path, monkeypatch):
    if how == "in heaps":
        monkeypatch.setattr(find, "COMPARED_AT_ONCE", 20)
    if how == "with every hash alike":
        monkeypatch.setattr(find, "key_hashes_of", lambda keys: np.ones(len(keys), np.uint64))
    for seed in range(25):
        choices = random.Random(seed)
        keys = choices.sample(list(COLUMNS), choices.randint(1, 3))
        first, second, new = (records(choices, n, size) for n, size in enumerate((10, 10, 40)))
        new += [one | {"_input": 2, "_line": 40 + n} for n, one in enumerate(second)]
        history, batches = everything_in(first + second), batches_of(new)
        found = find.find_duplicates(FIELDS, keys, lambda _, b=batches: b, history, tmp_path)
        expected = by_a_plain_loop(first + second, new, keys)
        assert expected
        assert [tuple(row.values()) for row in found.to_pylist()] == expected, seed


def test_keys_that_count_up_do_not_share_hashes():
    keys = pa.record_batch({"id": [f"P{number:010}" for number in range(100_000)]})
    assert len(np.unique(key_hashes_of(keys))) == len(keys)


def test_hashes_never_change_since_the_register_stores_them():
    keys = pa.RecordBatch.from_pylist(
        [{name: values[-1] for name, (_, values) in COLUMNS.items()}], FIELDS
    )
    found = [key_hashes_of(keys.select([name]))[0] for name in COLUMNS] + [key_hashes_of(keys)[0]]
    pinned = "4c94b1536f f786c0c7af 8b5140c0fd b182b99a57 0bf3ff9462"
    pinned += " dc2ff2960c ab169eb805 64acfb6718"
    assert (HASHING, [f"{one:016x}"[:10] for one in found]) == (4, pinned.split())


def test_the_placeholders_are_part_of_the_stored_hashes():
    """To change the list, raise HASHING too."""
    assert (HASHING, len(placeholders._SPELLINGS)) == (4, 37)


def test_a_number_has_one_hash_whatever_its_type():
    kinds = [pa.int64(), pa.decimal128(38, 0), pa.decimal128(18, 2), pa.decimal128(38, 18)]
    unified = [
        unify([pa.schema({"n": a}), pa.schema({"n": b})]).types[0] for a in kinds for b in kinds
    ]
    numbers = pa.array([0, -7, 1200]).cast(pa.decimal128(38, 0))
    found = {
        tuple(key_hashes_of(pa.record_batch({"n": numbers.cast(kind)}))) for kind in kinds + unified
    }
    assert len(found) == 1


@pytest.mark.parametrize(
    "key",
    ["K7\u200b", "\u202aK7\u202c", "K\u00ad7", "\u2019K7", "K7\x1a", "K7_x000D_", "\ufeff'K7 \x7f"],
)
def test_what_cannot_be_seen_makes_no_new_key(key):
    keys = pa.array(["other", key, None, "K07", "K_7"])[1:]
    assert comparable(keys).to_pylist() == ["K7", None, "K07", "K_7"]


def test_an_id_that_was_saved_as_a_float_is_the_same_key():
    keys = pa.array(["9001.0", " 9001,00 ", "9001.10", "1.000", "v1.0", "9001.0.0", None])
    same = ["9001", "9001", "9001.10", "1.000", "v1.0", "9001.0.0", None]
    assert comparable(keys).to_pylist() == same
    assert list(key_hashes_of(pa.record_batch({"k": keys}))) == [
        key_hashes_of(pa.record_batch({"k": pa.array([key], pa.string())}))[0] for key in same
    ]


def found_among(tmp_path, keys, *rows):
    """Each row is of an input of its own. Returns whether each repeat conflicts, by its row."""
    fields = pa.schema(dict.fromkeys(rows[0], pa.string()))
    stored = pa.schema([*fields, ("_input", pa.int64()), ("_line", pa.int64())])
    numbered = [row | {"_input": n, "_line": 1} for n, row in enumerate(rows)]
    batch = pa.RecordBatch.from_pylist(numbered, stored)
    found = find.find_duplicates(fields, keys, lambda _: [batch], None, tmp_path)
    return dict(zip(found[find.ROW].to_pylist(), found[find.CONFLICT].to_pylist(), strict=True))


@pytest.mark.parametrize("keys", [["id"], ["id", "name"]])
def test_a_key_that_has_lost_its_zeros_conflicts(tmp_path, keys):
    rows = ({"id": one, "name": "Ann"} for one in ("009001", "9001.0", "90010", "009001"))
    assert found_among(tmp_path, keys, *rows) == {1: True, 3: False}


def test_a_record_without_a_key_conflicts_with_itself_in_another_message(tmp_path):
    first = {"endToEndId": "NOTPROVIDED", "messageId": "M1", "name": "Ann"}
    rows = first, first | {"messageId": "M2"}, first | {"messageId": "M2", "name": "Bo"}
    assert found_among(tmp_path, ["endToEndId"], *rows) == {1: True}
