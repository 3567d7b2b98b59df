"""Connections: where data objects live. An integration's id may stand for one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, ClassVar
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from window_pipeline.config.action import Milliseconds
from window_pipeline.config.base import Identifier, Invalid, Model
from window_pipeline.config.data.auth_modes import AuthMode, BasicAuth, Name, PublicKeyAuth
from window_pipeline.config.data.sdlb_keys import TakesSdlbKeys
from window_pipeline.config.typed import Typed


class ConnectionMetadata(Model):
    name: str | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()


class Connection(Typed, TakesSdlbKeys):
    noun: ClassVar[str] = "connection"
    suffix: ClassVar[str] = "Connection"
    refused: ClassVar[Mapping[str, str]] = {
        "HiveTableConnection": "Use a DELTA, ICEBERG or DATABASE connection",
        "BigQueryTableConnection": "Use a DELTA, ICEBERG or DATABASE connection",
        "DebeziumConnection": "Have Debezium write to Kafka, and use a KAFKA integration",
        "SplunkConnection": "Use a REST_API integration",
    }

    id: Identifier
    metadata: ConnectionMetadata = Field(default_factory=ConnectionMetadata)


class FileConnection(Connection):
    type_names = ("FILE", "HadoopFileConnection")

    path_prefix: str


class SftpConnection(Connection):
    type_names = ("SFTP", "SFtpFileRefConnection")

    host: Annotated[str, Field(pattern=r"^[^\s/@]+$")]
    port: Annotated[int, Field(ge=1, le=65535)] = 22
    auth_mode: AuthMode
    known_hosts_file: str = "~/.ssh/known_hosts"
    ignore_host_key_verification: bool = False
    max_parallel_connections: Annotated[int, Field(ge=1, le=1000)] | None = None

    @field_validator("ignore_host_key_verification")
    @classmethod
    def _always_verifies(cls, ignores: bool) -> bool:
        if ignores:
            raise Invalid("a host's key is always checked", "Put its key in `knownHostsFile`")
        return ignores


class DatabaseConnection(Connection):
    type_names = ("DATABASE", "JdbcTableConnection")

    url: Annotated[str, Field(repr=False)]
    driver: str | None = None
    """Accepted for SDLB's sake. The address says which driver is needed."""
    db: str | None = None
    auth_mode: AuthMode | None = None
    max_parallel_connections: int | None = None
    """Accepted for SDLB's sake. A load uses one connection."""
    query_timeout_ms: Milliseconds = 3_600_000


class LakeConnection(Connection):
    catalog: str | None = None
    db: str | None = None
    path_prefix: str
    integration_id: str | None = None
    """The S3 integration whose bucket holds `pathPrefix`."""


class DeltaConnection(LakeConnection):
    type_names = ("DELTA", "DeltaLakeTableConnection")


class IcebergConnection(LakeConnection):
    type_names = ("ICEBERG", "IcebergTableConnection")

    catalog_options: Annotated[dict[str, Name], Field(repr=False, default_factory=dict)]
    """PyIceberg's catalog properties. Without `type` or `uri`, the catalog is a SQLite file."""

    @property
    def names_a_catalog(self) -> bool:
        return any(key in self.catalog_options for key in ("type", "uri", "py-catalog-impl"))


class EngineConnection(Connection):
    kind: ClassVar[str]
    """As Dagster's UI names it."""
    extra: ClassVar[tuple[str, str] | None] = None
    """The extra that it needs, and a module of that."""


class EmbeddedConnection(EngineConnection):
    type_names = ("DUCKDB",)
    kind = "duckdb"


class SparkEngine(EngineConnection):
    kind = "spark"
    extra = ("spark", "pyspark")

    spark_options: Annotated[dict[str, Name], Field(repr=False, default_factory=dict)]


class SparkConnection(SparkEngine):
    type_names = ("SPARK", "SparkClassicConnection")

    master: Annotated[str, Field(pattern=r"^(local(\[.+\])?|yarn|\w+://.+)$")] = "local[*]"


class SparkConnectConnection(SparkEngine):
    type_names = ("SPARK_CONNECT",)

    url: Annotated[str, Field(repr=False, pattern=r"^(sc://|\$\{)")]


class SnowflakeConnection(EngineConnection):
    type_names = ("SNOWFLAKE",)
    kind = "snowflake"
    extra = ("snowflake", "snowflake")

    url: Annotated[str, Field(pattern=r"^(https://[\w.-]+|http://127\.0\.0\.1)(:\d+)?/?$")]
    database: str
    db: str = "PUBLIC"
    """The schema, under the name that tables give it."""
    warehouse: str | None = None
    role: str | None = None
    auth_mode: AuthMode

    @property
    def address(self) -> dict[str, object]:
        parts = urlsplit(self.url)
        account = (parts.hostname or "").partition(".")[0]
        where = {"host": parts.hostname, "port": parts.port or 443}
        return {"account": account, "protocol": parts.scheme, **where}

    @field_validator("auth_mode")
    @classmethod
    def _is_a_login(cls, mode: AuthMode) -> AuthMode:
        if not isinstance(mode, BasicAuth | PublicKeyAuth):
            raise Invalid("Snowflake cannot log in with that", "Use BASIC or PUBLIC_KEY")
        return mode


EMBEDDED = EmbeddedConnection.model_construct(id="embedded", type="DUCKDB")
