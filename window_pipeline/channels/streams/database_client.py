"""A table as a source whose rows are marked, and as a destination that keeps a delivery marker."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from window_pipeline.channels.streams import Batch, Json, RecordSink, RecordSource, Shipment
from window_pipeline.channels.streams.database_connection import Connector
from window_pipeline.channels.streams.database_mysql import BACKENDS, require_transactions
from window_pipeline.channels.streams.database_settings import (
    DatabaseSettings,
    UpsertStrategy,
    parameters_of,
)
from window_pipeline.errors import PipelineError

_INTO = re.compile(r"(?i)\binto\s+([^\s(]+)")
MARKERS = sa.Table(
    "window_pipeline_deliveries",
    sa.MetaData(),
    sa.Column("token", sa.String(32), primary_key=True),
    sa.Column("window_id", sa.String(200), nullable=False),
    sa.Column("records", sa.BigInteger, nullable=False),
    mysql_engine="InnoDB",
)


class DatabaseChannel(RecordSource, RecordSink):
    def __init__(self, settings: DatabaseSettings, root: Path) -> None:
        self._settings = settings
        self._transaction = Connector(settings, root).transaction

    def probe(self) -> str:
        with self._transaction() as db:
            found = [f"connected to {db.dialect.name}"]
            if self._settings.poll_query:
                found.append(f"{len(self._keys(self._poll(db))):,} rows are in the next batch")
            if marking := self._settings.mark_processed_query:
                db.execute(sa.text(f"EXPLAIN {marking}"), dict.fromkeys(parameters_of(marking)))
            if self._settings.insert_target:
                found.append(f"{self._table(db).name} exists")
                self._statement(db)
        return "; ".join(found)

    def count(self, query: str, values: Mapping[str, object]) -> int:
        """Run a query for one whole number. Whatever else it does is rolled back."""
        statement = sa.text(query).bindparams(
            **{name: values[name] for name in parameters_of(query)}
        )
        with self._transaction() as db:
            result = db.execute(statement)
            rows = result.fetchmany(2) if result.returns_rows else []
            result.close()
        value = rows[0][0] if len(rows) == 1 and len(rows[0]) == 1 else None
        if not isinstance(value, int | Decimal | float) or value < 0 or value != int(value):
            raise PipelineError(
                f"The query on {self._settings.id!r} must give one row with one whole number. "
                "Select a COUNT(*), or check that the row for this window exists."
            )
        return int(value)

    def batches(self, position: Json) -> Iterator[Batch]:
        while True:
            with self._transaction() as db:
                rows = self._poll(db)
            if not rows:
                return
            keys = self._keys(rows)
            if len({json.dumps(key) for key in keys}) < len(keys):
                raise self._bad_marking("does not tell the polled rows apart")
            records = [{name: _as_text(value) for name, value in row.items()} for row in rows]
            yield Batch(records, None, keys)

    def acknowledge(self, receipt: Json, rejected: Mapping[int, str]) -> None:
        with self._transaction() as db:
            receipt = self._with_binary_keys(db, receipt)
            keys = [{name: _unpacked(value) for name, value in key.items()} for key in receipt]
            marked = db.execute(sa.text(self._settings.mark_processed_query or ""), keys).rowcount
            if marked > len(receipt):
                raise self._bad_marking("would mark rows that were not read")
            done = {json.dumps(key) for key in receipt}
            if any(json.dumps(key) in done for key in self._keys(self._poll(db))):
                raise self._bad_marking("leaves its rows in the result of `pollQuery`")
            db.commit()

    def ticket(self) -> str:
        return uuid4().hex

    def ship(self, shipment: Shipment) -> None:
        self._make_marker_table()
        with self._transaction() as db:
            if db.execute(MARKERS.select().filter_by(token=shipment.ticket)).first():
                return
            # Should another try be under way, the primary key lets only one of us commit.
            marker = {"token": shipment.ticket, "window_id": shipment.window_id}
            db.execute(MARKERS.insert().values(**marker, records=len(shipment.records)))
            statement, size = self._statement(db), self._settings.batch_write_size
            names = parameters_of(statement)
            for start in range(0, len(shipment.records), size):
                rows = [
                    _bound(
                        names,
                        {"eventId": record.event_id, "windowId": shipment.window_id}
                        | record.values(),
                    )
                    for record in shipment.records[start : start + size]
                ]
                db.execute(sa.text(statement), rows)
            db.commit()

    def location(self) -> str:
        target = self._settings.insert_target
        return target[0] if target else self._settings.id

    def _poll(self, db: sa.Connection) -> list[dict[str, Any]]:
        query = sa.text(self._settings.poll_query or "").execution_options(stream_results=True)
        with db.execute(query) as result:
            rows = result.mappings().fetchmany(self._settings.poll_batch_size)
        return [{str(name): _plain(value) for name, value in row.items()} for row in rows]

    def _keys(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        names = parameters_of(self._settings.mark_processed_query or "")
        return [{n: _packed(value) for n, value in _bound(names, row).items()} for row in rows]

    def _with_binary_keys(self, db: sa.Connection, receipt: Json) -> Json:
        """An earlier release kept a binary key as Python prints it, and could never mark it."""
        printed = {name for name, value in receipt[0].items() if str(value)[:2] in ("b'", 'b"')}
        for row in self._poll(db)[:1] if printed else ():
            binary = [name for name in printed if isinstance(row.get(name), bytes)]
            return [key | {n: _packed(ast.literal_eval(key[n])) for n in binary} for key in receipt]
        return receipt

    def _bad_marking(self, fault: str) -> PipelineError:
        return PipelineError(
            f"The `markProcessedQuery` of {self._settings.id!r} {fault}. "
            "Make it set, for one primary key, the column that `pollQuery` tests."
        )

    def _make_marker_table(self) -> None:
        with self._transaction() as db:
            # Asked first, so that a user who may not create tables can use one made for them.
            if not sa.inspect(db).has_table(MARKERS.name):
                if db.dialect.name == "postgresql":
                    db.execute(
                        sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(MARKERS.name)))
                    )
                db.execute(sa.schema.CreateTable(MARKERS, if_not_exists=True))
                db.commit()

    def _table(self, db: sa.Connection) -> sa.Table:
        *schema, name = (_unquoted(db, part) for part in self.location().split("."))
        if db.dialect.name == "sqlite":
            name = {known.lower(): known for known in sa.inspect(db).get_table_names()}.get(
                name.lower(), name
            )
        try:
            return sa.Table(name, sa.MetaData(), schema=".".join(schema) or None, autoload_with=db)
        except sa.exc.NoSuchTableError:
            raise PipelineError(
                f"Database {self._settings.id!r} has no table {name}. Create it."
            ) from None

    def _statement(self, db: sa.Connection) -> str:
        settings = self._settings
        insert, target = (
            (settings.insert_statement or "").strip().rstrip(";"),
            settings.insert_target,
        )
        is_mysql = db.dialect.name in BACKENDS
        if is_mysql and (named := _INTO.search(insert)):
            *schema, name = (_unquoted(db, part) for part in named[1].split("."))
            require_transactions(db, schema[0] if schema else None, name)
        if settings.upsert_strategy is UpsertStrategy.INSERT_ONLY or target is None:
            return insert
        table, listed = self._table(db), {_unquoted(db, column).lower() for column in target[1]}
        unique: list[Any] = [
            table.primary_key,
            *(c for c in table.constraints if isinstance(c, sa.UniqueConstraint)),
        ]
        candidates = [
            key.columns.keys() for key in (*unique, *(i for i in table.indexes if i.unique))
        ]
        key = next(
            (key for key in candidates if key and {name.lower() for name in key} <= listed), None
        )
        if key is None:
            raise PipelineError(
                f"An upsert needs a primary or unique key of {table.name} among its columns."
            )
        replaces = settings.upsert_strategy is UpsertStrategy.REPLACE
        quote = db.dialect.identifier_preparer.quote
        changed = [
            quote(column.name)
            for column in table.columns
            if column.name not in key and not (column.primary_key or column.computed)
            if replaces or column.name.lower() in listed
        ]
        if not is_mysql:
            changes = ", ".join(f"{name} = excluded.{name}" for name in changed)
            action = f"UPDATE SET {changes}" if changes else "NOTHING"
            return f"{insert} ON CONFLICT ({', '.join(map(quote, key))}) DO {action}"
        others = (other for other in candidates if set(other) != set(key))
        if any(name.lower() in listed for other in others for name in other):
            raise PipelineError(
                f"{table.name} has several unique keys, so MySQL could update the row of another "
                "record. Remove `upsertStrategy`, and write what you mean in `insertStatement`."
            )
        changes = ", ".join(f"{name} = VALUES({name})" for name in changed)
        return f"{insert} ON DUPLICATE KEY UPDATE {changes or f'{quote(key[0])} = {quote(key[0])}'}"


def _unquoted(db: sa.Connection, name: str) -> str:
    is_folded = db.dialect.name == "postgresql" and not name.startswith('"')
    return name.lower() if is_folded else name.strip('"`')


def _plain(value: Any) -> Any:
    """As any driver can bind it, with no digit lost. JSON can hold all of it but bytes."""
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, Decimal):
        return f"{value:f}"
    return value if isinstance(value, int | str | dict | list | None) else str(value)


def _as_text(value: Any) -> Any:
    return value.hex() if isinstance(value, bytes) else value


def _packed(value: Any) -> Json:
    """For a receipt. No other bound value is an object."""
    return {"hex": value.hex()} if isinstance(value, bytes) else value


def _unpacked(value: Json) -> Any:
    return bytes.fromhex(value["hex"]) if isinstance(value, dict) else value


def _bound(names: Sequence[str], values: Mapping[str, Any]) -> dict[str, Any]:
    for name in names:
        if name not in values:
            raise PipelineError(
                f"The parameter :{name} names no field. There are: {', '.join(values)}"
            )
    return {
        name: json.dumps(value, default=str) if isinstance(value, dict | list) else value
        for name in names
        for value in [_plain(values[name])]
    }
