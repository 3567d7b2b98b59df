"""`run --select`: which actions of the feeds to run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from graphlib import TopologicalSorter
from typing import cast

from window_pipeline.actions.data.base import DataAction
from window_pipeline.actions.data.graph import profiles_before
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.errors import UsageError

Name = tuple[str, str]
"""A feed's id and an action's."""

_PREFIXES = (
    *("feeds", "names", "ids", "layers"),
    *("startFromActionIds", "endWithActionIds", "startFromDataObjectIds", "endWithDataObjectIds"),
)


def select(project: Project, terms: str, feeds: Iterable[Profile]) -> dict[str, list[str]]:
    """The chosen actions' ids by feed, with each feed after those whose outputs it reads."""
    selector, chosen = _Selector(project, feeds), set[Name]()
    # A comma within brackets belongs to the pattern, as in {1,3}.
    for term in filter(None, map(str.strip, re.split(r",(?![^{\[]*[}\]])", terms))):
        found = selector.matching(term[term[0] in "|&-" :].strip())
        chosen = {"&": chosen & found, "-": chosen - found}.get(term[0], chosen | found)
    if not chosen:
        known = sorted({action.metadata.feed or feed for (feed, _), action in selector.all.items()})
        remedy = f"The feeds are: {', '.join(known)}" if known else "There is no feed"
        raise UsageError(f"{terms!r} selects no action. {remedy}.")
    return {
        feed: ids
        for feed in TopologicalSorter(profiles_before(project)).static_order()
        if (ids := sorted(action_id for owner, action_id in chosen if owner == feed))
    }


class _Selector:
    def __init__(self, project: Project, feeds: Iterable[Profile]) -> None:
        self._objects = project.data_objects
        self.all = {
            (feed.id, action.id): cast(DataAction, action.config)
            for feed in feeds
            for action in feed.live_actions
            if action.config.works_on_data
        }

    def matching(self, term: str) -> set[Name]:
        found = re.fullmatch(r"(?:(\w+):)?(.*)", term, re.DOTALL)
        prefix, pattern = (found[1] or "feeds", found[2]) if found else ("feeds", term)
        if prefix.lower() not in map(str.lower, _PREFIXES):
            raise UsageError(f"{prefix!r} is not a selector. {choose_from(prefix, _PREFIXES)}")
        try:
            regex = re.compile(pattern, re.IGNORECASE)
        except re.error as error:
            raise UsageError(f"{pattern!r} is not a regular expression: {error}.") from None

        def fits(text: str | None) -> bool:
            return text is not None and regex.fullmatch(text) is not None

        tests: dict[str, Callable[[Name, DataAction], bool]] = {
            "feeds": lambda name, action: fits(action.metadata.feed or name[0]),
            "names": lambda _, action: fits(action.metadata.name),
            "layers": lambda _, a: all(fits(self._objects[o].metadata.layer) for o in a.writes()),
            "startfromdataobjectids": lambda _, action: any(map(fits, action.reads())),
            "endwithdataobjectids": lambda _, action: any(map(fits, action.writes())),
        }
        test = tests.get(prefix.lower(), lambda name, _: fits(name[1]))
        direct = {name for name, action in self.all.items() if test(name, action)}
        if prefix.lower().startswith("start"):
            return self._closure(direct, _feeds)
        if prefix.lower().startswith("end"):
            return self._closure(direct, lambda known, other: _feeds(other, known))
        return direct

    def _closure(
        self, chosen: set[Name], leads: Callable[[DataAction, DataAction], bool]
    ) -> set[Name]:
        while True:
            known = [self.all[name] for name in chosen]
            more = {n for n, other in self.all.items() if any(leads(k, other) for k in known)}
            if more <= chosen:
                return chosen
            chosen |= more


def _feeds(writer: DataAction, reader: DataAction) -> bool:
    return not set(writer.writes()).isdisjoint(reader.reads())
