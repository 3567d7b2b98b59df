// Gives every form of transformer one shape, in types that Py4J can pass.
package windowpipeline

import java.io.{BufferedOutputStream, FileOutputStream, PrintWriter, StringWriter}
import java.lang.reflect.InvocationTargetException
import java.util.{List => JavaList, Map => JavaMap}

import scala.jdk.CollectionConverters._
import scala.reflect.runtime.universe._
import scala.util.Using

import io.smartdatalake.util.hdfs.PartitionValues
import io.smartdatalake.workflow.action.spark.customlogic._
import org.apache.hadoop.fs.{FSDataInputStream, FSDataOutputStream, FileSystem, Path}
import org.apache.spark.sql.{DataFrame, Dataset, Encoders, SparkSession}
import org.slf4j.{Logger, LoggerFactory}

/** A fault whose message is ours, and so holds no record's value. */
class Misuse(message: String) extends Exception(message)

/** The compiler writes one subclass for each transformer. */
abstract class Entry {
  protected type Options = Map[String, String]
  protected type Answer = Array[AnyRef]

  /** The value and null, or null and a stack trace. */
  protected def answer(work: => AnyRef): Answer = {
    val thread = Thread.currentThread
    val before = thread.getContextClassLoader
    // Encoders find users' case classes through it.
    thread.setContextClassLoader(getClass.getClassLoader)
    try Array(work, null)
    catch {
      case error: Throwable =>
        val trace = new StringWriter
        error.printStackTrace(new PrintWriter(trace))
        Array(null, trace.toString)
    } finally thread.setContextClassLoader(before)
  }
}

abstract class FramesEntry extends Entry {
  protected def transformer: CustomDfsTransformer

  def call(
      session: SparkSession,
      javaOptions: JavaMap[String, String],
      frames: JavaMap[String, DataFrame],
      partitions: JavaList[JavaMap[String, String]]
  ): Answer = answer {
    val (own, options) = (transformer, javaOptions.asScala.toMap)
    val chosen = partitions.asScala.map(one => PartitionValues(one.asScala.toMap)).toSeq
    val mapping = if (chosen.isEmpty) None else own.transformPartitionValues(options, chosen)
    if (mapping.exists(_.exists { case (from, to) => from != to }))
      throw new Misuse(
        "transformPartitionValues changes partition values, which is not supported. " +
          "Give the action executionMode PROCESS_ALL"
      )
    val results = own.transform(session, options, frames.asScala.toMap)
    if (results == null || results.values.exists(_ == null))
      throw new Misuse("it gave null. Give a DataFrame")
    results.asJava
  }
}

object OneEntry {
  type Code = (SparkSession, Map[String, String], DataFrame, String) => DataFrame
}

abstract class OneEntry extends FramesEntry {
  import OneEntry.Code

  protected def fromCode(code: Code): CustomDfsTransformer = of(new MapsPartitions {}, code)

  protected def fromClass(own: CustomDfTransformer): CustomDfsTransformer = of(own, own.transform)

  protected def fromClass[In <: Product: TypeTag, Out <: Product](
      own: CustomDsTransformer[In, Out]
  ): CustomDfsTransformer =
    of(own, (s, options, df, id) => own.transform(s, options, df.as(Encoders.product[In]), id).toDF())

  private def of(mapper: MapsPartitions, code: Code) = new CustomDfsTransformer {
    override def transform(session: SparkSession, options: Options, dfs: Map[String, DataFrame]) =
      dfs.map { case (id, df) => id -> code(session, options, df, id) }

    override def transformPartitionValues(options: Options, values: Seq[PartitionValues]) =
      mapper.transformPartitionValues(options, values)
  }
}

object ManyEntry {
  type Frames = Map[String, DataFrame]
  type Code = (SparkSession, Map[String, String], Frames) => Frames
}

abstract class ManyEntry extends FramesEntry {
  import ManyEntry.{Code, Frames}

  protected def fromCode(code: Code): CustomDfsTransformer =
    new CustomDfsTransformer {
      override def transform(session: SparkSession, options: Options, dfs: Frames) =
        code(session, options, dfs)
    }

  protected def fromClass(own: CustomDfsTransformer): CustomDfsTransformer = own
}

object FileEntry {
  type Code =
    (Map[String, String], FSDataInputStream, FSDataOutputStream, Logger) => Option[Exception]
}

abstract class FileEntry extends Entry {
  protected def transformer: CustomFileTransformer

  protected def fromCode(code: FileEntry.Code): CustomFileTransformer =
    code(_, _, _, LoggerFactory.getLogger(getClass))

  protected def fromClass(own: CustomFileTransformer): CustomFileTransformer = own

  /** The value is the exception that the transformer returned, as text. */
  def call(options: JavaMap[String, String], source: String, target: String): Answer = answer {
    val disk = FileSystem.getLocal(new org.apache.hadoop.conf.Configuration).getRaw
    Using.resources(
      disk.open(new Path("file", null, source)),
      new FSDataOutputStream(new BufferedOutputStream(new FileOutputStream(target)), null)
    )(transformer.transform(options.asScala.toMap, _, _).map(_.toString).orNull)
  }
}

/** Calls a `transform` that takes its frames and options as parameters of their own. */
class ByName(
    own: AnyRef,
    session: SparkSession,
    options: Map[String, String],
    frames: Map[String, DataFrame]
) {
  private val mirror = runtimeMirror(own.getClass.getClassLoader)
  private val instance = mirror.reflect(own)

  def result: Map[String, DataFrame] = {
    val methods = instance.symbol.toType.member(TermName("transform")).alternatives
    val method = methods.filter(_.owner != symbolOf[CustomDfsTransformer]) match {
      case List(one) => one.asMethod
      case _ => throw new Misuse(s"${own.getClass.getName} needs one method `transform`. Define it")
    }
    val arguments = method.paramLists.flatten.zipWithIndex.map { case (p, n) => argument(p, n) }
    val made =
      try instance.reflectMethod(method)(arguments: _*)
      catch { case error: InvocationTargetException => throw error.getCause }
    made match {
      case one: Dataset[_] if options.contains("outputDataObjectId") =>
        Map(options("outputDataObjectId") -> one.toDF())
      case many: Map[_, _] =>
        many.map { case (id, one) => id.toString -> one.asInstanceOf[Dataset[_]].toDF() }
      case _ => throw new Misuse("`transform` must give a Map with a frame for each output's id")
    }
  }

  private def argument(parameter: Symbol, index: Int): Any = {
    val (name, kind) = (parameter.name.decodedName.toString, parameter.typeSignature.dealias)
    val isOptional = kind <:< typeOf[Option[_]]
    if (kind <:< typeOf[SparkSession]) session
    else if (kind =:= typeOf[Map[String, String]]) options
    else if (kind <:< typeOf[DataFrame]) frame(name, "df")
    else if (kind <:< typeOf[Dataset[_]]) frame(name, "ds").as(encoder(kind.typeArgs.head))
    else if (options.contains(name) && isOptional) Some(option(name, kind.typeArgs.head))
    else if (options.contains(name)) option(name, kind)
    else if (parameter.asTerm.isParamWithDefault)
      own.getClass.getMethod("transform$default$" + (index + 1)).invoke(own)
    else if (isOptional) None
    else throw new Misuse(s"the parameter $name has no value. Add it to `options`")
  }

  private def frame(name: String, prefix: String): DataFrame = {
    def plain(id: String) = id.toLowerCase.filter(_.isLetterOrDigit)
    frames.filter { case (id, _) => plain(id) == plain(name.stripPrefix(prefix)) }.toList match {
      case List((_, found)) => found
      case _ =>
        val known = frames.keys.mkString(", ")
        throw new Misuse(s"the parameter $name must name one of the frames $known. Rename it")
    }
  }

  private def encoder(row: Type) = {
    import scala.reflect.api.{Mirror, TypeCreator, Universe}
    val creator = new TypeCreator {
      def apply[U <: Universe with Singleton](in: Mirror[U]): U#Type = row.asInstanceOf[U#Type]
    }
    Encoders.product(TypeTag[Product](mirror, creator))
  }

  private def option(name: String, kind: Type): Any = {
    val text = options(name)
    val value = kind.typeSymbol.name.toString match {
      case "String" => Some(text)
      case "Boolean" => text.toBooleanOption
      case "Byte" => text.toByteOption
      case "Short" => text.toShortOption
      case "Int" => text.toIntOption
      case "Long" => text.toLongOption
      case "Float" => text.toFloatOption
      case "Double" => text.toDoubleOption
      case _ => None
    }
    value.getOrElse(throw new Misuse(s"the option $name cannot be read as $kind. Correct it"))
  }
}
