"""PostgreSQL, with one user who needs a password, and PgBouncer in front of it."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from window_pipeline_tests.servers.programs import free_port, library, program, running, wait_until

_NOBODY = 65534


@dataclass(frozen=True)
class Postgres:
    port: int
    password: str

    def connect(self, name="postgres"):
        return library("psycopg").connect(self.url(name), password=self.password, autocommit=True)

    def url(self, name, port=None):
        return f"postgresql://tester@127.0.0.1:{port or self.port}/{name}"

    def new_database(self):
        name = f"db_{secrets.token_hex(6)}"
        with self.connect() as db:
            db.execute(f"CREATE DATABASE {name}")
        return name


@contextmanager
def pgbouncer_server(postgres):
    """Its port. All clients of a database take turns on one session, a transaction at a time."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="pgbouncer-") as name:
        folder = Path(name)
        (folder / "users").write_text(f'"tester" "{postgres.password}"\n')
        (folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        with running([*_unprivileged(folder), program("pgbouncer"), "ini"], port, folder / "log"):
            yield port


def _unprivileged(folder):
    """What goes before a command that refuses to run as root."""
    if os.getuid():
        return []
    shutil.chown(folder, _NOBODY, _NOBODY)
    return [program("setpriv"), f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]


@contextmanager
def postgres_server():
    psycopg, server = library("psycopg"), Postgres(free_port(), secrets.token_hex())

    def is_ready():
        with suppress(psycopg.OperationalError), server.connect():
            return True
        return False

    with tempfile.TemporaryDirectory(prefix="postgres-") as name:
        folder = Path(name)
        (folder / "password").write_text(server.password)
        unprivileged = _unprivileged(folder)
        create = [program("initdb"), "-D", "data", "-U", "tester", "--pwfile=password", "-N"]
        create += ["-A", "scram-sha-256", "-E", "UTF8", "--locale=C"]
        subprocess.run([*unprivileged, *create], cwd=folder, check=True, capture_output=True)
        serve = [
            program("postgres"),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            server.port,
            "-k",
            "",
            "-F",
        ]
        with running([*unprivileged, *serve], server.port, folder / "log") as process:
            wait_until(is_ready, process, folder / "log")
            yield server
            process.send_signal(signal.SIGQUIT)
            process.wait()
