"""What a request must pass before its body is read: a token, then the size limit."""

from __future__ import annotations

import hmac
from contextvars import ContextVar

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from window_pipeline.api.service import Service
from window_pipeline.config.roles import Role
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import people
from window_pipeline.ledger.people import Person
from window_pipeline.runtime.review_link import PAGE_PATH

MAX_BODY_BYTES = 10 * 2**20
MAX_FORM_BYTES = 2**15
OPEN_PATHS = ("/healthz", "/openapi.json")

caller: ContextVar[Person | None] = ContextVar("caller", default=None)
"""None for the shared token, which proves nobody."""


class Gate:
    def __init__(self, app: ASGIApp, service: Service, token: str) -> None:
        self._app = app
        self._service = service
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in OPEN_PATHS:
            return await self._app(scope, receive, send)
        # The review page has sessions in place of tokens, and checks them itself.
        is_page = f"{scope['path']}/".startswith(f"{PAGE_PATH}/")
        if not is_page and (refusal := await self._refusal(scope)):
            return await refusal(scope, receive, send)
        most = MAX_FORM_BYTES if is_page else MAX_BODY_BYTES
        body, more = bytearray(), True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > most:
                detail = {"detail": f"A request may hold {most:,} bytes. Split it."}
                return await JSONResponse(detail, 413)(scope, receive, send)
        whole: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return whole.pop() if whole else await receive()

        return await self._app(scope, replay, send)

    async def _refusal(self, scope: Scope) -> Response | None:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        is_bearer, person = scheme.lower() == "bearer", None
        caller.set(None)
        if is_bearer and hmac.compare_digest(given.encode("latin-1"), self._token):
            return None
        if is_bearer and given.startswith(people.TOKEN_PREFIX):
            try:
                person = await run_in_threadpool(self._person_with, given)
            except PipelineError:
                return JSONResponse({"detail": "Not healthy. Run `window-pipeline validate`."}, 503)
        if person is None:
            detail = {"detail": "Send the API token as `Authorization: Bearer TOKEN`."}
            return JSONResponse(detail, 401, {"WWW-Authenticate": "Bearer"})
        if scope["method"] != "GET" and person.role == Role.VIEWER.value:
            return JSONResponse({"detail": f"{person.name} is a viewer, and may only read."}, 403)
        caller.set(person)
        return None

    def _person_with(self, token: str) -> Person | None:
        with self._service.pipeline().ledger.read() as db:
            return people.with_token(db, token)
