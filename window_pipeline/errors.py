"""The failures that people are told about. Anything else that is raised is a bug.

A message says what happened and what to do about it, and holds no secret or sensitive value.
"""

import os
import traceback
from pathlib import Path

DEBUG_VARIABLE = "WINDOW_PIPELINE_DEBUG"

_PACKAGE = str(Path(__file__).parent)


class PipelineError(Exception):
    """Work failed, and repeating it unchanged would fail again."""


class TransientError(PipelineError):
    """Work failed for a reason that may pass, so it is retried."""

    retry_after: float = 0
    """The least pause, in seconds, that the other side asked for."""


class TimedOutError(TransientError):
    """The other side did not answer in time."""


class StoppedError(PipelineError):
    """An action outran its `timeoutMs`, and was killed."""


class InDoubtError(PipelineError):
    """Nobody can know whether a delivery arrived, so a person must ask."""


class DamagedStateError(PipelineError):
    """The ledger no longer knows what has been sent. Only `restore` helps."""


class FileRefusedError(PipelineError):
    """An inbound file cannot be trusted as a whole, so none of its records is taken."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause, line)
        self.cause = cause
        self.line = line

    def __str__(self) -> str:
        return self.cause if self.line is None else f"line {self.line}: {self.cause}"


class UsageError(PipelineError):
    """The request or the configuration is wrong, and nothing was done."""


class NotFoundError(UsageError):
    """The request names something that does not exist."""


class WrongStateError(UsageError):
    """The request does not fit the state that its subject is in."""


class NotAllowedError(UsageError):
    """Whoever asks is not proven, or may not do this."""


class HaltedError(WrongStateError):
    """Nothing may be taken or sent for now. A chain that meets this waits, and has not failed."""


def explained(error: Exception) -> PipelineError:
    """Any exception as one that is safe to store and show."""
    if isinstance(error, PipelineError):
        return error
    if isinstance(error, OSError):
        return TransientError(f"{error}. Check the disk's free space and the folder's rights.")
    # A library's message may quote a record, so it is shown only on request.
    text = f": {error}" if os.environ.get(DEBUG_VARIABLE) else ""
    ours = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith(_PACKAGE)
    ]
    place = f" at {Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else ""
    return PipelineError(
        f"Unexpected {type(error).__name__}{place}{text}. Please report this bug; "
        f"--debug or {DEBUG_VARIABLE}=1 tells more."
    )
