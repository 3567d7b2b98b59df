"""The settings that say who people are, and with which key the state is encrypted."""

from __future__ import annotations

from collections.abc import Collection
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from window_pipeline.config.base import Invalid, Model
from window_pipeline.config.integration import CredentialRef
from window_pipeline.config.roles import Role


def _check_address(url: str) -> str:
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1")
    if not (is_local or (parts.scheme == "https" and parts.hostname)) or parts.query:
        raise Invalid(
            "this is not an HTTPS address", "Write https://HOST. Only 127.0.0.1 may have http"
        )
    return url


def _check_host_only(url: str) -> str:
    if urlsplit(_check_address(url)).path.strip("/"):
        raise Invalid("this address has a path", "Leave it out: the page is always under /review")
    return url.rstrip("/")


Address = Annotated[str, AfterValidator(_check_address)]
HostAddress = Annotated[str, AfterValidator(_check_host_only)]


class Roles(Model):
    """Each lists verified email addresses, `group:NAME` or `sub:SUBJECT`."""

    viewer: tuple[str, ...] = ()
    operator: tuple[str, ...] = ()
    approver: tuple[str, ...] = ()

    def highest_of(self, known_as: Collection[str]) -> Role | None:
        return next((r for r in reversed(Role) if lists(getattr(self, r.value), known_as)), None)


def lists(entries: Collection[str], known_as: Collection[str]) -> bool:
    """Email addresses are known in small letters. All else must agree exactly."""
    return any((one if ":" in one else one.lower()) in known_as for one in entries)


class Oidc(Model):
    issuer: Address
    client_id: str
    client_secret_ref: CredentialRef
    scopes: tuple[str, ...] = ("openid", "email")
    groups_claim: str = "groups"
    roles: Roles


class Auth(Model):
    oidc: Oidc


class Encryption(Model):
    key_ref: CredentialRef
    """32 bytes in base64."""
    scratch: str = "/dev/shm"
    """A folder in memory, for the files that a step is working on."""
