"""Sign-in through an OpenID Connect provider. Authlib checks the state, the nonce and the token."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import Response

from window_pipeline.api.page.sessions import set_cookie
from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.config.access import Oidc
from window_pipeline.config.project import Project
from window_pipeline.errors import NotAllowedError, NotFoundError
from window_pipeline.ledger.people import PEOPLE, Person
from window_pipeline.runtime.review_link import PAGE_PATH

FLOW_COOKIE = "window_pipeline_sign_in"
CALLBACK = "/sign-in/callback"


async def send_to_provider(request: Request, project: Project, then: str) -> Response:
    request.scope["session"] = flow = {"then": then}
    server = project.settings.review_url or f"{request.url.scheme}://{request.url.netloc}"
    client = _client(project)
    with _refusing():
        response: Response = await client.authorize_redirect(request, server + PAGE_PATH + CALLBACK)
    kept = base64.urlsafe_b64encode(json.dumps(flow).encode()).decode()
    set_cookie(response, request, project.settings, FLOW_COOKIE, kept)
    return response


async def claims_from(request: Request, project: Project) -> tuple[Mapping[str, Any], str]:
    """What the provider vouches for, and where the person was going."""
    client, settings = _client(project), settings_of(project)
    with _refusing():
        flow = json.loads(base64.urlsafe_b64decode(request.cookies.get(FLOW_COOKIE, "")))
        request.scope["session"] = flow
        expected = {"iss": {"essential": True, "value": settings.issuer}}
        token = await client.authorize_access_token(request, claims_options=expected)
        return token["userinfo"], str(flow["then"])


def person_of(db: Connection, settings: Oidc, claims: Mapping[str, Any], now: datetime) -> Person:
    """An email address counts only if the provider has verified it."""
    is_verified = claims.get("email_verified") in (True, "true")
    email = str(claims.get("email") or "").lower() if is_verified else ""
    groups = claims.get(settings.groups_claim) or []
    groups = groups if isinstance(groups, list) else [groups]
    known_as = [f"sub:{claims['sub']}", *(f"group:{one}" for one in groups)]
    known_as += [email] if "@" in email and not email.startswith(("sub:", "group:")) else []
    name, subject = email or str(claims["sub"]), f"{settings.issuer} {claims['sub']}"
    if known := PEOPLE.last(db, subject=subject, removed_at=None):
        return PEOPLE.set(db, known.id, name=name, known_as=known_as)
    if settings.roles.highest_of(known_as) is None:
        raise no_role(name)
    return PEOPLE.add(db, name=name, subject=subject, known_as=known_as, added_at=now)


def no_role(name: str) -> NotAllowedError:
    return NotAllowedError(
        f"{name} has no role here. Have it listed under `auth.oidc.roles` in settings.yaml."
    )


def settings_of(project: Project) -> Oidc:
    if project.settings.auth is None:
        raise NotFoundError("This project has no `auth.oidc`. Sign in with a token.")
    return project.settings.auth.oidc


def _client(project: Project) -> Any:
    settings = settings_of(project)
    with needs_extra("oidc"):
        from authlib.integrations.starlette_client import OAuth

    return OAuth().register(
        "provider",
        client_id=settings.client_id,
        client_secret=read_secret(settings.client_secret_ref, project.root),
        server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *settings.scopes])),
            "code_challenge_method": "S256",
            "timeout": 20,
        },
    )


@contextmanager
def _refusing() -> Iterator[None]:
    """Whatever goes wrong, nobody is signed in. A message could quote a token, so none is shown."""
    try:
        yield
    except Exception as error:
        raise NotAllowedError(
            f"The sign-in through your provider has failed ({type(error).__name__}). Try again, "
            "or have `auth.oidc` in settings.yaml checked."
        ) from None
