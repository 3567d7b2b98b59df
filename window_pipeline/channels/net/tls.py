"""Verified TLS, with the system's authorities or a project's own."""

from __future__ import annotations

import ssl
from pathlib import Path

from window_pipeline.errors import PipelineError


def tls_context(ca_file: str | None, root: Path) -> ssl.SSLContext:
    path = root / Path(ca_file).expanduser() if ca_file else None
    try:
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise PipelineError(f"The `caFile` {path} cannot be used: {cause}.") from None


def untrusted(peer: str, error: ssl.SSLCertVerificationError) -> PipelineError:
    return PipelineError(
        f"The certificate of {peer} is not trusted: {error.verify_message.rstrip('.')}. "
        "Check the address, or name its authority in `caFile` or SSL_CERT_FILE."
    )
