"""ProFTPD, without privileges: one port for each way that a bank may have set it up."""

import grp
import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from window_pipeline_tests.servers.programs import free_port, library, missing, program, running
from window_pipeline_tests.servers.sftp import USER, make_key

_NOBODY = 65534
_MODULES = Path("/usr/lib/proftpd")

_SFTP = "SFTPEngine on\nSFTPHostKey {0}/host\nSFTPAuthorizedUserKeys file:{0}/user.rfc"
_FTPS = (
    "TLSEngine on\nTLSRequired on\nTLSProtocol TLSv1.2 TLSv1.3\n"
    "TLSECCertificateFile {0}/server.pem\nTLSECCertificateKeyFile {0}/server.pem"
)
_DENY = "<Limit RNFR RNTO MKD DELE>\nDenyAll\n</Limit>"
HOSTS = {
    "sftp-strict": (_SFTP, _DENY),
    "sftp-key-first": (_SFTP, "SFTPAuthMethods publickey+password"),
    "sftp-password-first": (_SFTP, "SFTPAuthMethods password+publickey"),
    "ftps": (_FTPS,),
    "ftps-strict": (_FTPS, _DENY),
    "ftps-without-mlst": (_FTPS, "FactsAdvertise off"),
    "ftp": (),
}


@dataclass(frozen=True)
class Proftpd:
    ports: dict
    folder: Path
    password: str

    def host_key(self):
        return " ".join((self.folder / "host.pub").read_text().split()[:2])

    def new_folder(self):
        folder = Path(tempfile.mkdtemp(dir=self.folder / "home"))
        folder.chmod(0o777)
        return folder


@contextmanager
def proftpd_server():
    proftpd, authority = program("proftpd"), library("trustme").CA()
    if not (_MODULES / "mod_sftp.so").exists():
        missing("proftpd-mod-crypto (see .ci/install-servers)")
    with tempfile.TemporaryDirectory(prefix="proftpd-") as name:
        server = Proftpd({host: free_port() for host in HOSTS}, Path(name), secrets.token_urlsafe())
        folder, uid, gid = server.folder, os.getuid() or _NOBODY, os.getgid() or _NOBODY
        (folder / "home").mkdir()
        make_key(folder / "host", "-m", "PEM", kind="ecdsa")
        exporting = [program("ssh-keygen"), "-e", "-f", make_key(folder / "user", "-C", USER)]
        (folder / "user.rfc").write_bytes(subprocess.check_output(exporting))
        authority.cert_pem.write_to_path(folder / "ca.pem")
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        hashed = subprocess.check_output(
            [program("openssl"), "passwd", "-6", "-stdin"], input=server.password, text=True
        )
        (folder / "passwd").write_text(
            f"{USER}:{hashed.strip()}:{uid}:{gid}::{folder}/home:/bin/sh\n"
        )
        (folder / "config").write_text(_configuration(server, uid, gid))
        command = [proftpd, "-n", "-c", folder / "config"]
        for path in (folder, *folder.iterdir()):
            path.chmod(0o700 if path.is_dir() else 0o600)
            shutil.chown(path, uid, gid)
        if os.getuid() == 0:
            command[:0] = [program("setpriv"), f"--reuid={uid}", f"--regid={gid}", "--clear-groups"]
        with running(command, server.ports["ftp"], folder / "log"):
            yield server


def _configuration(server, uid, gid):
    folder = server.folder
    lines = [
        f"ModulePath {_MODULES}",
        "LoadModule mod_tls.c",
        "LoadModule mod_sftp.c",
        "ServerType standalone",
        f"User {pwd.getpwuid(uid).pw_name}",
        f"Group {grp.getgrgid(gid).gr_name}",
        "DefaultAddress 127.0.0.1",
        "SocketBindTight on",
        "UseIPv6 off",
        "UseReverseDNS off",
        "Port 0",
        f"PidFile {folder}/pid",
        f"ScoreboardFile {folder}/scoreboard",
        "ControlsEngine off",
        "DelayEngine off",
        "<Global>",
        "AuthOrder mod_auth_file.c",
        f"AuthUserFile {folder}/passwd",
        "RequireValidShell off",
        "WtmpLog off",
        "AllowOverwrite on",
        "</Global>",
    ]
    for host, parts in HOSTS.items():
        lines += ["<VirtualHost 127.0.0.1>", f"Port {server.ports[host]}"]
        lines += [*(part.format(folder) for part in parts), "</VirtualHost>"]
    return "\n".join(lines) + "\n"
