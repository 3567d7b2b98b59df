from datetime import timedelta
from decimal import Decimal
from itertools import pairwise

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from window_pipeline.errors import PipelineError
from window_pipeline.tables.write.history import TimeOrderError
from window_pipeline_tests.tables.scd_cases import CASES, run_case
from window_pipeline_tests.tables.support import FOREVER, TICK, day

SPAN = ("dl_ts_captured", "dl_ts_delimited")
on_delta = pytest.mark.parametrize("kind", ["DELTA"])
a_few = settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])


def teas(*rows, names=("id", "tea")):
    return [dict(zip(names, row, strict=True)) for row in rows]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_reference_case(case, new_table):
    run_case(case, new_table)


COLUMNS = pa.schema({"id": pa.int64(), "tea": pa.string(), "price": pa.decimal128(9, 2)})
VALUES = st.tuples(
    st.sampled_from([None, "", "assam", "Assam"]),
    st.sampled_from([None, Decimal("0.10"), Decimal("1234567.89")]),
)
SNAPSHOTS = st.lists(st.dictionaries(st.integers(0, 3), VALUES), min_size=3, max_size=4)


def snapshot_table(snapshot):
    rows = teas(*((key, *values) for key, values in snapshot.items()), names=COLUMNS.names)
    return pa.Table.from_pylist(rows, COLUMNS)


def assert_no_overlap(table, unit):
    spans = table.values("id", *SPAN)
    for (key, _, end), (next_key, start, _) in pairwise(spans):
        assert key != next_key or end + unit <= start


@a_few
@given(snapshots=SNAPSHOTS, unit=st.sampled_from([TICK, timedelta(0)]))
def test_each_load_can_be_read_back_and_a_retry_changes_nothing(new_table, snapshots, unit):
    table = new_table()
    loads = [(snapshot_table(rows), day(n), f"load {n}") for n, rows in enumerate(snapshots)]
    results = [table.historize(*load, timeAxisUnit=unit) for load in loads]
    stored = table.values(*COLUMNS.names, *SPAN)

    assert_no_overlap(table, unit)
    for n, snapshot in enumerate(snapshots):
        valid = [row[:3] for row in stored if row[3] <= day(n) and day(n) - unit < row[4]]
        assert valid == sorted((key, *values) for key, values in snapshot.items())
    changes = [new.items() - old.items() for old, new in pairwise([{}, *snapshots])]
    assert len(stored) == sum(map(len, changes))

    assert [table.historize(*load, timeAxisUnit=unit) for load in loads] == results
    assert table.values(*COLUMNS.names, *SPAN) == stored


@on_delta
@settings(a_few, max_examples=20)
@given(snapshots=SNAPSHOTS, days=st.lists(st.integers(-3, 6), min_size=4, max_size=4))
def test_versions_never_overlap_whatever_the_source_times(new_table, snapshots, days):
    table = new_table()
    for n, snapshot in enumerate(snapshots):
        times = pa.array([day(days[(n + key) % 4]) for key in snapshot], pa.timestamp("us", "UTC"))
        rows = snapshot_table(snapshot).append_column("at", times)
        table.historize(rows, day(n), sourceTimestampColumn="at")
    assert_no_overlap(table, TICK)
    stored = table.values(*COLUMNS.names, *SPAN)
    assert all(start <= end for *_, start, end in stored)
    assert {row[0]: row[1:3] for row in stored if row[4] == FOREVER} == snapshots[-1]


@a_few
@given(snapshots=SNAPSHOTS)
def test_an_upsert_holds_the_last_row_of_each_key_whatever_is_retried(new_table, snapshots):
    table, latest = new_table(), {}
    for n, snapshot in enumerate(snapshots):
        table.upsert(snapshot_table(snapshot), day(n), f"load {n}")
        table.upsert(snapshot_table(snapshots[0]), day(0), "load 0")
        latest |= {key: (key, *values, day(n)) for key, values in snapshot.items()}
    assert table.values(*COLUMNS.names, "dl_ts_captured") == sorted(latest.values())


def test_null_keys_never_match(new_table):
    table = new_table()
    for n in range(2):
        metrics = table.historize(teas((1, "a"), (None, "b"), (None, "c")), day(n))
    assert (metrics["rows_inserted"], metrics["rows_updated"]) == (2, 2)
    assert table.values("tea", "dl_ts_delimited") == [
        ("a", FOREVER),
        *((tea, end) for tea in "bc" for end in (day(1) - TICK, FOREVER)),
    ]


def test_a_second_load_at_the_same_time_wins(new_table):
    table = new_table()
    for tea in "abc":
        table.historize(teas((1, tea)), day(0))
    ends = [("a", day(0) - TICK), ("b", day(0) - TICK), ("c", FOREVER)]
    assert table.values("tea", "dl_ts_delimited") == ends


@on_delta
def test_a_load_before_one_that_only_closed_versions_is_refused(new_table):
    table = new_table()
    table.historize(teas((1, "a"), (2, "b")), day(0))
    table.historize(teas((1, "a")), day(2))
    with pytest.raises(TimeOrderError):
        table.historize(teas((1, "a"), (2, "c")), day(1))


@on_delta
def test_a_repeated_key_keeps_the_same_row_each_time_or_fails(new_table):
    table, rows = new_table(), teas((1, "a"), (1, "b"))
    table.historize(rows, day(0))
    assert table.historize(rows[::-1], day(1))["records_written"] == 0
    with pytest.raises(PipelineError, match="several rows for 1 keys"):
        table.historize(rows, day(2), checkInputUnique=True)


@on_delta
@pytest.mark.parametrize(
    ("rows", "rules", "versions"),
    [
        ([{"id": 1, "x": None, "y": "a"}], {}, 2),
        ([{"id": 1, "x": "a", "y": None, "z": None}], {}, 1),
        ([{"id": 1, "y": None}], {}, 2),
        ([{"id": 1, "y": None}], {"ignoreOldDeletedColumns": True}, 1),
        ([{"ID": 1, "X": "a", "Y": "b"}], {"historizeWhitelist": ["x"]}, 1),
        ([{"id": 1, "x": "a", "y": None, "dl_ts_captured": day(7)}], {}, 1),
    ],
)
def test_what_counts_as_a_change(new_table, rows, rules, versions):
    table = new_table(allowSchemaEvolution=True)
    table.historize([{"id": 1, "x": "a", "y": None}], day(0))
    table.historize(rows, day(1), **rules)
    assert len(table.rows()) == versions


@pytest.mark.parametrize("kind", ["DELTA", "ICEBERG"])
def test_nested_values_and_nan_are_compared_by_value(new_table):
    def rows(last):
        notes = pa.array([[("k", "v")], [("k", last)]], pa.map_(pa.string(), pa.string()))
        tags = [[{"n": 1}], [{"n": None}]]
        return pa.table({"id": [1, 2], "f": [float("nan"), 1.0], "tags": tags, "notes": notes})

    table = new_table()
    counts = [table.historize(rows(last), day(n))["rows_inserted"] for n, last in enumerate("aab")]
    assert counts == [2, 0, 1]
    assert table.values("id", "notes") == [(1, [("k", "v")]), (2, [("k", "a")]), (2, [("k", "b")])]


@on_delta
def test_change_events_close_only_the_keys_that_they_name(new_table):
    table, names = new_table(), ("id", "tea", "op")
    rules = {"mergeModeCDCColumn": "op", "mergeModeCDCDeletedValue": "d'"}
    first = teas((1, "a", "i"), (2, "b", "i"), (3, "c", "i"), (4, "x", "d'"), names=names)
    table.historize(first, day(0), **rules)
    table.historize(teas((1, "a", "u"), (2, None, "d'"), names=names), day(1), **rules)
    end = day(1) - TICK
    assert table.values("id", "dl_ts_delimited") == [(1, end), (1, FOREVER), (2, end), (3, FOREVER)]
    assert "op" not in table.table().schema.names
    with pytest.raises(PipelineError, match="Say which is last"):
        table.historize(teas((1, "a", "u"), (1, None, "d'"), names=names), day(2), **rules)


@on_delta
def test_a_change_feed_is_detected_and_each_key_s_last_event_wins(new_table):
    table, names = new_table(), ("id", "tea", "_change_type", "_commit_timestamp")
    table.historize(
        teas((1, "a", "insert", day(0)), (2, "b", "insert", day(0)), names=names), day(8)
    )
    events = [
        (1, "c", "update_postimage", day(2)),
        (1, "b", "update_preimage", day(2)),
        (1, "b", "update_postimage", day(1)),
        (2, "b", "delete", day(3)),
    ]
    table.historize(teas(*events, names=names), day(9))
    assert table.values("tea", *SPAN) == [
        ("a", day(0), day(2) - TICK),
        ("b", day(0), day(3) - TICK),
        ("c", day(2), FOREVER),
    ]


def test_a_join_predicate_leaves_other_rows_alone(new_table):
    table, names = new_table(), ("id", "shop", "tea")
    for n, (shop, tea) in enumerate([("x", "a"), ("y", "b"), ("y", "c")]):
        only = f"existing.shop = '{shop}'"
        table.historize(
            teas((1, shop, tea), names=names), day(n), mergeModeAdditionalJoinPredicate=only
        )
    ends = [("a", FOREVER), ("b", day(2) - TICK), ("c", FOREVER)]
    assert table.values("tea", "dl_ts_delimited") == ends


@on_delta
def test_an_upsert_can_restamp_changed_rows_only(new_table):
    table = new_table()
    table.upsert(teas((1, "a"), (2, None), (3, None)), day(0))
    rows = teas((1, "a"), (2, None), (3, "c"))
    table.upsert(rows, day(1), updateCapturedColumnOnlyWhenChanged=True)
    assert table.values("id", "dl_ts_captured") == [(1, day(0)), (2, day(0)), (3, day(1))]


def test_an_upsert_does_not_deduplicate(new_table):
    table = new_table()
    table.upsert(teas((1, "a"), (1, "b")), day(0))
    with pytest.raises(PipelineError, match="several rows"):
        table.upsert(teas((1, "c"), (1, "d")), day(1))
    assert table.upsert(teas((1, "e")), day(2))["rows_updated"] == 2
    assert table.values("tea") == [("e",), ("e",)]


@on_delta
def test_tables_of_different_actions_are_not_mixed_up(new_table):
    history, latest = new_table(), new_table()
    history.historize(teas((1, "a")), day(0))
    latest.upsert(teas((1, "a")), day(0))
    for load in (history.upsert, latest.historize):
        with pytest.raises(PipelineError, match="another kind of action"):
            load(teas((1, "b")), day(1))
