"""SDLB's keys that tune are accepted, and those that would change a result are refused."""

import pytest

from window_pipeline_tests.actions.data.lake import Lake, copy, csv, iceberg

TUNED = """
connections {
  db { type = JdbcTableConnection, url = "jdbc:sqlite:a.db", autoCommit = false
       direct-table-overwrite = true, connectionPool { maxIdleTimeSec = 3 }
       metadata { name = Books, layer = staging } }
  lake { type = DeltaLakeTableConnection, pathPrefix = lake, checkDeltaLakeSparkOptions = false }
}
dataObjects.books { type = JdbcTableDataObject, connectionId = db, jdbcOptions.batchsize = 500
  table { name = books, foreignKeys = [{ table = shops, columns.shop = id }] } }
"""


def test_keys_that_tune_are_accepted_and_other_spellings_are_read(site):
    site.write("profiles/more.conf", TUNED)
    Lake(site).define(
        csv("src", 'dateColumnType = date, expectedPartitionsCondition = "true"')
        + iceberg("tgt", "historyRetentionPeriod = 12"),
        copy(
            "",
            more="""transformers = [
              { type = FilterTransformer, filterClause = true, subFeedTypeForValidation = Spark }
              { type = EncryptColumnsTransformer, encryptColumns = [a], keyVariable = "ENV#K" }]""",
        ),
    )
    assert site.problems() == []
    project = site.pipeline().project
    assert project.data_objects["tgt"].retention_period == 12
    assert project.connections["db"].metadata.name == "Books"
    assert project.profile("lake").actions[0].config.transformers[1].key == "env:K"


@pytest.mark.parametrize(
    ("of_object", "of_action", "line", "told"),
    [
        ("acl.permission = rwx", "", 2, "`acl` is not supported. Set the rights"),
        ("jdbcOptions.createTableOptions = x", "", 2, "`jdbcOptions` is not supported"),
        ("autoCommit = true", "", 2, "autoCommit"),
        ("", "expectations = []", 9, "Move them to the output"),
    ],
)
def test_a_key_that_would_change_a_result_is_refused(site, of_object, of_action, line, told):
    Lake(site).define(csv("src", of_object) + csv("tgt"), copy("", more=of_action))
    [problem] = site.problems()
    assert problem.startswith(f"profiles/lake.conf:{line}") and told in problem
