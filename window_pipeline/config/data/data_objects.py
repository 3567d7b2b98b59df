"""Data objects: the files and tables that data actions read and write."""

from __future__ import annotations

from collections.abc import Mapping
from enum import auto
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from window_pipeline.config.action import Milliseconds
from window_pipeline.config.base import Choice, Identifier, Invalid, Model
from window_pipeline.config.data.auth_modes import AuthMode
from window_pipeline.config.data.ddl import DdlError, parse_columns
from window_pipeline.config.data.expectations import Constraint, Expectation, Text
from window_pipeline.config.data.file_options import (
    AvroOptions,
    CsvOptions,
    ExcelOptions,
    JsonOptions,
    ParquetOptions,
    Repartition,
    XmlOptions,
)
from window_pipeline.config.data.housekeeping import HousekeepingMode
from window_pipeline.config.data.paging import Paging
from window_pipeline.config.data.save_modes import SaveMode as SaveMode
from window_pipeline.config.data.save_modes import SaveModeOptions as SaveModeOptions
from window_pipeline.config.data.sdlb_keys import TakesSdlbKeys
from window_pipeline.config.typed import Typed

_A_TABLE = "Use a DELTA, ICEBERG or DATABASE table"
_BY_A_SCRIPT = "Have a CUSTOM_SCRIPT write files, and read those"
_REFUSED = {
    "RelaxedCsvFileDataObject": "Use CSV, which matches each file's columns by name",
    **dict.fromkeys(("HiveTableDataObject", "TickTockHiveTableDataObject"), _A_TABLE),
    "BigQueryTableDataObject": _A_TABLE,
    **dict.fromkeys(("ODataDataObject", "OpenApiDataObject"), "Use a WEBSERVICE data object"),
    **dict.fromkeys(("CustomDfDataObject", "CustomFileDataObject"), _BY_A_SCRIPT),
    **dict.fromkeys(("AirbyteDataObject", "DebeziumCdcDataObject"), _BY_A_SCRIPT),
    **dict.fromkeys(("AccessTableDataObject", "JmsDataObject", "SplunkDataObject"), _BY_A_SCRIPT),
    "PKViolatorsDataObject": "Give each table a UniqueKeyExpectation",
    **dict.fromkeys(
        ("ActionsExporterDataObject", "DataObjectsExporterDataObject"), "See Dagster's catalog"
    ),
}


def _check_ddl(ddl: str) -> str:
    try:
        parse_columns(ddl)
    except DdlError as error:
        raise Invalid(error.cause, error.remedy) from None
    return ddl


Ddl = Annotated[str, AfterValidator(_check_ddl)]


class DataObjectMetadata(Model):
    name: str | None = None
    description: str | None = None
    layer: str | None = None
    subject_area: str | None = None
    tags: tuple[str, ...] = ()


class DataObject(Typed, TakesSdlbKeys):
    noun: ClassVar[str] = "data object"
    suffix: ClassVar[str] = "DataObject"
    refused: ClassVar[Mapping[str, str]] = _REFUSED

    kind: ClassVar[str]
    """The technology, as Dagster's UI names it: csv, deltalake, postgres."""
    holds_rows: ClassVar[bool] = True
    holds_files: ClassVar[bool] = False
    can_merge: ClassVar[bool] = False
    takes_rows: ClassVar[bool] = True
    """False for a format that is only read."""

    id: Identifier
    metadata: DataObjectMetadata = Field(default_factory=DataObjectMetadata)
    connection_id: str | None = None
    partitions: tuple[str, ...] = ()
    save_mode: SaveMode = SaveMode.OVERWRITE
    housekeeping_mode: HousekeepingMode | None = None

    @property
    def primary_key(self) -> tuple[str, ...]:
        return ()

    @property
    def has_watermark(self) -> bool:
        """Whether it can tell what is new since a `Selection.state`."""
        return False

    @property
    def check_names(self) -> tuple[str, ...]:
        """The names of its constraints and expectations, each of which is an asset check."""
        return ()

    @model_validator(mode="after")
    def _can_be_saved(self) -> Self:
        if self.save_mode is SaveMode.MERGE and not self.primary_key:
            remedy = "Give the table a `primaryKey`" if self.can_merge else _A_TABLE
            raise Invalid("a merge needs a table with a key", remedy, "saveMode")
        if self.housekeeping_mode and (not self.partitions or isinstance(self, EngineTable)):
            cause = "only partitions of files, DELTA, ICEBERG and DATABASE tables can be dropped"
            raise Invalid(cause, "Give it `partitions`, or remove this", "housekeepingMode")
        return self


class RowObject(DataObject):
    ddl: Annotated[Ddl | None, Field(alias="schema")] = None
    schema_min: Ddl | None = None
    constraints: tuple[Constraint, ...] = ()
    expectations: tuple[Expectation, ...] = ()

    @property
    def check_names(self) -> tuple[str, ...]:
        return (*(c.name for c in self.constraints), *(e.name for e in self.expectations))

    @model_validator(mode="after")
    def _checks_have_names_of_their_own(self) -> Self:
        if twice := [name for name in self.check_names if self.check_names.count(name) > 1]:
            raise Invalid(f"two checks are named {twice[0]!r}", "Give each its own `name`")
        return self


class FileObject(DataObject):
    holds_rows: ClassVar[bool] = False
    holds_files: ClassVar[bool] = True

    path: Text
    file_name: Text = "*"
    partition_layout: str | None = None
    """Such as `%year%/report_%day:[0-9]+%`. By default, folders named `column=value`."""

    @property
    def has_watermark(self) -> bool:
        return True


class RawFile(FileObject):
    type_names = ("RAW", "RawFileDataObject")
    kind = "file"


class SftpFile(FileObject):
    type_names = ("SFTP", "SFtpFileRefDataObject")
    kind = "sftp"

    connection_id: str


class RowFile(FileObject, RowObject):
    holds_rows: ClassVar[bool] = True

    filename_column: str | None = None
    spark_repartition: Repartition | None = None
    """Accepted for SDLB's sake. A load writes one file for each partition."""


class CsvFile(RowFile):
    type_names = ("CSV", "CsvFileDataObject")
    kind = "csv"

    csv_options: CsvOptions = Field(default_factory=CsvOptions)


class JsonFile(RowFile):
    type_names = ("JSON", "JsonFileDataObject")
    kind = "json"

    json_options: JsonOptions = Field(default_factory=JsonOptions)


class ParquetFile(RowFile):
    type_names = ("PARQUET", "ParquetFileDataObject")
    kind = "parquet"

    parquet_options: ParquetOptions = Field(default_factory=ParquetOptions)


class AvroFile(RowFile):
    type_names = ("AVRO", "AvroFileDataObject")
    kind = "avro"

    avro_options: AvroOptions = Field(default_factory=AvroOptions)


class XmlFile(RowFile):
    type_names = ("XML", "XmlFileDataObject")
    kind = "xml"
    takes_rows: ClassVar[bool] = False

    row_tag: Text | None = None
    xml_options: XmlOptions = Field(default_factory=XmlOptions)


class ExcelFile(RowFile):
    type_names = ("EXCEL", "ExcelFileDataObject")
    kind = "excel"
    takes_rows: ClassVar[bool] = False

    excel_options: ExcelOptions = Field(default_factory=ExcelOptions)


class Timeouts(Model):
    connection_timeout_ms: Milliseconds = 10_000
    read_timeout_ms: Milliseconds = 60_000


class WriteMethod(Choice):
    POST = auto()
    PUT = auto()


class Webservice(DataObject):
    type_names = ("WEBSERVICE", "WebserviceFileDataObject")
    kind = "http"
    holds_rows: ClassVar[bool] = False
    holds_files: ClassVar[bool] = True

    url: Annotated[str, Field(repr=False)]
    """With a `connectionId`, a path below that integration's `baseUrl`."""
    additional_headers: Annotated[dict[str, str], Field(repr=False, default_factory=dict)]
    auth_mode: AuthMode | None = None
    timeouts: Timeouts = Field(default_factory=Timeouts)
    follow_redirects: bool = False
    mime_type: str | None = None
    write_method: WriteMethod = WriteMethod.POST
    paging: Paging | None = None


class TableName(Model):
    catalog: str | None = None
    db: str | None = None
    name: Text
    primary_key: tuple[str, ...] = ()
    query: str | None = None


class TableObject(RowObject):
    can_merge: ClassVar[bool] = True

    table: TableName
    allow_schema_evolution: bool = False
    pre_read_sql: str | None = None
    post_read_sql: str | None = None
    pre_write_sql: str | None = None
    post_write_sql: str | None = None

    @property
    def primary_key(self) -> tuple[str, ...]:
        return self.table.primary_key


class LakeTable(TableObject):
    path: Text | None = None
    """By default, the table's name below the connection's `pathPrefix`."""
    options: dict[str, str] = Field(default_factory=dict)
    """The table's properties, set when it is created."""
    retention_period: Annotated[int, Field(ge=0, le=10**6)] = 168
    """The hours for which `maintain` keeps the files of an old version."""

    @property
    def has_watermark(self) -> bool:
        return True


class DeltaTable(LakeTable):
    type_names = ("DELTA", "DeltaLakeTableDataObject")
    kind = "deltalake"


class IcebergTable(LakeTable):
    type_names = ("ICEBERG", "IcebergTableDataObject")
    kind = "iceberg"


class DatabaseTable(TableObject):
    type_names = ("DATABASE", "JdbcTableDataObject")
    kind = "sql"

    connection_id: str
    partitions: Annotated[tuple[str, ...], Field(alias="virtualPartitions")] = ()
    create_sql: str | None = None
    incremental_output_expr: str | None = None
    jdbc_fetch_size: Annotated[int, Field(ge=1)] = 50_000

    @property
    def has_watermark(self) -> bool:
        return self.incremental_output_expr is not None


class EngineTable(TableObject):
    """It lives in an engine, which alone reads and writes it."""

    connection_id: str


class SparkTable(EngineTable):
    type_names = ("SPARK_TABLE", "SparkConnectTableDataObject")
    kind = "spark"

    format: str = "parquet"
    options: dict[str, str] = Field(default_factory=dict)


class SnowflakeTable(EngineTable):
    type_names = ("SNOWFLAKE", "SnowflakeTableDataObject")
    kind = "snowflake"
    can_merge: ClassVar[bool] = False

    partitions: Annotated[tuple[str, ...], Field(alias="virtualPartitions")] = ()

    @property
    def primary_key(self) -> tuple[str, ...]:
        return ()


class PaymentsShown(Choice):
    SETTLED = auto()
    RETURNED = auto()
    OUTSTANDING = auto()
    DELIVERIES = auto()


class Payments(DataObject):
    """What the ledger knows of payments and deliveries."""

    type_names = ("PAYMENTS",)
    kind = "ledger"
    takes_rows: ClassVar[bool] = False

    show: PaymentsShown
    profile_id: str | None = None
    """The profile that sent them. Without it, all but those of another client."""

    @model_validator(mode="after")
    def _is_read_whole(self) -> Self:
        if self.partitions:
            raise Invalid("the ledger has no partitions", "Remove them", "partitions")
        return self
