"""A project laid out as SDLB's tutorial lays out its own: split files, downloads, a Scala class."""

from decimal import Decimal

import pytest

from window_pipeline_tests.harness import CUT_OFF, NEXT_CUT_OFF
from window_pipeline_tests.servers.http import HttpServer, Reply

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("spark")]

ENVIRONMENT = """env { catalog = null, database = default, base = "./data/" }
env.own = ${env.base}"~{id}"
lake-table { type = DeltaLakeTableDataObject, path = ${env.own}
             table { catalog = ${env.catalog}, db = ${env.database}, name = "t" } }
global { spark-options { "spark.sql.shuffle.partitions" = 2 } }
"""
SOURCE = """
dataObjects {
  ext-NAME { type = WebserviceFileDataObject, url = "URL/NAME?from=1&to=2"
             timeouts { connectionTimeoutMs = 3000, readTimeoutMs = 60000 } }
  stg-NAME { type = FORMATFileDataObject, path = ${env.own} }
  int-NAME = ${lake-table} { table.primaryKey = [KEY] }
}
actions.get-NAME { type = FileTransferAction, inputId = ext-NAME, outputId = stg-NAME
                   metadata.feed = download }
actions.keep-NAME { inputId = stg-NAME, outputId = int-NAME, mergeModeEnable = true
                    metadata.feed = compute }
"""
STAFF = """actions.keep-staff { type = HistorizeAction
  transformers = [{ type = SQLDfTransformer, code = "select badge, rate from stg_staff" }] }
"""
SHIFTS = """actions.keep-shifts { type = DeduplicateAction
  updateCapturedColumnOnlyWhenChanged = true
  transformers = [
    { type = SQLDfTransformer
      code = "select *, date_format(from_unixtime(clockin), 'yyyyMMdd') day from stg_shifts" }
    { type = DeduplicateTransformer, rankingExpression = "clockOut desc" }] }
"""
WAGES = '''
dataObjects { rated-shifts = ${lake-table}, wages = ${lake-table} }
actions {
  rate { type = CustomDataFrameAction, breakDataFrameLineage = true, metadata.feed = compute
    inputIds = [int-shifts, int-staff], outputIds = [rated-shifts]
    transformers = [
      { type = SQLDfsTransformer, code.present-staff = """select * from int_staff
          where current_timestamp between dl_ts_captured and dl_ts_delimited""" }
      { type = SQLDfsTransformer, code.rated-shifts = """
          select day, rate, clockout - clockin as seconds
          from int_shifts join present_staff using (badge)""" }] }
  pay { type = CopyAction, inputId = rated-shifts, outputId = wages, metadata.feed = compute
    transformers = [{ type = ScalaClassSparkDfTransformer, className = org.acme.Wage }] }
}
'''
WAGE = """package org.acme

import io.smartdatalake.workflow.action.spark.customlogic.CustomDfTransformer
import org.apache.spark.sql.{DataFrame, SparkSession, functions}

class Wage extends CustomDfTransformer {
  private val perHour = 3600

  def wage(rate: String, seconds: Long): BigDecimal = BigDecimal(rate) * seconds / perHour

  def transform(spark: SparkSession, keys: Map[String, String], rows: DataFrame, id: String) =
    rows.withColumn("wage", functions.udf(wage _).apply(rows("rate"), rows("seconds")))
}
"""


def test_downloads_history_deduplication_and_a_scala_class_run_as_they_are(lake):
    shifts = [{"badge": "A", "clockIn": 86400, "clockOut": 86400 + n * 3600} for n in (2, 3)]
    with HttpServer() as web:
        web.answer("/staff", *(Reply(body=b"badge,rate\nA,%d.50\n" % n) for n in (20, 30)))
        web.answer("/shifts", Reply(body=shifts))
        for name, format_, key, rest in (
            ("staff", "Csv", "badge", STAFF),
            ("shifts", "Json", "badge, day", SHIFTS),
        ):
            text = SOURCE.replace("NAME", name).replace("FORMAT", format_).replace("KEY", key)
            lake.site.write(f"profiles/{name}.conf", text.replace("URL", web.url) + rest)
        lake.site.write("profiles/env/dev.conf", ENVIRONMENT)
        lake.site.write("profiles/wages.conf", WAGES)
        lake.site.write("src/main/scala/org/acme/Wage.scala", WAGE)
        assert set(lake.run("staff", now=CUT_OFF).values()) == {"SUCCESS"}, lake.site.log
        for feed in ("staff", "shifts", "wages"):
            assert set(lake.run(feed, now=NEXT_CUT_OFF).values()) == {"SUCCESS"}, lake.site.log
    assert lake.rows("int-staff", "rate") == ["20.50", "30.50"]
    assert lake.rows("wages", "day", "wage") == [("19700102", Decimal("91.50"))]
