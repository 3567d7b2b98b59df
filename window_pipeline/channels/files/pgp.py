"""PGP around the files of any file channel. Importing this loads no client."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.files.pgp_settings import Pgp
from window_pipeline.errors import PipelineError

if TYPE_CHECKING:
    from window_pipeline.channels.files.pgp_keyring import Keyring


def unwrap(settings: Pgp, root: Path, source: Path, target: Path) -> None:
    """Decrypt and verify. FileRefusedError blames the file; any other error, our own set-up."""
    with _writing(target, settings.source_fault()), _keyring(settings, root) as keyring:
        keyring.decrypt(source, target)


def wrap(settings: Pgp, root: Path, source: Path, target: Path) -> None:
    """Sign and encrypt. Each call gives other bytes."""
    with _writing(target, settings.destination_fault()), _keyring(settings, root) as keyring:
        keyring.encrypt(source, target)


def probe(settings: Pgp, root: Path, *, receives: bool = True, sends: bool = True) -> str:
    """Make sure that the keys can do what files will need of them, and say which they are."""
    with _keyring(settings, root) as keyring:
        found = keyring.probe()
        if receives and not settings.source_fault():
            keyring.probe_receiving()
        if sends and not settings.destination_fault():
            keyring.probe_sending()
        return found


@contextmanager
def _keyring(settings: Pgp, root: Path) -> Iterator[Keyring]:
    with needs_extra("pgp"):
        from window_pipeline.channels.files.pgp_keyring import Keyring, throwaway_home

    with throwaway_home() as home:
        yield Keyring(settings, root, home)


@contextmanager
def _writing(target: Path, fault: str | None) -> Iterator[None]:
    if fault:
        raise PipelineError(f"The integration lacks a key. {fault}.")
    try:
        yield
    except BaseException:
        # GnuPG writes the content before it has checked it.
        target.unlink(missing_ok=True)
        raise
