"""Finds the sound data objects and connections of broken profiles, which others may still use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from window_pipeline.config.data.connections import Connection
from window_pipeline.config.data.data_objects import DataObject
from window_pipeline.config.document import Items, Keys
from window_pipeline.config.problems import Problem
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Declarations, Draft
from window_pipeline.config.validation import DECLARING, Located


def sound_declarations(
    rest: Draft, left_out: Sequence[Located[Any]], errors: Sequence[Problem]
) -> Declarations:
    """`rest` holds what is not left out."""
    objects: list[DataObject] = []
    connections: list[Connection] = []
    unsound: set[tuple[str, str]] = set()
    for located in left_out:
        if isinstance(located.model, Profile):
            objects += located.model.data_objects
            connections += located.model.connections
            unsound |= {*located.faulty_entries, *_above_errors(located, errors)}
    spared = Declarations(
        tuple(one for one in objects if ("dataObjects", one.id) not in unsound),
        tuple(one for one in connections if ("connections", one.id) not in unsound),
    )
    if not spared.data_objects:
        return spared
    from window_pipeline.tables.opening import check_data_object

    # One may have lost its connection.
    project = replace(rest, spared=spared).project()
    usable = (one for one in spared.data_objects if not any(check_data_object(project, one.id)))
    return replace(spared, data_objects=tuple(usable))


def _above_errors(located: Located[Any], errors: Sequence[Problem]) -> Iterator[tuple[str, str]]:
    """The entries that end in a faulty line. Indented wrongly, it may be a key that they lack."""
    data = located.data
    entries = [
        (line, (section, str(entry.get("id"))))
        for section in DECLARING
        if isinstance(data.get(section), Items)
        for line, entry in zip(data[section].lines, data[section], strict=True)
        if isinstance(entry, Keys)
    ]
    starts = [*(data.lines[key] for key in data), *(line for line, _ in entries)]
    for error in errors:
        if error.file == located.file:
            start = max((line for line in starts if line <= error.line), default=None)
            yield from (name for line, name in entries if line == start)
