"""`run --full-refresh`: which outputs a load rebuilds, and when that would lose rows for good."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from window_pipeline.actions.data.increments import (
    Increments,
    Node,
    Write,
    is_history,
    removes,
    write_of,
)
from window_pipeline.config.action import Condition
from window_pipeline.config.data.data_objects import EngineTable
from window_pipeline.config.project import Project
from window_pipeline.errors import UsageError


def require_refreshable(
    project: Project,
    chosen: Mapping[str, Collection[str] | None],
    partitions: Collection[object] = (),
) -> None:
    """`chosen` has the ids of each feed's actions, or None for all."""
    if partitions:
        raise UsageError("--full-refresh rebuilds every partition. Leave out --partition.")
    increments = Increments(project)
    ids = {
        (feed, action.id)
        for feed, actions in chosen.items()
        for action in project.profile(feed).chain(Condition.ON_CLOSING)
        if actions is None or action.id in actions
    }
    nodes = [node for node in increments.nodes if (node.profile.id, node.id) in ids]
    for node in nodes:
        is_rebuilt = node.config.needs == "rows" and not is_history(node.config)
        if is_rebuilt and (why := _why_not(project, increments, node, nodes)):
            raise UsageError(
                f"{node.id} cannot be refreshed, since {why}. Nothing was changed. "
                "Choose the actions to rebuild with --select."
            )


def rebuild_advice(node: Node, lead: str = "To rebuild") -> str:
    """The command as a sentence. Empty where the step cannot be refreshed."""
    if not node.profile.is_feed or removes(node.config):
        return ""
    return f"{lead}: window-pipeline run {node.profile.id} --full-refresh"


def _why_not(
    project: Project, increments: Increments, node: Node, chosen: list[Node]
) -> str | None:
    for output in increments.outputs(node):
        if others := [one for one in increments.writers(output.id) if one not in chosen]:
            return f"{others[0].id} writes {output.id} too, and its rows would be lost"
        if (
            isinstance(output, EngineTable)
            and write_of(node.config, output) is not Write.REPLACES_ALL
        ):
            return f"{output.id} is kept by its engine, where it must be dropped instead"
    for name in node.config.reads():
        if getattr(project.data_objects.get(name), "fail_on_data_loss", False):
            return f"{name} may have lost its old messages, and `failOnDataLoss` is on"
        if remover := next((n for n in increments.readers(name) if removes(n.config)), None):
            return f"{remover.id} puts away the files of {name} once they are loaded"
        is_partial = increments.growth(name) == {Write.REPLACES_ALL}
        if is_partial and not all(writer in chosen for writer in increments.writers(name)):
            return f"{name} holds only the latest increment"
    return None
