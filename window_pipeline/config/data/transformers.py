"""Transformers: what a data action does to its rows between reading and writing."""

from __future__ import annotations

from collections.abc import Mapping
from enum import auto
from typing import Annotated, ClassVar, Self

from pydantic import Field, SerializeAsAny, model_validator

from window_pipeline.config.base import Choice, Invalid, Model
from window_pipeline.config.data.auth_modes import Secret
from window_pipeline.config.data.expectations import Text
from window_pipeline.config.data.file_options import Repartition
from window_pipeline.config.data.sdlb_keys import TakesSdlbKeys
from window_pipeline.config.typed import Typed

_REFUSED = {
    **dict.fromkeys(
        ("ScalaClassGenericDfTransformer", "ScalaClassSparkDsNTo1Transformer"),
        "Have the class extend CustomDfTransformer or CustomDfsTransformer, as type SCALA",
    ),
    "ScalaClassGenericDfsTransformer": "Have the class extend CustomDfsTransformer, as type SCALA",
    **dict.fromkeys(
        ("ScalaClassSnowparkDfTransformer", "ScalaClassSnowparkDfsTransformer"),
        "Write it as an SQL or PYTHON transformer",
    ),
    "ScalaNotebookSparkDfTransformer": "Put its code in a `file`, as type SCALA",
}

ClassName = Annotated[str, Field(pattern=r"^\w+(\.\w+)+$")]
Names = Annotated[tuple[str, ...], Field(min_length=1)]
Texts = Annotated[dict[str, str], Field(default_factory=dict)]


class _Described(Typed, TakesSdlbKeys):
    noun: ClassVar[str] = "transformer"
    suffix: ClassVar[str] = "Transformer"
    refused: ClassVar[Mapping[str, str]] = _REFUSED

    name: str | None = None
    description: str | None = None


class Transformer(_Described):
    """One frame in, one out."""


class ManyTransformer(_Described):
    """Named frames in, named frames out."""


class FrameKind(Choice):
    PANDAS = auto()
    SPARK = auto()
    SNOWPARK = auto()


class WithOptions(Model):
    options: Texts
    runtime_options: Texts


class PythonCode(Model):
    code: str | None = None
    file: Text | None = None
    function: Annotated[str, Field(pattern=r"^([\w.]+:)?\w+$")] | None = None
    """`module:name`, or a name in `code` or `file`."""

    @property
    def _python_sources(self) -> list[object]:
        return [self.code, self.file, ":" in (self.function or "") or None]

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self._python_sources.count(None) != 2:
            remedy = "Give one of `code`, `file` and `function: module:name`"
            raise Invalid("it needs one source of Python", remedy)
        return self


class FramePython(WithOptions, PythonCode):
    frames: FrameKind = FrameKind.PANDAS


class ScalaCode(Model):
    shape: ClassVar[str]
    """Which of the bridge's entries calls it."""
    traits: ClassVar[str]

    code: Text | None = None
    file: Text | None = None
    class_name: ClassName | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if [self.code, self.file, self.class_name].count(None) != 2:
            remedy = "Give one of `code`, `file` and `className`"
            raise Invalid("it needs one source of Scala", remedy)
        return self


class Sql(Transformer, WithOptions):
    type_names = ("SQL", "SQLDfTransformer")

    code: Text | None = None
    file: Text | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.code is None) == (self.file is None):
            raise Invalid("it needs one query", "Give either `code` or `file`")
        return self


class Python(Transformer, FramePython):
    type_names = ("PYTHON", "PythonCodeDfTransformer", "PythonCodeSparkDfTransformer")


class Scala(Transformer, WithOptions, ScalaCode):
    type_names = (
        "SCALA",
        "ScalaCodeSparkDfTransformer",
        "ScalaClassSparkDfTransformer",
        "ScalaClassSparkDsTransformer",
    )
    shape = "One"
    traits = "CustomDfTransformer or CustomDsTransformer"


class Filter(Transformer):
    type_names = ("FILTER",)

    filter_clause: Text


class Whitelist(Transformer):
    type_names = ("WHITELIST",)

    column_whitelist: Names


class Blacklist(Transformer):
    type_names = ("BLACKLIST",)

    column_blacklist: Names


class AdditionalColumns(Transformer):
    type_names = ("ADDITIONAL_COLUMNS",)

    additional_columns: Texts
    additional_derived_columns: Texts


class Deduplicate(Transformer):
    type_names = ("DEDUPLICATE",)

    ranking_expression: Text
    primary_key_columns: tuple[str, ...] = ()


class StandardizeColNames(Transformer):
    type_names = ("STANDARDIZE_COL_NAMES",)

    camel_case_to_lower: bool = True
    normalize_to_ascii: bool = True
    remove_odd_characters: Annotated[bool, Field(alias="removeNonStandardSQLNameChars")] = True
    replace_odd_characters: Annotated[
        bool, Field(alias="replaceNonStandardSQLNameCharsWithUnderscores")
    ] = False


class ConvertNullValues(Transformer):
    type_names = ("CONVERT_NULL_VALUES",)

    include_columns: tuple[str, ...] = ()
    exclude_columns: tuple[str, ...] = ()
    value_for_string: str = "na"
    value_for_number: int = -1

    @model_validator(mode="after")
    def _has_one_list(self) -> Self:
        if self.include_columns and self.exclude_columns:
            raise Invalid("there is `includeColumns` too", "Keep one of them", "excludeColumns")
        return self


class Flatten(Transformer):
    type_names = ("FLATTEN", "SparkFlattenDfTransformer")

    enable_explode: bool = False


class Repartitioning(Transformer, Repartition):
    type_names = ("REPARTITION", "SparkRepartitionTransformer")


class CipherMode(Choice):
    GCM = auto()
    ECB = auto()


class Ciphering(Transformer):
    key: Secret
    algorithm: CipherMode = CipherMode.GCM


class EncryptColumns(Ciphering):
    type_names = ("ENCRYPT_COLUMNS",)

    encrypt_columns: Names


class DecryptColumns(Ciphering):
    type_names = ("DECRYPT_COLUMNS",)

    decrypt_columns: Names


class RowRule(Model):
    type: str | None = None
    condition: Text
    error_msg: str | None = None


class DataValidation(Transformer):
    type_names = ("DATA_VALIDATION",)

    rules: Annotated[tuple[RowRule, ...], Field(min_length=1)]
    errors_column: Text = "errors"


class ManySql(ManyTransformer, WithOptions):
    type_names = ("SQL", "SQLDfsTransformer")

    code: Texts
    files: Texts

    @model_validator(mode="after")
    def _has_a_query(self) -> Self:
        if not (self.code or self.files):
            raise Invalid("it has no query", "Give `code`, with a query for each output's id")
        return self


class ManyPython(ManyTransformer, FramePython):
    type_names = ("PYTHON", "PythonCodeDfsTransformer", "PythonCodeSparkDfsTransformer")


class ManyScala(ManyTransformer, WithOptions, ScalaCode):
    type_names = ("SCALA", "ScalaCodeSparkDfsTransformer", "ScalaClassSparkDfsTransformer")
    shape = "Many"
    traits = "CustomDfsTransformer"


class Wrapper(ManyTransformer):
    type_names = ("WRAPPER", "DfTransformerWrapperDfsTransformer")

    transformer: SerializeAsAny[Transformer]
    sub_feeds_to_apply: Names


class FileScala(ScalaCode):
    shape = "File"
    traits = "CustomFileTransformer"


class FileTransformer(PythonCode):
    options: Texts
    scala_code: Text | None = None
    scala_file: Text | None = None
    class_name: ClassName | None = None

    @property
    def scala(self) -> FileScala | None:
        given = {"code": self.scala_code, "file": self.scala_file, "className": self.class_name}
        return FileScala.model_validate(given) if any(given.values()) else None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        scala = [self.scala_code, self.scala_file, self.class_name]
        if [*self._python_sources, *scala].count(None) != 5:
            remedy = (
                "Give Python's `code`, `file` or `function: module:name`, "
                "or `scalaCode`, `scalaFile` or `className`"
            )
            raise Invalid("it needs one source of code", remedy)
        return self
