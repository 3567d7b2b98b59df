"""OpenSSH's known_hosts. paramiko's reader knows no wildcard, no revocation and one key a type."""

from __future__ import annotations

import re
from pathlib import Path

import paramiko

from window_pipeline.errors import PipelineError


class KnownHost:
    def __init__(self, path: Path, host: str, port: int) -> None:
        self._path = path
        self._name = host.lower() if port == 22 else f"[{host.lower()}]:{port}"
        self._trusted: dict[str, str] = {}
        self._revoked: set[str] = set()
        for line in self._lines():
            match line.split():
                case ["@revoked", _, _, key, *_]:
                    self._revoked.add(key)
                case [hosts, kind, key, *_] if hosts[0] not in "#@" and self._is_among(hosts):
                    self._trusted[key] = kind

    def has_key_for(self, algorithm: str) -> bool:
        kind = "ssh-rsa" if algorithm.startswith("rsa-") else algorithm
        return kind in self._trusted.values()

    def verify(self, key: paramiko.PKey) -> None:
        text, shown = key.get_base64(), f"The host key of {self._name} ({key.fingerprint})"
        if text in self._revoked:
            raise PipelineError(f"{shown} is revoked in {self._path}. Tell the server's owner.")
        if text in self._trusted:
            return
        finding = "has changed, or someone poses as that server" if self._trusted else "is unknown"
        raise PipelineError(
            f"{shown} {finding}. Once its owner has confirmed that fingerprint, "
            f"add this line to {self._path}:\n{self._name} {key.get_name()} {text}"
        )

    def _lines(self) -> list[str]:
        try:
            return self._path.read_text("utf-8-sig", errors="replace").splitlines()
        except FileNotFoundError:
            return []
        except OSError as error:
            raise PipelineError(
                f"{self._path} cannot be read: {error.strerror}. Check `knownHostsFile`."
            ) from None

    def _is_among(self, hosts: str) -> bool:
        if re.fullmatch(r"\|1\|[A-Za-z0-9+/]{27}=\|\S+", hosts):
            return paramiko.HostKeys.hash_host(self._name, hosts) == hosts
        matching = [pattern for pattern in hosts.lower().split(",") if self._matches(pattern)]
        return bool(matching) and not any(pattern.startswith("!") for pattern in matching)

    def _matches(self, pattern: str) -> bool:
        wild = re.escape(pattern.removeprefix("!")).replace(r"\*", ".*").replace(r"\?", ".")
        return re.fullmatch(wild, self._name) is not None
