"""AWS keys and sessions. Importing this loads no client."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.failures import unusable_configuration
from window_pipeline.errors import PipelineError

if TYPE_CHECKING:
    import boto3

_KEYS = {
    "accesskeyid": "aws_access_key_id",
    "secretaccesskey": "aws_secret_access_key",
    "sessiontoken": "aws_session_token",
}


def aws_session(credential_ref: str | None, region: str | None, root: Path) -> boto3.Session:
    """Without a reference, AWS's own chain finds the credentials: variables, files, a role."""
    with needs_extra("aws"):
        import boto3
        from botocore.exceptions import BotoCoreError

    keys: dict[str, Any] = aws_keys(credential_ref, root)
    try:
        return boto3.Session(region_name=region, **keys)
    except BotoCoreError as error:
        raise unusable_configuration(error) from None


def aws_keys(credential_ref: str | None, root: Path) -> dict[str, str]:
    """The keys that the reference names, as boto3's arguments."""
    if credential_ref is None:
        return {}
    secret = read_secret(credential_ref, root).strip()
    try:
        fields = json.loads(secret)
    except ValueError:
        fields = dict(zip(_KEYS, secret.split(":", 2), strict=False))
    keys = {
        _KEYS[plain]: value.strip()
        for name, value in (fields.items() if isinstance(fields, dict) else ())
        if (plain := name.lower().replace("_", "").removeprefix("aws")) in _KEYS
        and isinstance(value, str)
    }
    is_whole = keys.get("aws_access_key_id") and keys.get("aws_secret_access_key")
    if not (is_whole and all(key.isprintable() for key in keys.values())):
        raise PipelineError(
            f"The credential {credential_ref} does not hold AWS keys. Write KEY_ID:SECRET, or "
            "JSON with accessKeyId, secretAccessKey and, if there is one, sessionToken."
        )
    return keys
