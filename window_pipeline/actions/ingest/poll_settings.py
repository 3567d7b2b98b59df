"""The keys of FILE_TO_EVENTS, which the pollers obey."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from window_pipeline.channels.files import PostProcessing
from window_pipeline.runtime.action_type import ActionType


class PollSettings(ActionType):
    spec_id: str
    integration_id: str
    on_success: PostProcessing = PostProcessing.ARCHIVE
    on_failure: PostProcessing = PostProcessing.QUARANTINE
    parallelism: Annotated[int, Field(ge=1, le=64)] | None = None
    reject_report: bool = True
