"""The project as its files are now, for a process that loaded it long ago."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from window_pipeline.config.originator_table import WATCHED
from window_pipeline.config.project import Kind, Project
from window_pipeline.config.settings import SETTINGS_FILE
from window_pipeline.project.load_partial import load_partial
from window_pipeline.runtime.partial_project import PartialProject

Version = frozenset[tuple[str, int, int]]

_loaded: dict[Path, tuple[Version, PartialProject]] = {}


def load_anew(root: Path) -> PartialProject:
    """What is sound of the project, even if no profile is."""
    root = root.resolve()
    version = version_of(root)
    _loaded[root] = version, load_partial(root, may_be_empty=True)
    return _loaded[root][1]


def on_disk(project: Project) -> PartialProject:
    """It is read again only after a file has changed."""
    version, latest = _loaded.get(project.root, (None, None))
    if latest is None or version != version_of(project.root):
        latest = load_anew(project.root)
    served = PartialProject.of(project).served
    if served is None:
        return latest
    return PartialProject.of(latest, served=served.intersection(latest.profiles))


def version_of(root: Path) -> Version:
    """Each file's time and size. It is asked often, so it keeps clear of pathlib."""
    paths = [f"{root}/{SETTINGS_FILE}", *WATCHED.get(root.resolve(), ())]
    for name in (*Kind, "template"):
        for folder, _, files in os.walk(f"{root}/{name}s"):
            paths += [f"{folder}/{file}" for file in files]
    marks = set()
    for path in paths:
        with suppress(OSError):
            found = os.stat(path)  # noqa: PTH116
            marks.add((path, found.st_mtime_ns, found.st_size))
    return frozenset(marks)
