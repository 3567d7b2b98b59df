"""One suite, with the same expected results on DuckDB, a standalone Spark and Spark Connect."""

import os
import threading
import time
from contextlib import closing
from decimal import Decimal
from functools import partial

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from window_pipeline.config.data.connections import (
    Connection,
    SparkConnectConnection,
    SparkConnection,
)
from window_pipeline.engines.arrow_frames import ArrowFrames
from window_pipeline.engines.frames import Native, Source
from window_pipeline.tables.warehouse import sessions
from window_pipeline_tests.actions.data.lake import Lake, csv, delta
from window_pipeline_tests.harness import CUT_OFF, HEADER, MORNING, SAMPLE, Site, payments
from window_pipeline_tests.servers import spark
from window_pipeline_tests.tables.scd_cases import CASES, run_case
from window_pipeline_tests.tables.support import Subject, day, table_of

# A cluster takes a minute to start, so one process runs all of these.
pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture(scope="module")
def clusters():
    return []


@pytest.fixture(scope="module", params=["duckdb", "standalone", "connect"])
def engine(request, tmp_path_factory, clusters):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "duckdb":
        yield {"type": "DUCKDB"}
    elif request.param == "connect":
        with spark.connect_server(folder) as connection:
            yield connection
            sessions.end_session(SparkConnectConnection)
    else:
        with pytest.MonkeyPatch.context() as patch, spark.standalone(folder) as cluster:
            patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
            clusters.append(cluster)
            yield cluster.connection
            sessions.end_session(SparkConnection)


def only(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)


@pytest.fixture
def lake(site, engine):
    site.write("settings.yaml", {"connections": {"big": engine}, "engineConnectionId": "big"})
    return Lake(site)


@pytest.fixture
def frames(engine, tmp_path):
    connection = Connection.model_validate({"id": "big", **engine})
    is_embedded = engine["type"] == "DUCKDB"
    opened = ArrowFrames(tmp_path) if is_embedded else sessions.remote_frames(connection, tmp_path)
    with closing(opened):
        yield opened


def a_day_of_payments(site):
    site.drop("a.csv", (SAMPLE / "data/inbox/payments-1.csv").read_bytes())
    site.drop("b.csv", payments(3) + "P4,Nil,011000015,1234,0.00,\n")
    site.tick(MORNING)
    site.drop("c.csv", payments(3, first=2, amount="11.00") + "P4,Twice,011000015,1234,5.00,\n")
    site.drop(
        "c2.csv", HEADER + "".join(f"{n},Zoe,011000015,7777,7.00,2026-03-03\n" for n in ("07", "7"))
    )
    keyless = "N/A,Kim,011000015,8888,8.00,2026-03-03\n"
    site.drop("c3.csv", HEADER + keyless)
    site.drop("c4.csv", HEADER + keyless * 2)
    site.drop("d.csv", (SAMPLE / "data/inbox/payments-1.csv").read_bytes())
    site.drop("e.csv", HEADER.replace("amount", "sum"))
    site.tick(CUT_OFF)
    window = site.window()
    files = [(file["name"], file["state"], file["counts"]) for file in window["files"]]
    return files, window["totals"], [path.read_bytes() for path in site.files()]


@only("standalone", "connect")
def test_a_window_keeps_the_same_rules_and_sends_the_same_bytes(
    lake, engine, tmp_path, monkeypatch
):
    """On the standalone cluster, with an encrypted state."""

    def refuse(*_):
        raise AssertionError("the driver read records")

    embedded = Site(tmp_path / "embedded")
    for site in (embedded, lake.site):
        site.set_action("final-sweep", continueOnFailure=True)
    wanted = a_day_of_payments(embedded)
    if engine["type"] != "SPARK_CONNECT":
        with lake.site.editing("settings.yaml") as settings:
            settings["encryption"] = {"keyRef": "env:STATE_KEY"}
        monkeypatch.setenv("STATE_KEY", "A" * 43 + "=")
    monkeypatch.setattr("window_pipeline.records.segments.read", refuse)
    monkeypatch.setattr("window_pipeline.actions.ingest.parse.parse_file", refuse)
    assert a_day_of_payments(lake.site) == wanted
    assert len(wanted[2]) == 1 and sum(counts["conflicts"] for *_, counts in wanted[0]) == 4
    assert lake.site.files(lake.site.root / ".state/segments/_exchange") == []


# Each takes Spark ten seconds, so only `make torture` runs them all there.
@pytest.mark.parametrize(
    "case",
    CASES if os.environ.get("WINDOW_PIPELINE_THOROUGH") else CASES[::8],
    ids=lambda c: c["id"],
)
def test_the_history_cases(case, frames, tmp_path):
    run_case(case, partial(table_of, "DELTA", frames, tmp_path, None))


def test_transformers(lake):
    lake.define(
        csv("src", 'schema = "id int, firstName string, amount decimal(9, 2)"')
        + delta("tgt")
        + csv("sums", 'schema = "errors int, third decimal(9, 2)"'),
        """load { type = COPY, inputId = src, outputId = tgt, transformers = [
             { type = FILTER, filterClause = "id < 9" }
             { type = DEDUPLICATE, rankingExpression = amount }
             { type = STANDARDIZE_COL_NAMES }
             { type = CONVERT_NULL_VALUES }
             { type = ADDITIONAL_COLUMNS, additionalColumns.feed = feed }
             { type = PYTHON, code = "setOutputDf(inputDf.assign(rank=inputDf.amount.rank()))" }
             { type = DATA_VALIDATION, rules = [{ condition = "amount > 0", errorMsg = low }] }
           ] }
           sum { type = CUSTOM_DATA_FRAME, inputIds = [tgt], outputIds = [sums], transformers = [
             { type = SQL, code.sums = \"\"\"select cast(sum(size(errors)) as int) errors,
                                             round(sum(amount) / 3, 2) third from tgt;\"\"\" }
           ] }""",
    )
    lake.put("src/a.csv", "id,firstName,amount\n1,Ann,10.10\n1,Bo,0.05\n9,Cy,1\n")
    lake.put("src/b.csv", "id,firstName,amount\n2,,\n")
    assert lake.run() == {"load": "SUCCESS", "sum": "SUCCESS"}, lake.site.log
    assert lake.rows("tgt", "first_name", "amount", "feed", "rank", "errors") == [
        ("Ann", Decimal("10.10"), "lake", 2, []),
        ("na", Decimal("-1.00"), "lake", 1, ["low"]),
    ]
    assert lake.rows("sums") == [{"errors": 1, "third": Decimal("3.03")}]


def test_a_failure_names_its_cause_and_quotes_no_value(lake, capfd):
    lake.define(
        csv("src") + csv("typed", 'schema = "id int"') + csv("a") + csv("b") + csv("c"),
        """value { type = COPY, inputId = src, outputId = a, continueOnFailure = true
             transformers = [{ type = SQL, code = "select cast(id as int) id from src" }] }
           column { type = COPY, inputId = src, outputId = b, continueOnFailure = true
             transformers = [{ type = SQL, code = "select wrong from src" }] }
           file { type = COPY, inputId = typed, outputId = c }""",
    )
    for name in ("src", "typed"):
        lake.put(f"{name}/x.csv", "id\nhushhush\n")
    assert set(lake.run().values()) == {"FAILED"}
    errors = [lake.result(name)["error"] for name in ("value", "column", "file")]
    assert "ilter it out" in errors[0] and "wrong" in errors[1] and "x.csv" in errors[2]
    assert "hushhush" not in str([errors, lake.site.log, capfd.readouterr()])


@only("standalone", "connect")
def test_python_takes_spark_frames_and_files_are_rewritten_on_executors(lake):
    lake.define(
        csv("src") + csv("tgt") + csv("pids"),
        '''load { type = COPY, inputId = src, outputId = tgt, transformers = [{ type = PYTHON
             code = """
             |from pyspark.sql.functions import col, upper
             |assert session is inputDf.sparkSession
             |setOutputDf(inputDf.select(upper(col("id")).alias("id")))""" }] }
           mark { type = CUSTOM_FILE, inputId = src, outputId = pids, transformer.code = """
             |import os
             |def transform(options, source, target): target.write(b"id\\n%d" % os.getpid())"""
           }''',
    )
    lake.put("src/a.csv", "id\na\n")
    assert set(lake.run().values()) == {"SUCCESS"}, lake.site.log
    assert lake.rows("tgt", "id") == ["A"]
    assert int(*lake.rows("pids", "id")) != os.getpid()


@only("connect")
def test_a_table_in_sparks_catalog_is_written_merged_and_historized(engine, frames, tmp_path):
    def table(name, **keys):
        keys |= {"table": {"name": name, "primaryKey": ["id"]}, "connectionId": "big"}
        connections = [{"id": "big", **engine}]
        return Subject(frames, tmp_path, {"type": "SPARK_TABLE", **keys}, connections)

    parts = table("parts", partitions=["p"])
    parts.save([{"id": 1, "p": "a"}, {"id": 2, "p": "it's"}])
    for _ in range(2):
        parts.save([{"id": 3, "p": "a"}], "APPEND", load="twice")
    parts.save([{"id": 4, "p": "it's"}])
    parts.save([{"id": 1, "p": "x"}, {"id": 3, "p": "b"}], deleteCondition="new.p = 'x'")
    assert parts.values("id", "p") == [(3, "b"), (4, "it's")]
    history = table("history")
    history.historize([{"id": 1, "v": 1}, {"id": 2, "v": 1}], day(0))
    history.historize([{"id": 1, "v": 2}, {"id": 2, "v": 1}], day(1))
    ends = [(n, v, end.year) for n, v, end in history.values("id", "v", "dl_ts_delimited")]
    assert ends == [(1, 1, day(1).year), (1, 2, 9999), (2, 1, 9999)]


@only("connect")
def test_a_connector_is_used_if_the_cluster_has_it_and_the_columns_agree(frames, tmp_path):
    pq.write_table(pa.table({"by": ["connector"]}), tmp_path / "a.parquet")

    def read(format_, column):
        ours = pa.table({column: ["arrow"]})
        source = Source(ours.schema, [ours.to_batches], Native(str(tmp_path), format_))
        return frames.collect(frames.scan(source))[0].to_pylist()

    assert read("parquet", "by") == ["connector"]
    assert read("delta", "by") == read("parquet", "other") == ["arrow"]


@only("standalone")
def test_killing_a_worker_in_the_middle_of_a_job_changes_no_result(lake, clusters):
    marker = lake.site.root / "running"
    # The first task to get here waits to be killed, with what its executor has cached.
    lake.site.write(
        "slow.py",
        f"""import os, time
def linger(batches):
    if not os.path.exists({str(marker)!r}):
        os.symlink(str(os.getpid()), {str(marker)!r} + '.pid')
        open({str(marker)!r}, 'w').close()
        time.sleep(300)
    yield from batches
setOutputDf(inputDf.repartition(1).mapInArrow(linger, inputDf.schema))
""",
    )
    lake.define(
        csv("src") + delta("tgt", "saveMode = Append"),
        """load { type = COPY, inputId = src, outputId = tgt, retry.maxAttempts = 1
             transformers = [{ type = PYTHON, frames = SPARK, file = slow.py }] }""",
    )
    for number in range(4):
        lake.put(f"src/{number}.csv", f"id\n{number}\n")
    killed, ended = [], threading.Event()

    def kill():
        while not (marker.exists() or ended.is_set()):
            time.sleep(0.1)
        task = psutil.Process(int(str(marker.with_suffix(".pid").readlink())))
        above = {parent.pid for parent in task.parents()}
        killed.extend(worker for worker in clusters[-1].workers if worker.pid in above)
        spark.kill_tree(killed[0])

    killer = threading.Thread(target=kill)
    killer.start()
    try:
        assert lake.run() == {"load": "SUCCESS"}, lake.site.log
    finally:
        ended.set()
        killer.join()
    assert len(killed) == 1 and lake.rows("tgt", "id") == ["0", "1", "2", "3"]


def test_increments_ciphers_and_flattening_work_on_each_engine(lake, monkeypatch):
    monkeypatch.setenv("KEY", "sixteen byte key")
    nested = "select id, day, named_struct('text', name, 'all', array(1)) as a from src"
    lake.define(
        csv("src", 'partitions = [day], schema = "id int, name string, day string"')
        + delta("mid", "saveMode = Append")
        + delta("tgt", "saveMode = Append"),
        f"""load {{ type = COPY, inputId = src, outputId = mid
              executionMode {{ type = DATA_FRAME_INCREMENTAL, compareCol = id }}
              transformers = [{{ type = SQL, code = "{nested}" }}
                {{ type = FLATTEN, enableExplode = true }}
                {{ type = ENCRYPT_COLUMNS, encryptColumns = [a_text], key = "env:KEY" }}] }}
            next {{ type = COPY, inputId = mid, outputId = tgt, transformers = [
                {{ type = DECRYPT_COLUMNS, decryptColumns = [a_text], key = "env:KEY" }}] }}""",
    )
    for day_ in (1, 2):
        lake.put(f"src/day={day_}/a.csv", f"id,name\n{day_},n{day_}\n")
    for request in ({"partitions": ["day=2"]}, {}):
        assert set(lake.run(**request).values()) == {"SUCCESS"}, lake.site.log
    assert lake.rows("tgt", "id", "a_text", "a_all") == [(1, "n1", 1), (2, "n2", 1)]
    assert "n1" not in lake.rows("mid", "a_text")
