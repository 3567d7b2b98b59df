import json
import shutil

import pytest

from window_pipeline import build_definitions
from window_pipeline_tests.actions.data.lake import copy, csv, delta, iceberg
from window_pipeline_tests.api.test_api import client

STATE = "type = DataObjectStateIncrementalMode"
KEEPS = """partitions = [day], housekeepingMode { type = PartitionRetentionMode
    retentionCondition = "datediff(runStartTime, to_date(elements['day'], 'yyyyMMdd')) <= 2" }"""
SOURCE = csv("src", "partitions = [day]")


def maintain(lake, *arguments):
    ended = lake.site.cli("maintain", *arguments)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def data_files(lake, name):
    return len(list((lake.data / name).rglob("*.parquet")))


def database(name, more):
    more = more.replace("partitions", "virtualPartitions")
    return f"{name} {{ type = DATABASE, connectionId = db, table.name = t, {more} }}\n"


@pytest.mark.parametrize("kind", [delta, iceberg])
@pytest.mark.slow
def test_a_table_is_compacted_and_keeps_the_version_that_a_reader_still_needs(lake, kind):
    lake.define(
        csv("src") + kind("mid", "saveMode = Append, retentionPeriod = 0"),
        copy(STATE, target="mid"),
    )
    lake.define(csv("tgt", "saveMode = Append"), copy("", "next", "mid"), "other")
    for number in (1, 2, 3):
        lake.put(f"src/{number}.csv", f"id\n{number}\n")
        lake.run()
        if number == 1:
            lake.run("other")
    assert "small files joined: 3" in maintain(lake, "--dry-run")
    assert data_files(lake, "mid") == 3
    assert "small files joined: 3" in maintain(lake)
    lake.run("other")
    assert lake.rows("tgt", "id") == lake.rows("mid", "id") == ["1", "2", "3"]
    lake.put("src/4.csv", "id\n4\n")
    lake.run()
    lake.run("other")
    assert "old files removed" in maintain(lake)
    assert (lake.run(), lake.run("other")) == ({"load": "SKIPPED"}, {"next": "SKIPPED"})
    assert lake.rows("tgt", "id") == lake.rows("mid", "id") == ["1", "2", "3", "4"]
    maintain(lake)
    # Iceberg also keeps the snapshot of the last load, which is the proof of it.
    assert data_files(lake, "mid") == (1 if kind is delta else 3)


def test_other_files_in_a_delta_tables_folder_are_not_deleted(lake):
    lake.define(SOURCE + delta("tgt", "partitions = [day], retentionPeriod = 0"), copy(""))
    lake.put("src/day=a b/1.csv", "id\n1\n")
    lake.run()
    lake.run()
    lake.put("tgt/exports/march.csv", "id\n1\n")
    assert "holds exports/march.csv" in lake.site.cli("maintain").stderr
    (lake.data / "tgt/exports/march.csv").unlink()
    assert (maintain(lake), lake.rows("tgt", "id")) == ("tgt: old files removed: 1\n", ["1"])


def test_recent_versions_stay(lake):
    lake.define(csv("src") + delta("tgt"), copy(""))
    for number in (1, 2):
        lake.put("src/a.csv", f"id\n{number}\n")
        lake.run()
    assert (maintain(lake), data_files(lake, "tgt")) == ("tgt: nothing to do\n", 2)


@pytest.mark.parametrize("kind", [csv, delta, iceberg, database])
def test_partitions_past_their_retention_go_and_are_not_loaded_again(lake, kind):
    lake.site.write(
        "profiles/db.conf", 'connections.db { type = DATABASE, url = "sqlite:///x.db" }'
    )
    lake.define(SOURCE + kind("tgt", KEEPS), copy("type = PartitionDiffMode"))
    for day in (1, 2):
        lake.put(f"src/day=2026030{day}/a.csv", f"id\n{day}\n")
    lake.run()
    later = "2026-03-04T00:00:00Z"
    assert "dropped: day=20260301" in maintain(lake, "--now", later, "--dry-run")
    assert lake.rows("tgt", "id") == ["1", "2"]
    maintain(lake, "--now", later)
    assert (lake.run(now=later), lake.rows("tgt", "id")) == ({"load": "SKIPPED"}, ["2"])


def test_nothing_is_dropped_in_a_pause_in_a_copy_or_on_a_null(lake, tmp_path):
    lake.define(SOURCE + csv("tgt", KEEPS), copy(""))
    lake.put("src/day=20260301/a.csv", "id\n1\n")
    lake.run()
    site = lake.site
    original, site.root = site.root, shutil.copytree(site.root, tmp_path / "copy")
    assert "is a copy" in site.cli("maintain").stderr
    site.root = original
    site.cli("pause", "lake", "--reason", "a test")
    assert "paused" in maintain(lake)
    site.cli("resume", "lake", "--reason", "a test")
    lake.define(SOURCE + csv("tgt", KEEPS.replace("'day'", "'dy'")), copy(""))
    ended = site.cli("maintain")
    assert ended.returncode == 1 and "is null for day=20260301" in ended.stderr
    assert lake.rows("tgt", "id") == ["1"]
    lake.define(SOURCE + csv("tgt", KEEPS), copy(""))
    form = {"ops": {"maintain": {"config": {"who": "a tester", "reason": "a test"}}}}
    job = build_definitions(site.root).resolve_job_def("operator_maintain")
    assert job.execute_in_process(form).success
    assert lake.rows("tgt", "id") == []


def test_the_api_maintains(lake):
    lake.define(SOURCE + csv("tgt", KEEPS), copy(""))
    lake.put("src/day=20200301/a.csv", "id\n1\n")
    lake.run()
    api = client(lake.site)
    assert api.post("/maintain", json={"dataObjects": ["none"]}).status_code == 404
    assert api.post("/maintain").json() == {
        "messages": ["tgt: partitions dropped: day=20200301"],
        "failed": [],
    }


def test_query_joins_data_objects_and_sees_nothing_else(lake):
    lake.define(
        csv("pay-ins", 'schema = "id int, amount decimal(5,2)"') + csv("names") + csv("none"), ""
    )
    lake.put("pay-ins/a.csv", "id,amount\n1,1.10\n1,2.20\n")
    lake.put("names/a.csv", "id,name\n1,Zoë\n")
    for table in ("pay_ins", "`pay-ins`"):
        sql = f"select name, sum(amount) as total from {table} join names using (id) group by 1"
        ended = lake.site.cli("query", sql)
        assert json.loads(ended.stdout) == {"name": "Zoë", "total": "3.30"}, ended.stderr
    for sql, status, told in (
        ("select * from name", 2, "Did you mean 'names'"),
        ("delete from names", 2, "one SELECT"),
        ("select * from none", 1, "no data yet"),
    ):
        ended = lake.site.cli("query", sql)
        assert (ended.returncode, told in ended.stderr) == (status, True)
    assert not (lake.site.root / ".state").exists()
