"""Integrations that can be called: one request, and a status that says how it went.

The contract is here. `aws_lambda.py` implements it, and so does REST_API, in `streams/`.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from http.client import responses
from typing import ClassVar

from window_pipeline.channels.base import Channel, IntegrationType
from window_pipeline.config.action import Milliseconds
from window_pipeline.errors import PipelineError, TransientError


@dataclass(frozen=True, repr=False)
class Call:
    method: str
    path: str
    """Percent-encoded, with its query."""
    body: bytes | None
    """JSON."""
    idempotency_key: str
    expected: Collection[int]
    timeout_ms: int


class Callee(Channel):
    @abstractmethod
    def call(self, call: Call) -> int:
        """Make one attempt. Return the status if it is an expected one, and raise if not."""


class CallableIntegration(IntegrationType):
    needs_path: ClassVar[bool]

    timeout_ms: Milliseconds = 30_000


def unexpected(call: Call) -> str:
    """The remedy for a status that the call did not expect."""
    codes = ", ".join(map(str, sorted(call.expected)))
    return f"Check the request and the service's log; `expectedStatusCodes` has {codes}"


def status_error(peer: str, status: int, remedy: str, retry_after: float = 0) -> PipelineError:
    answer = f"The answer of {peer} was {status} {responses.get(status, '')}".rstrip()
    if status in (408, 429) or status >= 500:
        error = TransientError(f"{answer}. Check that the service is well.")
        error.retry_after = retry_after
        return error
    if 300 <= status < 400:
        remedy = "A redirect to another host or method is not followed, so use the final address"
    return PipelineError(f"{answer}. {remedy}.")
