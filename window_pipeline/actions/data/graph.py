"""The rules that data objects and their writers must keep across a whole project."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from window_pipeline.actions.data.hazards import hazards
from window_pipeline.actions.data.increments import Increments
from window_pipeline.actions.data.settings import WINDOW_RECORDS, view_of
from window_pipeline.config.action import Action
from window_pipeline.config.base import Finding
from window_pipeline.config.data.connections import Connection
from window_pipeline.config.data.data_objects import DataObject
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project

Placed = tuple[str, Finding]
"""A profile's id, and a fault in it."""


def writers(project: Project) -> dict[str, tuple[Profile, Action]]:
    """For each data object that is written, the step that completes it."""
    return {
        name: (profile, action)
        for profile in project.profiles.values()
        for chain in profile.chains()
        for action in chain
        for name in action.config.writes()
    }


def stored_inputs(profile: Profile, action: Action) -> list[str]:
    """Its inputs, less the window's own records."""
    return [n for n in action.config.reads() if profile.is_feed or n not in WINDOW_RECORDS]


def profiles_before(project: Project) -> dict[str, set[str]]:
    """For each profile, the others whose outputs it reads."""
    by = writers(project)
    return {
        profile.id: {
            by[name][0].id
            for action in profile.live_actions
            for name in stored_inputs(profile, action)
            if name in by and by[name][0] is not profile
        }
        for profile in project.profiles.values()
    }


def check_graph(project: Project) -> Iterator[Placed]:
    yield from _declarations(project)
    yield from _chains(project)
    increments = Increments(project)
    for profile in project.profiles.values():
        yield from ((profile.id, finding) for finding in hazards(project, increments, profile))
    made_from: dict[str, set[str]] = {}
    for profile in project.profiles.values():
        for action in profile.live_actions:
            for name in action.config.writes():
                made_from.setdefault(name, set()).update(stored_inputs(profile, action))
    if cycle := _cycle(made_from):
        profile, action = writers(project)[cycle[0]]
        remedy = "Break it, or read an action's own output through `recursiveInputIds`"
        cause = f"the data objects form a cycle: {' -> '.join(cycle)}"
        yield profile.id, Finding(("actions", profile.actions.index(action)), cause, remedy)
    elif cycle := _cycle(profiles_before(project)):
        cause = f"these profiles read each other's outputs in a cycle: {' -> '.join(cycle)}"
        yield (
            cycle[0],
            Finding(("actions",), cause, "Move the later actions to a feed of their own"),
        )


def _cycle(before: Mapping[str, set[str]]) -> list[str] | None:
    try:
        TopologicalSorter({name: sorted(others) for name, others in before.items()}).prepare()
    except CycleError as error:
        return list(error.args[1])
    return None


def _declarations(project: Project) -> Iterator[Placed]:
    seen: dict[tuple[str, str], tuple[str, str]] = {}
    for profile in project.profiles.values():
        sections: dict[str, Sequence[DataObject | Connection]] = {
            "dataObjects": profile.data_objects,
            "connections": profile.connections,
        }
        for section, entries in sections.items():
            for index, entry in enumerate(entries):
                name = (section, view_of(entry.id))
                if name in seen:
                    cause = f"{entry.id!r} clashes with {seen[name][1]!r} of {seen[name][0]!r}"
                    remedy = "Declare it once: any profile may use it. Or give it another id"
                    yield profile.id, Finding((section, index), cause, remedy)
                seen[name] = (profile.id, entry.id)
        for index, entry in enumerate(profile.data_objects):
            from window_pipeline.tables.opening import check_data_object

            faults = list(check_data_object(project, entry.id))
            if entry.id in WINDOW_RECORDS and not profile.is_feed:
                faults.append(f"{entry.id!r} names the window's own records. Give it another id")
            for fault in faults:
                cause, _, remedy = fault.rpartition(". ")
                yield profile.id, Finding(("dataObjects", index), cause or remedy, remedy)


def _chains(project: Project) -> Iterator[Placed]:
    by = writers(project)
    for profile in project.profiles.values():
        for action in profile.live_actions:
            path = ("actions", profile.actions.index(action))
            for name in action.config.writes():
                owner, last = by[name]
                if (owner.id, last.condition) != (profile.id, action.condition):
                    cause = f"{name!r} is also written by {last.id!r} of {owner.id!r}"
                    yield profile.id, Finding(path, cause, "Let one chain write a data object")
                elif action is not last and _share_an_increment(action, last):
                    cause = f"{action.id!r} and {last.id!r} would each get a part of the same input"
                    yield profile.id, Finding(path, cause, "Join them into one action")
            for name in stored_inputs(profile, action) if not profile.is_feed else ():
                owner, last = by.get(name, (profile, action))
                is_same_chain = owner is profile and last.condition is action.condition
                if is_same_chain and last.execution_order > action.execution_order:
                    cause = f"{action.id!r} reads {name!r} before {last.id!r} has written it"
                    yield profile.id, Finding((*path, "executionOrder"), cause, "Put it later")


def _share_an_increment(first: Action, second: Action) -> bool:
    have_modes = all(getattr(action.config, "mode", None) for action in (first, second))
    return have_modes and not set(first.config.reads()).isdisjoint(second.config.reads())
