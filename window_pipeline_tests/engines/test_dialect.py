import json
from contextlib import closing

import pytest

from window_pipeline.engines.arrow_frames import ArrowFrames
from window_pipeline.engines.dialect.support import check_supported
from window_pipeline.engines.query_errors import QueryError
from window_pipeline_tests.engines.spark_cases import ANSWERS, FAILS, TABLES, outline, queries

SPARK = json.loads(ANSWERS.read_text())


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    with closing(ArrowFrames(tmp_path_factory.mktemp("engine"))) as frames:
        yield lambda query: frames.sql(query, TABLES)


@pytest.mark.parametrize("query", queries())
def test_a_query_gives_the_names_types_and_rows_that_spark_gives(ask, query):
    if SPARK[query] == FAILS:
        with pytest.raises(QueryError, match=r"^(?!.*cannot promise)"):
            ask(query)
    else:
        assert outline(ask(query)) == SPARK[query]


@pytest.mark.parametrize(
    ("query", "told"),
    [
        ("select hash(name) from t", r"function hash\(\)"),
        ("select regexp_replace('ab1', '[a-z&&[^b]c]', '_')", "intersected.*Spark engine"),
        ("select regexp_replace('ab1', '[a-z' || '&&[^b]]', '_')", "computed pattern"),
        ("select split(name, '(?<=a)') from t", "look-around"),
        ("select get_json_object(name, '$.a[*]') from t", "JSON path"),
        ("select try_cast('2024-01-02 10:00:00 EST' as timestamp)", "short name"),
        ("select day - day from t", "Use datediff"),
        ("select cast(ratio * 1e20 as string) from t", "large a float"),
        ("select date_format(day, 'YYYY') from t", "'YYYY' in a time pattern"),
        ("select to_date('232026', 'dMyyyy')", "fixed width"),
        ("select * from t tablesample (1 percent)", "TABLESAMPLE"),
        ("select * from t pivot (first(n) for flag in (true))", "PIVOT"),
        ("select upper(name, 1) from t", "how many"),
        ("select amont from t", "Did you mean 'amount'"),
        ("select id from t, t as other", "Put its table's name"),
        ("select id, n as ID from t", "two columns"),
        ("select id from t where n", "Compare it"),
        ("select id\nfrom t where (", "line 2"),
    ],
)
def test_what_could_differ_from_spark_or_is_wrong_is_refused_with_a_remedy(ask, query, told):
    with pytest.raises(QueryError, match=told):
        ask(query)


@pytest.mark.parametrize(
    "query",
    [
        "select * from other",
        "select * from read_text('pyproject.toml')",
        "select * from csv.`pyproject.toml`",
        "select * from information_schema.tables",
        "select * from duckdb_settings()",
        "select (select 1 from other) from t",
        "with a as (select 1), b as (select * from c), c as (select 1) select * from b",
        "select current_setting('temp_directory')",
        "select reflect('java.lang.System', 'getenv')",
        "select 1; select 2",
        "create table made as select 1",
        "copy t to 'out.csv'",
    ],
)
def test_a_query_sees_its_inputs_and_nothing_else(ask, query):
    with pytest.raises(QueryError):
        ask(query)


@pytest.mark.parametrize(
    "query",
    [
        "select cast(name as int) from t",
        "select cast(amount as decimal(3, 2)) from t",
        "select to_date(name, 'yyyy') from t",
        "select n * 2147483647 from t",
    ],
)
def test_a_failure_quotes_no_value(ask, query):
    with pytest.raises(QueryError) as caught:
        ask(query)
    assert not any(value in str(caught.value) for value in ("ann lee", "10.05", "7"))


@pytest.mark.parametrize(("local", "utc"), [("01:30", "05:30"), ("03:00", "08:00")])
def test_a_repeated_hour_is_the_first_of_the_two_as_in_spark(ask, local, utc):
    moment = f"to_utc_timestamp('2026-11-01 {local}:00', 'America/New_York')"
    assert ask(f"select date_format({moment}, 'HH:mm') as x")[0].to_pylist() == [utc]


@pytest.mark.parametrize(
    ("expression", "sparks"),
    [
        ("regexp_replace('ab1', '[a-z&&[^b]]', '_')", "_b1"),
        ("cast(cast(null as string) as timestamp)", None),
        ("upper('ﬁß') || initcap(' ﬁx ßa')", "FISS Fix Ssa"),
        ("get_json_object('null', '$')", "null"),
        ("to_json(named_struct('a', -0.000000000000000005))", '{"a":-5E-18}'),
        ("string(cast(float(0.1) as decimal(38, 10)))", "0.1000000015"),
    ],
)
def test_what_once_differed_gives_spark_s_answer(ask, expression, sparks):
    assert ask(f"select {expression} as x")[0].to_pylist() == [sparks]


@pytest.mark.parametrize("key", ["to_date(string(2020 + id), 'yyyy')", "amount / 3", "upper(name)"])
def test_a_window_s_key_may_be_one_that_could_fail(ask, key):
    place = f"row_number() over (partition by {key} order by {key})"
    assert ask(f"select {place} as x from t")[0].to_pylist() == [1] * 4


def test_a_window_s_key_still_fails_at_a_value_that_does_not_fit(ask):
    with pytest.raises(QueryError, match="cannot be cast"):
        ask("select rank() over (order by to_date(name, 'yyyy')) as x from t")


def test_without_the_columns_types_no_query_that_runs_is_refused():
    assert not any(check_supported(query, None) for query in queries() if SPARK[query] != FAILS)
