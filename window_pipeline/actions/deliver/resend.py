"""The built-in step that sends files which an operator has queued again."""

from __future__ import annotations

from typing import TYPE_CHECKING

from window_pipeline.runtime.action_type import ActionType, Outcome

if TYPE_CHECKING:
    from window_pipeline.runtime.step import Step


class Resend(ActionType):
    def run(self, step: Step) -> Outcome:
        from window_pipeline.actions.deliver.send_files import send_all

        return Outcome(sum(sent.records for sent in send_all(step, step.firing.cause.deliveries)))
