"""What every data object that holds rows must do."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.tables.base import Selection
from window_pipeline.tables.files.partition_paths import NO_VALUE
from window_pipeline_tests.tables.support import day, unordered

FILES = ["CSV", "JSON", "PARQUET"]
TABLES = ["DELTA", "ICEBERG", "POSTGRES", "SQLITE", "MYSQL"]
on_all = pytest.mark.parametrize("kind", FILES + TABLES)
AWKWARD = ["it's", 'a "b", c', "x/y=%41:z", "..", " é\n😀\\", "'); DROP TABLE t; --"]


@pytest.fixture
def new(kind, new_files, new_table):
    return (lambda **keys: new_files(kind, **keys)) if kind in FILES else new_table


def rows(**shops):
    return [{"tea": tea, "shop": shop} for shop, teas in shops.items() for tea in teas]


@on_all
def test_every_plain_type_comes_back_as_it_was(new):
    ddl = (
        'id BIGINT, small INT, `the %s :tea"` STRING, price DECIMAL(28,4), weight DOUBLE, '
        "is_green BOOLEAN, picked DATE, sold TIMESTAMP, noted TIMESTAMP_NTZ"
    )
    full = {
        "small": -7,
        "price": Decimal("123456789012345678901234.0001"),
        "weight": 0.1,
        "is_green": False,
        "picked": date(1, 1, 1),
        "sold": datetime(9999, 12, 31, 1, 2, 3, 456789, UTC),
        "noted": datetime(2031, 3, 1, 6),
    }
    given = [{"id": 2**62 + n, 'the %s :tea"': text, **full} for n, text in enumerate(AWKWARD)]
    given.append(dict.fromkeys(given[0]) | {"id": 0})
    subject = new(schema=ddl)
    assert subject.table().num_rows == 0
    subject.save(given)
    assert subject.rows() == unordered(given)
    assert subject.table().schema.field("price").type == pa.decimal128(28, 4)


@on_all
def test_save_modes(new):
    subject = new()
    assert subject.table() is None
    subject.save(rows(x="a"), "ErrorIfExists")
    with pytest.raises(PipelineError, match="already holds data"):
        subject.save(rows(x="b"), "Error")
    assert subject.save(rows(x="b"), "Ignore")["records_written"] == 0
    assert subject.save(rows(x="cd"), "Append")["records_written"] == 2
    assert subject.rows() == unordered(rows(x="acd"))
    subject.save(rows(y="e"))
    assert subject.rows() == rows(y="e")
    subject.save(pa.Table.from_pylist(rows(y="e"))[:0])
    assert subject.rows() == []


@on_all
def test_a_retried_load_changes_nothing_even_after_later_ones(new):
    subject = new()
    assert subject.dataset.committed("first") is None
    first = subject.save(rows(x="ab"), load="first")
    subject.save(rows(x="c"))
    assert subject.save(rows(x="ab"), load="first") == first == subject.dataset.committed("first")
    again = pa.Table.from_pylist(rows(x="ab")).to_reader()
    assert subject.dataset.write(again, subject.load("Append", "first")) == first
    assert subject.rows() == rows(x="c")


@on_all
def test_overwrite_replaces_the_selected_partitions_or_those_in_the_data(new):
    subject = new(partitions=["shop"])
    subject.save(rows(x="a", y="b", z="c"))
    subject.save(rows(x="d"))
    assert subject.rows() == unordered(rows(x="d", y="b", z="c"))
    subject.save(rows(y="e"), partitions=[{"shop": "y", "other": "1"}, {"SHOP": "z"}])
    assert subject.rows() == unordered(rows(x="d", y="e"))
    assert subject.dataset.partitions() == [{"shop": "x"}, {"shop": "y"}]
    assert subject.rows(partition_values=[{"shop": "y"}]) == rows(y="e")
    assert len(subject.table(partition_values=[{"shop": "none"}])) == 0
    assert len(subject.rows(partition_values=[{"other": "1"}])) == 2
    with pytest.raises(PipelineError, match="outside the partitions"):
        subject.save(rows(x="f"), partitions=[{"shop": "y"}])


@on_all
def test_partition_values_may_be_any_text_or_null(new):
    subject = new(partitions=["shop"])
    for tea in "ab":
        subject.save([{"tea": tea, "shop": shop} for shop in [*AWKWARD, None]])
    assert subject.values("shop", "tea") == [(shop, "b") for shop in [*sorted(AWKWARD), None]]
    found = subject.dataset.partitions()
    assert {values["shop"] for values in found} == {*AWKWARD, NO_VALUE}
    assert [len(subject.rows(partition_values=[values])) for values in found] == [1] * len(found)


@on_all
def test_partitions_keep_their_declared_types(new):
    subject = new(partitions=["picked", "lot"], schema="tea STRING, picked DATE, lot INT")
    for tea, lots in (("a", (3, 4)), ("b", (3,))):
        subject.save([{"tea": tea, "picked": date(2031, 3, 1), "lot": lot} for lot in lots])
    assert subject.values("lot", "tea") == [(3, "b"), (4, "a")]
    wanted = [{"picked": "2031-03-01", "lot": "03"}]
    assert subject.values("tea", "picked", partition_values=wanted) == [("b", date(2031, 3, 1))]


@on_all
@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ({"id": 1, "price": Decimal("1.005")}, "does not fit column 'price'"),
        ({"id": 2**40, "price": 1}, "does not fit column 'id'"),
        ({"id": 1, "price": 1.5}, r"must be decimal\(5,2\), but the rows have double"),
        ({"id": None, "price": 1}, "is NOT NULL"),
        ({"id": 1, "cost": 1}, "'cost' is new, 'price' is missing"),
    ],
)
def test_nothing_is_rounded_or_dropped_to_fit(new, row, complaint):
    subject = new(schema="id INT NOT NULL, price DECIMAL(5,2)")
    with pytest.raises(PipelineError, match=complaint):
        subject.save([row])
    assert subject.rows() == []


@on_all
def test_schema_min_holds_for_reading_and_writing(new):
    subject = new()
    subject.save(rows(x="a"))
    assert subject.having(schemaMin="TEA STRING").rows() == rows(x="a")
    strict = subject.having(schemaMin="grams INT")
    for use in (strict.rows, lambda: strict.save(rows(x="b"))):
        with pytest.raises(PipelineError, match="no column 'grams', which `schemaMin`"):
            use()


@on_all
def test_rows_that_end_in_an_error_leave_the_old_data_whole(new):
    def batches():
        yield from table.to_batches()
        raise TransientError("cut off")

    subject, table = new(), pa.Table.from_pylist(rows(x="b"))
    subject.save(rows(x="a"))
    with pytest.raises(TransientError):
        reader = pa.RecordBatchReader.from_batches(table.schema, batches())
        subject.dataset.write(reader, subject.load("Overwrite", "cut"))
    assert (subject.rows(), subject.dataset.committed("cut")) == (rows(x="a"), None)


def test_columns_change_only_with_schema_evolution(new_table):
    table = new_table()
    table.save([{"id": 1, "tea": "a"}])
    with pytest.raises(PipelineError, match="allowSchemaEvolution"):
        table.save([{"id": 2, "grams": 5}], "Append")
    table.having(allowSchemaEvolution=True).save([{"ID": 2, "grams": 5}], "Append")
    assert table.values("id", "tea", "grams") == [(1, "a", None), (2, None, 5)]


@pytest.mark.parametrize("kind", ["DELTA", "ICEBERG"])
def test_overwriting_a_whole_lake_table_may_change_its_types(new_table):
    table = new_table(allowSchemaEvolution=True)
    table.save([{"id": 1, "tea": "a"}])
    table.save([{"id": "one", "grams": 5}])
    assert table.rows() == [{"id": "one", "grams": 5}]


def test_a_merge_follows_its_options(new_table):
    table, names = new_table(key=["id", "Shop Name"]), ("id", "Shop Name", "tea", "grams")
    table.save([dict(zip(names, (n, "x", "old", 10), strict=True)) for n in range(1, 5)])
    given = [(1, "d", 99), (2, "u", 20), (3, "u", 5), (5, "i", 50), (6, "d", 60)]
    metrics = table.save(
        [{"id": n, "Shop Name": "x", "tea": "new", "grams": g, "op": op} for n, op, g in given],
        deleteCondition="new.op = 'd' -- gone",
        updateCondition="new.grams > existing.grams",
        updateColumns=["grams"],
        insertCondition="op != 'd'",
        insertColumnsToIgnore=["op", "grams"],
        insertValuesOverride={"tea": "concat(new.tea, '!')"},
    )
    assert [metrics[f"rows_{what}"] for what in ("inserted", "updated", "deleted")] == [1, 1, 1]
    kept = [(2, "old", 20), (3, "old", 10), (4, "old", 10), (5, "new!", None)]
    assert table.values("id", "tea", "grams") == kept


@pytest.mark.parametrize("kind", ["DELTA"])
@pytest.mark.parametrize(
    ("keys", "options"), [({"schema": "id INT, seen INT"}, {}), ({}, {"updateColumns": ["seen"]})]
)
def test_a_first_merge_makes_a_column_that_only_updates_fill(new_table, keys, options):
    table = new_table(**keys)
    for seen, stored in ((1, None), (2, 2)):
        table.save([{"id": 1, "seen": seen}], insertColumnsToIgnore=["seen"], **options)
        assert table.rows() == [{"id": 1, "seen": stored}]


def test_a_merge_touches_only_the_rows_of_its_predicate_and_can_move_them(new_table):
    table = new_table(partitions=["shop"])
    table.save([{"id": 1, "shop": shop, "tea": "old"} for shop in "xy"], "Merge")
    table.save(
        [{"id": 1, "shop": "z", "tea": "new"}], additionalMergePredicate="existing.shop = 'y'"
    )
    assert table.values("shop", "tea") == [("x", "old"), ("z", "new")]


def test_changes_worked_out_before_another_load_are_refused(new_table, frames, monkeypatch):
    table, drain = new_table(), frames.drain
    table.historize([{"id": 1, "tea": "a"}], day(0))

    def overtaken(*arguments):
        monkeypatch.undo()
        table.historize([{"id": 1, "tea": "b"}], day(1))
        return drain(*arguments)

    monkeypatch.setattr(frames, "drain", overtaken)
    with pytest.raises(TransientError, match="changed by someone else"):
        table.historize([{"id": 1, "tea": "c"}], day(2), "slow")
    assert table.values("tea") == [("a",), ("b",)]
    assert table.dataset.committed("slow") is None


@pytest.mark.parametrize("kind", ["DELTA", "ICEBERG"])
def test_a_source_is_the_table_as_it_was(new_table, frames):
    table = new_table()
    table.save(rows(x="a"))
    source = table.dataset.source(Selection())
    table.save(rows(x="b"))
    assert frames.collect(frames.scan(source)).to_pylist() == rows(x="a")
