"""A mail server on 127.0.0.1 that insists on TLS and a login, and keeps what it is sent."""

import ssl
from base64 import b64decode
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import EmailMessage

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from window_pipeline_tests.servers.programs import free_port

USER = "pipeline"
PASSWORD = "mail-secret-41"
TOKEN = "mail-token-" + "x" * 200


def server_tls(ca_file, name="127.0.0.1"):
    """A server's TLS context. Its new authority's certificate is written to `ca_file`."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    authority.cert_pem.write_to_path(ca_file)
    return context


@dataclass
class Mail:
    sender: str
    recipients: list
    message: EmailMessage

    @property
    def text(self):
        return self.message.get_content().replace("\r\n", "\n")


class SmtpServer:
    """Use it in a `with` block. `keys` and the password make an integration for it."""

    def __init__(self, folder, security="STARTTLS", certified_name="127.0.0.1"):
        self.mails = []
        self.logins = []
        self.refusals = {}
        """For an address, the replies that it gets in turn before it is accepted."""
        ca_file, port = folder / "mail-ca.pem", free_port()
        tls = server_tls(ca_file, certified_name)
        self.keys = {"type": "SMTP", "host": "127.0.0.1", "port": port, "security": security}
        self.keys["fromAddress"] = "pipeline@example.com"
        if security != "NONE":
            self.keys |= {"caFile": str(ca_file), "username": USER}
            self.keys["credentialRef"] = "env:MAIL_PASSWORD"
        options = {
            "STARTTLS": {"tls_context": tls, "require_starttls": True, "auth_required": True},
            "TLS": {"ssl_context": tls, "auth_require_tls": False},
            "NONE": {},
        }[security]
        self._controller = Controller(
            self, "127.0.0.1", port, server_hostname="mail", authenticator=self._log_in, **options
        )

    def _log_in(self, server, session, envelope, mechanism, login):
        self.logins.append(mechanism)
        is_right = (login.login, login.password) == (USER.encode(), PASSWORD.encode())
        return AuthResult(success=is_right, handled=False)

    async def auth_XOAUTH2(self, server, arguments):
        self.logins.append("XOAUTH2")
        is_right = b64decode(arguments[1]) == f"user={USER}\1auth=Bearer {TOKEN}\1\1".encode()
        if not is_right:
            await server.challenge_auth('{"status":"401"}')
        return AuthResult(success=is_right, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.refusals.get(address):
            return self.refusals[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        self.mails.append(Mail(envelope.mail_from, envelope.rcpt_tos, message))
        return "250 OK"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()
