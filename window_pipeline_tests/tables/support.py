"""Data objects in a project folder, written and read through any engine's `Frames`."""

import json
import pickle
from datetime import UTC, datetime, timedelta
from itertools import count

import pyarrow as pa

from window_pipeline.channels.registry import INTEGRATION_TYPES
from window_pipeline.config.data.history_rules import HistorizeRules, UpsertRules
from window_pipeline.config.data.save_modes import SaveMode, SaveModeOptions
from window_pipeline.config.project import read_project
from window_pipeline.engines.frames import Source
from window_pipeline.tables.base import Load, Selection
from window_pipeline.tables.opening import open_dataset
from window_pipeline.tables.write.history import historize
from window_pipeline.tables.write.save import mode_of, save
from window_pipeline.tables.write.upsert import upsert

FOREVER = datetime(9999, 12, 31, tzinfo=UTC)
TICK = timedelta(milliseconds=1)
_numbers = count()


def day(number):
    return datetime(2031, 3, 1, 6, tzinfo=UTC) + timedelta(days=number)


def unordered(rows):
    return sorted(rows, key=lambda row: str(sorted(row.items())))


def draft_of(root, objects, connections=(), integrations=()):
    for folder, content in {
        "profiles": {"id": "lake", "dataObjects": list(objects), "connections": list(connections)},
        "integrations": list(integrations),
    }.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / "all.json").unlink(missing_ok=True)
        if content:
            (root / folder / "all.json").write_text(json.dumps(content, indent=1))
    return read_project(root, {}, INTEGRATION_TYPES)


def project_of(*arguments):
    draft = draft_of(*arguments)
    assert not draft.problems, [str(problem) for problem in draft.problems]
    return draft.project()


class Subject:
    """One data object. Each use goes through a pickle, as on a cluster."""

    def __init__(self, frames, root, keys, connections=(), integrations=()):
        self.frames, self.root = frames, root
        self._keys, self._others = {"id": "teas", **keys}, (connections, integrations)
        self.dataset = open_dataset(project_of(root, [self._keys], *self._others), "teas")

    def having(self, **keys):
        return Subject(self.frames, self.root, self._keys | keys, *self._others)

    @property
    def copy(self):
        return pickle.loads(pickle.dumps(self.dataset))

    def frame(self, rows):
        table = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows)
        return self.frames.scan(Source(table.schema, [table.to_batches]))

    def load(self, mode=SaveMode.MERGE, load=None, partitions=()):
        return Load(load or f"load-{next(_numbers)}", SaveMode(mode), partitions)

    def save(self, rows, mode=None, load=None, partitions=(), **options):
        options = SaveModeOptions.model_validate(options) if options else None
        load = self.load(mode or mode_of(self.dataset.settings, options), load, partitions)
        return save(self.frames, self.copy, self.frame(rows), load, options)

    def upsert(self, rows, at, load=None, **rules):
        rules = UpsertRules.model_validate(rules)
        return upsert(self.frames, self.copy, self.frame(rows), self.load(load=load), rules, at)

    def historize(self, rows, at, load=None, **rules):
        rules = HistorizeRules.model_validate(rules)
        return historize(self.frames, self.copy, self.frame(rows), self.load(load=load), rules, at)

    def table(self, **selection):
        source = pickle.loads(pickle.dumps(self.copy.source(Selection(**selection))))
        return None if source is None else self.frames.collect(self.frames.scan(source))

    def rows(self, **selection):
        table = self.table(**selection)
        return [] if table is None else unordered(table.to_pylist())

    def values(self, *names, **selection):
        found = [tuple(row[name] for name in names) for row in self.rows(**selection)]
        return sorted(found, key=lambda row: [(value is None, value) for value in row])


def table_of(kind, frames, root, database=None, key=("id",), **keys):
    """`database` is the DATABASE connection, for the kinds that need one."""
    name = f"teas_{next(_numbers)}"
    keys = {"table": {"name": name, "primaryKey": list(key)}, **keys}
    if kind in ("DELTA", "ICEBERG"):
        return Subject(frames, root, {"type": kind, "path": f"lake/{name}", **keys})
    if "partitions" in keys:
        keys["virtualPartitions"] = keys.pop("partitions")
    return Subject(frames, root, {"type": "DATABASE", "connectionId": "db", **keys}, [database])
