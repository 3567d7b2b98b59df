"""Ids can be renamed, so the ledger knows each object by a key: the first id that it had."""

from __future__ import annotations

from collections.abc import Iterable

from sqlalchemy import Connection, select

from window_pipeline.config.project import Kind, Project
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.schema import identities


class Identities:
    def __init__(self, db: Connection, project: Project) -> None:
        self._project = project
        self._stored: dict[tuple[Kind, str], str] = {
            (Kind(row.kind), row.id): row.key for row in db.execute(select(identities))
        }
        self._keys = dict(self._stored)
        self._current: dict[tuple[Kind, str], list[str]] = {}
        for kind in Kind:
            for item in project.of_kind(kind).values():
                former = item.renamed_from or item.id
                key = self._keys.setdefault((kind, item.id), self.key(kind, former))
                self._current.setdefault((kind, key), []).append(item.id)

    def key(self, kind: Kind, object_id: str) -> str:
        return self._keys.get((kind, object_id), object_id)

    def has_history(self, name: tuple[Kind, str]) -> bool:
        return (name[0], self.key(*name)) in self._stored

    def current_id(self, kind: Kind, object_id: str) -> str | None:
        """What the project calls the object now, given any id that it had. None if retired."""
        return self._current.get((kind, self.key(kind, object_id)), [None])[0]

    def shown(self, kind: Kind, object_id: str) -> str:
        return self.current_id(kind, object_id) or object_id

    def required_id(self, kind: Kind, object_id: str) -> str:
        if current := self.current_id(kind, object_id):
            return current
        raise PipelineError(
            f"This window uses {kind} {object_id!r}, which the project no longer has. "
            "Bring it back, or reprocess the window with --latest-config."
        )

    def vanished(self) -> list[tuple[Kind, str]]:
        """The objects with history that the project neither has nor retires."""
        retired = {(kind, self.key(kind, object_id)) for kind, object_id in self._project.retired}
        known = {(kind, key) for (kind, _), key in self._stored.items()}
        return sorted(known - retired - set(self._current))

    def contested(self) -> list[tuple[Kind, str, str]]:
        """(kind, id, other id) where an id would take on, or drop, the history of another."""
        shared = [(kind, ids[1], ids[0]) for (kind, _), ids in self._current.items() if ids[1:]]
        merged = [
            (kind, item.id, item.renamed_from)
            for kind in Kind
            for item in self._project.of_kind(kind).values()
            if item.renamed_from
            and self._stored.get((kind, item.renamed_from)) not in (None, self.key(kind, item.id))
        ]
        return shared + merged

    def new_names(self) -> list[tuple[Kind, str]]:
        """Ids that a rename has brought in and the ledger has not seen yet."""
        return [
            name for name, key in self._keys.items() if key != name[1] and name not in self._stored
        ]

    def remember(self, db: Connection, names: Iterable[tuple[Kind, str]]) -> None:
        for kind, object_id in set(names) - set(self._stored):
            row = {"kind": kind.value, "id": object_id}
            if db.execute(select(identities).filter_by(**row)).first() is None:
                db.execute(identities.insert().values(**row, key=self.key(kind, object_id)))
