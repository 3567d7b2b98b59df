"""Smart Data Lake Builder's keys that no model has: some only tune it, and some are refused."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import model_validator

from window_pipeline.config.base import Invalid, Model

_EVERY = "*"
_POOL = "connectionPoolMaxIdleTimeSec"
_JDBC_TUNING = (
    *("batchsize", "fetchsize", "numPartitions", "partitionColumn", "lowerBound", "upperBound"),
    *("queryTimeout", "truncate", "pushDownPredicate", "rewriteBatchedStatements"),
)
# By noun and type, the keys that change no row. A dot leads into an object.
_TUNING: Mapping[tuple[str, str], Collection[str]] = {
    ("connection", _EVERY): ("metadata.layer", "metadata.subjectArea"),
    ("connection", "DELTA"): ("checkDeltaLakeSparkOptions",),
    ("connection", "ICEBERG"): ("checkIcebergSparkOptions", "addFilesParallelism"),
    ("connection", "SFTP"): (_POOL,),
    ("connection", "SNOWFLAKE"): ("sparkOptions",),
    ("connection", "DATABASE"): (
        *(_POOL, "connectionPoolMaxWaitTimeSec", "connectionPool"),
        *("autoCommit", "directTableOverwrite"),
    ),
    ("data object", _EVERY): ("expectedPartitionsCondition", "table.foreignKeys"),
    ("data object", "CSV"): ("dateColumnType",),
    ("data object", "RAW"): ("sparkRepartition",),
    ("data object", "SNOWFLAKE"): ("sparkOptions", "comment"),
    ("data object", "DATABASE"): tuple(f"jdbcOptions.{key}" for key in _JDBC_TUNING),
    ("transformer", "FILTER"): ("subFeedTypeForValidation",),
    ("transformer", "DATA_VALIDATION"): ("subFeedTypeForValidation",),
}
_RENAMED: Mapping[tuple[str, str], Mapping[str, str]] = {
    ("data object", "ICEBERG"): {"historyRetentionPeriod": "retentionPeriod"},
    ("data object", "RAW"): {"customPartitionLayout": "partitionLayout"},
    ("transformer", "SCALA"): {"transformerClassName": "className"},
    ("transformer", "ENCRYPT_COLUMNS"): {"keyVariable": "key"},
    ("transformer", "DECRYPT_COLUMNS"): {"keyVariable": "key"},
}
# Passing over these would change rows, or who can see them.
_INSTEAD = {
    "acl": "Set the rights on the folder or the bucket",
    "connectionInitSql": "Set it for the database's user, or use `preReadSql` and `preWriteSql`",
    "jdbcOptions": "Keep only those that tune, such as batchsize. Types go in `createSql`",
    "stringify": "Set `jsonOptions.primitivesAsString`",
    "flatten": "Add a FLATTEN transformer to the action that reads it",
    "customFormat": "Use a data object of that format",
}
_OF_ACTIONS = {
    "agentId": "Run the project where the data is",
    "expectations": "Move them to the output's data object",
    "filterClause": "Remove it, or use `mergeModeAdditionalJoinPredicate`",
}


class TakesSdlbKeys(Model):
    """For the root of a family of types."""

    @model_validator(mode="before")
    @classmethod
    def _take_sdlb_keys(cls, data: Any) -> Any:
        names = getattr(cls, "type_names", ())
        if not (names and isinstance(data, dict)):
            return data
        noun = getattr(cls, "noun", "")
        for key in (*_TUNING.get((noun, _EVERY), ()), *_TUNING.get((noun, names[0]), ())):
            data = _without(data, key)
        ours = _RENAMED.get((noun, names[0]), {})
        data = {ours[k] if k in ours and ours[k] not in data else k: v for k, v in data.items()}
        if data.get("jdbcOptions") == {}:
            del data["jdbcOptions"]
        _refuse(data, _INSTEAD)
        return data


def refuse_action_keys(data: Any) -> None:
    if isinstance(data, dict):
        _refuse(data, _OF_ACTIONS)


def _refuse(data: Mapping[str, Any], instead: Mapping[str, str]) -> None:
    for key in filter(data.__contains__, instead):
        raise Invalid(f"SDLB's `{key}` is not supported", instead[key], key)


def _without(data: Any, path: str) -> Any:
    key, _, rest = path.partition(".")
    if not (isinstance(data, dict) and key in data):
        return data
    if rest:
        return {**data, key: _without(data[key], rest)}
    return {name: value for name, value in data.items() if name != key}
