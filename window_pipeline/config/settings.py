"""`settings.yaml`: where a project runs and keeps its state, as opposed to what it does."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import AfterValidator, Field, model_validator

from window_pipeline.config.access import Auth, Encryption, HostAddress
from window_pipeline.config.base import Identifier, Invalid, Model
from window_pipeline.config.data.connections import Connection
from window_pipeline.config.document import read_objects
from window_pipeline.config.integration import CredentialRef
from window_pipeline.config.problems import Problem
from window_pipeline.config.shorthand import spell_out
from window_pipeline.config.validation import Located, validate

SETTINGS_FILE = "settings.yaml"
DEFAULT_LOCATION = "window_pipeline"


def _check_database_url(url: str) -> str:
    # The value is never quoted, since it may hold a password.
    remedy = "Write postgresql://USER@HOST/DATABASE, with :PORT and ?sslmode=... as needed"
    try:
        parts = urlsplit(url)
        is_whole = parts.username and parts.hostname and parts.path[1:] and parts.port != 0
    except ValueError:
        raise Invalid("this is not a URL", remedy) from None
    if parts.password is not None or any("password" in key for key in parse_qs(parts.query)):
        raise Invalid("this URL holds a password", "Take it out, and name it in `credentialRef`")
    if parts.scheme not in ("postgresql", "postgres") or not is_whole or "${" in url:
        raise Invalid("this is not a PostgreSQL URL", remedy)
    return url


def _check_endpoint(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+/?", url):
        raise Invalid("this is not an endpoint", "Write https://HOST or https://HOST:PORT")
    return url


class Postgres(Model):
    url: Annotated[str, AfterValidator(_check_database_url)]
    credential_ref: CredentialRef | None = None


class SharedLedger(Postgres):
    schema_name: Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_]{0,62}$")] = (
        "window_pipeline_ledger"
    )

    @model_validator(mode="after")
    def _keep_apart_from_dagster(self) -> Self:
        if self.schema_name in ("public", unquote(urlsplit(self.url).username or "")):
            cause = f"Dagster would put its own tables in the schema {self.schema_name!r}"
            raise Invalid(cause, "Use neither `public` nor the user's name", "schemaName")
        return self


class SharedFiles(Model):
    bucket_name: Annotated[str, Field(pattern=r"^[\w.-]+$")]
    prefix: Annotated[str, Field(pattern=r"^[\w./-]*$")] = ""
    region: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None
    endpoint: Annotated[str, AfterValidator(_check_endpoint)] | None = None
    credential_ref: CredentialRef | None = None

    def key(self, name: str) -> str:
        return "/".join([*filter(None, self.prefix.split("/")), name])


class SharedState(Model):
    ledger: SharedLedger
    files: SharedFiles
    dagster: Postgres | None = None
    """By default, the ledger's database."""


class Settings(Model):
    environment: Identifier | None = None
    """The state remembers it, and refuses another name."""
    engine_connection_id: str | None = None
    connections: tuple[Connection, ...] = ()
    state: SharedState | None = None
    auth: Auth | None = None
    review_url: HostAddress | None = None
    """Where people reach the API's server, if that is behind a proxy."""
    encryption: Encryption | None = None
    retention_days: Annotated[int, Field(ge=1, le=36_500)] | None = None
    code_locations: dict[Identifier, Annotated[tuple[str, ...], Field(min_length=1)]] = Field(
        default_factory=dict
    )

    def location_of(self, profile_id: str) -> str:
        """The first code location that names the profile, or else the default one."""
        named = (name for name, ids in self.code_locations.items() if is_among(profile_id, ids))
        return next(named, DEFAULT_LOCATION)


def is_among(profile_id: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(profile_id, pattern) for pattern in patterns)


def read_settings(root: Path) -> tuple[Settings, list[Problem]]:
    if (root / "settings.yml").exists():
        # Overlooking it could start a second ledger, on this disk.
        return Settings(), [Problem("settings.yml", 1, "is not read", f"Name it {SETTINGS_FILE}")]
    if not (root / SETTINGS_FILE).exists():
        return Settings(), []
    objects, problems = read_objects(root / SETTINGS_FILE, SETTINGS_FILE)
    if len(objects) > 1:
        problems.append(Problem(SETTINGS_FILE, objects[1].line, "a second object", "Keep one"))
    if not objects:
        return Settings(), problems
    spell_out(objects[0], {})
    located: Located[Settings] = Located(SETTINGS_FILE, objects[0])
    problems += validate(located, Settings, {})
    return located.model or Settings(), problems
