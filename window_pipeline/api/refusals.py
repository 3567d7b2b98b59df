"""The HTTP status of each failure."""

from __future__ import annotations

from window_pipeline.errors import (
    NotAllowedError,
    NotFoundError,
    PipelineError,
    UsageError,
    WrongStateError,
)

_STATUSES: dict[type[PipelineError], int] = {
    NotAllowedError: 403,
    NotFoundError: 404,
    WrongStateError: 409,
    UsageError: 422,
}


def status_of(error: PipelineError) -> int:
    return next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 503)
