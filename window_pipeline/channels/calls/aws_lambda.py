"""LAMBDA: an AWS function, invoked and waited for."""

from __future__ import annotations

import json
import re
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from window_pipeline.channels.calls import (
    Call,
    CallableIntegration,
    Callee,
    status_error,
    unexpected,
)
from window_pipeline.channels.net.aws import aws_session
from window_pipeline.channels.net.failures import unusable_configuration
from window_pipeline.channels.net.urls import Endpoint
from window_pipeline.errors import PipelineError, TimedOutError, TransientError

MAX_ANSWER_BYTES = 7 << 20
"""More than Lambda lets a function return."""

# The function is being created or updated.
_PASSING = ("ResourceConflictException", "ResourceNotReadyException")


class Lambda(CallableIntegration):
    needs_path = False

    function_name: Annotated[str, Field(min_length=1)]
    region: str | None = None
    endpoint: Endpoint | None = None

    def open(self, root: Path) -> Callee:
        return _Function(self, root)


class _Function(Callee):
    def __init__(self, settings: Lambda, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._peer = f"integration {settings.id!r}"

    def probe(self) -> str:
        self._invoke(self._settings.timeout_ms, InvocationType="DryRun")
        return "the function exists and may be invoked"

    def call(self, call: Call) -> int:
        custom = {"idempotencyKey": call.idempotency_key, "method": call.method, "path": call.path}
        context = b64encode(json.dumps({"custom": custom}).encode()).decode()
        reply, answer = self._invoke(
            call.timeout_ms, Payload=call.body or b"{}", ClientContext=context
        )
        if reply.get("FunctionError"):
            # Its message may quote the event, so only its type is passed on.
            kind = str(answer.get("errorType") or "")
            named = kind if re.fullmatch(r"[\w.$]{1,100}", kind) else "an error"
            raise PipelineError(f"The function of {self._peer} failed with {named}. See its log.")
        status: int = reply["StatusCode"]
        if re.fullmatch(r"[1-5][0-9][0-9]", str(answer.get("statusCode"))):
            status = int(answer["statusCode"])
        if status not in call.expected:
            raise status_error(self._peer, status, unexpected(call))
        return status

    def _invoke(self, timeout_ms: int, **arguments: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Lambda's reply, and the object that the function returned."""
        settings, peer = self._settings, self._peer
        session = aws_session(settings.credential_ref, settings.region, self._root)
        from botocore import exceptions
        from botocore.config import Config

        # botocore's own retries would run the function more often than `maxAttempts` says.
        config = Config(
            connect_timeout=timeout_ms / 1000,
            read_timeout=timeout_ms / 1000,
            retries={"total_max_attempts": 1},
        )
        try:
            client = session.client("lambda", endpoint_url=settings.endpoint, config=config)
            with closing(client):
                reply = client.invoke(FunctionName=settings.function_name, **arguments)
                return reply, _object_in(reply["Payload"].read(MAX_ANSWER_BYTES))
        except exceptions.ClientError as error:
            raise self._refusal(error.response) from None
        except (exceptions.ReadTimeoutError, exceptions.ConnectTimeoutError):
            raise TimedOutError(
                f"No answer came from {peer} within {timeout_ms:,} ms. "
                "Check the function, or raise `timeoutMs`."
            ) from None
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
        ):
            raise TransientError(f"Cannot reach {peer}. Check `region` and the network.") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise unusable_configuration(error) from None

    def _refusal(self, response: Any) -> PipelineError:
        code, metadata = response["Error"].get("Code", ""), response["ResponseMetadata"]
        if code in _PASSING:
            return TransientError(f"The function of {self._peer} is not ready ({code}).")
        remedy = f"Lambda says {code}; check `functionName`, `region` and the right to invoke it"
        pause = metadata.get("HTTPHeaders", {}).get("retry-after", "")
        seconds = float(pause) if pause.isdecimal() else 0
        return status_error(self._peer, metadata["HTTPStatusCode"], remedy, seconds)


def _object_in(payload: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(payload)
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
