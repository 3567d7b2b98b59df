"""From a data object's id to something that can be read and written. This loads no client."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.files.s3 import S3
from window_pipeline.channels.net.urls import is_url
from window_pipeline.channels.streams.database import Database
from window_pipeline.channels.streams.kafka import Kafka
from window_pipeline.channels.streams.rest_api import RestApi
from window_pipeline.config.data import data_objects as objects
from window_pipeline.config.data.auth_modes import BasicAuth, PublicKeyAuth
from window_pipeline.config.data.connections import (
    DatabaseConnection,
    DeltaConnection,
    IcebergConnection,
    SftpConnection,
    SnowflakeConnection,
    SparkEngine,
)
from window_pipeline.config.data.database_addresses import (
    EXTRAS,
    address_fault,
    dialect_of,
    other_driver,
)
from window_pipeline.config.data.expectations import UniqueKeyExpectation
from window_pipeline.config.data.topics import KafkaConnection, KafkaTopic
from window_pipeline.config.environment import expanded, has_variable
from window_pipeline.config.problems import choose_from
from window_pipeline.config.project import Project
from window_pipeline.errors import NotFoundError, UsageError
from window_pipeline.tables.base import Dataset
from window_pipeline.tables.files.location import Fault, Place, Resolver
from window_pipeline.tables.files.partition_paths import layout_fault
from window_pipeline.tables.lake.location import Lake
from window_pipeline.tables.schemas import declared_columns

if TYPE_CHECKING:
    from window_pipeline.tables.files.filesystem import FileSystem

_EXTRAS = {
    "S3": ("aws", "boto3"),
    "GCS": ("gcs", "google.cloud.storage"),
    "ADLS": ("azure", "azure.storage.blob"),
    "SFTP": ("sftp", "paramiko"),
    "ICEBERG": ("iceberg", "pyiceberg"),
    "postgres": ("postgres", "psycopg"),
    "mysql": ("mysql", "pymysql"),
    "KAFKA": ("kafka", "confluent_kafka"),
}


def open_dataset(project: Project, object_id: str) -> Dataset:
    if object_id not in project.data_objects:
        remedy = choose_from(object_id, project.data_objects, "Add it to a profile's `dataObjects`")
        raise NotFoundError(f"There is no data object {object_id!r}. {remedy}")
    if isinstance(settings := project.data_objects[object_id], objects.Payments):
        # It reads the ledger, which lies above the tables.
        table = resolve_name("window_pipeline.actions.answers.payments_table:PaymentsTable")
        return cast(Dataset, table(settings, project))
    try:
        return _opener(expanded(project.data_objects[object_id]), Resolver(project), project.root)()
    except Fault as fault:
        raise UsageError(f"Data object {object_id!r} cannot be opened: {fault}.") from None


def check_data_object(project: Project, object_id: str) -> Iterator[str]:
    """Each fault that shows without connecting, as "cause. Remedy"."""
    settings = expanded(project.data_objects[object_id], keep_unset=True)
    if isinstance(settings, objects.Payments):
        if settings.profile_id not in (None, *project.profiles):
            remedy = choose_from(str(settings.profile_id), project.profiles, "Remove `profileId`")
            yield f"there is no profile {settings.profile_id!r}. {remedy}"
        return
    try:
        _opener(settings, Resolver(project, is_checking=True), project.root)
    except Fault as fault:
        yield str(fault)
    declared = {name.lower() for name, _ in declared_columns(settings)}
    for name in (*settings.primary_key, *settings.partitions) if declared else ():
        if name.lower() not in declared:
            yield f"its `schema` has no column {name!r}. Add it there"
    for check in getattr(settings, "expectations", ()):
        if isinstance(check, UniqueKeyExpectation) and not (check.key or settings.primary_key):
            yield f"expectation {check.name!r} has no key. Give it a `key`"


def _opener(settings: objects.DataObject, resolver: Resolver, root: Path) -> Callable[[], Dataset]:
    """Checks all that it can at once. Only the function that it returns imports clients."""
    if isinstance(settings, objects.FileObject):
        if fault := layout_fault(settings):
            raise Fault(fault)
        place = resolver.of_files(settings)
        _require_extra(place.server.type if place.server else "")
        if isinstance(place.server, SftpConnection):
            _require_login(place.server.auth_mode, BasicAuth, PublicKeyAuth)
        return lambda: _files(settings, _store(place, root), place.path)
    if isinstance(settings, objects.LakeTable):
        return _lake_opener(settings, resolver, root)
    if isinstance(settings, objects.EngineTable):
        return _engine_opener(settings, resolver, root)
    if isinstance(settings, objects.DatabaseTable):
        kinds = (DatabaseConnection, Database)
        connection = resolver.connection(settings, kinds, "a DATABASE connection or integration")
        _require_login(getattr(connection, "auth_mode", None), BasicAuth)
        address = connection.url or connection.jdbc_url
        if refusal := address_fault(address):
            raise Fault(". ".join(refusal))
        if driver := other_driver(address):
            raise Fault(f"the driver {driver} cannot be used for tables. Leave out +{driver}")
        if (dialect := dialect_of(address)) is None and not has_variable(address):
            raise Fault("its database's address is not one. Write postgresql://user@host/name")
        _require_extra(EXTRAS.get(dialect or "", ""))
        return lambda: _database(settings, connection, root)
    if isinstance(settings, KafkaTopic):
        wanted = "a KAFKA connection or integration"
        cluster = resolver.connection(settings, (KafkaConnection, Kafka), wanted)
        _require_extra("KAFKA")
        return lambda: _topic(settings, cluster, root)
    if isinstance(settings, objects.Webservice):
        api = resolver.connection(settings, (RestApi,), "a REST_API integration")
        if not has_variable(settings.url) and is_url(settings.url) == bool(api):
            raise Fault(
                "`url` must be a whole address, or with a `connectionId` a path. Correct it"
            )
        if isinstance(settings.auth_mode, PublicKeyAuth) or (api and settings.auth_mode):
            raise Fault(
                "its `authMode` cannot be used. Use BASIC, TOKEN or HEADER, or `connectionId`"
            )
        if settings.partitions:
            raise Fault("a web service has no partitions. Remove `partitions`")
        return lambda: _webservice(settings, api, root)
    raise Fault(f"nothing can open the type {settings.type}. Use another")


def _lake_opener(
    settings: objects.LakeTable, resolver: Resolver, root: Path
) -> Callable[[], Dataset]:
    is_delta = isinstance(settings, objects.DeltaTable)
    place, connection = resolver.of_lake(
        settings, DeltaConnection if is_delta else IcebergConnection
    )
    _refuse_own_sql(settings)
    bucket = place.server if isinstance(place.server, S3) else None
    if bucket and not is_delta and not (connection and connection.names_a_catalog):
        raise Fault("on S3 it needs a catalog. Give its ICEBERG connection `catalogOptions`")
    _require_extra(settings.type)
    _require_extra("S3" if bucket else "")
    lake = Lake(f"{bucket.bucket_url}/{place.path}" if bucket else place.path, root, bucket)

    def opened() -> Dataset:
        if isinstance(settings, objects.DeltaTable):
            from window_pipeline.tables.lake.delta import Delta

            return Delta(settings, lake)
        with needs_extra("iceberg"):
            from window_pipeline.tables.lake.iceberg import Iceberg
        return Iceberg(cast(objects.IcebergTable, settings), lake, connection)

    return opened


def _engine_opener(
    settings: objects.EngineTable, resolver: Resolver, root: Path
) -> Callable[[], Dataset]:
    _refuse_own_sql(settings)
    if isinstance(settings, objects.SparkTable):
        connection = resolver.connection(settings, (SparkEngine,), "a SPARK_CONNECT connection")
    else:
        connection = resolver.connection(settings, (SnowflakeConnection,), "a SNOWFLAKE connection")

    def opened() -> Dataset:
        if isinstance(settings, objects.SparkTable):
            with needs_extra("spark"):
                from window_pipeline.tables.warehouse.spark_table import SparkTable
            return SparkTable(settings, connection, root)
        from window_pipeline.tables.warehouse.snowflake_table import SnowflakeTable

        return SnowflakeTable(settings, connection, root)

    return opened


def _refuse_own_sql(settings: objects.TableObject) -> None:
    statements = (settings.pre_read_sql, settings.post_read_sql, settings.table.query)
    if any((*statements, settings.pre_write_sql, settings.post_write_sql)):
        raise Fault("only a DATABASE table runs SQL of its own. Use a transformer, or a script")


def _require_extra(kind: str) -> None:
    if kind in _EXTRAS:
        extra, module = _EXTRAS[kind]
        try:
            is_there = find_spec(module) is not None
        except ModuleNotFoundError:
            is_there = False
        if not is_there:
            raise Fault(
                f"{module} is missing. Install it with: pip install 'window-pipeline[{extra}]'"
            )


def _require_login(mode: object, *kinds: type[BasicAuth | PublicKeyAuth]) -> None:
    if mode and not isinstance(mode, kinds):
        names = " or ".join(kind.type_names[0] for kind in kinds)
        raise Fault(f"its connection cannot log in with that `authMode`. Use {names}")


def _store(place: Place, root: Path) -> FileSystem:
    if place.server is None:
        from window_pipeline.tables.files.filesystem import LocalFileSystem

        return LocalFileSystem()
    from window_pipeline.tables.files.remote.servers import file_system_of

    return file_system_of(place.server, root)


def _files(settings: objects.FileObject, store: FileSystem, path: str) -> Dataset:
    if not isinstance(settings, objects.RowFile):
        from window_pipeline.tables.files.folder import FileSet

        return FileSet(settings, store, path)
    from window_pipeline.tables.files.codecs import codec_of
    from window_pipeline.tables.files.row_files import RowFiles

    return RowFiles(settings, store, path, codec_of(settings))


def _database(
    settings: objects.DatabaseTable, connection: DatabaseConnection | Database, root: Path
) -> Dataset:
    from window_pipeline.tables.warehouse.jdbc_table import JdbcTable

    return JdbcTable(settings, connection, root)


def _topic(settings: KafkaTopic, cluster: KafkaConnection | Kafka, root: Path) -> Dataset:
    from window_pipeline.tables.topics.topic import Topic

    if isinstance(cluster, KafkaConnection):
        cluster = Kafka.model_construct(
            id=cluster.id, type="KAFKA", bootstrap_servers=cluster.brokers
        )
    return Topic(settings, cluster, root)


def _webservice(settings: objects.Webservice, api: RestApi | None, root: Path) -> Dataset:
    from window_pipeline.tables.files.remote.webservice import Webservice

    return Webservice(settings, api, root)
