"""Writes a message as plain-text mail, and hands it to an SMTP server."""

from __future__ import annotations

import hashlib
import smtplib
import ssl
from contextlib import closing, suppress
from email.charset import QP, Charset
from email.header import Header
from email.mime.nonmultipart import MIMENonMultipart
from email.policy import compat32
from email.utils import format_datetime
from functools import partial
from pathlib import Path

from window_pipeline.channels.messages import (
    PROBE_SECONDS,
    Message,
    Messenger,
    Severity,
    cut,
    one_line,
)
from window_pipeline.channels.messages.smtp_settings import (
    ADDRESS_REMEDY,
    Security,
    SmtpSettings,
    is_address,
)
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.http import HttpClient
from window_pipeline.channels.net.oauth import new_token
from window_pipeline.channels.net.tls import tls_context, untrusted
from window_pipeline.errors import PipelineError, TimedOutError, TransientError

MAX_SUBJECT = 200

_PORTS = {Security.STARTTLS: 587, Security.TLS: 465, Security.NONE: 25}


class Mailer(Messenger):
    def __init__(self, settings: SmtpSettings, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._peer = f"integration {settings.id!r}"
        self._domain = settings.from_address.rpartition("@")[2]
        self._server: smtplib.SMTP | None = None
        self._refusal: PipelineError | None = None

    def probe(self) -> str:
        self._connected(PROBE_SECONDS)
        login = " and logged in" if self._settings.username else ""
        return f"connected{login} (security {self._settings.security})"

    def preview(self, message: Message, recipient: str) -> bytes:
        if not is_address(self._settings.from_address):
            raise PipelineError(f"The `fromAddress` of {self._peer} is wrong. {ADDRESS_REMEDY}.")
        charset = Charset("utf-8")
        charset.header_encoding = charset.body_encoding = QP
        # The newer email API would decode an `=?...?=` in a value, line breaks included.
        mail = MIMENonMultipart("text", "plain", policy=compat32.clone(linesep="\r\n"))
        subject = message.label + message.headline(MAX_SUBJECT)
        is_plain = subject.isascii() and "=?" not in subject
        unique = hashlib.sha256(f"{message.key} {recipient}".encode()).hexdigest()[:32]
        mail["From"] = self._settings.from_address
        mail["To"] = recipient
        mail["Subject"] = subject if is_plain else Header(subject, charset, 76, "Subject").encode()
        mail["Date"] = format_datetime(message.at)
        mail["Message-ID"] = f"<{unique}@{self._domain}>"
        mail["Auto-Submitted"] = "auto-generated"
        if message.severity is Severity.CRITICAL:
            mail["Importance"] = "high"
        mail.set_payload("\n".join(message.text().splitlines()) + "\n", charset)
        return mail.as_bytes()

    def send(self, message: Message, recipient: str, seconds: float) -> None:
        mail, server = self.preview(message, recipient), self._connected(seconds)
        try:
            server.sendmail(self._settings.from_address, [recipient], mail)
        except OSError as error:
            server.close()
            self._server = None
            raise self._explained(error) from None

    def close(self) -> None:
        if self._server:
            # The mail has been accepted, so a rude goodbye is no failure.
            with suppress(OSError):
                self._server.quit()
            self._server.close()
            self._server = None

    def _connected(self, seconds: float) -> smtplib.SMTP:
        # A wrong password, tried once for each recipient, could lock the account.
        if self._refusal:
            raise self._refusal
        if self._server is None:
            try:
                self._server = self._connect(seconds)
            except PipelineError as error:
                self._refusal = error
                raise
            except (OSError, UnicodeError) as error:
                self._refusal = self._explained(error)
                raise self._refusal from None
        return self._server

    def _connect(self, seconds: float) -> smtplib.SMTP:
        settings = self._settings
        tls = tls_context(settings.ca_file, self._root)
        secret = self._password_or_token(tls, seconds)
        address = (settings.host, settings.port or _PORTS[settings.security], self._domain)
        server = (
            smtplib.SMTP_SSL(*address, timeout=seconds, context=tls)
            if settings.security is Security.TLS
            else smtplib.SMTP(*address, timeout=seconds)
        )
        try:
            if settings.security is Security.STARTTLS:
                server.starttls(context=tls)
            if settings.username and settings.oauth2_config:
                _log_in_with_token(server, settings.username, secret)
            elif settings.username:
                server.login(settings.username, secret)
        except BaseException:
            server.close()
            raise
        return server

    def _password_or_token(self, tls: ssl.SSLContext, seconds: float) -> str:
        settings = self._settings
        if not (reference := settings.credential_ref):
            return ""
        if not settings.oauth2_config:
            return read_secret(reference, self._root)
        with closing(HttpClient(tls)) as http:
            fetch = partial(http.send, seconds=seconds)
            return new_token(settings.id, settings.oauth2_config, reference, self._root, fetch)

    def _explained(self, error: Exception) -> PipelineError:
        peer = self._peer
        if isinstance(error, ssl.SSLCertVerificationError):
            return untrusted(peer, error)
        if isinstance(error, UnicodeError):
            return PipelineError(f"The host, user and password of {peer} must be plain ASCII.")
        if isinstance(error, TimeoutError) or isinstance(error.__context__, TimeoutError):
            return TimedOutError(
                f"No answer came from {peer} in time. Check `port` and `security`."
            )
        if isinstance(error, smtplib.SMTPNotSupportedError):
            return PipelineError(
                f"Nothing was sent to {peer}: {error} Check `port`, `security` and `username`."
            )
        if isinstance(error, smtplib.SMTPRecipientsRefused):
            return self._refused("the recipient", *next(iter(error.recipients.values())))
        if isinstance(error, smtplib.SMTPAuthenticationError):
            # The server's own words might repeat the password.
            remedy = "Check the user and the password"
            if self._settings.oauth2_config:
                remedy = "Check `scope`, and that the client may send as `username`"
            return self._refused("the login", error.smtp_code, remedy)
        if isinstance(error, smtplib.SMTPResponseException):
            return self._refused("the mail", error.smtp_code, error.smtp_error)
        cause = getattr(error, "strerror", None) or error
        return TransientError(f"Cannot reach {peer}: {cause}. Check `host`, `port` and `security`.")

    def _refused(self, what: str, code: int, reply: bytes | str) -> PipelineError:
        words = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
        kind = PipelineError if 500 <= code < 600 else TransientError
        words = cut(one_line(words), 200).rstrip(".")
        return kind(f"The server of {self._peer} refused {what} with {code}: {words}.")


def _log_in_with_token(server: smtplib.SMTP, user: str, token: str) -> None:
    server.ehlo_or_helo_if_needed()
    if "XOAUTH2" not in server.esmtp_features.get("auth", "").upper().split():
        raise smtplib.SMTPNotSupportedError("the server does not offer XOAUTH2.")

    def answer(challenge: bytes | None = None) -> str:
        # A challenge holds the reason for a refusal, and wants an empty line.
        return f"user={user}\1auth=Bearer {token}\1\1" if challenge is None else ""

    server.auth("XOAUTH2", answer)
