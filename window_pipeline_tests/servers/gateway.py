"""An SFTP server in this process, with the habits of banks' gateways that no free server has."""

import os
import secrets
import shutil
import socket
import threading
from contextlib import contextmanager, suppress

import paramiko
from paramiko import SFTP_FAILURE, SFTP_OK, SFTP_PERMISSION_DENIED, SFTPAttributes, SFTPServer


class Gateway:
    def __init__(self, home, port):
        self.home, self.port = home, port
        self.password = secrets.token_hex()
        self.key = paramiko.ECDSAKey.generate()
        self.collected = []
        """The name and content of each file that the bank has taken."""
        self.collects = lambda name: False
        """Asked when a file is closed, whole or not, and when a rename has made one."""
        self.keeps_collected = False
        self.rename_answer = None
        """If set, a rename makes its copy, fails to delete, and answers this."""
        self.denied = set()
        self.clock_ahead = 0

    def host_key(self):
        return f"{self.key.get_name()} {self.key.get_base64()}"

    def new_folder(self):
        return self.home / "account"

    def offer(self, path):
        if path.exists() and self.collects(path.name):
            self.collected.append((path.name, path.read_bytes()))
            if not self.keeps_collected:
                path.unlink()


class _Login(paramiko.ServerInterface):
    def __init__(self, gateway):
        self.gateway = gateway

    def check_auth_password(self, username, password):
        is_right = password == self.gateway.password
        return paramiko.AUTH_SUCCESSFUL if is_right else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED


class _Upload(paramiko.SFTPHandle):
    def close(self):
        super().close()
        self.gateway.offer(self.path)


def _request(method):
    def answer(self, *arguments):
        if method.__name__ in self.gateway.denied:
            return SFTP_PERMISSION_DENIED
        try:
            result = method(self, *arguments)
        except OSError as error:
            return SFTPServer.convert_errno(error.errno)
        return SFTP_OK if result is None else result

    return answer


class _Files(paramiko.SFTPServerInterface):
    def __init__(self, login):
        self.gateway = login.gateway

    @_request
    def list_folder(self, path):
        return [self._described(entry) for entry in self._real(path).iterdir()]

    @_request
    def lstat(self, path):
        return self._described(self._real(path))

    @_request
    def open(self, path, flags, attr):
        real = self._real(path)
        if not flags & os.O_WRONLY:
            handle = paramiko.SFTPHandle(flags)
            handle.readfile = real.open("rb")
            return handle
        handle = _Upload(flags)
        handle.gateway, handle.path = self.gateway, real
        handle.writefile = os.fdopen(os.open(real, flags, 0o644), "wb")
        return handle

    @_request
    def remove(self, path):
        self._real(path).unlink()

    @_request
    def rename(self, oldpath, newpath):
        old, new = self._real(oldpath), self._real(newpath)
        if new.exists():
            return SFTP_FAILURE
        move = os.rename if self.gateway.rename_answer is None else shutil.copy
        move(old, new)
        self.gateway.offer(new)
        return self.gateway.rename_answer

    @_request
    def mkdir(self, path, attr):
        self._real(path).mkdir()

    @_request
    def rmdir(self, path):
        self._real(path).rmdir()

    def _real(self, path):
        return self.gateway.home / os.path.normpath(f"/{path}").lstrip("/")

    def _described(self, path):
        attributes = SFTPAttributes.from_stat(path.lstat(), path.name)
        attributes.st_mtime += self.gateway.clock_ahead
        return attributes


@contextmanager
def gateway_server(home):
    listener, transports = socket.create_server(("127.0.0.1", 0)), []
    gateway = Gateway(home, listener.getsockname()[1])

    def accept():
        with suppress(OSError):
            while True:
                link = listener.accept()[0]
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                transports.append(transport := paramiko.Transport(link))
                transport.add_server_key(gateway.key)
                transport.set_subsystem_handler("sftp", SFTPServer, _Files)
                transport.start_server(threading.Event(), _Login(gateway))

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield gateway
    finally:
        with listener:
            listener.shutdown(socket.SHUT_RDWR)
        for transport in transports:
            transport.close()
