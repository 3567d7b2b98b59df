"""What `validate` can tell of a feed's `schedule` and `dailyPartitions`."""

from __future__ import annotations

from collections.abc import Iterator

from window_pipeline.actions.data.increments import Write, nodes_of, write_of
from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.data.execution_modes import ProcessAll
from window_pipeline.config.feed import DailyPartitions, FeedSchedule
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.runtime.feed_schedules import watched_inputs
from window_pipeline.windows.cron import Cron


def check_feed_keys(project: Project, profile: Profile) -> Iterator[Finding]:
    if not profile.is_feed:
        for key, value in (
            ("schedule", profile.schedule),
            ("dailyPartitions", profile.daily_partitions),
        ):
            if value:
                yield Finding((key,), f"`{key}` is for a feed, and this has a `window`", "Keep one")
        return
    if profile.schedule:
        yield from (f.under("schedule") for f in _schedule(project, profile, profile.schedule))
    if daily := profile.daily_partitions:
        yield from (f.under("dailyPartitions") for f in _days(project, profile, daily))


def _schedule(project: Project, feed: Profile, schedule: FeedSchedule) -> Iterator[Finding]:
    if schedule.cron is not None:
        try:
            Cron(schedule.cron, schedule.zone)
        except Invalid as error:
            yield error.finding.under("cron")
    elif schedule.on_input:
        inputs = dict(watched_inputs(project, feed))
        remedy = "Use `cron` or `continuous`, or give a DATABASE table an `incrementalOutputExpr`"
        if not any(inputs.values()):
            yield Finding(("onInput",), "no input can tell when it has new data", remedy)
        elif blind := [name for name, can_tell in inputs.items() if not can_tell]:
            yield Finding(("onInput",), f"new data in {blind[0]!r} starts no run", remedy, True)


def _days(project: Project, feed: Profile, daily: DailyPartitions) -> Iterator[Finding]:
    wanted = {column.lower() for column in daily.columns}
    dated = {
        name
        for name, one in project.data_objects.items()
        if wanted <= {c.lower() for c in one.partitions}
    }
    nodes = list(nodes_of(feed))
    if not any(dated.intersection(node.config.writes()) for node in nodes):
        cause = f"the feed writes nothing that is partitioned by {', '.join(daily.columns)}"
        yield Finding(("columns",), cause, "Name the `partitions` of its tables")
    for node in nodes:
        if isinstance(node.config.mode, ProcessAll) or not dated.intersection(node.filtered):
            continue
        for name in (name for name in node.config.writes() if name in project.data_objects):
            write = write_of(node.config, project.data_objects[name])
            if name not in dated and write in (Write.REPLACES_ALL, Write.REPLACES_PARTITIONS):
                cause = f"a run of one day would replace other days' rows in {name!r}"
                yield Finding((), cause, f"Partition it by day, or give {node.id!r} PROCESS_ALL")
