"""Checks on HTTP addresses. No message here quotes one, since an address can be a secret."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.environment import has_variable

URL_REMEDY = "Write an address that starts with https:// or http:// and has no spaces"


def is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        has_server = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_server and parts.scheme in ("http", "https") and not re.search(r"[\0- \x7f]", text)


def looks_secret(url: str) -> bool:
    """Whether it has a login, a query, or a long run of letters and digits as tokens do."""
    parts = urlsplit(url)
    runs = re.findall(r"[\w-]{16,}", parts.path)
    has_token = any(re.search(r"\d|[a-z][A-Z].*[a-z][A-Z]", run) for run in runs)
    return bool(parts.username or parts.query or has_token)


def warn_if_unencrypted(url: str, *path: str) -> Iterator[Finding]:
    if has_variable(url):
        return
    parts = urlsplit(url)
    if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        yield Finding(path, "the credential would travel unencrypted", "Use https://", True)


def _check_endpoint(url: str) -> str:
    if has_variable(url):
        return url
    if not is_url(url):
        raise Invalid("this is not an HTTP address", URL_REMEDY)
    if urlsplit(url).username is not None:
        raise Invalid("this address holds a login", "Put the login in `credentialRef`")
    return url


Endpoint = Annotated[str, AfterValidator(_check_endpoint)]
