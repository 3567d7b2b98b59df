"""Opens an FTP session: verified TLS first, and only then our password."""

from __future__ import annotations

import ftplib
import os
import socket
import ssl
from contextlib import ExitStack, suppress
from pathlib import Path

from window_pipeline.channels.files.ftps_settings import FtpsSettings
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.failures import Failures
from window_pipeline.channels.net.tls import tls_context, untrusted
from window_pipeline.errors import PipelineError

_WIRE = "latin-1"


class Session(ftplib.FTP_TLS):
    home = "/"
    has_facts = False
    """Whether the server has MLST and MLSD (RFC 3659)."""

    def ntransfercmd(
        self, cmd: str, rest: int | str | None = None
    ) -> tuple[socket.socket, int | None]:
        """Most servers want the data connection to resume the TLS session, which ftplib omits."""
        plain, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        resumed = self.sock.session if isinstance(self.sock, ssl.SSLSocket) else None
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.context.wrap_socket(plain, server_hostname=self.host, session=resumed), size


def to_wire(text: str) -> str:
    """One character for each byte, so that a name need not be UTF-8."""
    return os.fsencode(text).decode(_WIRE)


def from_wire(text: str) -> str:
    return os.fsdecode(text.encode(_WIRE))


def log_in(settings: FtpsSettings, root: Path) -> Session:
    failures = Failures(settings.id, "log in", settings.server)
    password = read_secret(settings.credential_ref, root).rstrip("\r\n")
    if "\n" in password or "\r" in password:
        raise failures.terminal("the credential has several lines", "FTPS takes a password")
    session = Session(
        context=tls_context(settings.ca_file, root),
        timeout=settings.connection_timeout_ms / 1000,
        encoding=_WIRE,
    )
    with ExitStack() as unless_done:
        unless_done.callback(session.close)
        try:
            _secure(session, settings, failures)
            _authenticate(session, settings.username, password, failures)
            _prepare(session)
        except ssl.SSLCertVerificationError as error:
            raise untrusted(settings.server, error) from None
        except ftplib.all_errors as error:
            raise sorted_failure(error, failures) from None
        unless_done.pop_all()
    return session


def sorted_failure(error: Exception, failures: Failures) -> PipelineError:
    """Only a reply's code is passed on, since its text may quote what we sent."""
    if isinstance(error, TimeoutError):
        return failures.timed_out()
    if not isinstance(error, ftplib.error_perm | ftplib.error_temp):
        return failures.unreachable()
    code = str(error)[:3]
    if isinstance(error, ftplib.error_temp) or code == "552":
        remedy = "Check that it has room, and that its passive ports can be reached"
        return failures.transient(f"the server answered {code}", remedy)
    return failures.denied(f"the server refuses it ({code})")


def _secure(session: Session, settings: FtpsSettings, failures: Failures) -> None:
    session.connect(settings.host, settings.port)
    try:
        session.auth()
    except ftplib.error_perm:
        remedy = "Ask its owner for explicit TLS (AUTH TLS). Plain FTP is never used"
        raise failures.terminal("the server offers no TLS", remedy) from None


def _authenticate(session: Session, user: str, password: str, failures: Failures) -> None:
    try:
        session.login(to_wire(user), to_wire(password))
    except ftplib.error_perm:
        raise failures.denied(f"the server refuses the password of {user!r}") from None


def _prepare(session: Session) -> None:
    session.prot_p()
    session.home = session.pwd() or "/"
    with suppress(ftplib.error_perm):
        session.has_facts = "MLST" in session.sendcmd("FEAT").upper().split()
    with suppress(ftplib.error_perm):
        session.sendcmd("OPTS UTF8 ON")
