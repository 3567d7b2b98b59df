"""Opens an SFTP session: the host's key first, and only then our credential."""

from __future__ import annotations

import fcntl
import hashlib
import io
import logging
import os
import re
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from window_pipeline.channels.files.sftp.known_hosts import KnownHost
from window_pipeline.channels.files.sftp.session import Session
from window_pipeline.channels.files.sftp.settings import SftpSettings
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.failures import DeniedError, Failures
from window_pipeline.errors import PipelineError

_KEEPALIVE_SECONDS = 30
_SLOT_POLL_SECONDS = 0.1

# Or else each cut connection prints a traceback.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class _OtherKindWantedError(DeniedError):
    """The server does not take this kind of credential, or not yet."""


@contextmanager
def log_in(settings: SftpSettings, root: Path) -> Iterator[Session]:
    failures = Failures(settings.id, "log in", settings.server)
    credentials, seconds = _credentials(settings, root), settings.connection_timeout_ms / 1000
    known_hosts = root / Path(settings.known_hosts_file).expanduser()
    host = KnownHost(known_hosts, settings.host, settings.port)
    with ExitStack() as stack:
        stack.enter_context(_slot(settings, failures))
        is_late = threading.Event()
        try:
            link = socket.create_connection((settings.host, settings.port), seconds)
            stack.enter_context(link).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transport = stack.enter_context(closing(paramiko.Transport(link)))
            with _deadline(transport, seconds, is_late):
                _verify(transport, host)
                _authenticate(transport, settings.username, credentials, failures)
                session = _start(transport, seconds, failures)
        except paramiko.ssh_exception.IncompatiblePeer:
            cause = "the server offers only algorithms that are no longer safe"
            raise failures.terminal(cause, "Ask its owner to enable current ones") from None
        except (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError) as error:
            timed_out = is_late.is_set() or isinstance(error, TimeoutError)
            raise (failures.timed_out() if timed_out else failures.unreachable()) from None
        yield session


@contextmanager
def _deadline(
    transport: paramiko.Transport, seconds: float, is_late: threading.Event
) -> Iterator[None]:
    """One limit for the whole login, since some of paramiko's waits have none."""

    def give_up() -> None:
        is_late.set()
        transport.close()

    transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = 2 * seconds
    timer = threading.Timer(seconds, give_up)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _verify(transport: paramiko.Transport, host: KnownHost) -> None:
    options = transport.get_security_options()
    options.key_types = sorted(options.key_types, key=host.has_key_for, reverse=True)
    transport.start_client()
    host.verify(transport.get_remote_server_key())


def _authenticate(
    transport: paramiko.Transport,
    user: str,
    credentials: list[paramiko.PKey | str],
    failures: Failures,
) -> None:
    """The key goes first. A server that wants the password first is then given the key again."""
    first, *others = credentials
    if others:
        try:
            _offer(transport, user, first, failures)
        except _OtherKindWantedError:
            others.append(first)
    else:
        others = [first]
    for credential in others:
        if not transport.is_authenticated():
            _offer(transport, user, credential, failures)
    if not transport.is_authenticated():
        raise failures.terminal(
            "the server asks for a further credential",
            "Put the key in `credentialRef` and the password in `passwordRef`",
        )


def _offer(
    transport: paramiko.Transport, user: str, credential: paramiko.PKey | str, failures: Failures
) -> None:
    is_password = isinstance(credential, str)
    try:
        if isinstance(credential, str):
            transport.auth_password(user, credential)
        else:
            transport.auth_publickey(user, credential)
    except paramiko.AuthenticationException as error:
        # paramiko raises this type for a cut connection too, and only the text differs.
        if not transport.is_active() and "transport shut down" in str(error):
            raise EOFError from None
        kind = "password" if is_password else "key"
        refusal = failures.denied(f"the server refuses the {kind} of {user!r}")
        if isinstance(error, paramiko.BadAuthenticationType):
            hint = "If it wants both a key and a password, add `passwordRef`."
            raise _OtherKindWantedError(f"{refusal} {hint}") from None
        raise refusal from None


def _start(transport: paramiko.Transport, seconds: float, failures: Failures) -> Session:
    transport.set_keepalive(_KEEPALIVE_SECONDS)
    channel = transport.open_session()
    channel.settimeout(seconds)
    try:
        channel.invoke_subsystem("sftp")
    except paramiko.SSHException:
        if not transport.is_active():
            raise
        raise failures.terminal("the server offers no SFTP", "Ask its owner for it") from None
    return Session(channel)


def _credentials(settings: SftpSettings, root: Path) -> list[paramiko.PKey | str]:
    credential = _credential(settings, root)
    if settings.password_ref is None:
        return [credential]
    return [credential, read_secret(settings.password_ref, root).rstrip("\r\n")]


def _credential(settings: SftpSettings, root: Path) -> paramiko.PKey | str:
    secret = read_secret(settings.credential_ref, root).rstrip("\r\n")
    # A key in a form that cannot be read must not go to the server as a password.
    is_key = re.search(r"\n|---- ?BEGIN |^PuTTY-|^(ssh|ecdsa)-\S+ AAAA", secret)
    if not (is_key or settings.passphrase_ref or settings.password_ref):
        return secret
    passphrase = settings.passphrase_ref and read_secret(settings.passphrase_ref, root)
    text = _in_openssh_form(secret.replace("\r", "").strip() + "\n", passphrase)
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(paramiko.SSHException, ValueError, IndexError):
            return kind.from_private_key(io.StringIO(text))
    raise PipelineError(
        f"The credential {settings.credential_ref} is not a private key that can be read. Use an "
        "Ed25519, ECDSA or RSA key in OpenSSH or PEM form, with `passphraseRef` if it is locked."
    )


def _in_openssh_form(key: str, passphrase: str | None) -> str:
    """Unlocked; empty if it cannot be read. paramiko itself reads no PKCS #8."""
    forms = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
    password = passphrase.encode() if passphrase else None
    for load in (serialization.load_ssh_private_key, serialization.load_pem_private_key):
        with suppress(ValueError, TypeError, UnsupportedAlgorithm):
            loaded = load(key.encode(), password)
            return loaded.private_bytes(*forms, serialization.NoEncryption()).decode()
    return ""


@contextmanager
def _slot(settings: SftpSettings, failures: Failures) -> Iterator[None]:
    """Each run is a process, so connections are counted by file locks, which a kill frees."""
    if (limit := settings.max_concurrent_connections) is None:
        yield
        return
    server = hashlib.sha256(f"{os.getuid()} {settings.server}".encode()).hexdigest()[:16]
    for _ in range(int(settings.connection_timeout_ms / 1000 / _SLOT_POLL_SECONDS) + 1):
        for number in range(limit):
            path = Path(tempfile.gettempdir(), f"window-pipeline-{server}-{number}.lock")
            with os.fdopen(os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)) as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield
                return
        time.sleep(_SLOT_POLL_SECONDS)
    cause = f"all {limit} connections to {settings.server} are in use"
    raise failures.transient(cause, "If this lasts, raise `maxConcurrentConnections`")
