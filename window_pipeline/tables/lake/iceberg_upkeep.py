"""Which of an Iceberg table's files `maintain` joins or removes. PyIceberg does neither itself."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import pairwise

from pyiceberg.table import FileScanTask, Table
from pyiceberg.table.snapshots import Snapshot, ancestors_of

from window_pipeline.tables.lake.versions import SMALL_FILE_BYTES, versions_in


def joinable(tasks: Iterable[FileScanTask]) -> list[FileScanTask]:
    """The small files that share a partition with another."""
    small: dict[str, list[FileScanTask]] = {}
    for task in tasks:
        if task.file.file_size_in_bytes < SMALL_FILE_BYTES:
            small.setdefault(f"{task.file.spec_id} {task.file.partition!r}", []).append(task)
    return [task for group in small.values() if len(group) > 1 for task in group]


def expired(table: Table, before: datetime, needed: str, load_key: str) -> list[int]:
    """The oldest snapshots, up to the first that must stay: a gap would hide earlier loads."""
    kept = versions_in(needed, str(table.metadata.table_uuid))
    kept |= {ref.snapshot_id for ref in table.metadata.refs.values()}
    history = list(ancestors_of(table.current_snapshot(), table.metadata))[::-1]
    found = []
    for snapshot, successor in pairwise(history):
        load = snapshot.summary.additional_properties.get(load_key) if snapshot.summary else None
        is_recent = successor.timestamp_ms > before.timestamp() * 1000
        if is_recent or snapshot.snapshot_id in kept or (load and f'"{load}"' in needed):
            break
        found.append(snapshot.snapshot_id)
    return found


def files_only_of(table: Table, snapshot_ids: Collection[int]) -> list[str]:
    if not snapshot_ids:
        return []
    going, staying = (
        _files(
            table, [one for one in table.snapshots() if (one.snapshot_id in snapshot_ids) == goes]
        )
        for goes in (True, False)
    )
    return sorted(going - staying)


def _files(table: Table, snapshots: Collection[Snapshot]) -> set[str]:
    manifests = {m.manifest_path: m for one in snapshots for m in one.manifests(table.io)}
    entries = (entry for one in manifests.values() for entry in one.fetch_manifest_entry(table.io))
    return {
        *(one.manifest_list for one in snapshots),
        *manifests,
        *(entry.data_file.file_path for entry in entries),
    }
