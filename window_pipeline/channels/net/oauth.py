"""OAuth2's grant by client credentials, and the Basic login that it uses."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote_plus, urlencode

from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.http import Request, Response
from window_pipeline.channels.net.oauth_settings import OAuth2Config
from window_pipeline.errors import PipelineError

Fetch = Callable[[str, Request], Response]
"""Sends a request to the peer of that name."""

HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")


def new_token(owner: str, config: OAuth2Config, reference: str, root: Path, fetch: Fetch) -> str:
    # RFC 6749, 2.3.1: both parts are form-encoded before they are joined.
    login = basic(*map(quote_plus, read_pair(reference, root, "CLIENT_ID:CLIENT_SECRET")))
    form = {"grant_type": "client_credentials"}
    if config.scope:
        form["scope"] = config.scope
    headers = login | {
        "Content-Type": "application/x-www-form-urlencoded",
        "Accept": "application/json",
    }
    peer = f"the token endpoint of {owner!r}"
    response = fetch(
        peer, Request("POST", config.token_endpoint, headers, urlencode(form).encode())
    )
    if not response.is_success:
        raise response.error("Check the client's id, secret and `scope`")
    answer = response.json()
    token = answer.get("access_token") if isinstance(answer, dict) else None
    if not (isinstance(token, str) and HEADER_VALUE.fullmatch(token)):
        raise PipelineError(f"The answer of {peer} has no access_token. Check its address.")
    return token


def read_pair(reference: str, root: Path, form: str) -> tuple[str, str]:
    name, colon, secret = read_secret(reference, root).partition(":")
    if not colon:
        raise PipelineError(f"The credential {reference} has no ':'. Store it as {form}.")
    return name, secret


def basic(name: str, password: str) -> dict[str, str]:
    login = f"{name}:{password}".encode(errors="surrogateescape")
    return {"Authorization": f"Basic {b64encode(login).decode()}"}
