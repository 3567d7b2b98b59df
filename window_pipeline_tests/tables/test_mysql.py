from datetime import UTC, datetime
from decimal import Decimal

import pytest

from window_pipeline.errors import PipelineError
from window_pipeline_tests.tables.test_database import name_of

pytestmark = pytest.mark.parametrize("kind", ["MYSQL", "MARIADB"])


def made_by(table, columns, more=""):
    return table.having(createSql=f"CREATE TABLE {name_of(table)} ({columns}) {more}")


def test_keys_and_partitions_that_the_collation_takes_for_one_stay_apart(new_table):
    table = made_by(new_table(partitions=["id"]), "id varchar(9), n int")
    table.save([{"id": key, "n": 0} for key in ("a", "A", "á", "a ")], "Merge")
    table.save([{"id": "a", "n": 1}], "Merge")
    table.save([{"id": "A", "n": 2}], "Overwrite")
    assert table.values("id", "n") == [("A", 2), ("a", 1), ("a ", 0), ("á", 0)]
    assert len(table.dataset.partitions()) == 4


def test_a_value_is_never_cut_though_the_server_is_lax_and_no_message_quotes_it(new_table):
    table = made_by(new_table(), "id varchar(6) PRIMARY KEY")
    for rows in (["4111 too long"], ["4111'\n", "4111'\n"]):
        with pytest.raises(PipelineError, match="does not fit") as failure:
            table.save([{"id": value} for value in rows], "Append")
        assert "4111" not in str(failure.value)
    assert table.rows() == []


def test_what_could_keep_half_a_load_is_refused(new_table):
    with pytest.raises(PipelineError, match="MyISAM"):
        made_by(new_table(), "id int", "ENGINE = MyISAM").save([{"id": 1}])
    table = new_table()
    table.save([{"id": 1}])
    emptying = table.having(preWriteSql=f"DO ';'; /* first */ truncate {name_of(table)}")
    with pytest.raises(PipelineError, match="TRUNCATE may commit"):
        emptying.save([{"id": 2}], load="half")
    assert (table.rows(), table.dataset.committed("half")) == ([{"id": 1}], None)


def test_a_failed_load_leaves_a_new_column_and_no_row(new_table):
    table = new_table(allowSchemaEvolution=True)
    table.save([{"id": 1}])
    failing = table.having(postWriteSql="SELECT nothing_here")
    with pytest.raises(PipelineError):
        failing.save([{"id": 1, "n": 1}, {"id": 2, "n": 2}], "Merge", "again")
    assert (table.rows(), table.dataset.committed("again")) == ([{"id": 1, "n": None}], None)
    table.save([{"id": 1, "n": 1}, {"id": 2, "n": 2}], "Merge", "again")
    assert table.values("id", "n") == [(1, 1), (2, 2)]


def test_a_dropped_table_s_loads_do_not_vouch_for_the_empty_one_after_it(new_table):
    table = new_table()
    table.save([{"id": 1}], load="old")
    table.having(preReadSql=f"DROP TABLE {name_of(table)}").dataset.before_read()
    with pytest.raises(PipelineError):
        table.having(postWriteSql="SELECT nothing_here").save([{"id": 1}])
    assert (table.dataset.exists(), table.dataset.committed("old")) == (True, None)


def test_its_own_types_are_read_without_loss(new_table):
    table = new_table()
    name = name_of(table)
    columns = "a bigint unsigned, b decimal(5,2) unsigned, c timestamp, d time, e json, f tinyint"
    values = "18446744073709551615, 999.99, '2031-03-01 06:00:00', '30:00:00', '[1]', -3"
    script = f"CREATE TABLE {name} ({columns}); INSERT INTO {name} VALUES ({values})"
    table.having(preReadSql=script).dataset.before_read()
    moment = datetime(2031, 3, 1, 6, tzinfo=UTC)
    assert table.values(*"abcdef") == [
        (Decimal(2**64 - 1), Decimal("999.99"), moment, "30:00:00", "[1]", -3)
    ]
