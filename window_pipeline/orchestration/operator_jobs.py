"""The operator's commands as jobs, so that they can be launched from the UI.

Each records the request and ends; the clock sensor then launches the chain.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import dagster as dg

from window_pipeline.config.project import Project
from window_pipeline.errors import PipelineError, UsageError
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations import approvals, deliveries, pause, windows
from window_pipeline.operations.dismiss import dismiss
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.reprocess import reprocess as reprocess_window
from window_pipeline.orchestration import operator_forms as forms
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock


def _window_id(operator: Operator, config: forms.OnWindow) -> str:
    with operator.pipeline.ledger.read() as db:
        ids = [window.id for window in WINDOWS.all(db, partition_key=config.window)]
    if len(ids) > 1:
        raise UsageError(f"Several profiles have that partition. Give one of {', '.join(ids)}.")
    return ids[0] if ids else config.window


def _trigger(operator: Operator, config: forms.OnWindow) -> str:
    """Run a window's ON_MANUAL_TRIGGER chain."""
    return f"Triggered {windows.trigger(operator, _window_id(operator, config)).id}."


def _close(operator: Operator, config: forms.OnWindow) -> str:
    """Close an open window now."""
    return f"Closing {windows.close(operator, _window_id(operator, config)).id}."


def _reprocess(operator: Operator, config: forms.Reprocess) -> str:
    """Finish what a window left unfinished."""
    options = config.model_dump(exclude={"who", "reason", "window"})
    window = reprocess_window(operator, _window_id(operator, config), **options)
    return f"Reprocessing {window.id}."


def _release(operator: Operator, config: forms.Release) -> str:
    """Admit duplicates that are real records."""
    from window_pipeline.operations.duplicates import release

    window, count = release(operator, _window_id(operator, config), config.file, config.lines)
    return f"Released {count:,} into {window.id}."


def _resolve(operator: Operator, config: forms.Resolve) -> str:
    """Settle a delivery that is IN_DOUBT or was sent by hand. Add `delivered` to the form."""
    if config.delivered is None:
        raise UsageError(
            "Ask the receiver. Then add `delivered: true` to the form if they have the file, "
            "or `delivered: false` to send it again."
        )
    window = deliveries.resolve(operator, config.delivery, delivered=config.delivered)
    return f"Resolved, so {window.id} goes on."


def _export(operator: Operator, config: forms.Export) -> str:
    """Save a delivery's exact file. One that we could still send then waits to be resolved."""
    target = operator.pipeline.project.root / Path(config.output)
    delivery, path = deliveries.export(operator, config.delivery, target)
    return f"Saved {path}. The delivery is {delivery.state}."


def _approve(operator: Operator, config: forms.Decide) -> str:
    """Send files that wait for approval."""
    return f"Approved, so {approvals.approve(operator, config.delivery, config.sha256).id} goes on."


def _decline(operator: Operator, config: forms.Decide) -> str:
    """Never send files that wait for approval. Their records count as withheld."""
    return f"Declined, so {approvals.decline(operator, config.delivery, config.sha256).id} goes on."


def _cancel(operator: Operator, config: forms.Cancel) -> str:
    """Take back records that are not sent yet. Add `records` or `file` to the form."""
    from window_pipeline.operations.cancel import cancel

    profile, asked = (
        operator.pipeline.project.profile(config.profile),
        (config.records, config.file),
    )
    done = cancel(operator, profile, *asked, every=config.all, originator=config.originator)
    said = " ".join([*done.too_late(), *done.done()])
    if done.sent:
        raise PipelineError(said)
    return said


def _confirm(operator: Operator, config: forms.Confirm) -> str:
    """Record that the receiver has taken a file."""
    from window_pipeline.operations.answers import confirm
    from window_pipeline.operations.match_by_hand import settle

    count = settle(operator, config.delivery, config.lines) if config.settled else 0
    confirm(operator, config.delivery)
    return f"{config.delivery} is acknowledged." + (
        f" Counted as settled: {count:,}." if count else ""
    )


def _reject(operator: Operator, config: forms.Reject) -> str:
    """Record that the receiver has refused a whole file. Its records are owed again."""
    from window_pipeline.operations.answers import reject

    window = reject(operator, config.delivery, force=config.force)
    return f"{config.delivery} is REJECTED. To send a new file, reprocess {window.id}."


def _match(operator: Operator, config: forms.Match) -> str:
    """Say which payments an entry of a statement is about. Add `delivery` to the form."""
    from window_pipeline.operations.match_by_hand import match_entry

    if bool(config.delivery) == config.not_ours:
        raise UsageError("Give either the `delivery` that has its payments, or `not_ours: true`.")
    return match_entry(operator, config.entry, config.delivery, config.lines, force=config.force)


def _lift(operator: Operator, config: forms.Lift) -> str:
    """End a block on an account, or stop applying a change."""
    from window_pipeline.operations.answers import lift

    return f"Lifted {', '.join(one.id for one in lift(operator, [config.id]))}."


def _reverse(operator: Operator, config: forms.Reverse) -> str:
    """Have the next close send reversing entries. Add `records` or `delivery` to the form."""
    from window_pipeline.operations.reverse import reverse, withdraw

    profile = operator.pipeline.project.profile(config.profile)
    if config.withdraw:
        return f"{withdraw(operator, profile, config.withdraw).name} is withdrawn."
    asked = config.records, config.delivery
    done = reverse(operator, profile, *asked, every=config.all, originator=config.originator)
    return " ".join([*done.done(), *done.refusals])


def _pause(operator: Operator, config: forms.OnProfile) -> str:
    """Stop all that a profile takes and sends, until it is resumed."""
    pause.pause(operator, operator.pipeline.project.profile(config.profile))
    return f"{config.profile} is paused."


def _resume(operator: Operator, config: forms.OnProfile) -> str:
    """Let a paused profile go on."""
    pause.resume(operator, operator.pipeline.project.profile(config.profile))
    return f"{config.profile} goes on."


def _dismiss(operator: Operator, config: forms.Dismiss) -> str:
    """End an attention item that you have dealt with. Nothing else changes."""
    (item,) = dismiss(operator, [config.item])
    return f"Dismissed {item.id} ({item.kind})."


def _adopt(operator: Operator, config: forms.Adopt) -> str:
    """Make this copy of the state the one that sends. Stop the original for good first."""
    from window_pipeline.operations.adopt import adopt

    done = adopt(operator, skipped_files=config.skip_files, force=config.force)
    in_doubt = ", ".join(done.in_doubt) or "none yet"
    return " ".join([f"Adopted. Files in doubt: {in_doubt}.", *done.strays.gaps])


def _maintain(operator: Operator, config: forms.Maintain) -> str:
    """Compact tables, expire their old versions, and drop partitions past their retention."""
    from window_pipeline.operations.maintain import maintain

    results = list(maintain(operator, config.data_objects))
    told = "\n".join(map(str, results)) or "There is nothing to maintain."
    if any(done.error for done in results):
        raise PipelineError(told)
    return told


def operation_jobs(project: Project) -> list[dg.JobDefinition]:
    works = (
        _trigger,
        _close,
        _reprocess,
        _release,
        _resolve,
        _export,
        _approve,
        _decline,
        _cancel,
        _confirm,
        _reject,
        _match,
        _lift,
        _reverse,
        _pause,
        _resume,
        _dismiss,
        _adopt,
        _maintain,
    )
    return [_job(project, work) for work in works]


def _job(project: Project, work: Callable[[Operator, Any], str]) -> dg.JobDefinition:
    name, request = work.__name__.lstrip("_"), work.__annotations__["config"]

    @dg.op(name=f"window_pipeline__{name}", description=work.__doc__)
    def ask(context: dg.OpExecutionContext, config: request) -> None:  # type: ignore[valid-type]
        asked: forms.Request = config
        try:
            if not asked.who.strip():
                raise UsageError("Give your name as `who`. It is recorded with what you do.")
            operator = Operator(Pipeline(project), Clock(), f"{asked.who} (UI)", asked.reason)
            context.log.info(work(operator, config))
        except PipelineError as error:
            raise dg.Failure(str(error)) from None

    @dg.job(name=f"operator_{name}", description=work.__doc__, executor_def=dg.in_process_executor)
    def job() -> None:
        ask.alias(name)()

    return job
