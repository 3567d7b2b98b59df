// The names that classes written for Smart Data Lake Builder refer to.

package io.smartdatalake.util.hdfs {
  case class PartitionValues(elements: Map[String, Any]) {
    def apply(column: String): Any = elements(column)
    def get(column: String): Option[Any] = elements.get(column)
    def keys: Set[String] = elements.keySet
  }
}

package io.smartdatalake.util.misc {
  trait SmartDataLakeLogger {
    protected def logger: org.slf4j.Logger = org.slf4j.LoggerFactory.getLogger(getClass)
  }
}

package io.smartdatalake.workflow.action.spark.customlogic {
  import io.smartdatalake.util.hdfs.PartitionValues
  import io.smartdatalake.util.misc.SmartDataLakeLogger
  import org.apache.hadoop.fs.{FSDataInputStream, FSDataOutputStream}
  import org.apache.spark.sql.{DataFrame, Dataset, SparkSession}

  trait MapsPartitions extends Serializable {
    def transformPartitionValues(
        options: Map[String, String],
        partitionValues: Seq[PartitionValues]
    ): Option[Map[PartitionValues, PartitionValues]] = None
  }

  trait CustomDfTransformer extends MapsPartitions {
    def transform(
        session: SparkSession,
        options: Map[String, String],
        df: DataFrame,
        dataObjectId: String
    ): DataFrame
  }

  trait CustomDsTransformer[In <: Product, Out <: Product] extends MapsPartitions {
    def transform(
        session: SparkSession,
        options: Map[String, String],
        inputDS: Dataset[In],
        dataObjectId: String
    ): Dataset[Out]
  }

  trait CustomDfsTransformer extends MapsPartitions with SmartDataLakeLogger {

    /** Override this, or define a `transform` whose parameters are named for frames and options. */
    def transform(
        session: SparkSession,
        options: Map[String, String],
        dfs: Map[String, DataFrame]
    ): Map[String, DataFrame] = new windowpipeline.ByName(this, session, options, dfs).result
  }

  trait CustomFileTransformer extends Serializable {
    def transform(
        options: Map[String, String],
        input: FSDataInputStream,
        output: FSDataOutputStream
    ): Option[Exception]
  }
}
