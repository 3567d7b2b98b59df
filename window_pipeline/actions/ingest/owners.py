"""Says whose each inbound file is, and tells of the files and folders that no one's can be."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from window_pipeline.actions.ingest import inbox
from window_pipeline.channels.files import FileIntegration, InboxFile
from window_pipeline.config import globs
from window_pipeline.config.originators import Originator
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import attention
from window_pipeline.ledger.attention import ITEMS, AttentionKind, Item
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.attention.whose import subject_of
from window_pipeline.runtime.step import Step


class Owners:
    def __init__(self, step: Step, source: FileIntegration, spec_id: str) -> None:
        self._step, self._source, self._spec_id = step, source, spec_id
        self._by_id = step.plan.profile.originators_by_id
        self._strangers: list[str] = []
        self.of = cache(self._find)

    def known(self, files: Sequence[InboxFile]) -> list[InboxFile]:
        """The others stay where they are."""
        if not self._by_id:
            return list(files)
        self._strangers = [file.name for file in files if self.of(file.name) is None]
        return [file for file in files if self.of(file.name)]

    def id_of(self, name: str) -> str | None:
        row = self.of(name)
        return row.id if row else None

    def by_spec(self, files: Iterable[InboxFile]) -> dict[str, list[InboxFile]]:
        grouped: dict[str, list[InboxFile]] = {}
        for file in files:
            row = self.of(file.name)
            grouped.setdefault((row and row.spec_id) or self._spec_id, []).append(file)
        return grouped

    def tell(self, unreadable: Mapping[str, PipelineError]) -> None:
        """After a poll. An item ends with the first poll that no longer finds its cause."""
        if not self._by_id:
            return
        step, key, place = self._step, self._step.window.profile_key, f"in {self._source.id}"
        items = [
            Item(
                AttentionKind.UNKNOWN_ORIGINATOR,
                key,
                None,
                f"{name} {place}",
                f"{name} waits {place}, since its name is that of no one originator. Rename it, "
                "or add its sender to the table. A new row counts from the next window, or after: "
                f"window-pipeline reprocess {step.window.id} --latest-config",
            )
            for name in map(inbox.printable, self._strangers)
        ] + [
            Item(
                AttentionKind.UNREADABLE_INBOX,
                key,
                None,
                subject_of(whose, place),
                f"No file of {whose} is taken. {error}",
            )
            for whose, error in unreadable.items()
        ]
        kinds = (AttentionKind.UNKNOWN_ORIGINATOR, AttentionKind.UNREADABLE_INBOX)
        with step.write() as db:
            known = [
                one.item for kind in kinds for one in ITEMS.all(db, kind=kind, profile_key=key)
            ]
            ids = {item.id for item in items}
            attention.end(db, [i for i in known if i.subject.endswith(place) and i.id not in ids])
            raise_items(db, step.pipeline, items, step.clock.now())

    def _find(self, name: str) -> Originator | None:
        """Never one of two that fit."""
        profile_id, lowered = self._step.plan.profile.id, name.lower()
        fitting = [
            row
            for whose, row in self._by_id.items()
            if whose.lower() in lowered
            and globs.matches(
                name, self._source.pattern_of_any_window(profile_id, self._spec_id, whose)
            )
        ]
        return fitting[0] if len(fitting) == 1 else None
