"""The operator's commands as jobs, so that they can be launched from the UI.

Each records the request and ends; the clock sensor then launches the chain.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from window_pipeline.config.project import Project
from window_pipeline.errors import PipelineError, UsageError
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations import approvals, deliveries, pause, windows
from window_pipeline.operations.dismiss import dismiss
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.reprocess import reprocess as reprocess_window
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock


class _Request(dg.Config):
    who: str = Field(description="Your name. The UI has no login, so it is taken on trust.")
    reason: str = Field(description="Why. It is kept in the ledger.")


class Adopt(_Request):
    skip_files: int = Field(
        10, ge=0, le=35, description="The most files sent to one receiver since the copy."
    )
    force: bool = Field(False, description="Even if it looks like the original.")


class OnWindow(_Request):
    window: str = Field(
        description="The window's id, such as payroll_20260302T130000Z, or its partition's key."
    )


class Reprocess(OnWindow):
    latest_config: bool = Field(False, description="Use today's actions and specs from here on.")
    files: list[str] = Field([], description="Inbox files to take, whatever their date.")
    override: list[str] = Field([], description="The ids of checks to pass.")
    resend: bool = Field(False, description="Send the delivered files a second time.")


class Release(OnWindow):
    file: str | None = Field(None, description="The file. Without lines: all of its duplicates.")
    lines: list[int] = Field([], description="The duplicates' lines.")


class OnDelivery(_Request):
    delivery: str = Field(description="The delivery's id, such as payroll_20260302T130000Z-1.")


class Resolve(OnDelivery):
    # Optional, or the launchpad would scaffold the answer `true`.
    delivered: bool | None = Field(
        None, description="Needed: true if the receiver has it, false to send it again."
    )


class Export(OnDelivery):
    output: str = Field(
        description="An existing folder or a new file on the server, from the project's folder."
    )


class Decide(_Request):
    delivery: str = Field(description="A delivery's id, or a window's for all that wait in it.")
    sha256: list[str] = Field([], description="What was shown for each file. Others are refused.")


class OnProfile(_Request):
    profile: str = Field(description="The profile's id, such as payroll.")


class Maintain(_Request):
    data_objects: list[str] = Field([], description="Their ids. With none, all.")


class Cancel(OnProfile):
    records: str | None = Field(None, description="FIELD=VALUE, such as paymentId=P17.")
    file: str | None = Field(None, description="Or else the name of an inbound file.")
    all: bool = Field(False, description="Every record that fits, if several do.")
    originator: str | None = Field(None, description="Only this client's records.")


class Dismiss(_Request):
    item: str = Field(description="The attention item's id, such as att-3f9a1c07be.")


def _window_id(operator: Operator, config: OnWindow) -> str:
    with operator.pipeline.ledger.read() as db:
        ids = [window.id for window in WINDOWS.all(db, partition_key=config.window)]
    if len(ids) > 1:
        raise UsageError(f"Several profiles have that partition. Give one of {', '.join(ids)}.")
    return ids[0] if ids else config.window


def _trigger(operator: Operator, config: OnWindow) -> str:
    """Run a window's ON_MANUAL_TRIGGER chain."""
    return f"Triggered {windows.trigger(operator, _window_id(operator, config)).id}."


def _close(operator: Operator, config: OnWindow) -> str:
    """Close an open window now."""
    return f"Closing {windows.close(operator, _window_id(operator, config)).id}."


def _reprocess(operator: Operator, config: Reprocess) -> str:
    """Finish what a window left unfinished."""
    options = config.model_dump(exclude={"who", "reason", "window"})
    window = reprocess_window(operator, _window_id(operator, config), **options)
    return f"Reprocessing {window.id}."


def _release(operator: Operator, config: Release) -> str:
    """Admit duplicates that are real records."""
    from window_pipeline.operations.duplicates import release

    window, count = release(operator, _window_id(operator, config), config.file, config.lines)
    return f"Released {count:,} into {window.id}."


def _resolve(operator: Operator, config: Resolve) -> str:
    """Settle a delivery that is IN_DOUBT or was sent by hand. Add `delivered` to the form."""
    if config.delivered is None:
        raise UsageError(
            "Ask the receiver. Then add `delivered: true` to the form if they have the file, "
            "or `delivered: false` to send it again."
        )
    window = deliveries.resolve(operator, config.delivery, delivered=config.delivered)
    return f"Resolved, so {window.id} goes on."


def _export(operator: Operator, config: Export) -> str:
    """Save a delivery's exact file. One that we could still send then waits to be resolved."""
    target = operator.pipeline.project.root / Path(config.output)
    delivery, path = deliveries.export(operator, config.delivery, target)
    return f"Saved {path}. The delivery is {delivery.state}."


def _approve(operator: Operator, config: Decide) -> str:
    """Send files that wait for approval."""
    return f"Approved, so {approvals.approve(operator, config.delivery, config.sha256).id} goes on."


def _decline(operator: Operator, config: Decide) -> str:
    """Never send files that wait for approval. Their records count as withheld."""
    return f"Declined, so {approvals.decline(operator, config.delivery, config.sha256).id} goes on."


def _cancel(operator: Operator, config: Cancel) -> str:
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


def _pause(operator: Operator, config: OnProfile) -> str:
    """Stop all that a profile takes and sends, until it is resumed."""
    pause.pause(operator, operator.pipeline.project.profile(config.profile))
    return f"{config.profile} is paused."


def _resume(operator: Operator, config: OnProfile) -> str:
    """Let a paused profile go on."""
    pause.resume(operator, operator.pipeline.project.profile(config.profile))
    return f"{config.profile} goes on."


def _dismiss(operator: Operator, config: Dismiss) -> str:
    """End an attention item that you have dealt with. Nothing else changes."""
    (item,) = dismiss(operator, [config.item])
    return f"Dismissed {item.id} ({item.kind})."


def _adopt(operator: Operator, config: Adopt) -> str:
    """Make this copy of the state the one that sends. Stop the original for good first."""
    from window_pipeline.operations.adopt import adopt

    done = adopt(operator, skipped_files=config.skip_files, force=config.force)
    in_doubt = ", ".join(done.in_doubt) or "none yet"
    return " ".join([f"Adopted. Files in doubt: {in_doubt}.", *done.strays.gaps])


def _maintain(operator: Operator, config: Maintain) -> str:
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
        asked: _Request = config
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
