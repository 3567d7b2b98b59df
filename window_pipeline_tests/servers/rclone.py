"""rclone's SFTP server, whose rename overwrites."""

import secrets
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from window_pipeline_tests.servers.programs import free_port, program, running
from window_pipeline_tests.servers.sftp import USER, make_key


@dataclass(frozen=True)
class Rclone:
    port: int
    folder: Path
    password: str

    def host_key(self):
        return " ".join((self.folder / "host.pub").read_text().split()[:2])

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder / "home"))


@contextmanager
def rclone_server(folder):
    server = Rclone(free_port(), folder, secrets.token_hex())
    (folder / "home").mkdir()
    command = [
        *(program("rclone"), "serve", "sftp", folder / "home"),
        *("--addr", f"127.0.0.1:{server.port}", "--key", make_key(folder / "host")),
        *("--user", USER, "--pass", server.password, "--authorized-keys", ""),
        *("--dir-cache-time", "0s", "--config", folder / "config", "--cache-dir", folder / "cache"),
    ]
    with running(command, server.port, folder / "log"):
        yield server
