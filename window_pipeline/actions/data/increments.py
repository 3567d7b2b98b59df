"""How increments travel through a project: which actions take only a part of their input.

An action with no mode *follows* an input that is written in increments. It then keeps a watermark
of its own, so it does not matter in which feed or run that input was written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cache, cached_property

from window_pipeline.actions.data.settings import WINDOW_RECORDS, DataActionSettings
from window_pipeline.actions.data.user_code import is_row_by_row
from window_pipeline.config.data import execution_modes as modes
from window_pipeline.config.data.data_objects import DataObject, SaveMode
from window_pipeline.config.data.streaming import OutputMode, SparkStreaming
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project

RUN_ID = "run_id"
_OF_NEW_FILES = modes.StateIncremental | modes.FileIncrementalMove


class Part(StrEnum):
    ROWS = "rows"
    PARTITIONS = "partitions"


class Write(Enum):
    """What a load does to the rows that its output has."""

    ADDS = auto()
    MERGES = auto()
    REPLACES_PARTITIONS = auto()
    REPLACES_ALL = auto()


@dataclass(frozen=True, eq=False)
class Node:
    """One data action, in its place."""

    profile: Profile
    id: str
    config: DataActionSettings
    earlier: tuple[Node, ...]
    """The data actions before it in its chain."""

    @property
    def filtered(self) -> list[str]:
        return [name for name in self.config.reads() if name not in self.config.unfiltered]


@dataclass(frozen=True)
class Followed:
    name: str
    part: Part


def write_of(action: DataActionSettings, output: DataObject) -> Write:
    options = getattr(action, "save_options", None)
    mode = (options and options.mode) or output.save_mode
    if getattr(action, "merges", False) or mode is SaveMode.MERGE:
        return Write.MERGES
    if action.needs != "rows" or mode is SaveMode.APPEND or RUN_ID in output.partitions:
        return Write.ADDS
    return Write.REPLACES_PARTITIONS if output.partitions else Write.REPLACES_ALL


def appends(action: DataActionSettings, output: DataObject) -> bool:
    """Whether taking the same rows again would store them twice."""
    options = getattr(action, "save_options", None)
    mode = (options and options.mode) or output.save_mode
    is_plain = action.needs == "rows" and not getattr(action, "merges", False)
    return is_plain and mode is SaveMode.APPEND and RUN_ID not in output.partitions


def is_history(action: DataActionSettings) -> bool:
    return hasattr(action, "cdc_column")


def removes(action: object) -> bool:
    return isinstance(action, DataActionSettings) and (
        action.removes_input or isinstance(action.mode, modes.FileIncrementalMove)
    )


class Increments:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._parts: dict[Node, Part | None] = {}
        # Many paths may lead to one step, so nothing is worked out twice.
        self.handed = cache(self._handed)
        self._could_follow = cache(self._followable)
        self.writers = cache(self._writers)
        self.readers = cache(self._readers)

    @cached_property
    def nodes(self) -> list[Node]:
        return [node for profile in self._project.profiles.values() for node in nodes_of(profile)]

    def _writers(self, name: str) -> list[Node]:
        return [node for node in self.nodes if name in node.config.writes()]

    def _readers(self, name: str) -> list[Node]:
        return [node for node in self.nodes if name in node.filtered]

    def outputs(self, node: Node) -> list[DataObject]:
        known = self._project.data_objects
        return [known[name] for name in node.config.writes() if name in known]

    def appends(self, node: Node) -> bool:
        return any(appends(node.config, output) for output in self.outputs(node))

    def part(self, node: Node) -> Part | None:
        """What each of its loads takes. None for everything."""
        if node not in self._parts:
            # `validate` names a cycle. Here it must only end.
            self._parts[node] = None
            self._parts[node] = self._part(node)
        return self._parts[node]

    def growth(self, name: str) -> set[Write]:
        """How a data object gets its increments. Empty if it gets none."""
        if (output := self._project.data_objects.get(name)) is None:
            return set()
        return {write_of(node.config, output) for node in self.writers(name) if self.part(node)}

    def is_overwritten(self, name: str) -> bool:
        """Whether one of the project's own actions replaces its rows, all or by partition."""
        output = self._project.data_objects[name]
        writes = {write_of(node.config, output) for node in self.writers(name)}
        return bool(writes & {Write.REPLACES_PARTITIONS, Write.REPLACES_ALL})

    def comes_from_increments(self, name: str) -> bool:
        def before(node: Node) -> list[Node]:
            return [writer for read in node.filtered for writer in self.writers(read)]

        return any(
            self.part(node) or isinstance(node.config.mode, modes.FailIfNoPartitionValues)
            for node in _reachable(self.writers(name), before)
        )

    def followed(self, node: Node) -> Followed | None:
        found = self._could_follow(node)
        # A later step with no mode and no watermark could not tell that this one has caught up.
        if found and self.handed(node) and not self._all_follow(node, lambda mode: mode is None):
            return None
        return found

    def _handed(self, node: Node) -> Part | None:
        """The partitions, or the range of a `compareCol`, that an earlier step passes on to it."""
        for writer in reversed(node.earlier):
            for output in self.outputs(writer):
                part = self._passed_on(writer) if output.id in node.filtered else None
                if part is Part.ROWS or (part and output.partitions):
                    return part
        return None

    def relies_on_this_run(self, node: Node) -> bool:
        """Whether a later step takes only the part that this one hands on, and never catches up."""
        return not self._all_follow(node, lambda mode: not isinstance(mode, modes.ProcessAll))

    def would_double(self, node: Node) -> bool:
        """Whether writing a partition again would give some later table its rows twice."""

        def rewriting(writer: Node) -> list[Node]:
            readers = (one for name in writer.config.writes() for one in self.readers(name))
            return [reader for reader in readers if not self.appends(reader)]

        return any(
            (reader.config.mode is None and not self.followed(reader))
            or (isinstance(reader.config.mode, _OF_NEW_FILES) and output.holds_files)
            for writer in _reachable([node], rewriting)
            for output in self.outputs(writer)
            for reader in filter(self.appends, self.readers(output.id))
        )

    def _all_follow(self, node: Node, counts: Callable[[modes.ExecutionMode | None], bool]) -> bool:
        """Whether the later steps of its chain that have such a mode all follow their input."""

        def after(earlier: Node) -> list[Node]:
            return [one for one in self._next_steps(earlier) if counts(one.config.mode)]

        return all(map(self._could_follow, _reachable(after(node), after)))

    def _next_steps(self, node: Node) -> Iterator[Node]:
        for name in node.config.writes():
            for reader in self.readers(name):
                is_later = any(one.id == node.id for one in reader.earlier)
                if is_later and reader.profile.id == node.profile.id:
                    yield reader

    def _passed_on(self, node: Node) -> Part | None:
        if isinstance(node.config.mode, modes.PartitionDiff | modes.DataFrameIncremental):
            return self.part(node)
        return self.handed(node) if node.config.mode is None else None

    def _part(self, node: Node) -> Part | None:
        mode = node.config.mode
        if isinstance(mode, modes.PartitionDiff):
            return Part.PARTITIONS
        if isinstance(mode, SparkStreaming) and mode.output_mode is OutputMode.COMPLETE:
            return None
        if isinstance(mode, modes.DataFrameIncremental | _OF_NEW_FILES) or removes(node.config):
            return Part.ROWS
        if isinstance(mode, modes.ProcessAll) or node.config.needs is None:
            return None
        if part := self.handed(node):
            return part
        if followed := self._could_follow(node):
            return followed.part
        for name in node.filtered:
            is_own = name in WINDOW_RECORDS and not node.profile.is_feed
            is_copied = node.config.needs == "files" and self.growth(name)
            if is_own or is_copied or Write.REPLACES_ALL in self.growth(name):
                return Part.ROWS
        return None

    def _followable(self, node: Node) -> Followed | None:
        action, outputs = node.config, self.outputs(node)
        if action.mode or action.needs != "rows" or removes(action) or is_history(action):
            return None
        growing = [name for name in node.filtered if self.growth(name)]
        if len(growing) != 1 or action.main_ids[0] not in (None, *growing):
            return None
        if not node.profile.is_feed and set(node.filtered) & set(WINDOW_RECORDS):
            return None
        source, growth = self._project.data_objects[growing[0]], self.growth(growing[0])
        if not (source.has_watermark and outputs) or Write.REPLACES_ALL in growth:
            return None
        by_partition = growth == {Write.REPLACES_PARTITIONS} and all(
            self.part(writer) is Part.PARTITIONS for writer in self.writers(source.id)
        )
        if Write.REPLACES_PARTITIONS in growth and not by_partition:
            return None
        if all(appends(action, output) for output in outputs):
            return Followed(source.id, Part.ROWS)
        if self.appends(node) or len(action.reads()) > 1:
            return None
        writes = {write_of(action, output) for output in outputs}
        if writes == {Write.MERGES} and is_row_by_row(getattr(action, "steps", ()), self._project):
            return Followed(source.id, Part.PARTITIONS if by_partition else Part.ROWS)
        columns = {name.lower() for name in source.partitions}
        is_aligned = all(columns & {name.lower() for name in one.partitions} for one in outputs)
        if by_partition and is_aligned and writes == {Write.REPLACES_PARTITIONS}:
            return Followed(source.id, Part.PARTITIONS)
        return None


def _reachable(start: Iterable[Node], step: Callable[[Node], Iterable[Node]]) -> set[Node]:
    found: set[Node] = set()
    waiting = list(start)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += step(node)
    return found


def nodes_of(profile: Profile) -> Iterator[Node]:
    for chain in profile.chains():
        earlier: tuple[Node, ...] = ()
        for action in chain:
            if isinstance(action.config, DataActionSettings):
                earlier = (*earlier, Node(profile, action.id, action.config, earlier))
                yield earlier[-1]
