"""How a REST_API integration proves who it is."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.http import Request
from window_pipeline.channels.net.oauth import HEADER_VALUE, Fetch, basic, new_token, read_pair
from window_pipeline.channels.streams.rest_settings import AuthType, RestApiSettings
from window_pipeline.errors import PipelineError


class Authenticator:
    def __init__(self, settings: RestApiSettings, root: Path, fetch: Fetch) -> None:
        self._settings = settings
        self._reference = settings.credential_ref or ""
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
            header = basic(*read_pair(self._reference, self._root, "USER:PASSWORD"))
        elif settings.oauth2_config:
            self.access_token = self.access_token or new_token(
                settings.id, settings.oauth2_config, self._reference, self._root, self._fetch
            )
            header = {"Authorization": f"Bearer {self.access_token}"}
        else:
            header = {"Authorization": f"Bearer {self._token()}"}
        return replace(request, headers={**request.headers, **header})

    def _token(self) -> str:
        if not HEADER_VALUE.fullmatch(token := read_secret(self._reference, self._root).strip()):
            raise PipelineError(
                f"The credential {self._settings.credential_ref} is not one line of ASCII text. "
                "Store the token alone."
            )
        return token
