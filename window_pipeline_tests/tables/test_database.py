from datetime import date
from decimal import Decimal

import pytest

from window_pipeline.errors import PipelineError
from window_pipeline.tables.write.widen import widen_for
from window_pipeline_tests.tables.support import day

pytestmark = pytest.mark.parametrize("kind", ["POSTGRES", "SQLITE", "MYSQL", "MARIADB"])


def name_of(table):
    return table.dataset.settings.table.name


def test_create_sql_decides_the_types_and_its_rules_hold(new_table):
    table = new_table()
    ddl = (
        f"CREATE TABLE {name_of(table)} (ID int PRIMARY KEY, price numeric(6,2) CHECK (price > 0))"
    )
    table = table.having(createSql=ddl)
    table.save([{"id": 1, "price": 5}], "Merge")
    table.save([{"id": 1, "price": Decimal("6.5")}], "Merge")
    with pytest.raises(PipelineError, match="does not fit") as failure:
        table.save([{"id": 2, "price": 1}, {"id": 3, "price": -4321}])
    assert "4321" not in str(failure.value)
    assert [list(row.values()) for row in table.rows()] == [[1, Decimal("6.50")]]


def test_statements_around_a_write_are_part_of_it_and_run_once(new_table):
    log, table = new_table(), new_table()
    log.save([{"id": 0, "note": "start"}])
    note = f"INSERT INTO {name_of(log)} SELECT count(*), '{{}}' FROM {name_of(table)}".format
    table = table.having(preWriteSql=f"{note('50%; :a')}; {note('?')}", postWriteSql=note("after"))
    for _ in range(2):
        table.save([{"id": 1}], load="once")
    with pytest.raises(PipelineError):
        table.having(postWriteSql="SELECT nothing_here").save([{"id": 2}])
    assert log.values("id", "note") == [(0, "50%; :a"), (0, "?"), (0, "start"), (1, "after")]
    assert table.rows() == [{"id": 1}]


def test_statements_around_a_read_wait_to_be_asked_for(new_table):
    table = new_table()
    table.save([{"id": 1}])
    name = name_of(table)
    table = table.having(preReadSql=f"UPDATE {name} SET id = 2", postReadSql=f"DELETE FROM {name}")
    assert table.rows() == [{"id": 1}]
    table.dataset.before_read()
    assert table.rows() == [{"id": 2}]
    table.dataset.after_read()
    assert table.rows() == []


def test_a_query_is_read_and_never_written(new_table):
    table = new_table()
    table.save([{"id": 1, "tea": "assam", "picked": date(2031, 3, 1)}, {"id": 2, "tea": "mate"}])
    query = f"SELECT id + 1 AS next, picked FROM {name_of(table)} WHERE tea LIKE 'as%';"
    view = table.having(table={"name": "view", "query": query})
    assert view.rows() == [{"next": 2, "picked": date(2031, 3, 1)}]
    with pytest.raises(PipelineError, match="only be read"):
        view.save(view.rows())


@pytest.mark.parametrize("times", [(9, 10, 11), (day(0), day(1), day(2))])
def test_a_watermark_hands_out_each_row_once(new_table, times):
    table = new_table(incrementalOutputExpr="changed")
    assert table.dataset.watermark(None) is None
    table.save([{"id": 1, "changed": times[0]}, {"id": 2, "changed": None}])
    first = table.dataset.watermark(None)
    assert table.dataset.watermark(first) == first
    table.save([{"id": 3, "changed": times[1]}], "Append")
    second = table.dataset.watermark(first)
    table.save([{"id": 4, "changed": times[2]}], "Append")
    assert table.values("id", state=(None, first)) == [(1,), (2,)]
    assert table.values("id", state=(first, second)) == [(3,)]


def test_a_nested_column_is_refused_before_the_table_is_made(new_table):
    table = new_table()
    with pytest.raises(PipelineError, match="cannot hold column 'tags'"):
        table.save([{"id": 1, "tags": ["a"]}])
    assert "is not there yet" in table.dataset.probe()


def test_a_column_widens_and_keeps_its_rules_and_its_rows_keys(new_table):
    table = new_table(allowSchemaEvolution=True)
    columns = "id decimal(3,1) NOT NULL UNIQUE, n int NOT NULL DEFAULT 7 CHECK (n > 0)"
    table = table.having(createSql=f"CREATE TABLE {name_of(table)} ({columns})")
    table.save([{"id": Decimal("1.5"), "n": 1}])
    rows = [{"id": Decimal("1.5"), "n": 2**40}, {"id": Decimal("1234.125"), "n": 3}]
    widen_for(table.frames, table.dataset, table.frame(rows), table.load())
    table.save(rows, "Merge")
    for row in ({"id": Decimal("1.5"), "n": 1}, {"id": 9, "n": -1}, {"id": 9, "n": None}):
        with pytest.raises(PipelineError, match="does not fit"):
            table.save([row], "Append")
    assert table.values("id", "n") == [(Decimal("1.5"), 2**40), (Decimal("1234.125"), 3)]
