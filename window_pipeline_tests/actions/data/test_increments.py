import shutil
import sqlite3
from decimal import Decimal

import pytest

from window_pipeline.ledger.cursors import CURSORS, drop_cursor
from window_pipeline_tests.actions.data.lake import copy, csv, delta, iceberg

STATE, DIFF = "type = DataObjectStateIncrementalMode", "type = PartitionDiffMode"
ABOVE = "type = DataFrameIncrementalMode, compareCol = id"
BY_DAY, APPEND = "partitions = [day]", "saveMode = Append"
SOURCE = csv("src", f'{BY_DAY}, schema = "id int, day string"')
KINDS = pytest.mark.parametrize("kind", [csv, delta, iceberg])


def drop(lake, day, *ids, name=None):
    lake.put(f"src/day={day}/{name or ids[0]}.csv", "id\n" + "".join(f"{n}\n" for n in ids))


def late_items(lake):
    return [item["message"] for item in lake.site.attention("LATE_FILE")]


@pytest.mark.parametrize("mode", [STATE, ABOVE, DIFF])
def test_a_run_of_one_partition_leaves_the_others_for_the_next(lake, mode):
    lake.define(
        SOURCE + csv("tgt", f'{BY_DAY}, {APPEND}, schema = "id int, day string"'), copy(mode)
    )
    drop(lake, 1, 1)
    drop(lake, 2, 2)
    for _ in range(2):
        lake.run(partitions=["day=2"])
        assert lake.rows("tgt", "id") == [2]
    drop(lake, 2, 3)
    lake.run()
    assert lake.rows("tgt", "id") == [1, 2, 3]
    assert lake.run() == {"load": "SKIPPED"}


@pytest.mark.parametrize("kind", [delta, iceberg])
def test_a_table_tells_what_is_new_also_by_partition(lake, kind):
    lake.define(SOURCE + kind("mid", BY_DAY), copy("", target="mid"))
    lake.define(csv("tgt", APPEND), copy(STATE, source="mid"), "other")
    drop(lake, 1, 1, 1)
    drop(lake, 2, 2)
    lake.run()
    lake.run("other", partitions=["day=2"])
    assert lake.rows("tgt", "id") == ["2"]
    drop(lake, 2, 2, name="again")
    lake.run()
    lake.run("other")
    assert lake.rows("tgt", "id") == ["1", "1", "2", "2"]
    assert lake.run("other") == {"load": "SKIPPED"}


@pytest.mark.parametrize("at_once", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_partitions_flow_into_another_feed(lake, at_once):
    lake.define(SOURCE + csv("mid", BY_DAY), copy(DIFF, target="mid"))
    lake.define(csv("tgt", APPEND), copy("", "next", "mid"), "other")
    for day in (1, 2):
        drop(lake, day, day)
        assert lake.site.cli("run", "--select", ".*", "--dry-run").returncode == 0
        if at_once:
            assert lake.site.cli("run", "--select", ".*").returncode == 0
        else:
            lake.run()
            lake.run("other")
    assert lake.rows("tgt", "id") == ["1", "2"]


@KINDS
def test_an_append_without_a_mode_gets_each_increment_once(lake, kind):
    steps = copy(STATE, target="mid") + copy("", "next", "mid")
    lake.define(SOURCE + kind("mid", APPEND) + csv("tgt", APPEND), steps)
    for day in (1, 2):
        drop(lake, day, day)
        lake.run()
    assert lake.rows("tgt", "id") == ["1", "2"]
    assert lake.run() == {"load": "SKIPPED", "next": "SKIPPED"}
    assert lake.site.problems() == []


def test_an_append_that_cannot_tell_what_is_new_is_warned_of(lake):
    table = f"mid {{ type = DATABASE, connectionId = db, table.name = mid, {APPEND} }}\n"
    lake.define(
        SOURCE + table + csv("tgt", APPEND), copy(STATE, target="mid") + copy("", "next", "mid")
    )
    lake.site.write(
        "profiles/db.conf", 'connections.db { type = DATABASE, url = "sqlite:///x.db" }'
    )
    [warning] = lake.site.problems()
    assert "cannot tell what is new in 'mid'" in warning
    assert warning in lake.site.cli("run", "lake", "--dry-run").stderr


def test_a_total_over_a_growing_table_still_sees_all_of_it(lake):
    total = 'transformers = [{ type = SQL, code = "select 1 as id, count(*) as n from mid" }]'
    steps = copy(STATE, target="mid") + copy("", "next", "mid", more=total)
    lake.define(SOURCE + csv("mid", APPEND) + delta("tgt", "saveMode = Merge"), steps)
    for day in (1, 2):
        drop(lake, day, day)
        lake.run()
    assert lake.rows("tgt", "n") == [2]


def test_a_step_that_failed_catches_up_in_the_next_run_though_nothing_new_came(lake):
    def define(column):
        query = f'transformers = [{{ type = SQL, code = "select {column} from mid" }}]'
        steps = copy(ABOVE, target="mid") + copy("", "next", "mid", more=query)
        lake.define(SOURCE + delta("mid", APPEND) + csv("tgt", APPEND), steps)

    define("wrong")
    drop(lake, 1, 1)
    assert lake.run()["next"] == "FAILED"
    define("id")
    assert lake.run() == {"load": "SKIPPED", "next": "SUCCESS"}
    assert (lake.rows("tgt", "id"), lake.site.attention()) == (["1"], [])


def test_a_step_from_before_it_had_a_watermark_takes_nothing_twice(lake):
    steps = copy(ABOVE, target="mid") + copy("", "next", "mid")
    lake.define(SOURCE + delta("mid", APPEND) + csv("tgt", APPEND), steps)
    drop(lake, 1, 1)
    lake.run()
    with lake.site.pipeline().ledger.write() as db:
        for cursor in CURSORS.all(db):
            if not cursor.id.startswith("load "):
                drop_cursor(db, cursor.id)
    drop(lake, 2, 2)
    lake.run()
    assert lake.rows("tgt", "id") == ["1", "2"]


@pytest.mark.parametrize("change", ["new path", "deleted", "moved with its rows"])
def test_a_watermark_belongs_to_the_output_that_got_the_rows(lake, change):
    action = f"load {{ type = UPSERT, inputId = src, outputId = tgt, executionMode {{ {STATE} }} }}"
    lake.define(SOURCE + delta("tgt"), action)
    drop(lake, 1, 1)
    lake.run()
    if change == "deleted":
        shutil.rmtree(lake.data / "tgt")
    else:
        lake.define(SOURCE + delta("tgt").replace("data/", "data/new-"), action)
    if change == "moved with its rows":
        (lake.data / "tgt").rename(lake.data / "new-tgt")
    drop(lake, 2, 2)
    lake.run()
    assert lake.rows("tgt", "id") == [1, 2]
    taken = lake.result("load")["details"]["outputs"]["tgt"]["metrics"]["count"]
    assert taken == (1 if change == "moved with its rows" else 2)


def test_an_output_that_is_added_catches_up_alone(lake):
    def define(*names):
        code = ", ".join(f'{name} = "select id from src"' for name in names)
        lake.define(
            SOURCE + csv("a", APPEND) + csv("b", APPEND),
            f"""load {{ type = CUSTOM_DATA_FRAME, inputIds = [src], outputIds = [{",".join(names)}]
                executionMode {{ {STATE} }}
                transformers = [{{ type = SQL, code {{ {code} }} }}] }}""",
        )

    define("a")
    drop(lake, 1, 1)
    lake.run()
    define("a", "b")
    lake.run()
    drop(lake, 2, 2)
    lake.run()
    assert lake.rows("a", "id") == lake.rows("b", "id") == ["1", "2"]


@pytest.mark.parametrize("saving", ["saveMode = Overwrite", APPEND])
def test_a_late_file_in_a_loaded_partition_is_taken(lake, saving):
    steps = copy(DIFF, target="mid") + copy("", "next", "mid")
    lake.define(SOURCE + delta("mid", f"{BY_DAY}, {saving}") + csv("tgt", APPEND), steps)
    drop(lake, 1, 1)
    lake.run()
    drop(lake, 1, 2)
    lake.run()
    assert (lake.rows("mid", "id"), lake.rows("tgt", "id")) == ([1, 2], ["1", "2"])
    assert lake.run() == {"load": "SKIPPED", "next": "SKIPPED"}


def test_a_late_file_does_not_replace_rows_whose_files_are_gone(lake):
    lake.define(SOURCE + csv("tgt", BY_DAY), copy(DIFF))
    drop(lake, 1, 1)
    lake.run()
    (lake.data / "src/day=1/1.csv").unlink()
    drop(lake, 2, 3)
    lake.run()
    drop(lake, 1, 2)
    lake.run()
    assert lake.rows("tgt", "id") == ["1", "3"]
    assert "run lake --partition day=1" in late_items(lake)[0]
    assert "src has new data in day=1" in lake.site.cli("status").stdout
    lake.run(partitions=["day=1"])
    lake.run()
    assert (lake.rows("tgt", "id"), late_items(lake)) == (["2", "3"], [])


def test_a_row_below_the_greatest_that_comes_late_is_reported(lake):
    lake.define(SOURCE + delta("tgt", APPEND), copy(ABOVE))
    drop(lake, 1, 5)
    lake.run()
    drop(lake, 1, 4, 6)
    lake.run()
    lake.run()
    assert lake.rows("tgt", "id") == [5, 6] and "lacks them: 1." in late_items(lake)[0]
    lake.run(refresh=True)
    assert (lake.rows("tgt", "id"), late_items(lake)) == ([4, 5, 6], [])


def test_a_rewritten_partition_is_not_appended_twice_and_a_refresh_takes_it(lake):
    steps = copy(DIFF, target="mid") + copy("", "next", "mid")
    lake.define(SOURCE + csv("mid", BY_DAY) + csv("tgt", APPEND), steps)
    drop(lake, 1, 1)
    lake.run()
    drop(lake, 1, 2)
    drop(lake, 2, 3)
    lake.run()
    assert lake.rows("tgt", "id") == ["1", "3"]
    assert "--full-refresh" in late_items(lake)[0]
    assert lake.site.cli("run", "lake", "--full-refresh").returncode == 0
    assert (lake.rows("tgt", "id"), late_items(lake)) == (["1", "2", "3"], [])


@pytest.mark.parametrize(
    ("kind", "saving"), [(csv, APPEND), (delta, "saveMode = Merge"), (iceberg, APPEND)]
)
def test_a_refresh_replaces_rows_partitions_and_columns(lake, kind, saving):
    lake.define(SOURCE + kind("tgt", f"{BY_DAY}, {saving}"), copy(STATE))
    drop(lake, 1, 1)
    drop(lake, 2, 2)
    lake.run()
    shutil.rmtree(lake.data / "src/day=1")
    query = "transformers = [{ type = SQL, code = \"select 'n' || id as id, day from src\" }]"
    lake.define(SOURCE + kind("tgt", f"{BY_DAY}, {saving}"), copy(STATE, more=query))
    assert lake.run(refresh=True) == {"load": "SUCCESS"}, lake.result("load")["error"]
    assert lake.run() == {"load": "SKIPPED"}
    assert lake.rows("tgt", "id") == ["n2"]


def test_a_refresh_does_not_give_a_key_two_rows(lake):
    action = f"load {{ type = UPSERT, inputId = src, outputId = tgt, executionMode {{ {STATE} }} }}"
    lake.define(SOURCE + delta("tgt"), action)
    for day in (1, 2):
        drop(lake, day, 1)
        lake.run()
    assert lake.run(refresh=True) == {"load": "FAILED"}
    assert "DEDUPLICATE" in lake.result("load")["error"]
    assert (lake.run(), lake.rows("tgt", "id", "day")) == ({"load": "SKIPPED"}, [(1, "2")])


def test_a_feed_whose_input_was_rebuilt_asks_to_be_rebuilt(lake):
    lake.define(SOURCE + csv("mid", APPEND), copy(STATE, target="mid"))
    lake.define(csv("tgt", APPEND), copy("", "next", "mid"), "other")
    drop(lake, 1, 1)
    lake.run()
    lake.run("other")
    lake.run(refresh=True)
    assert lake.run("other") == {"next": "FAILED"}
    assert "run other --full-refresh" in lake.result("next")["error"]
    lake.run("other", refresh=True)
    assert (lake.run("other"), lake.rows("tgt", "id")) == ({"next": "SKIPPED"}, ["1"])


def test_a_refresh_never_drops_what_it_cannot_make_again(lake):
    lake.define(SOURCE + delta("tgt"), "load { type = HISTORIZE, inputId = src, outputId = tgt }")
    drop(lake, 1, 1, name="a")
    lake.run()
    drop(lake, 1, 2, name="a")
    lake.run(refresh=True, now="2026-03-03T00:00:00Z")
    assert lake.rows("tgt", "id") == [1, 2]
    lake.define(SOURCE + csv("log", APPEND), copy("type = FileIncrementalMoveMode", target="log"))
    for more, told in (((), "puts away the files of src"), (("--partition", "day=1"), "Leave out")):
        ended = lake.site.cli("run", "lake", "--full-refresh", *more)
        assert ended.returncode and told in ended.stderr


@pytest.mark.parametrize("kind", [delta, iceberg])
def test_a_column_widens_and_its_old_rows_are_not_new(lake, kind):
    def define(amount, more=""):
        source = csv("src", f'schema = "id int, amount {amount}"')
        steps = copy(STATE, target="mid") + copy("", "next", "mid")
        lake.define(source + kind("mid", f"{APPEND}\n{more}") + csv("tgt", APPEND), steps)

    define("decimal(4,2)")
    lake.put("src/a.csv", "id,amount\n1,10.50\n")
    lake.run()
    lake.put("src/b.csv", "id,amount\n2,123456.125\n")
    define("decimal(12,3)")
    assert lake.run()["load"] == "FAILED"
    assert "allowSchemaEvolution" in lake.result("load")["error"]
    define("decimal(12,3)", "allowSchemaEvolution = true")
    lake.run()
    assert lake.rows("mid", "amount") == [Decimal("10.5"), Decimal("123456.125")]
    assert lake.rows("tgt", "id") == ["1", "2"]


def test_a_database_table_is_read_by_partition_and_rebuilt(lake):
    with sqlite3.connect(lake.site.root / "x.db") as db:
        db.executescript(
            "create table a (id integer, day text); insert into a values (1,'1'),(2,'2')"
        )
    db.close()
    lake.site.write(
        "profiles/db.conf", 'connections.db { type = DATABASE, url = "sqlite:///x.db" }'
    )
    lake.define(
        f"""src {{ type = DATABASE, connectionId = db, table.name = a, virtualPartitions = [day]
                   incrementalOutputExpr = id }}
            tgt {{ type = DATABASE, connectionId = db, table.name = b, {APPEND} }}""",
        copy(STATE),
    )
    lake.run(partitions=["day=2"])
    assert lake.rows("tgt", "id") == [2]
    for refresh in (False, True):
        assert lake.run(refresh=refresh) == {"load": "SUCCESS"}
        assert lake.rows("tgt", "id") == [1, 2]


def test_on_postgresql_a_column_widens(lake, postgres_server, monkeypatch):
    monkeypatch.setenv("PASSWORD", postgres_server.password)
    url = f"postgresql://127.0.0.1:{postgres_server.port}/{postgres_server.new_database()}"
    login = {"type": "BASIC", "user": "tester", "password": "env:PASSWORD"}
    connection = {"type": "DATABASE", "url": url, "authMode": login}
    lake.site.write("settings.yaml", {"connections": {"db": connection}})
    table = f"""tgt {{ type = DATABASE, connectionId = db, table.name = t, {APPEND}
                       allowSchemaEvolution = true }}"""
    for kind, value in (("int", 1), ("bigint", 2**40)):
        lake.define(csv("src", f'schema = "id {kind}"') + table, copy(STATE))
        lake.put(f"src/{kind}.csv", f"id\n{value}\n")
        assert lake.run() == {"load": "SUCCESS"}, lake.result("load")["error"]
    assert lake.rows("tgt", "id") == [1, 2**40]
