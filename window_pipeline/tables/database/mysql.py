"""MySQL and MariaDB. There, a change to a table's columns commits the transaction that it is in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import pyarrow as pa

from window_pipeline.channels.streams.database_mysql import require_transactions
from window_pipeline.errors import PipelineError
from window_pipeline.tables.database.dialects import Dialect
from window_pipeline.tables.types import INSTANT

_INSTANT_MARK = "UTC"
"""The comment of a DATETIME column that holds instants. TIMESTAMP would end in 2038."""
_WITHIN_A_TRANSACTION = ("SELECT", "INSERT", "UPDATE", "DELETE", "REPLACE", "WITH", "DO")
_INDEXED_CHARACTERS = 100
_BYTES = 63
"""The number of the character set `binary`."""


class MySql(Dialect):
    decimal, binary, null_safe_equals = "decimal", "longblob", "<=>"
    has_transactional_ddl = False

    _NAMES: ClassVar = {
        pa.float32(): "double",
        pa.timestamp("us"): "datetime(6)",
        INSTANT: f"datetime(6) COMMENT '{_INSTANT_MARK}'",
    }

    def name(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text(self, expression: str) -> str:
        """The usual collations would take 'a', 'A' and 'á' for one key."""
        return f"CONVERT({expression} USING utf8mb4) COLLATE {self._exact_collation}"

    def exactly(self, expression: str, kind: pa.DataType) -> str:
        return self.text(expression) if kind == pa.string() else expression

    def type_name(self, field: pa.Field) -> str:
        if field.type == pa.string():
            return f"longtext CHARACTER SET utf8mb4 COLLATE {self._exact_collation}"
        return self._NAMES.get(field.type) or super().type_name(field)

    def columns(self, relation: str) -> pa.Schema:
        return pa.schema((field.name, self._type_of(field)) for field in self._fields(relation))

    def create(self, db: str | None, name: str, schema: pa.Schema, key: Sequence[str]) -> None:
        parts = list(map(self.definition, schema))
        if key:
            is_long = (pa.string(), pa.binary())
            parts.append(self._index({self.name(k): schema.field(k).type in is_long for k in key}))
        table = self.qualified(db, name)
        self.run(f"CREATE TABLE {table} ({', '.join(parts)}) ENGINE = InnoDB")

    def widen(self, db: str | None, name: str, kinds: Mapping[str, pa.DataType]) -> None:
        """MODIFY takes a whole definition, so all but the type is repeated."""
        table = self.qualified(db, name)
        lines = self.run(f"SHOW CREATE TABLE {table}").mappings().one()["Create Table"].splitlines()
        changes = []
        for column, kind in kinds.items():
            start = f"  {self.name(column)} "
            line = next(line for line in lines if line.startswith(start))
            rest = line.removeprefix(start).removesuffix(",").partition(" ")[2]
            changes.append(f"MODIFY {self.definition(pa.field(column, kind))} {rest}")
        self.run(f"ALTER TABLE {table} {', '.join(changes)}")

    def make_edits(self, table: str, columns: Mapping[str, str]) -> None:
        """CREATE INDEX and ANALYZE would commit. The outer join lets each column be null."""
        alias, first = next(iter(columns.items()))
        (field,) = (one for one in self._fields(table) if one.name == first)
        is_long = field.length > 4 * _INDEXED_CHARACTERS
        listed = ", ".join(f"t.{self.name(c)} AS {self.name(a)}" for a, c in columns.items())
        self.run(
            f"CREATE TEMPORARY TABLE _wp_edits ({self._index({alias: is_long})}) "
            f"SELECT {listed} FROM (SELECT 1) AS one LEFT JOIN {table} AS t ON false LIMIT 0"
        )

    def apply_edits(self, table: str, same: str, updated: Sequence[str] | None) -> int:
        both = f"{table} AS t JOIN _wp_edits AS e ON {same}"
        if updated is None:
            return self.run(f"DELETE t FROM {both}").rowcount
        settings = ", ".join(f"t.{name} = e.{name}" for name in map(self.name, updated))
        return self.run(f"UPDATE {both} SET {settings}").rowcount

    def insert(self, table: str, rows: pa.Table) -> None:
        head = f"INSERT INTO {table} ({', '.join(map(self.name, rows.schema.names))})"
        statement = f"{head.replace('%', '%%')} VALUES ({', '.join(['%s'] * rows.num_columns)})"
        for some in self._rows(rows):
            self.db.exec_driver_sql(statement, some)

    def literal(self, value: Any) -> str:
        driver: Any = self.db.connection.dbapi_connection
        return str(driver.cursor().mogrify("%s", (value,)))

    def highest(self, expression: str, rows: str) -> Any:
        """A whole number stays one: compared with text, it would be taken as a float."""
        found = super().highest(expression, rows)
        return found if isinstance(found, int | None) else str(found)

    def values(self, column: pa.Array) -> list[Any]:
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp("us"))
        return list(column.to_pylist())

    def array(self, values: Sequence[Any], kind: pa.DataType) -> pa.Array:
        if kind == pa.bool_():
            # TINYINT(1) holds other numbers too, and those do not fit.
            values = [{0: False, 1: True}.get(value, value) for value in values]
        return pa.array(values, kind)

    def statements(self, script: str) -> Iterator[str]:
        return (statement for _, statement in _split(script))

    def require_atomic(self, db: str | None, name: str, scripts: Sequence[str]) -> None:
        require_transactions(self.db, db, name)
        for word, _ in _split("\n;".join(scripts)):
            if word not in _WITHIN_A_TRANSACTION:
                raise PipelineError(
                    f"On MySQL and MariaDB, {word} may commit half of a load. In `preWriteSql` "
                    f"and `postWriteSql`, use only {', '.join(_WITHIN_A_TRANSACTION)}."
                )

    @property
    def _exact_collation(self) -> str:
        is_mariadb = getattr(self.db.dialect, "is_mariadb", False)
        return "utf8mb4_nopad_bin" if is_mariadb else "utf8mb4_0900_bin"

    def _index(self, is_long: Mapping[str, bool]) -> str:
        parts = (f"{name}({_INDEXED_CHARACTERS})" if cut else name for name, cut in is_long.items())
        return f"KEY ({', '.join(parts)})"

    def _fields(self, relation: str) -> list[Any]:
        result: Any = self.run(f"SELECT * FROM {relation} LIMIT 0")
        # The cursor's own description leaves out the sign and the character set.
        fields = list(result.cursor._result.fields)
        result.close()
        return fields

    def _type_of(self, field: Any) -> pa.DataType:
        from pymysql.constants import FIELD_TYPE, FLAG

        is_signed = not field.flags & FLAG.UNSIGNED
        match field.type_code:
            case FIELD_TYPE.TINY:
                return pa.bool_() if field.length == 1 else pa.int16()
            case FIELD_TYPE.SHORT | FIELD_TYPE.YEAR:
                return pa.int16() if is_signed else pa.int32()
            case FIELD_TYPE.LONG | FIELD_TYPE.INT24:
                return pa.int32() if is_signed else pa.int64()
            case FIELD_TYPE.LONGLONG:
                return pa.int64() if is_signed else pa.decimal128(20, 0)
            case FIELD_TYPE.NEWDECIMAL:
                precision = field.length - is_signed - bool(field.scale)
                return pa.decimal128(min(precision, 38), field.scale)
            case FIELD_TYPE.FLOAT | FIELD_TYPE.DOUBLE:
                return pa.float64()
            case FIELD_TYPE.DATE:
                return pa.date32()
            case FIELD_TYPE.TIMESTAMP:
                return INSTANT
            case FIELD_TYPE.DATETIME:
                return INSTANT if self._comment(field) == _INSTANT_MARK else pa.timestamp("us")
            case FIELD_TYPE.TIME | FIELD_TYPE.JSON | FIELD_TYPE.NULL:
                return pa.string()
        return pa.binary() if field.charsetnr == _BYTES else pa.string()

    def _comment(self, field: Any) -> Any:
        return self.db.exec_driver_sql(
            "SELECT column_comment FROM information_schema.columns "
            "WHERE table_schema = %s AND table_name = %s AND column_name = %s",
            (field.db.decode(), field.org_table, field.org_name),
        ).scalar()


def _split(script: str) -> Iterator[tuple[str, str]]:
    """Each statement's first word, and its text."""
    from sqlglot import TokenType, tokenize
    from sqlglot.errors import TokenError

    try:
        tokens = tokenize(f"{script}\n;", read="mysql")
    except TokenError:
        raise PipelineError("A table's SQL leaves a quote open. Close it.") from None
    word, start = "", 0
    for token in tokens:
        if token.token_type is not TokenType.SEMICOLON:
            word = word or token.text.upper()
            continue
        if word:
            yield word, script[start : token.start]
        word, start = "", token.end + 1
