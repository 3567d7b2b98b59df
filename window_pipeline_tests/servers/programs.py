"""Finds, starts and stops the server programs that `.ci/install-servers` installs."""

import importlib
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

REQUIRE_VARIABLE = "WINDOW_PIPELINE_REQUIRE_SERVERS"
START_SECONDS = 120

# Set before each test, by conftest.py. A benchmark is no test, and may have any program.
is_quick_test = False

_INSTALLED = Path(__file__).parents[2] / "build" / "servers"
_FOLDERS = (
    _INSTALLED / "conda" / "bin",
    _INSTALLED / "mysql" / "bin",
    _INSTALLED / "oidc-bin",
    _INSTALLED / "node_modules" / ".bin",
    Path(sys.executable).parent,
    *os.get_exec_path(),
    "/usr/sbin",
    *sorted(Path("/usr/lib/postgresql").glob("*/bin")),
)


def missing(what):
    """Skip the test (or the module) for want of `what`. Fail it where servers are required."""
    if os.environ.get(REQUIRE_VARIABLE) == "1":
        pytest.fail(f"{what} is missing, and {REQUIRE_VARIABLE} is set", pytrace=False)
    pytest.skip(f"{what} is missing", allow_module_level=True)


def program(name):
    """The path of a program."""
    if is_quick_test:
        pytest.fail(f"Only a slow test may use {name}. See tiers.py.", pytrace=False)
    path = shutil.which(name, path=os.pathsep.join(map(str, _FOLDERS)))
    return path or missing(f"{name} (see .ci/install-servers)")


def library(name):
    """An imported module."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        absent = error.name
    return missing(f"the Python package {absent}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def wait_until(is_ready, process, log):
    deadline = time.monotonic() + START_SECONDS
    while not is_ready():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{process.args[0]} did not start:\n{log.read_text()}")
        time.sleep(0.02)


@contextmanager
def running(command, port, log, **environment):
    """Run a server for the block, from the moment it listens on `port`. `log` gets its output."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            [str(part) for part in command],
            cwd=log.parent,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        wait_until(lambda: is_listening(port), process, log)
        yield process
    finally:
        process.kill()
        process.wait()
