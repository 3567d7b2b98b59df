"""Packs a day's evidence, and checks such a zip with nothing but the zip."""

from __future__ import annotations

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from window_pipeline.errors import PipelineError, UsageError
from window_pipeline.ledger import chain
from window_pipeline.ledger.signing import is_signed_by
from window_pipeline.reports.as_json import Json
from window_pipeline.runtime.pipeline import Pipeline

EVIDENCE, REPORT = "evidence.json", "report.html"
MANIFEST, SIGNATURE = "manifest.json", "manifest.sig"
MOST_BYTES = 2**30

_PURPOSE = b"window-pipeline evidence\n"
"""Signed before the manifest, so that the signature is good for nothing else."""


@dataclass(frozen=True)
class Verified:
    contents: Json
    public_key: str


def pack(pipeline: Pipeline, contents: Json, target: Path) -> Verified:
    with pipeline.ledger.write() as db:
        signer = chain.signer_of(db) or chain.new_signer(db)
    pages = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined
    )
    files = {
        EVIDENCE: json.dumps(contents, indent=2).encode(),
        REPORT: pages.get_template(REPORT)
        .render(contents, key=signer.public)
        .encode(errors="replace"),
    }
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = json.dumps({"files": hashes, "publicKey": signer.public}, indent=2).encode()
    files |= {MANIFEST: manifest, SIGNATURE: signer.sign(_PURPOSE + manifest).encode()}
    try:
        target.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise UsageError(f"Cannot create {target}: {error.strerror}. Name a new file.") from None
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return verify(target, signer.public)


def verify(path: Path, public_key: str | None) -> Verified:
    """Raise unless it is as its signer made it. With `public_key`, that must be the signer."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if sum(one.file_size for one in archive.infolist()) > MOST_BYTES:
                raise PipelineError(f"{path} holds more than any day's evidence.")
            files = {name: archive.read(name) for name in names}
        manifest = json.loads(files[MANIFEST])
        faults = list(_faults(names, files, manifest, public_key))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,
        KeyError,
        ValueError,
        TypeError,
        AttributeError,
    ):
        raise PipelineError(f"{path} is no evidence, or is damaged.") from None
    if faults:
        raise PipelineError(f"{path} does not verify: {'; '.join(faults)}.")
    return Verified(json.loads(files[EVIDENCE]), manifest["publicKey"])


def _faults(
    names: list[str], files: dict[str, bytes], manifest: Json, public_key: str | None
) -> Iterator[str]:
    signer, signed = manifest["publicKey"], _PURPOSE + files[MANIFEST]
    if not is_signed_by(signer, signed, files[SIGNATURE].decode()):
        yield "its signature does not fit"
    if public_key and public_key.strip().lower() != signer:
        yield "it is signed with another key"
    if sorted(names) != sorted([EVIDENCE, REPORT, MANIFEST, SIGNATURE]):
        yield "files were added or taken out"
    for name in set(names).intersection([EVIDENCE, REPORT]):
        if hashlib.sha256(files[name]).hexdigest() != manifest["files"][name]:
            yield f"{name} was changed"
