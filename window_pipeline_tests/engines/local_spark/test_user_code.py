"""Scala and PySpark transformers."""

from decimal import Decimal

import pytest

from window_pipeline_tests.actions.data.lake import copy, csv, delta

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("spark")]

PAY = csv("src", 'schema = "id int, amount decimal(9, 2)"')
CLASSES = """package acme

import io.smartdatalake.util.hdfs.PartitionValues
import io.smartdatalake.workflow.action.spark.customlogic._
import org.apache.spark.sql._

case class Pay(id: Int, amount: BigDecimal)
case class Net(id: Int, net: BigDecimal)

class Tax extends CustomDsTransformer[Pay, Net] {
  def transform(s: SparkSession, options: Map[String, String], ds: Dataset[Pay], id: String) = {
    import s.implicits._
    ds.map(pay => Net(pay.id, pay.amount - Rates.fee(pay.id)))
  }

  override def transformPartitionValues(o: Map[String, String], all: Seq[PartitionValues]) =
    Some(all.map(_ -> PartitionValues(Map("year" -> 2026))).toMap)
}

class Join extends CustomDfsTransformer {
  def transform(dsSrc: Dataset[Net], dfAllNames: DataFrame, from: Int,
                cap: Option[Long], tag: String = "t") =
    dsSrc.filter(_.id >= from).join(dfAllNames, "id").withColumn("tag", functions.lit(s"$tag $cap"))
}
"""
RATES = """package acme
object Rates {
  def fee(id: Int): BigDecimal =
    if (id == 13) throw new IllegalStateException("hushhush") else BigDecimal("0.10")
}
"""
FUNCTION = """import org.apache.spark.sql.functions.{col, concat, lit}
(session, options, df, id) => {
  require(df.count() < 3, "hushhush")
  df.withColumn("name", concat(col("name"), lit(options("end") + id)))
}
"""


def test_scala_runs_inline_from_a_file_and_as_classes_and_a_failure_has_its_line(lake, capfd):
    def wrapped(frame, keys):
        return f"{{ type = WRAPPER, subFeedsToApply = [{frame}], transformer {{ {keys} }} }}"

    by_file = "type = ScalaCodeSparkDfTransformer, file = mark.scala"
    lake.define(
        PAY + csv("names", "partitions = [day]") + delta("tgt"),
        f'''load {{ type = CustomDataFrameAction, inputIds = [src, names], outputIds = [tgt]
          transformers = [
            {wrapped("src", "type = ScalaClassSparkDsTransformer, transformerClassName = acme.Tax")}
            {wrapped("names", f'{by_file}, options.end = "-"')}
            {wrapped("names", f"{by_file}, runtimeOptions.end = feed")}
            {{ type = ScalaCodeSparkDfsTransformer, code = """
                import org.apache.spark.sql.{{DataFrame, SparkSession}}
                (session: SparkSession, keys: Map[String, String], dfs: Map[String, DataFrame]) =>
                  Map("all-names" -> dfs("names").selectExpr("int(id) as id", "name"))""" }}
            {{ type = ScalaClassSparkDfsTransformer, className = acme.Join, options.from = 2 }}
          ] }}''',
    )
    lake.site.write("src/main/scala/acme/Pay.scala", CLASSES)
    lake.site.write("src/main/scala/Löhne 1.scala", RATES)
    lake.site.write("src/main/scala/Other.scala", "class Other extends io.smartdatalake.Unknown")
    lake.site.write("mark.scala", "\ufeff" + FUNCTION.replace("\n", "\r\n"))
    lake.put("src/a.csv", "id,amount\n1,5.00\n2,10.05\n")
    lake.put("names/day=1/a.csv", "id,name\n1,Ann\n2,Bo\n")
    assert lake.run() == {"load": "SUCCESS"}, lake.result("load")["error"]
    wanted = [{"id": 2, "net": Decimal("9.95"), "name": "Bo-nameslakenames", "tag": "t None"}]
    assert lake.rows("tgt") == wanted

    def failure(**request):
        assert lake.run(**request) == {"load": "FAILED"}
        return lake.result("load")["error"]

    assert "transformPartitionValues changes" in failure(partitions=["day=1"])
    lake.put("src/a.csv", "id,amount\n13,1\n2,1\n")
    assert "at line 4 of src/main/scala/Löhne 1.scala: IllegalStateException." in failure()
    lake.put("names/day=2/a.csv", "id,name\n3,Cy\n")
    assert "at line 3 of mark.scala: IllegalArgumentException." in failure()
    assert "hushhush" not in str([lake.site.log, capfd.readouterr()])
    assert lake.rows("tgt") == wanted


def test_scala_rewrites_files_and_validate_gives_the_line_of_a_compile_error(lake):
    def define(method):
        lake.define(
            csv("src") + csv("tgt"),
            f'''load {{ type = CustomFileAction, inputId = src, outputId = tgt
              transformer.options.head = id
              transformer.scalaCode = """(options, input, output, logger) => {{
                val head = options("head"); output.writeBytes(s"${{head}}\\n")
                input.{method}(output)
                None
              }}""" }}''',
        )

    define("copyTo")
    ended = lake.site.cli("validate")
    assert ended.returncode and "profiles/lake.conf:" in ended.stderr
    assert "line 3 of the transformer's code does not compile: value copyTo is not" in ended.stderr
    assert not (lake.site.root / ".state").exists()
    define("transferTo")
    lake.put("src/a.csv", "7\n")
    assert lake.run() == {"load": "SUCCESS"}, lake.result("load")["error"]
    assert lake.rows("tgt", "id") == ["7"]


def test_pyspark_runs_from_a_file_with_udfs_of_the_projects_modules(lake, capfd):
    more = "transformers = [{ type = PythonCodeSparkDfTransformer, file = net.py }]"
    lake.define(PAY + delta("tgt"), copy("", more=more))
    lake.site.write("wage_rules/fees.py", "def fee(id):\n    return {1: 10}[id]\n")
    lake.site.write(
        "net.py",
        "from pyspark.sql.functions import udf\n"
        "from wage_rules.fees import fee\n"
        "assert sqlContext.sparkContext is sc\n"
        "setOutputDf(inputDf.withColumn('fee.usd', udf(fee, 'int')('id')))\n",
    )
    lake.put("src/a.csv", "id,amount\n1,5.00\n")
    assert lake.run() == {"load": "SUCCESS"}, lake.result("load")["error"]
    assert lake.rows("tgt", "id", "fee.usd") == [(1, 10)]
    lake.put("src/a.csv", "id,amount\n987654321,5.00\n")
    assert lake.run() == {"load": "FAILED"}
    error = lake.result("load")["error"]
    assert "The Python failed at line 2 of" in error and "fees.py: KeyError." in error
    assert "987654321" not in str([error, lake.site.log, capfd.readouterr()])
