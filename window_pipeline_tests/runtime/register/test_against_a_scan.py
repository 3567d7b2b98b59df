"""The register must find what a plain loop over all earlier records finds."""

import random
from datetime import timedelta

import numpy as np
import pytest

from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.register import REGISTER_FILES
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records import segments
from window_pipeline.records.dedupe import find, key_hashes
from window_pipeline.reports import find_records
from window_pipeline_tests.harness import HEADER, MORNING, at
from window_pipeline_tests.runtime.register.support import (
    desk_of,
    event,
    findings,
    post,
    register_paths,
    rows,
    stored_segments,
    traced,
)

KEYS = [["paymentId"], ["accountNumber"], ["paymentId", "amount"], []]
DAYS = 4


def with_few_hashes(monkeypatch):
    whole = key_hashes.key_hashes_of
    for module in (key_hashes, find, find_records):
        monkeypatch.setattr(module, "key_hashes_of", lambda keys: whole(keys) & np.uint64(3 << 62))


def duplicates_in(site):
    pipeline = site.pipeline()
    return {
        (row["_input"], row["_line"]): (
            row["_original_input"],
            row["_original_line"],
            row["_conflict"],
        )
        for segment in stored_segments(site, kind=SegmentKind.DUPLICATES)
        for batch in segments.read(pipeline.store.source(segment.blob))
        for row in batch.to_pylist()
    }


class PlainScan:
    def __init__(self):
        self.accepted, self.duplicates, self.received = [], {}, []

    def take(self, day, key, input_id, first_line, events):
        for line, one in enumerate(events, first_line):
            self.received.append(one)
            same = (
                (place, other)
                for then, place, other in self.accepted
                # Two days back from 08:00 takes in the windows of the two days before.
                if then >= day - 2 and all(other[name] == one[name] for name in key or one)
            )
            if original := next(same, None):
                self.duplicates[input_id, line] = (*original[0], original[1] != one)
            else:
                self.accepted.append((day, (input_id, line), one))


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 10))]
)
@pytest.mark.slow
def test_both_find_the_same_duplicates(site, eager, monkeypatch, seed):
    choices, scan = random.Random(seed), PlainScan()
    if seed % 2:
        with_few_hashes(monkeypatch)
    for day in range(DAYS):
        key, morning = choices.choice(KEYS), at(MORNING) + timedelta(days=day)
        rule = {"strategy": "FIELD_BASED", "fields": key} if key else {}
        site.set_window(deduplication=rule | {"lookback": "P2D"})
        site.tick(morning.isoformat())
        desk = desk_of(site)
        for turn in range(1, 7):
            now = (morning + timedelta(minutes=15 * turn)).isoformat()
            events = [
                event(
                    choices.randrange(40),
                    accountNumber=str(1000 + choices.randrange(60)) if key else "1000",
                    amount=choices.choice(["1.00", "2.00"]),
                )
                for _ in range(choices.randint(1, 9))
            ]
            if is_a_file := choices.random() < 0.4:
                lines = "".join(",".join(one.values()) + "\n" for one in events)
                site.drop(f"{day}-{turn}.csv", HEADER + lines)
                site.tick(now)
            else:
                post(desk, events, now)
            scan.take(day, key, rows(site, INPUTS)[-1].id, 1 + is_a_file, events)
            if choices.random() < 0.15 and (paths := register_paths(site)):
                choices.choice(paths).write_bytes(b"")
        site.tick((morning + timedelta(hours=9)).isoformat())
    assert duplicates_in(site) == scan.duplicates != {}
    assert len(site.paid()) == len(scan.accepted)
    assert rows(site, REGISTER_FILES)
    assert len(stored_segments(site, kind=SegmentKind.EVENTS)) < 6 * DAYS
    for field in ("paymentId", "accountNumber"):
        value = choices.choice(scan.received)[field]
        assert len(traced(site, value, field)) == sum(one[field] == value for one in scan.received)
    assert all("register" in finding for finding in findings(site))
    assert findings(site) == []
