"""What the tables share."""

from __future__ import annotations

from enum import Enum as PythonEnum
from typing import Any

from sqlalchemy import (
    Column,
    Enum,
    ForeignKey,
    Index,
    MetaData,
    Text,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ck": "%(table_name)s_%(constraint_name)s_ck",
    }
)


def required(name: str, *kind: Any) -> Column[Any]:
    return Column(name, *kind, nullable=False)


def choice(name: str, values: type[PythonEnum]) -> Column[Any]:
    kind = Enum(values, name=name, native_enum=False, create_constraint=True, length=32)
    return required(name, kind)


def window_id() -> Column[str]:
    return required("window_id", Text, ForeignKey("windows.id"))


def only_where(name: str, condition: str, *columns: str, unique: bool = False) -> Index:
    where = text(condition)
    return Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)
