"""The real Snowpark client against fakesnow, which emulates Snowflake on DuckDB."""

from decimal import Decimal

import pytest

from window_pipeline.config.data.connections import SnowflakeConnection
from window_pipeline.errors import PipelineError
from window_pipeline.tables.warehouse import sessions
from window_pipeline.tables.warehouse.snowflake_table import LOADS, SnowflakeTable
from window_pipeline_tests.actions.data.lake import Lake, csv
from window_pipeline_tests.servers.programs import library


@pytest.fixture(scope="module")
def port():
    with library("fakesnow").server() as address:
        yield address["port"]
        sessions.end_session(SnowflakeConnection)


def table(name, more=""):
    return f"{name} {{ type = SNOWFLAKE, connectionId = sf, table.name = {name}\n{more} }}\n"


def connect(site, port, database="lake"):
    login = {"type": "BASIC", "user": "me", "password": "env:SNOWFLAKE_PASSWORD"}
    connection = {"type": "SNOWFLAKE", "url": f"http://127.0.0.1:{port}", "authMode": login}
    site.write("settings.yaml", {"connections": {"sf": connection | {"database": database}}})


@pytest.fixture
def lake(site, port, monkeypatch, tmp_path):
    monkeypatch.setenv("SNOWFLAKE_PASSWORD", "hushhush")
    connect(site, port, f"db{abs(hash(tmp_path))}")
    session = sessions.session_of(site.pipeline().project.connections["sf"], site.root)
    session.sql("create table src (id int, name varchar, amount number(9, 2))").collect()
    session.sql("insert into src values (1, 'Ann', 10.05), (2, 'Bo', 0.10)").collect()
    lake = Lake(site)
    lake.session = session
    return lake


def test_copy_and_custom_data_frame_run_inside_snowflake(lake):
    lake.define(
        table("src") + table("tgt", "saveMode = Append") + table("sums"),
        """load { type = COPY, inputId = src, outputId = tgt
             executionMode { type = DATA_FRAME_INCREMENTAL, compareCol = id }
             transformers = [
               { type = ADDITIONAL_COLUMNS, additionalColumns.feed = feed }
               { type = PYTHON, frames = SNOWPARK, code = "setOutputDf(inputDf.filter('id <> 2'))" }
             ] }
           sum { type = CUSTOM_DATA_FRAME, inputIds = [tgt], outputIds = [sums]
             executionMode.type = PROCESS_ALL
             transformers = [{ type = SQL
               code.sums = "select `feed`, sum(amount)::decimal(9, 2) total from tgt group by 1"
             }] }""",
    )
    assert lake.run() == {"load": "SUCCESS", "sum": "SUCCESS"}, lake.site.window(lake.last)
    lake.session.sql("insert into src values (3, 'it''s', 1)").collect()
    lake.run()
    assert lake.rows("tgt", "ID", "NAME") == [(1, "Ann"), (3, "it's")]
    assert lake.rows("sums") == [{"FEED": "lake", "TOTAL": Decimal("11.05")}]


def test_a_write_that_fails_leaves_the_old_rows(lake, monkeypatch):
    lake.define(table("src") + table("tgt"), "load { type = COPY, inputId = src, outputId = tgt }")
    lake.run()
    lake.session.sql("delete from src where id = 1").collect()
    run = SnowflakeTable._run

    def failing(self, statement):
        if statement.startswith("INSERT") and LOADS in statement:
            raise PipelineError("cut off")
        return run(self, statement)

    monkeypatch.setattr(SnowflakeTable, "_run", failing)
    assert lake.run() == {"load": "FAILED"}
    assert lake.rows("tgt", "ID") == [1, 2]


PYTHON = 'transformers = [{ type = PYTHON, code = "pass", frames = %s }]'


@pytest.mark.parametrize(
    ("source", "target", "more", "told"),
    [
        ("file", "tgt", "", "as 'tgt' lives in 'sf', but 'file' is not a SNOWFLAKE table"),
        ("src", "tgt", PYTHON % "PANDAS", "takes PANDAS frames. Write it for `frames: SNOWPARK`"),
        ("file", "other", PYTHON % "SNOWPARK", "runs on duckdb, as that is the project's engine"),
        ("file", "other", "engineConnectionId = sff", "no engine connection 'sff'. Did you mean"),
    ],
)
def test_an_impossible_mix_names_its_cause(site, source, target, more, told):
    connect(site, 1)
    Lake(site).define(
        table("src") + table("tgt") + csv("file") + csv("other"),
        f"load {{ type = COPY, inputId = {source}, outputId = {target}\n{more} }}",
    )
    assert told in site.problems()[0]
