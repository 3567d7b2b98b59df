"""Rows as dataclasses whose fields are the table's columns."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, select

from window_pipeline.config.base import Choice
from window_pipeline.errors import WrongStateError

RowT = TypeVar("RowT")


class Rows(Generic[RowT]):
    """Reads and writes one table whose primary key is `id`."""

    def __init__(self, table: Table, row: Callable[..., RowT], *order: ColumnElement[Any]) -> None:
        self._table = table
        self._row = row
        self._order = order or (table.c.id,)
        self._queries: dict[tuple[object, ...], Select[Any]] = {}
        self._ahead: dict[Connection, tuple[str, dict[Any, list[RowT]]]] = {}
        self._insert = table.insert().returning(table)
        self._update = table.update().where(table.c.id == bindparam("row_id")).returning(table)

    def all(self, db: Connection, *where: ColumnElement[bool], **equal: Any) -> list[RowT]:
        if not where and (known := self._read_ahead(db, equal)) is not None:
            return known
        query = self._query(equal, only_last=False)
        rows = db.execute(query.where(*where) if where else query, equal)
        return [self._row(**row) for row in rows.mappings()]

    def prepared(self, *where: ColumnElement[bool]) -> Callable[..., list[RowT]]:
        """Like `all`, for a query that runs often. It takes its `bindparam` values by name."""
        query = self._query({}, only_last=False).where(*where)
        return lambda db, **values: [self._row(**r) for r in db.execute(query, values).mappings()]

    def last(self, db: Connection, *where: ColumnElement[bool], **equal: Any) -> RowT | None:
        if not where and (known := self._read_ahead(db, equal)) is not None:
            return known[-1] if known else None
        query = self._query(equal, only_last=True)
        row = db.execute(query.where(*where) if where else query, equal).mappings().first()
        return self._row(**row) if row else None

    def get(self, db: Connection, row_id: str | int) -> RowT:
        equal = {"id": row_id}
        return self._row(**db.execute(self._query(equal, only_last=False), equal).mappings().one())

    def add(self, db: Connection, **values: Any) -> RowT:
        return self._row(**db.execute(self._insert, values).mappings().one())

    def set(self, db: Connection, row_id: str | int, **values: Any) -> RowT:
        return self._row(**db.execute(self._update, {"row_id": row_id, **values}).mappings().one())

    @contextmanager
    def reading_ahead(self, db: Connection, column: str, values: Collection[Any]) -> Iterator[None]:
        """In a read, one query then answers each `all` or `last` that names one of these values."""
        by_value: dict[Any, list[RowT]] = {value: [] for value in values}
        for row in self.all(db, self._table.c[column].in_(values)):
            by_value[getattr(row, column)].append(row)
        self._ahead[db] = column, by_value
        try:
            yield
        finally:
            del self._ahead[db]

    def _read_ahead(self, db: Connection, equal: Mapping[str, Any]) -> list[RowT] | None:
        column, by_value = self._ahead.get(db, ("", {}))
        if (rows := by_value.get(equal.get(column))) is None:
            return None
        return [row for row in rows if all(getattr(row, key) == equal[key] for key in equal)]

    def _query(self, equal: Mapping[str, Any], *, only_last: bool) -> Select[Any]:
        """Built once for each shape, since building takes longer than running."""
        shape = (only_last, *((name, value is None) for name, value in equal.items()))
        if shape not in self._queries:
            query = select(self._table).filter_by(
                **{
                    name: None if value is None else bindparam(name)
                    for name, value in equal.items()
                }
            )
            order = [column.desc() for column in self._order] if only_last else self._order
            self._queries[shape] = query.order_by(*order).limit(1 if only_last else None)
        return self._queries[shape]


class StatefulRows(Rows[RowT]):
    """Rows with a `state` that only the named transitions in their own module may change."""

    def add(self, db: Connection, **values: Any) -> RowT:
        raise TypeError(f"a row of {self._table.name} starts through its module's `add`")

    def set(self, db: Connection, row_id: str | int, **values: Any) -> RowT:
        if "state" in values:
            raise TypeError(f"the state of {self._table.name} changes by a named transition")
        return super().set(db, row_id, **values)

    def start(self, db: Connection, state: Choice, **values: Any) -> RowT:
        return super().add(db, state=state, **values)

    def move(
        self, db: Connection, row_id: str, leaves: Collection[Choice], state: Choice, **values: Any
    ) -> RowT:
        table = self._table
        update = self._update.where(table.c.state.in_(leaves))
        row = db.execute(update, {"row_id": row_id, "state": state, **values}).mappings().first()
        if row is None:
            found = db.scalar(select(table.c.state).filter_by(id=row_id))
            raise WrongStateError(f"{row_id} is {found}, so it cannot become {state}.")
        return self._row(**row)
