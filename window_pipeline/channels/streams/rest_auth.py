"""How a REST_API integration proves who it is."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote_plus, urlencode

from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.http import Request, Response
from window_pipeline.channels.streams.rest_settings import AuthType, OAuth2Config, RestApiSettings
from window_pipeline.errors import PipelineError

Fetch = Callable[[str, Request], Response]
"""Sends a request to the peer of that name."""

_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")


class Authenticator:
    def __init__(self, settings: RestApiSettings, root: Path, fetch: Fetch) -> None:
        self._settings = settings
        self._root = root
        self._fetch = fetch
        self.access_token: str | None = None
        """The OAuth2 token in use. Clear it to have a new one fetched."""

    def signed(self, request: Request) -> Request:
        settings, kind = self._settings, self._settings.auth_type
        if kind is AuthType.NONE:
            return request
        if kind is AuthType.API_KEY_QUERY:
            query = {settings.api_key_name or "api_key": self._token()}
            return replace(request, secret_query=query)
        if kind is AuthType.API_KEY_HEADER:
            header = {settings.api_key_name or "X-API-Key": self._token()}
        elif kind is AuthType.BASIC:
            header = _basic(*self._pair("USER:PASSWORD"))
        elif settings.oauth2_config:
            self.access_token = self.access_token or self._new_token(settings.oauth2_config)
            header = {"Authorization": f"Bearer {self.access_token}"}
        else:
            header = {"Authorization": f"Bearer {self._token()}"}
        return replace(request, headers={**request.headers, **header})

    def _secret(self) -> str:
        return read_secret(self._settings.credential_ref or "", self._root)

    def _token(self) -> str:
        if not _HEADER_VALUE.fullmatch(token := self._secret().strip()):
            raise PipelineError(
                f"The credential {self._settings.credential_ref} is not one line of ASCII text. "
                "Store the token alone."
            )
        return token

    def _pair(self, form: str) -> tuple[str, str]:
        name, colon, secret = self._secret().partition(":")
        if not colon:
            raise PipelineError(
                f"The credential {self._settings.credential_ref} has no ':'. Store it as {form}."
            )
        return name, secret

    def _new_token(self, config: OAuth2Config) -> str:
        # RFC 6749, 2.3.1: both parts are form-encoded before they are joined.
        login = _basic(*map(quote_plus, self._pair("CLIENT_ID:CLIENT_SECRET")))
        form = {"grant_type": "client_credentials"}
        if config.scope:
            form["scope"] = config.scope
        headers = login | {
            "Content-Type": "application/x-www-form-urlencoded",
            "Accept": "application/json",
        }
        peer = f"the token endpoint of {self._settings.id!r}"
        request = Request("POST", config.token_endpoint, headers, urlencode(form).encode())
        response = self._fetch(peer, request)
        if not response.is_success:
            raise response.error("Check the client's id, secret and `scope`")
        answer = response.json()
        token = answer.get("access_token") if isinstance(answer, dict) else None
        if not (isinstance(token, str) and _HEADER_VALUE.fullmatch(token)):
            raise PipelineError(f"The answer of {peer} has no access_token. Check its address.")
        return token


def _basic(name: str, password: str) -> dict[str, str]:
    login = f"{name}:{password}".encode(errors="surrogateescape")
    return {"Authorization": f"Basic {b64encode(login).decode()}"}
