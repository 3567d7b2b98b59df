"""What cannot run is said before anything is written."""

import pytest

from window_pipeline_tests.actions.data.lake import copy, csv, delta


def sql(code):
    return f'transformers = [{{ type = SQL, code = "{code}" }}]'


def engine_of(lake):
    project = lake.site.pipeline().project
    return project.profile("lake").actions[0].config.engine(project)


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        (sql("select hash(id) as id from mid"), "the function hash()"),
        (sql("select id from mid where exists(array(id), x -> crc32(x) > 0)"), "crc32()"),
        (sql("select date_format(id, 'YYYY') as id from mid"), "'YYYY' in a time pattern"),
        (sql("select * from mid tablesample (1 percent)"), "TABLESAMPLE"),
        (sql("select day - day as id from mid"), "between dates"),
        ("transformers = [{ type = FILTER, filterClause = \"id rlike '[a&&b]'\" }]", "intersected"),
        ('executionCondition.expression = "hash(runId) > 0"', "hash()"),
        ('saveModeOptions.updateCondition = "hash(new.id) > 0"', "hash()"),
    ],
)
def test_sql_that_only_spark_runs_is_refused_by_validate_and_before_the_first_step(
    lake, keys, told
):
    lake.define(
        csv("src") + csv("mid", 'schema = "id string, day date"') + delta("tgt"),
        copy("", target="mid") + copy("", "next", "mid", more=keys),
    )
    lake.put("src/a.csv", "id,day\n1,\n")
    ended = lake.site.cli("validate")
    assert ended.returncode and "profiles/lake.conf:14" in ended.stderr, ended.stderr
    assert told in ended.stderr and "Spark engine" in ended.stderr
    assert lake.run() == {"load": "FAILED", "next": "SKIPPED"}
    assert told in lake.result("load")["error"] and not lake.files("mid")


def test_on_spark_any_function_is_valid(lake):
    lake.define(csv("src") + csv("tgt"), copy("", more=sql("select hash(id) as id from src")))
    engine = {"engineConnectionId": "big", "connections": {"big": {"type": "SPARK"}}}
    lake.site.write("settings.yaml", engine)
    assert lake.site.cli("validate").returncode == 0


def test_pyspark_code_is_known_by_what_it_calls(lake):
    code = '''"""
        |from pyspark.sql.functions import col
        |setOutputDf(inputDf.filter(col("id") > 1))"""'''
    more = f"transformers = [{{ type = PythonCodeDfTransformer, code = {code} }}]"
    lake.define(csv("src") + csv("tgt"), copy("", more=more))
    assert engine_of(lake).master == "local[*]"
    engine = {"engineConnectionId": "small", "connections": {"small": {"type": "DUCKDB"}}}
    lake.site.write("settings.yaml", engine)
    [problem] = lake.site.problems()
    assert "takes SPARK frames" in problem and "to a SPARK engine" in problem


def test_scala_gets_a_local_spark_with_sdlbs_options_and_is_refused_over_connect(lake):
    lake.define(csv("src") + csv("tgt"), copy("", more="transformers = [{type = SCALA, code = f}]"))
    lake.site.write("profiles/global.conf", 'global.spark-options { a.b = 1, "c.d-e" = 2 }')
    assert engine_of(lake).spark_options == {"a.b": "1", "c.d-e": "2"}
    assert lake.site.problems() == []
    far = {"default-engine": {"type": "SPARK_CONNECT", "url": "sc://127.0.0.1:1"}}
    lake.site.write("settings.yaml", {"connections": far})
    [problem] = lake.site.problems()
    assert "Scala needs an engine of type SPARK" in problem


def test_a_run_keeps_only_the_scala_sources_that_its_class_uses(lake):
    more = "transformers = [{ type = SCALA, className = a.Main }]"
    lake.define(csv("src") + csv("tgt"), copy("", more=more))
    for name, text in {
        "one": 'class Main { val url = "http://x"; Rates.of(1) } // not Other',
        "two": "object Rates extends Base",
        "deep/three": "trait Base",
        "other": "/* class Main */ class Other extends Main",
    }.items():
        lake.site.write(f"src/main/scala/{name}.scala", text)
    project = lake.site.pipeline().project
    files = project.profile("lake").actions[0].config.captured_files(project)
    assert sorted(files) == [f"src/main/scala/{n}.scala" for n in ("deep/three", "one", "two")]


def test_a_windows_frequency_in_a_conf_file_is_an_error(lake):
    lake.site.write("profiles/lake.conf", 'window.frequency.startCronExpression = "0 2 * * *"')
    [problem] = lake.site.problems()
    assert problem.startswith("profiles/lake.conf:1") and "schedule" in problem
    lake.site.write("profiles/lake.conf", "window = 7\nfrequency = daily")
    assert lake.site.problems() == []


def test_a_null_in_another_conf_file_is_null(lake):
    lake.site.write("profiles/env.conf", "env { catalog = null, table { db = null } }")
    more = "table.catalog = ${env.catalog}, table.db = x, table = ${env.table}"
    lake.define(delta("tgt", more), "")
    table = lake.site.pipeline().project.data_objects["tgt"].table
    assert (table.catalog, table.db, table.name) == (None, None, "t")
