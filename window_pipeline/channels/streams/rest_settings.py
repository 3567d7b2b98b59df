"""The keys of a REST_API integration, and their checks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import auto
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt

from window_pipeline.channels.calls import CallableIntegration
from window_pipeline.channels.net.oauth_settings import OAuth2Config
from window_pipeline.channels.net.urls import Endpoint, warn_if_unencrypted
from window_pipeline.channels.streams import RecordIntegration
from window_pipeline.config.action import Retry
from window_pipeline.config.base import Choice, Finding, Invalid


class AuthType(Choice):
    NONE = auto()
    BEARER_TOKEN = auto()
    API_KEY_HEADER = auto()
    API_KEY_QUERY = auto()
    BASIC = auto()
    OAUTH2_CLIENT = auto()


class Paging(Choice):
    CURSOR = auto()
    PAGE_NUMBER = auto()
    OFFSET = auto()
    LINK_HEADER = auto()
    NONE = auto()


def _check_path(path: str) -> str:
    if re.match(r"\w+://|//", path):
        raise Invalid("this must be a path, not an address", "Put the host in `baseUrl`")
    return path


PathBelowBase = Annotated[str, AfterValidator(_check_path)]


class RestApiSettings(CallableIntegration, RecordIntegration):
    needs_path = True

    base_url: Endpoint
    auth_type: AuthType = AuthType.NONE
    api_key_name: str | None = None
    oauth2_config: OAuth2Config | None = None
    ca_file: str | None = None
    retry: Retry | None = None
    rate_limit_rps: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    poll_endpoint: PathBelowBase | None = None
    poll_headers: dict[str, str] = Field(default_factory=dict)
    pagination_strategy: Paging | None = None
    page_parameter: str | None = None
    records_path: str | None = None
    cursor_path: str | None = None
    next_link_path: str | None = None
    check_totals: bool = True
    webhook_endpoint: PathBelowBase | None = None
    webhook_headers: dict[str, str] = Field(default_factory=dict)
    webhook_body_template: str | None = None
    idempotent: bool = True
    batch_size: PositiveInt = 100

    @property
    def body_template(self) -> str | None:
        return self.webhook_body_template

    def source_fault(self) -> str | None:
        return None if self.poll_endpoint else "Give it a `pollEndpoint`"

    def destination_fault(self) -> str | None:
        return None if self.webhook_endpoint else "Give it a `webhookEndpoint`"

    def check(self) -> Iterator[Finding]:
        kind = self.auth_type
        if re.search(r"[?#]", self.base_url):
            remedy = "Put a query in the path, and a key in `credentialRef`"
            yield Finding(("baseUrl",), "a base address cannot have '?' or '#'", remedy)
        if self.next_link_path and self.pagination_strategy:
            cause = f"{self.pagination_strategy} does not use this"
            yield Finding(("nextLinkPath",), cause, "Remove it, or `paginationStrategy`")
        if kind is AuthType.NONE and self.credential_ref:
            yield Finding(("credentialRef",), "this would not be sent", "Set `authType`")
        if kind is not AuthType.NONE:
            yield from warn_if_unencrypted(self.base_url, "baseUrl")
            if not self.credential_ref:
                yield Finding(("authType",), f"{kind} needs a secret", "Add `credentialRef`")
        if kind is AuthType.OAUTH2_CLIENT and not self.oauth2_config:
            remedy = "Add it, with a `tokenEndpoint`"
            yield Finding(("authType",), f"{kind} needs 'oauth2Config'", remedy)
        if self.oauth2_config:
            endpoint = self.oauth2_config.token_endpoint
            yield from warn_if_unencrypted(endpoint, "oauth2Config", "tokenEndpoint")
            if kind is not AuthType.OAUTH2_CLIENT:
                remedy = "Set `authType: OAUTH2_CLIENT`, or remove it"
                yield Finding(("oauth2Config",), f"{kind} does not use this", remedy)
        if self.api_key_name is None:
            return
        if kind not in (AuthType.API_KEY_HEADER, AuthType.API_KEY_QUERY):
            yield Finding(("apiKeyName",), f"{kind} does not use this", "Remove it")
        elif not re.fullmatch(r"[A-Za-z0-9_.-]+", self.api_key_name):
            remedy = "Use letters, digits, '-', '_' and '.'"
            yield Finding(("apiKeyName",), "this is not a header's or parameter's name", remedy)
