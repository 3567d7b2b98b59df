"""Ways in which rows could land twice, or wrong, in a run that succeeds."""

import os

import pytest

from window_pipeline.actions.data import frame_actions, frame_loads
from window_pipeline.actions.data.loads import Loads
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.cursors import cursors_named, drop_cursor, set_cursor
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.actions.data.lake import copy, csv, delta
from window_pipeline_tests.actions.data.test_increments import (
    ABOVE,
    APPEND,
    BY_DAY,
    DIFF,
    SOURCE,
    STATE,
    drop,
    late_items,
)

SLOW = pytest.mark.slow
MOVE = "type = FileIncrementalMoveMode"
TYPED = 'schema = "id int, day string"'
TARGET = csv("tgt", f"{APPEND}, {TYPED}")
FAILED, SKIPPED = {"load": "FAILED"}, {"load": "SKIPPED"}


def half_commit(lake, monkeypatch, mode, saving=APPEND):
    mode = mode and f"executionMode {{ {mode} }}"
    lake.define(
        SOURCE + csv("a", f"{saving}, {TYPED}") + csv("b", f"{saving}, {TYPED}"),
        f"""load {{ type = CUSTOM_DATA_FRAME, inputIds = [src], outputIds = [a, b]\n{mode}
            transformers = [{{ type = SQL
              code {{ a = "select * from src", b = "select * from src" }} }}] }}""",
    )
    drop(lake, 1, 1, 9)
    real = frame_actions.FrameAction.save

    def save(action, data_step, target, *rest):
        if target.settings.id == "b":
            raise PipelineError("It is full.")
        return real(action, data_step, target, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(frame_actions.FrameAction, "save", save)
        assert lake.run() == FAILED
    assert "written to a, and not to b. It is full." in lake.result("load")["error"]
    return lake.last


@pytest.mark.parametrize("mode", [STATE, pytest.param(ABOVE, marks=SLOW)])
def test_a_half_committed_load_whose_input_changed_asks_to_be_rebuilt(lake, monkeypatch, mode):
    first = half_commit(lake, monkeypatch, mode)
    drop(lake, 1, 1, 2)
    lake.site.operate(reprocess, first)
    assert lake.statuses() == FAILED
    assert "run lake --full-refresh" in lake.result("load")["error"]
    lake.put("src/day=1/bad.csv", "id\nx\n")
    assert lake.run(refresh=True) == FAILED
    (lake.data / "src/day=1/bad.csv").unlink()
    assert lake.run() == FAILED
    assert (lake.rows("a", "id"), lake.rows("b", "id")) == ([1, 9], [])
    lake.run(refresh=True)
    lake.site.operate(reprocess, first)
    assert lake.rows("a", "id") == lake.rows("b", "id") == [1, 2]


@SLOW
def test_a_half_committed_load_is_finished_once_its_file_is_back(lake, monkeypatch):
    half_commit(lake, monkeypatch, MOVE)
    (lake.data / "src/day=1/1.csv").unlink()
    assert lake.run() == FAILED
    drop(lake, 1, 1, 9)
    lake.run()
    assert lake.rows("a", "id") == lake.rows("b", "id") == [1, 9]


@SLOW
def test_half_committed_overwrites_are_both_written_again(lake, monkeypatch):
    first = half_commit(lake, monkeypatch, "", "saveMode = Overwrite")
    drop(lake, 1, 1, 2)
    lake.site.operate(reprocess, first)
    assert lake.rows("a", "id") == lake.rows("b", "id") == [1, 2]


@SLOW
def test_a_load_that_only_the_ledger_lacks_is_not_forgotten_with_its_file(lake, monkeypatch):
    lake.define(SOURCE + TARGET, copy(STATE))
    drop(lake, 1, 1)
    real = Loads.save

    def save(loads, load):
        if load.outputs:
            raise PipelineError("Stopped.")
        real(loads, load)

    with monkeypatch.context() as patch:
        patch.setattr(Loads, "save", save)
        lake.run()
    drop(lake, 1, 1, 2)
    lake.run()
    assert lake.rows("tgt", "id") == [1] and late_items(lake)


def test_a_file_that_comes_again_is_not_appended_again(lake):
    lake.define(SOURCE + TARGET, copy(STATE))
    for n in (1, 2, 3, 4):
        drop(lake, 1, n)
    lake.run()
    folder = lake.data / "src/day=1"
    os.utime(folder / "1.csv", (1e9, 1e9))
    (folder / "2.csv").rename(folder / "two.csv")
    (folder / "4.csv").unlink()
    drop(lake, 2, 1)
    lake.run()
    assert (lake.rows("tgt", "id"), late_items(lake)) == ([1, 1, 2, 3, 4], [])
    drop(lake, 1, 3, 5)
    drop(lake, 1, 4, name="again")
    drop(lake, 1, 6)
    lake.run()
    assert lake.run() == SKIPPED
    assert lake.rows("tgt", "id") == [1, 1, 2, 3, 4, 6]
    [told] = late_items(lake)
    assert "loaded: day=1/3.csv" in told and "before: day=1/again.csv" in told
    lake.run(refresh=True)
    assert (lake.rows("tgt", "id"), late_items(lake)) == ([1, 1, 2, 3, 4, 5, 6], [])


def test_a_sender_that_always_uses_one_name_has_each_file_appended_once(lake):
    lake.define(SOURCE + TARGET, copy(STATE))
    for ids in ("1\n2", "30\n40", "500"):
        lake.put("src/day=1/export.csv", f"id\n{ids}\n")
        lake.run()
    assert (lake.run(), late_items(lake)) == (SKIPPED, [])
    for ids, cause in (("6\n500", "Changed since"), ("1\n2", "same content")):
        lake.put("src/day=1/export.csv", f"id\n{ids}\n")
        assert lake.run() == SKIPPED
        assert cause in late_items(lake)[0]
    assert lake.rows("tgt", "id") == [1, 2, 30, 40, 500]


@SLOW
def test_a_file_that_is_touched_before_it_is_read_is_not_lost(lake, monkeypatch):
    lake.define(SOURCE + TARGET, copy(STATE))
    drop(lake, 1, 1)
    drop(lake, 1, 2)
    real = frame_loads.read

    def read(*arguments):
        os.utime(lake.data / "src/day=1/1.csv", (1e9, 1e9))
        return real(*arguments)

    monkeypatch.setattr(frame_loads, "read", read)
    lake.run()
    lake.run()
    assert lake.rows("tgt", "id") == [1, 2]


def test_a_watermark_of_an_earlier_release_learns_its_files_content(lake):
    lake.define(SOURCE + TARGET, copy(STATE))
    drop(lake, 1, 1)
    lake.run()
    with lake.site.pipeline().ledger.write() as db:
        [cursor] = cursors_named(db, "data ")
        set_cursor(db, cursor.id, position=[mark[:16] for mark in cursor.position], receipt=None)
        drop_cursor(db, "fed src to tgt")
    assert lake.run() == SKIPPED
    os.utime(lake.data / "src/day=1/1.csv", (1e9, 1e9))
    assert (lake.run(), late_items(lake)) == (SKIPPED, [])


@SLOW
@pytest.mark.parametrize("change", ["input", "output", ABOVE, "", "of an earlier release"])
def test_a_new_id_or_mode_does_not_append_everything_again(lake, change):
    modes = {"input": STATE, "output": STATE, ABOVE: ABOVE}
    lake.define(SOURCE + TARGET, copy(modes.get(change, "")))
    drop(lake, 1, 1)
    lake.run()
    if change == "of an earlier release":
        with lake.site.pipeline().ledger.write() as db:
            drop_cursor(db, "fed src to tgt")
    source, target = "new" if change == "input" else "src", "new" if change == "output" else "tgt"
    objects = SOURCE.replace("~{id}", "src").replace("src {", f"{source} {{")
    objects += TARGET.replace("~{id}", "tgt").replace("tgt {", f"{target} {{")
    lake.define(objects, copy(STATE, source=source, target=target))
    assert lake.run() == FAILED
    assert "run lake --full-refresh" in lake.result("load")["error"]
    lake.run(refresh=True)
    assert (lake.run(), lake.rows(target, "id")) == (SKIPPED, [1])


def test_files_are_put_away_only_once_those_that_were_loaded_are_out(lake):
    lake.define(SOURCE + TARGET, copy(STATE))
    drop(lake, 1, 1)
    lake.run()
    lake.define(SOURCE + TARGET, copy(MOVE))
    drop(lake, 1, 2)
    assert lake.run() == FAILED
    (lake.data / "src/day=1/1.csv").unlink()
    lake.run()
    assert lake.rows("tgt", "id") == [1, 2]


@SLOW
def test_a_table_that_others_filled_takes_a_first_and_a_second_source(lake):
    lake.put("tgt/theirs.csv", "id,day\n0,1\n")
    lake.define(SOURCE + TARGET, copy(STATE))
    drop(lake, 1, 1)
    lake.run()
    lake.put("more/a.csv", "id,day\n2,1\n")
    lake.define(SOURCE + TARGET + csv("more", TYPED), copy(STATE) + copy(STATE, "second", "more"))
    lake.run()
    assert lake.rows("tgt", "id") == [0, 1, 2]


@pytest.mark.parametrize(
    ("first", "own", "saving", "query", "told"),
    [
        (DIFF, "", "Merge", "select id, count(*) n from mid group by id", "GROUP BY"),
        (DIFF, "", "Merge", "select id, day, count(*) n from mid group by 1, 2", None),
        (ABOVE, "", "Merge", "select id, day, count(*) n from mid group by id, day", "GROUP BY"),
        (STATE, STATE, "Merge", "select max(id) id from mid", "aggregate"),
        (STATE, "", "Merge", "select max(id) id from mid", None),
        (STATE, "", "Append", "select distinct id from mid", "DISTINCT"),
        (STATE, STATE, "Merge", "select distinct id from mid", None),
        (STATE, "", "Append", "select sum(id) over (order by id) id from mid", "window function"),
    ],
)
def test_sql_across_the_rows_of_an_increment_is_warned_of(lake, first, own, saving, query, told):
    middle = delta("mid", BY_DAY if first == DIFF else f"{BY_DAY}, {APPEND}")
    sql = f'transformers = [{{ type = SQL, code = "{query}" }}]'
    lake.define(
        SOURCE + middle + delta("tgt", f"saveMode = {saving}"),
        copy(first, target="mid") + copy(own, "next", "mid", more=sql),
    )
    assert [f"its {told} sees only" in one for one in lake.site.problems()] == [True] * bool(told)


@SLOW
def test_a_feed_that_fails_stops_only_those_that_read_from_it(lake):
    wrong = 'transformers = [{ type = SQL, code = "select wrong from src" }]'
    lake.define(SOURCE + csv("mid"), copy("", target="mid", more=wrong), "a")
    lake.define(csv("end"), copy("", "next", "mid", "end"), "b")
    lake.define(TARGET, copy("", "apart"), "c")
    drop(lake, 1, 1)
    ended = lake.site.cli("run", "--select", ".*")
    assert ended.returncode == 1 and "b was not run, since it reads from a" in ended.stderr
    assert lake.rows("tgt", "id") == [1]
