"""The keys of an SMTP integration, and their checks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import auto
from typing import Annotated

from pydantic import Field

from window_pipeline.channels.messages import MessageIntegration
from window_pipeline.channels.net.oauth_settings import OAuth2Config
from window_pipeline.channels.net.urls import warn_if_unencrypted
from window_pipeline.config.base import Choice, Finding
from window_pipeline.config.environment import has_variable

ADDRESS_REMEDY = "Write one plain address, such as ops@example.com"


class Security(Choice):
    STARTTLS = auto()
    TLS = auto()
    NONE = auto()


def is_address(text: str) -> bool:
    pattern = r"[\w.!#$%&'*+/=^`{|}~-]+@[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?"
    return re.fullmatch(pattern, text, re.ASCII) is not None


class SmtpSettings(MessageIntegration):
    host: Annotated[str, Field(min_length=1)]
    port: Annotated[int, Field(ge=1, le=65_535)] | None = None
    security: Security = Security.STARTTLS
    ca_file: str | None = None
    username: str | None = None
    oauth2_config: OAuth2Config | None = None
    from_address: str

    def check(self) -> Iterator[Finding]:
        if not (is_address(self.from_address) or has_variable(self.from_address)):
            yield Finding(("fromAddress",), "this is not a mail address", ADDRESS_REMEDY)
        if self.oauth2_config:
            endpoint = self.oauth2_config.token_endpoint
            yield from warn_if_unencrypted(endpoint, "oauth2Config", "tokenEndpoint")
            if not self.credential_ref:
                remedy = "Add `credentialRef`, which holds CLIENT_ID:CLIENT_SECRET"
                yield Finding(("oauth2Config",), "a token needs a client's secret", remedy)
        elif self.username and not self.credential_ref:
            yield Finding(("username",), "a login needs a password", "Add `credentialRef`")
        if self.credential_ref and not self.username:
            yield Finding(("credentialRef",), "a login needs a user", "Add `username`")
        if self.security is Security.NONE and (self.credential_ref or self.ca_file):
            cause = "a login or a 'caFile' needs an encrypted connection"
            yield Finding(("security",), cause, "Use STARTTLS or TLS")

    def recipient_fault(self, recipient: str) -> str | None:
        return None if is_address(recipient) else ADDRESS_REMEDY
