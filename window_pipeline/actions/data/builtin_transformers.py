"""The predefined transformers, each as a query in Spark's dialect."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence

import pyarrow as pa

from window_pipeline.config.data import transformers as kinds
from window_pipeline.config.problems import choose_from
from window_pipeline.engines.dialect.values import STRING, is_number, plain
from window_pipeline.engines.sql import spark_identifier, spark_literal
from window_pipeline.errors import PipelineError

VIEW = "input"

_SPELT_OUT = str.maketrans(
    {"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"} | {"Ä": "Ae", "Ö": "Oe", "Ü": "Ue"}
)


def query_of(transformer: kinds.Transformer, schema: pa.Schema, key: Sequence[str]) -> str:
    """`key` is the output's primary key."""
    names = schema.names
    match transformer:
        case kinds.Filter():
            return f"SELECT * FROM {VIEW} WHERE ({transformer.filter_clause}\n)"
        case kinds.Whitelist():
            wanted = _existing(transformer.column_whitelist, names, "columnWhitelist")
            return _select(spark_identifier(name) for name in names if name.lower() in wanted)
        case kinds.Blacklist():
            # A misspelt name would let through the very column that was to be kept out.
            unwanted = _existing(transformer.column_blacklist, names, "columnBlacklist")
            return _select(spark_identifier(name) for name in names if name.lower() not in unwanted)
        case kinds.Deduplicate():
            return _deduplicated(transformer, schema, transformer.primary_key_columns or key)
        case kinds.StandardizeColNames():
            return _select(
                f"{spark_identifier(n)} AS {spark_identifier(_standard(transformer, n))}"
                for n in names
            )
        case kinds.ConvertNullValues():
            return _without_nulls(transformer, schema)
        case kinds.DataValidation():
            failures = map(_failure, transformer.rules)
            errors = f"filter(array({', '.join(failures)}), message -> message IS NOT NULL)"
            return with_column(schema, transformer.errors_column, errors)
    raise TypeError(f"{transformer.type} has no implementation")


def one_level_flatter(schema: pa.Schema, *, explodes: bool) -> str | None:
    """None once there is nothing to flatten. Spark explodes one array in a query."""
    kept = [spark_identifier(field.name) for field in schema if not pa.types.is_struct(field.type)]
    members = [
        f"{spark_identifier(field.name)}.{spark_identifier(member.name)} "
        f"AS {spark_identifier(f'{field.name}_{member.name}')}"
        for field in schema
        if pa.types.is_struct(field.type)
        for member in field.type
    ]
    if members:
        return _select([*kept, *(f"{VIEW}.{member}" for member in members)])
    for name in (f.name for f in schema if explodes and pa.types.is_list(plain(f.type))):
        columns = (f"explode_outer({c}) AS {c}" if c == spark_identifier(name) else c for c in kept)
        return _select(columns)
    return None


def as_text(schema: pa.Schema, given: Sequence[str], key: str) -> tuple[str, list[str]]:
    """A query that makes these columns text, and their names as the rows spell them."""
    wanted = _existing(given, schema.names, key)
    names = {name: spark_identifier(name) for name in schema.names}
    columns = (
        f"CAST({c} AS STRING) AS {c}" if n.lower() in wanted else c for n, c in names.items()
    )
    return _select(columns), [name for name in names if name.lower() in wanted]


def with_column(schema: pa.Schema, name: str, expression: str) -> str:
    columns = {column.lower(): spark_identifier(column) for column in schema.names}
    return _select(
        (columns | {name.lower(): f"({expression}\n) AS {spark_identifier(name)}"}).values()
    )


def _failure(rule: kinds.RowRule) -> str:
    message = rule.error_msg or f"validation rule `{rule.condition}` failed"
    return f"CASE WHEN NOT ({rule.condition}\n) THEN {spark_literal(message)} END"


def _select(columns: Iterable[str]) -> str:
    return f"SELECT {', '.join(columns)} FROM {VIEW}"


def _existing(given: Sequence[str], names: Sequence[str], key: str) -> set[str]:
    for name in given:
        if name.lower() not in map(str.lower, names):
            raise PipelineError(f"{key}: there is no column {name!r}. {choose_from(name, names)}")
    return {name.lower() for name in given}


def _deduplicated(transformer: kinds.Deduplicate, schema: pa.Schema, key: Sequence[str]) -> str:
    _existing(key, schema.names, "primaryKeyColumns")
    ranking = re.sub(r"(?i)\s+desc\s*$", "", transformer.ranking_expression)
    # Ties go by the other columns, so that every try and every engine keeps the same row.
    others = (
        spark_identifier(field.name) for field in schema if not pa.types.is_nested(field.type)
    )
    order = ", ".join([f"({ranking}\n) DESC", *others])
    rank = (
        f"row_number() OVER (PARTITION BY {', '.join(map(spark_identifier, key))} ORDER BY {order})"
    )
    columns = ", ".join(map(spark_identifier, schema.names))
    return f"SELECT {columns} FROM (SELECT *, {rank} AS _rank FROM {VIEW}) ranked WHERE _rank = 1"


def _standard(transformer: kinds.StandardizeColNames, name: str) -> str:
    if transformer.normalize_to_ascii:
        parts = unicodedata.normalize(
            "NFD", unicodedata.normalize("NFC", name).translate(_SPELT_OUT)
        )
        name = parts.encode("ascii", "ignore").decode()
    if transformer.camel_case_to_lower:
        name = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    if transformer.replace_odd_characters:
        name = re.sub(r"[^A-Za-z\d_]+", "_", name)
    if transformer.remove_odd_characters:
        name = re.sub(r"[^A-Za-z\d_]", "", name)
    return name.lower() or "_"


def _without_nulls(transformer: kinds.ConvertNullValues, schema: pa.Schema) -> str:
    included = _existing(transformer.include_columns, schema.names, "includeColumns")
    excluded = _existing(transformer.exclude_columns, schema.names, "excludeColumns")

    def column(field: pa.Field) -> str:
        name, kind, folded = spark_identifier(field.name), plain(field.type), field.name.lower()
        if folded in excluded or (included and folded not in included):
            return name
        if kind == STRING:
            return f"coalesce({name}, {spark_literal(transformer.value_for_string)}) AS {name}"
        if pa.types.is_decimal(kind):
            value = (
                f"CAST({transformer.value_for_number} AS DECIMAL({kind.precision}, {kind.scale}))"
            )
            return f"coalesce({name}, {value}) AS {name}"
        return (
            f"coalesce({name}, {transformer.value_for_number}) AS {name}"
            if is_number(kind)
            else name
        )

    return _select(map(column, schema))
