"""`authMode`: how a connection logs in. It holds references to secrets, never a secret."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, model_validator

from window_pipeline.config.base import Invalid
from window_pipeline.config.typed import Typed

PROPERTY = "property"
"""The scheme of `###FILE#path;key###`, which names one line of a properties file."""


def reference_in(text: str) -> str | None:
    """Any spelling of a reference, as `scheme:name`."""
    if found := re.fullmatch(r"(?:###)?(ENV|FILE)#(.+?)(?:###)?", text):
        is_property = found[1] == "FILE" and ";" in found[2]
        return f"{PROPERTY if is_property else found[1].lower()}:{found[2]}"
    if found := re.fullmatch(r"\$\{(\w+)\}", text):
        return f"env:{found[1]}"
    return text if re.fullmatch(rf"(env|file|aws-secrets|{PROPERTY}):.+", text) else None


def _check_secret(text: str) -> str:
    if (reference := reference_in(text)) is None:
        raise Invalid(
            "this must say where a secret is, not hold one",
            'Write env:NAME, file:PATH, aws-secrets:NAME or "###ENV#NAME###"',
        )
    return reference


def _check_name(text: str) -> str:
    return reference_in(text) or re.sub(r"^(?:###)?CLEAR#(.*?)(?:###)?$", r"\1", text)


Secret = Annotated[str, AfterValidator(_check_secret)]
Name = Annotated[str, AfterValidator(_check_name)]
"""The text itself, or a reference to it."""


class AuthMode(Typed):
    noun: ClassVar[str] = "auth mode"
    suffix: ClassVar[str] = "AuthMode"
    refused: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("OAuthMode", "KeycloakClientSecretAuthMode", "CustomHttpAuthMode", "SSLCertsAuthMode"),
        "Name a REST_API integration as `connectionId`, and set its `authType`",
    )

    @model_validator(mode="before")
    @classmethod
    def _take_older_keys(cls, data: Any) -> Any:
        """Before its version 2.5, SDLB called `user` `userVariable`, and so on."""
        if not isinstance(data, dict):
            return data
        return {str(key).removesuffix("Variable"): value for key, value in data.items()}


class BasicAuth(AuthMode):
    type_names = ("BASIC", "BasicAuthMode")

    user: Name
    password: Secret


class PublicKeyAuth(AuthMode):
    type_names = ("PUBLIC_KEY", "PublicKeyAuthMode")

    user: Name
    private_key: Secret = "file:~/.ssh/id_rsa"
    passphrase: Secret | None = None


class TokenAuth(AuthMode):
    type_names = ("TOKEN", "TokenAuthMode")

    token_type: Annotated[str, Field(pattern=r"^[\w-]+$")] = "Bearer"
    token: Secret


class HeaderAuth(AuthMode):
    type_names = ("HEADER", "AuthHeaderMode")

    header_name: Annotated[str, Field(pattern=r"^[\w-]+$")] = "Authorization"
    secret: Secret
