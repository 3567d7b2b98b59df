"""What the channels to servers share: the wording of a failure, and a server's address."""

from __future__ import annotations

import re
import ssl
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from window_pipeline.config.base import Invalid
from window_pipeline.config.environment import has_variable
from window_pipeline.errors import PipelineError, TimedOutError, TransientError

TIMEOUT_SECONDS = 60

_ENDPOINT_REMEDY = "Write https://HOST or https://HOST:PORT, and put any secret in `credentialRef`"


class DeniedError(PipelineError):
    """The server does not know the account, or does not allow it this."""


class Failures:
    """Makes an integration's errors. A client's own text is left out, as it may quote a secret."""

    def __init__(self, integration_id: str, doing: str, server: str) -> None:
        self._start = f"Integration {integration_id!r} cannot {doing}"
        self._server = server

    def terminal(self, cause: str, remedy: str) -> PipelineError:
        return PipelineError(f"{self._start}: {cause}. {remedy}.")

    def transient(self, cause: str, remedy: str) -> TransientError:
        return TransientError(f"{self._start}: {cause}. {remedy}.")

    def denied(self, cause: str) -> DeniedError:
        return DeniedError(f"{self._start}: {cause}. Check the credential, and its rights there.")

    def unreachable(self) -> TransientError:
        cause = f"the connection to {self._server} failed or was cut"
        return self.transient(cause, "Check the address and the network")

    def timed_out(self) -> TimedOutError:
        return TimedOutError(
            f"{self._start}: {self._server} did not answer in time. Check it and the network."
        )

    def untrusted(self) -> PipelineError:
        cause = f"the certificate of {self._server} cannot be verified"
        return self.terminal(cause, "Check the address, and that its authority is trusted here")

    def answered(self, status: int, code: str, remedy: str) -> PipelineError:
        """Sort an HTTP answer. `remedy` is for a refusal that is not about rights."""
        cause = f"{self._server} answered {status} {code if code.isalnum() else ''}".rstrip()
        if status in (401, 403):
            return self.denied(cause)
        if status in (408, 429) or (status >= 500 and status != 501):
            return self.transient(cause, "If this lasts, ask whoever runs that server")
        return self.terminal(cause, remedy)

    def disconnected(self, error: Exception) -> PipelineError:
        """Sort a failure to get any answer."""
        if any(isinstance(one, ssl.SSLCertVerificationError) for one in _with_causes(error)):
            return self.untrusted()
        # The clients' timeout classes share no base, and this module imports no client.
        return self.timed_out() if "Timeout" in type(error).__name__ else self.unreachable()


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those that it wraps. Azure's client keeps one in `inner_exception`."""
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        yield error
        seen.append(error)
        error = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__


def unusable_configuration(error: Exception) -> PipelineError:
    return PipelineError(
        f"AWS's client cannot be set up ({type(error).__name__}). Check the credentials and the "
        "region: `credentialRef` and `region`, or AWS_PROFILE and AWS_DEFAULT_REGION."
    )


def _is_plain(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(is_whole) and not re.search(r"[@?#\s]", url)


def _check_endpoint(url: str) -> str:
    if not (has_variable(url) or _is_plain(url)):
        raise Invalid("this is not a server's plain address", _ENDPOINT_REMEDY)
    return url.rstrip("/")


def require_plain(integration_id: str, endpoint: str | None) -> None:
    """An endpoint that comes from a variable can be checked only at use."""
    if endpoint is not None and not _is_plain(endpoint):
        raise PipelineError(
            f"The `endpoint` of integration {integration_id!r} is not a server's plain address. "
            f"{_ENDPOINT_REMEDY}."
        )


Endpoint = Annotated[str, AfterValidator(_check_endpoint)]


def _check_permissions(mode: str) -> str:
    if not re.fullmatch(r"0?[0-7]{3}", mode):
        raise Invalid(f"{mode!r} is not a file's mode", "Write it in octal, such as 0640")
    return mode


Permissions = Annotated[str, AfterValidator(_check_permissions)]
