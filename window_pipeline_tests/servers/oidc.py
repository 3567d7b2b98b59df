"""oidc-provider-mock, a third party's OpenID Connect provider for tests."""

import json
from contextlib import contextmanager

from window_pipeline_tests.servers.programs import free_port, program, running


@contextmanager
def oidc_provider(folder, *users):
    """Yield its issuer. Each user is their claims, and signs in by their `sub`."""
    port = free_port()
    command = [
        program("oidc-provider-mock"),
        "-H",
        "127.0.0.1",
        "-p",
        port,
        "--require-nonce",
        "true",
    ]
    for claims in users:
        command += ["--user-claims", json.dumps(claims)]
    with running(command, port, folder / "oidc.log"):
        yield f"http://127.0.0.1:{port}"
