"""GnuPG, with a keyring that lasts for one file."""

from __future__ import annotations

import logging
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gnupg  # type: ignore[import-untyped]

from window_pipeline.channels.files.pgp_settings import Pgp
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.errors import FileRefusedError, PipelineError, TransientError

# Its input ends when this process does, however that happens.
_JANITOR = 'read _; gpgconf --homedir "$1" --kill gpg-agent; rm -rf "$1"'
_OPTIONS = ["--no-options", "--disable-dirmngr", "--trust-model=always"]
# Nobody is asked for a passphrase, and no second is spent on measuring the machine's speed.
_AGENT_OPTIONS = "pinentry-program /bin/false\ns2k-count 65536\ndisable-scdaemon\n"
_NOT_SIGNED = "it is not signed"
# Armor, or a packet that starts a signed message: a signature, a one-pass one, or compressed data.
_STARTS_A_MESSAGE = re.compile(rb"\s*-----BEGIN PGP |[\x88-\x8a\x90-\x92\xa0-\xa3\xc2\xc4\xc8]")
_SIGNATURE_FAULTS = {
    "BADSIG": "its signature does not match its content",
    "REVKEYSIG": "it is signed with a revoked key",
    "EXPKEYSIG": "it is signed with an expired key",
    "EXPSIG": "its signature has expired",
    "ERRSIG": "it is signed with a key that is not the partner's, or in a way that is unsafe",
}

logging.getLogger("gnupg").addHandler(logging.NullHandler())


@contextmanager
def throwaway_home() -> Iterator[Path]:
    """A folder for GnuPG that goes, with its agent, even if this process is killed."""
    if not (shutil.which("gpg") and shutil.which("gpgconf")):
        raise PipelineError("PGP needs the program gpg. Install GnuPG 2.2 or later.")
    home = tempfile.mkdtemp(prefix="pgp-")
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, "janitor", home],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        Path(home, "gpg-agent.conf").write_text(_AGENT_OPTIONS)
        yield Path(home)
    finally:
        janitor.communicate(b"\n")


class Keyring:
    """Files go to GnuPG by name, since python-gnupg logs the start of any key it is handed."""

    def __init__(self, settings: Pgp, root: Path, home: Path) -> None:
        self._settings = settings
        self._home = home
        self._gpg = gnupg.GPG(
            gnupghome=str(home), options=_OPTIONS, env=os.environ | {"LC_ALL": "C"}
        )
        self._gpg.encoding = "latin-1"
        self._passphrase = _passphrase(settings.passphrase_ref, root)
        self._partners = self._import_partners(root)
        self._own = self._import_own(root)

    def probe(self) -> str:
        self._require_passphrase()
        keys = {"our PGP key": self._own, "the partner's PGP key": self._partners}
        for whose, fingerprints in keys.items():
            if fingerprints and not self._usable(fingerprints, ""):
                raise PipelineError(f"Replace {whose}: it is expired or revoked.")
        return "; ".join(f"{whose} is {', '.join(own)}" for whose, own in keys.items() if own)

    def probe_receiving(self) -> None:
        settings = self._settings
        if not self._usable(self._own, "E"):
            raise _unusable(f"The credential {settings.private_key_ref}", "be encrypted to")
        if settings.signed and not self._usable(self._partners, "S"):
            raise _unusable(f"{settings.partner_key_file}", "sign")

    def probe_sending(self) -> None:
        """A key may be current while the subkey that does the work is not, so try it."""
        (source := self._home / "trial").touch()
        self.encrypt(source, self._home / "trial.pgp")

    def encrypt(self, source: Path, target: Path) -> None:
        settings = self._settings
        recipients, signers = self._usable(self._partners, "E"), self._usable(self._own, "S")
        if not recipients:
            raise _unusable(f"{settings.partner_key_file}", "encrypt")
        if settings.signed and not signers:
            raise _unusable(f"The credential {settings.private_key_ref}", "sign")
        result = self._gpg.encrypt(
            b"",
            recipients,
            sign=signers[0] if settings.signed else None,
            passphrase=self._passphrase,
            armor=settings.armor,
            output=str(target),
            extra_args=["--set-filename", "", "--", str(source)],
        )
        if result.returncode:
            _require_working_machine(result)
            self._require_passphrase()
            raise PipelineError(f"GnuPG cannot encrypt the file: {_last_words(result)}.")

    def decrypt(self, source: Path, target: Path) -> None:
        result = self._open(source, target)
        status = _status(result)
        if not {"ENC_TO", "DECRYPTION_OKAY"} <= set(status):
            self._require_passphrase()
            raise FileRefusedError(_why_undecrypted(status))
        fault = self._signature_fault(status) if self._settings.signed else None
        is_sound = fault in (None, _NOT_SIGNED) and not result.returncode and target.exists()
        if is_sound and (inner := self._open_inner(target)) is not None:
            result = inner
            fault = self._signature_fault(_status(inner)) if self._settings.signed else None
        if fault:
            raise FileRefusedError(f"{fault}. Ask the sender, and check `pgp.partnerKeyFile`")
        if result.returncode or not target.exists():
            raise FileRefusedError(
                "it is damaged, or is more than one PGP message. Ask for it again"
            )

    def _open(self, source: Path, target: Path) -> Any:
        skip = [] if self._settings.signed else ["--skip-verify"]
        result = self._gpg.decrypt(
            b"",
            passphrase=self._passphrase,
            output=str(target),
            extra_args=[*skip, "--", str(source)],
        )
        _require_working_machine(result)
        return result

    def _open_inner(self, path: Path) -> Any:
        """Replace a message that was signed in a step of its own by its content. Else None."""
        with path.open("rb") as file:
            start = file.read(64)
            file.seek(max(path.stat().st_size - 256, 0))
            end = file.read()
        if not _STARTS_A_MESSAGE.match(start):
            return None
        content = path.with_name(f"{path.name}.inner")
        try:
            result = self._open(path, content)
            if "PLAINTEXT" not in _status(result) or not content.exists():
                return None
            # GnuPG would leave it out without a word.
            if b"-----BEGIN" in start and not re.search(rb"-----END PGP \w+-----\s*\Z", end):
                raise FileRefusedError("it has text after its signature. Ask for it again")
            content.replace(path)
            return result
        finally:
            content.unlink(missing_ok=True)

    def _signature_fault(self, status: dict[str, list[str]]) -> str | None:
        for word, fault in _SIGNATURE_FAULTS.items():
            if word in status:
                return f"{fault} (key {status[word][0]})"
        if not {"GOODSIG", "VALIDSIG"} <= set(status):
            return _NOT_SIGNED
        if status["VALIDSIG"][-1] not in self._partners:
            return f"it is signed with a key that is not the partner's (key {status['GOODSIG'][0]})"
        return None

    def _import_partners(self, root: Path) -> list[str]:
        if not self._settings.partner_key_file:
            return []
        path = root / Path(self._settings.partner_key_file).expanduser()
        try:
            found = self._import(path.read_bytes())
        except OSError as error:
            raise PipelineError(
                f"{path} cannot be read: {error.strerror}. Check `pgp.partnerKeyFile`."
            ) from None
        if not found:
            raise PipelineError(f"{path} holds no PGP key. Put the partner's public key there.")
        return found

    def _import_own(self, root: Path) -> list[str]:
        reference = self._settings.private_key_ref
        if not reference:
            return []
        found = self._import(read_secret(reference, root).encode())
        private = self._gpg.list_keys(secret=True).fingerprints
        if not (own := [fingerprint for fingerprint in found if fingerprint in private]):
            raise PipelineError(
                f"The credential {reference} holds no private PGP key. "
                "Put there what `gpg --armor --export-secret-keys ID` prints."
            )
        return own

    def _import(self, keys: bytes) -> list[str]:
        path = self._home / "import"
        path.write_bytes(keys.removeprefix(b"\xef\xbb\xbf"))
        result = self._gpg.import_keys(b"", extra_args=[str(path)])
        _require_working_machine(result)
        return list(dict.fromkeys(result.fingerprints))

    def _usable(self, fingerprints: list[str], capability: str) -> list[str]:
        usable = {
            key["fingerprint"]
            for key in self._gpg.list_keys()
            if key["trust"] not in ("e", "r", "i") and capability in key["cap"]
        }
        return [fingerprint for fingerprint in fingerprints if fingerprint in usable]

    def _require_passphrase(self) -> None:
        """A locked key fails much as a damaged file does, so ask whether it can be unlocked."""
        for fingerprint in self._own:
            copy = self._home / fingerprint
            self._gpg.export_keys(
                fingerprint,
                secret=True,
                passphrase=self._passphrase,
                expect_passphrase=False,
                output=str(copy),
            )
            if not (copy.exists() and copy.stat().st_size):
                raise PipelineError(
                    f"The key in {self._settings.private_key_ref} cannot be unlocked. "
                    "Check `pgp.passphraseRef`."
                )


def _passphrase(reference: str | None, root: Path) -> str | None:
    if reference is None:
        return None
    passphrase = read_secret(reference, root)
    if re.search(r"[\r\n\0]", passphrase):
        raise PipelineError(f"The credential {reference} is no passphrase: it has several lines.")
    # python-gnupg has one encoding for both ways, and only Latin-1 reads any user id.
    return os.fsencode(passphrase).decode("latin-1") or None


def _status(result: Any) -> dict[str, list[str]]:
    lines = re.findall(r"^\[GNUPG:\] (\w+)(.*)", result.stderr, re.MULTILINE)
    return {word: rest.split() for word, rest in lines}


def _last_words(result: Any) -> str:
    said = re.findall(r"^gpg: (?:.*: )?(.*)", result.stderr, re.MULTILINE)
    return str(said[-1]) if said else f"exit status {result.returncode}"


def _require_working_machine(result: Any) -> None:
    trouble = re.search(
        # GnuPG quotes a message's armor, which could say anything.
        r"(?m)^gpg: (?!.*armor).*: (No space left on device|Disk quota exceeded|Input/output error"
        r"|Permission denied|No such file or directory|Cannot allocate memory|No agent running)$",
        result.stderr,
    )
    if trouble or result.returncode < 0:
        cause = trouble[1] if trouble else "it was killed"
        raise TransientError(f"GnuPG failed: {cause}. Check the disk, and that TMPDIR is short.")


def _why_undecrypted(status: dict[str, list[str]]) -> str:
    if "NO_SECKEY" in status and "DECRYPTION_KEY" not in status:
        return (
            f"it is encrypted to key {status['NO_SECKEY'][0]}, which is not ours. "
            "Check `pgp.privateKeyRef`, and which key the sender uses"
        )
    if "ENC_TO" in status:
        return "it is damaged, or lacks integrity protection. Ask for it again"
    return "it is not encrypted with PGP to a public key. Ask the sender to encrypt it"


def _unusable(holder: str, use: str) -> PipelineError:
    return PipelineError(
        f"{holder} has no PGP key that can {use}: it is expired, revoked or made for another use. "
        "Put a current key there."
    )
