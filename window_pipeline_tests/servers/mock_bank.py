"""mock-bank, a third party's stand-in for a bank that checks pain.001 and NACHA files."""

from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from window_pipeline_tests.servers.programs import free_port, program, running


@dataclass(frozen=True)
class MockBank:
    client: httpx.Client

    def validate(self, content):
        """The lines of its verdict: a summary, and then each finding."""
        return self.client.post("/_mock/validate", content=content).text.splitlines()


@contextmanager
def mock_bank(folder, clock, *options):
    port = free_port()
    command = [program("mock-bank"), "--host", "127.0.0.1", "--port", port, "--clock", clock, "-q"]
    with (
        running([*command, *options], port, folder / "log"),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        yield MockBank(client)
