"""What `validate` can tell of an action with SPARK_STREAMING."""

from __future__ import annotations

from collections.abc import Iterator

from window_pipeline.actions.data.increments import Write, write_of
from window_pipeline.actions.data.settings import DataActionSettings
from window_pipeline.actions.data.user_code import frames_of, readable_files, unwrapped
from window_pipeline.config.base import Finding
from window_pipeline.config.data import transformers as kinds
from window_pipeline.config.data.streaming import OutputMode, SparkStreaming, TriggerType
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project

_MODE = "executionMode"


def check_streaming(
    action: DataActionSettings, mode: SparkStreaming, profile: Profile, project: Project
) -> Iterator[Finding]:
    if action.needs != "rows":
        yield Finding((_MODE,), "this mode streams rows", "Use DATA_OBJECT_STATE_INCREMENTAL")
        return
    streams = (project.data_objects.get(n) for n in action.reads() if n not in action.unfiltered)
    if action.unfiltered and not any(one and one.has_watermark for one in streams):
        yield Finding(("inputIdsToIgnoreFilter",), "no input is left to stream", "Take one out")
    for index, step in enumerate(map(unwrapped, getattr(action, "steps", ()))):
        if _needs_all_rows(step, project):
            cause = "it needs all rows at once, which a stream does not give"
            remedy = "Move it to a later action, or use DATA_OBJECT_STATE_INCREMENTAL"
            yield Finding(("transformers", index), cause, remedy)
    for name in action.writes():
        write = write_of(action, project.data_objects[name])
        if mode.output_mode is OutputMode.COMPLETE and write is Write.ADDS:
            cause = f"each load gives the whole result, which {name!r} would get again and again"
            yield Finding((_MODE, "outputMode"), cause, "Give it `saveMode: Overwrite`")
        elif mode.output_mode is OutputMode.UPDATE and write is Write.ADDS:
            cause = f"a row that changes is added to {name!r} once more"
            remedy = "Use UPSERT or a merge, unless it is to be a log of changes"
            yield Finding((_MODE, "outputMode"), cause, remedy, True)
    if project.settings.state and not mode.checkpoint_location.startswith(("/", "${")):
        cause = "the state is shared, but each host would have checkpoints of its own"
        remedy = "Give the full path of a folder that all hosts mount"
        yield Finding((_MODE, "checkpointLocation"), cause, remedy, True)
    if mode.trigger_type is not TriggerType.ONCE and profile.is_feed and not profile.schedule:
        remedy = "To keep it running, give the feed `schedule: {continuous: true, interval: PT1M}`"
        yield Finding((_MODE, "triggerType"), "each run is one micro-batch", remedy, True)


def _needs_all_rows(step: object, project: Project) -> bool:
    if isinstance(step, kinds.FramePython):
        return frames_of(step, readable_files(step, project)) is kinds.FrameKind.PANDAS
    return isinstance(step, kinds.Ciphering | kinds.Deduplicate)
