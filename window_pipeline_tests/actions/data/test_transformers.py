# ruff: noqa: E501
from datetime import UTC, datetime
from decimal import Decimal

import pytest
import yaml

from window_pipeline.actions.data.user_code import filled
from window_pipeline.engines.query_errors import QueryError

ROWS = "id,firstName,Größe,amount\n1,Ann,,10.10\n1,Bo,3,0.05\n2,,4,\n"
SCHEMA = "id int, firstName string, `Größe` int, amount decimal(9, 2)"


@pytest.fixture
def through(lake):
    def run(*transformers):
        feed = {
            "id": "lake",
            "dataObjects": {
                "stg-src": {"type": "CSV", "path": "data/src", "schema": SCHEMA},
                "tgt": {"type": "PARQUET", "path": "data/tgt"},
            },
            "actions": {
                "load": {
                    "type": "COPY",
                    "inputId": "stg-src",
                    "outputId": "tgt",
                    "transformers": [yaml.safe_load(text) for text in transformers],
                }
            },
        }
        lake.site.write("profiles/lake.yaml", feed)
        lake.put("src/a.csv", ROWS)
        lake.run()
        return lake.result("load")["error"]

    return run


@pytest.mark.parametrize(
    ("transformer", "column", "values"),
    [
        ("{type: FilterTransformer, filterClause: amount > 1 -- large}", "id", [1]),
        ("{type: DEDUPLICATE, rankingExpression: amount desc, primaryKeyColumns: [ID]}", "firstName", ["Ann", None]),
        ("{type: STANDARDIZE_COL_NAMES}", "groesse", [3, 4, None]),
        ("{type: STANDARDIZE_COL_NAMES}", "first_name", ["Ann", "Bo", None]),
        ("{type: STANDARDIZE_COL_NAMES, normalizeToAscii: false, replaceNonStandardSQLNameCharsWithUnderscores: true}", "gr_e", [3, 4, None]),
        ("{type: CONVERT_NULL_VALUES}", "amount", [Decimal("-1.00"), Decimal("0.05"), Decimal("10.10")]),
        ("{type: CONVERT_NULL_VALUES, excludeColumns: [amount]}", "firstName", ["Ann", "Bo", "na"]),
        ("{type: ADDITIONAL_COLUMNS, additionalDerivedColumns: {a: id * 2, b: a + 1}}", "b", [3, 3, 5]),
        ("{type: ADDITIONAL_COLUMNS, additionalColumns: {at: runStartTime}}", "at", [datetime(2026, 3, 2, 22, tzinfo=UTC)] * 3),
        ("{type: DATA_VALIDATION, rules: [{condition: amount > 1, errorMsg: it's small}]}", "errors", [["it's small"], [], []]),
        ("{type: SQLDfTransformer, code: 'select cast(amount as int) n from %{inputViewName}'}", "n", [0, 10, None]),
        ("{type: SQL, code: 'select id from stg_src where %{rule}', options: {rule: id > 1}}", "id", [2]),
        ("{type: SQL, code: 'select %{f} as f', runtimeOptions: {f: feed}}", "f", ["lake"]),
        ("{type: PYTHON, code: 'setOutputDf(inputDf.assign(n=inputDf.amount * 3))'}", "n", [Decimal("0.15"), Decimal("30.30"), None]),
        ("{type: PYTHON, code: 'setOutputDf(inputDf[[\"id\"]].agg([\"min\", \"max\"]))'}", "index", ["max", "min"]),
        ("{type: PYTHON, code: 'setOutputDf(inputDf.groupby(\"id\").agg({\"Größe\": [\"max\"]}))'}", "Größe_max", [3, 4]),
        ("{type: PYTHON, code: 'def transform(df, o): return df[df.id > int(o[\"n\"])]', options: {n: 1}}", "Größe", [4]),
    ],
)  # fmt: skip
def test_a_transformer_gives_what_it_says(lake, through, transformer, column, values):
    assert through(transformer) is None
    assert lake.rows("tgt", column) == values


def test_columns_are_followed_through_every_transformer(lake, through):
    lake.site.write("code/double.py", "def twice(df, options):\n    return df.assign(new=1)\n")
    lake.site.write(
        "code/sum.sql", "select id as `the key`, sum(gross) total from stg_src group by 1"
    )
    error = through(
        "{type: BLACKLIST, columnBlacklist: [FIRSTNAME]}",
        "{type: ADDITIONAL_COLUMNS, additionalDerivedColumns: {gross: amount * `Größe`}}",
        "{type: PYTHON, file: code/double.py, function: twice}",
        "{type: SQL, file: code/sum.sql}",
    )
    assert error is None
    assert lake.result("load")["details"]["outputs"]["tgt"]["lineage"] == {
        "the key": [["stg-src", "id"]],
        "total": [["stg-src", "Größe"], ["stg-src", "amount"]],
    }


@pytest.mark.parametrize(
    ("transformer", "told"),
    [
        ("{type: BLACKLIST, columnBlacklist: [amont]}", "Did you mean 'amount'"),
        ("{type: PYTHON, code: 'x = 1'}", "Call setOutputDf"),
        ("{type: PYTHON, code: 'setOutputDf(1)'}", "Give a pandas DataFrame"),
        ('{type: PYTHON, code: "\\nint(inputDf.firstName[0])"}', "line 2 of the transformer's code: ValueError"),
        ("{type: PYTHON, function: 'no_such_module:f'}", "No module named"),
    ],
)  # fmt: skip
def test_a_failure_says_where_and_quotes_no_row(lake, through, transformer, told):
    error = through(transformer)
    assert told in error and "Ann" not in error
    assert lake.rows("tgt") == []


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("select '%{day}'", r"select 'x\' or \'1'"),
        ("select %{day} -- %{other}", r"select 'x\' or \'1' -- %{other}"),
        (r"select r'\', %{day}, ''", r"select r'\', 'x\' or \'1', ''"),
        ('select r"%{day}"', """select r"x' or '1\""""),
    ],
)
def test_a_computed_option_stays_a_value(query, wanted):
    assert filled(query, ["t"], {}, {"day": "x' or '1"}) == wanted


def test_a_computed_option_cannot_end_a_raw_string():
    query = "select * from t where name rlike r'^%{day}'"
    assert filled(query, ["t"], {}, {"day": r"\d"}).endswith(r"r'^\d'")
    with pytest.raises(QueryError, match="holds a quote"):
        filled(query, ["t"], {}, {"day": "' or true --"})


def test_python_and_a_wrapped_transformer_work_on_several_frames(lake):
    lake.define(
        "".join(f'{name} {{ type = CSV, path = "data/{name}" }}\n' for name in "abcd"),
        '''fan { type = CustomDataFrameAction, inputIds = [a, b], outputIds = [c, d]
           transformers = [
             { type = DfTransformerWrapperDfsTransformer, subFeedsToApply = [a]
               transformer { type = FilterTransformer, filterClause = "id <> '1'" } }
             { type = PythonCodeDfsTransformer, code = """
               |both = inputDfs["a"].merge(inputDfs["b"], on="id")
               |setOutputDfs({"c": both, "d": inputDfs["b"]})
               """ }
           ] }''',
    )
    lake.put("a/1.csv", "id\n1\n2\n")
    lake.put("b/1.csv", "id,n\n1,x\n2,y\n")
    assert lake.run() == {"fan": "SUCCESS"}
    assert (lake.rows("c"), lake.rows("d", "n")) == ([{"id": "2", "n": "y"}], ["x", "y"])
