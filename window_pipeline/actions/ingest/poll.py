"""The work of FILE_TO_EVENTS, whichever kind of source it has."""

from __future__ import annotations

import logging

from window_pipeline.actions.answers import reconcile
from window_pipeline.actions.ingest.commit import Intake
from window_pipeline.actions.ingest.file_poller import FilePoller
from window_pipeline.actions.ingest.late_files import note_late_files
from window_pipeline.actions.ingest.poll_settings import PollSettings
from window_pipeline.actions.ingest.stream_poller import StreamPoller
from window_pipeline.channels.files import FileChannel, FileIntegration
from window_pipeline.channels.streams import RecordSource
from window_pipeline.config.action import Condition
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.firings import RESULTS
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.states import InputState
from window_pipeline.ledger.windows import OPEN_STATES
from window_pipeline.runtime.action_type import Outcome
from window_pipeline.runtime.chain import records_lease
from window_pipeline.runtime.step import Step


def poll_source(step: Step, settings: PollSettings) -> Outcome:
    pipeline, window = step.pipeline, step.window
    is_sweep = step.firing.condition is Condition.ON_CLOSING
    if window.sealed_at or not (is_sweep or window.state in OPEN_STATES):
        taken = _taken(step)
        warning = "The window is not open, so what waits is left for the next one."
        return Outcome(_received(taken), {"files": len(taken)}, warning)
    source, spec = pipeline.integration(settings.integration_id), step.plan.spec(settings.spec_id)
    remarks: list[str] = []
    with hold(pipeline.ledger, records_lease(window.profile_key)) as lease:
        intake = Intake(
            pipeline,
            window,
            step.plan,
            spec,
            source.id,
            step.clock,
            lease,
            step.result.id,
            settings.parallelism,
        )
        if isinstance(source, FileIntegration):
            with pipeline.open(source.id, FileChannel) as channel:
                remarks = FilePoller(step, settings, intake, source, channel).poll()
                note_late_files(step, source, settings.spec_id, channel)
        else:
            with pipeline.open(source.id, RecordSource) as stream:
                StreamPoller(step, intake, stream).poll()
    reconcile.catch_up(pipeline, step.clock.now())
    return _outcome(step, remarks)


def _taken(step: Step) -> list[Input]:
    """Read from the ledger, so that what an earlier try of this step took or refused counts."""
    with step.write() as db:
        taken = INPUTS.all(db, result_id=step.result.id)
        RESULTS.set(db, step.result.id, records=_received(taken))
    return taken


def _received(taken: list[Input]) -> int:
    return sum(item.received for item in taken)


def _outcome(step: Step, remarks: list[str]) -> Outcome:
    taken = _taken(step)
    refusals = [
        f"{item.name} was refused: {item.error}"
        for item in taken
        if item.state is InputState.REFUSED
    ]
    if refusals and not step.plan.profile.originators:
        raise PipelineError("\n".join(refusals))
    if refusals:
        # One client's file must not hold up the others'. Each has its attention item.
        step.log(logging.WARNING, "\n".join(refusals))
    return Outcome(_received(taken), {"files": len(taken)}, " ".join(remarks) or None)
