"""The file contract on a store that cannot rename.

A claim is a copy, named after the version that it copies. The original is then deleted, if it is
still that version, and until then is left out of the inbox. So a crash in between yields the same
claim again, and a sender's replacement is another file.

An upload is a draft, which no listing shows. Dropping a draft proves nothing: S3 answers alike
for one that was published. So a publisher and a withdrawer each mark the draft and then look for
the other's mark. Whoever finds none knows that the other will find theirs.
"""

from __future__ import annotations

import hashlib
import re
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import count
from pathlib import Path

from window_pipeline.channels.files import (
    CLAIMS_FOLDER,
    FileChannel,
    InboxFile,
    NameTakenError,
    PostProcessing,
    numbered,
)
from window_pipeline.channels.files.bucket import Bucket, BucketIntegration, Mark, Stored
from window_pipeline.channels.net.failures import DeniedError, require_plain
from window_pipeline.disk import sha256_of
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.memory_folder import for_records

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_CLAIM = re.compile(r"(?P<claim>(?P<time>\d{1,17})-[0-9a-f]{32})\.(?P<name>.+)", re.DOTALL)


class BucketChannel(FileChannel):
    def __init__(self, settings: BucketIntegration, client: Callable[[], Bucket]) -> None:
        require_plain(settings.id, settings.endpoint)
        self._settings = settings
        self._client = client
        self._unpublished: set[str] = set()
        """Drafts made here that are certainly not published, and that nobody else can publish."""

    @cached_property
    def _bucket(self) -> Bucket:
        return self._client()

    def close(self) -> None:
        if "_bucket" in vars(self):
            self._bucket.close()

    def probe(self) -> str:
        settings, found = self._settings, []
        self._bucket.probe()
        if settings.has_inbox:
            found.append(f"{len(self.waiting()):,} files wait in {self._url(settings.inbox)}")
        if settings.has_outbox:
            self._bucket.find(settings.outbox)
            found.append(f"{self._url(settings.outbox)} can be listed (no write was tried)")
        return "; ".join(found) or "it has no prefix, so nothing was tried"

    def waiting(self) -> list[InboxFile]:
        claims = {file.claim for file in self.claimed()}
        return [
            self._as_file(stored)
            for stored in self._bucket.objects(self._settings.inbox)
            if stored.key != self._settings.inbox and self._claim_of(stored) not in claims
        ]

    def claimed(self) -> list[InboxFile]:
        return [
            InboxFile(
                match["name"],
                stored.size,
                _EPOCH + int(match["time"]) * _MICROSECOND,
                match["claim"],
            )
            for stored in self._bucket.objects(self._claims)
            if (match := _CLAIM.fullmatch(stored.key.removeprefix(self._claims)))
        ]

    def claim(self, file: InboxFile) -> InboxFile | None:
        original = self._bucket.find(self._key_of(file))
        if original and original.may_recur:
            time.sleep(1)
            original = self._bucket.find(original.key)
        if original is None or self._as_file(original) != file:
            return None
        claimed = replace(file, claim=self._claim_of(original))
        if not self._bucket.copy(original, self._key_of(claimed)):
            return None
        self._remove_original(claimed)
        return claimed

    def remove_marker(self, name: str) -> None:
        if marker := self._bucket.find(self._settings.inbox + name):
            self._bucket.remove(marker)

    def fetch(self, file: InboxFile, target: Path) -> None:
        stored = self._bucket.find(self._key_of(file))
        if not (stored and self._bucket.download(stored, target)):
            raise self._gone(file)

    def put_away(self, file: InboxFile, how: PostProcessing) -> str | None:
        # The copy is all that hides an original which a crash has left, so it goes last.
        self._remove_original(file)
        if (stored := self._bucket.find(self._key_of(file))) is None:
            raise self._gone(file)
        folder = self._settings.folder_for(how, self._settings.inbox)
        place = None if folder is None else self._url(self._copy_into(stored, folder, file))
        self._bucket.remove(stored)
        return place

    def upload(self, source: Path, name: str, token: str, keep_days: int | None) -> str:
        token = self._bucket.draft(source, self._settings.outbox + name, token, keep_days)
        self._unpublished.add(token)
        return token

    def publish(self, name: str, token: str) -> None:
        key = self._settings.outbox + name
        if token not in self._unpublished:
            raise self._withdrawn(name)
        # Some look-alike stores ignore the condition. An account that may only write relies on it.
        with suppress(DeniedError):
            if self._bucket.find(key):
                raise NameTakenError(self.location(name))
        if self._bucket.mark(key, token, Mark.PUBLISHING) != {Mark.PUBLISHING}:
            raise self._withdrawn(name)
        self._unpublished.remove(token)
        try:
            if not self._bucket.commit(key, token):
                raise NameTakenError(self.location(name))
        except PipelineError as error:
            # A refusal is an answer. After a cut or a server's fault, nobody knows.
            if not isinstance(error, TransientError):
                self._unpublished.add(token)
            raise

    def withdraw(self, name: str, token: str) -> bool:
        key = self._settings.outbox + name
        if token in self._unpublished:
            self._unpublished.remove(token)
            with suppress(PipelineError):
                self._bucket.discard(key, token)
            return True
        marks = self._bucket.mark(key, token, Mark.WITHDRAWN)
        if marks is not None:
            self._bucket.discard(key, token)
        return marks == {Mark.WITHDRAWN}

    def exists(self, name: str) -> bool:
        return self._bucket.find(self._settings.outbox + name) is not None

    def holds(self, name: str, sha256: str) -> bool:
        if (stored := self._bucket.find(self._settings.outbox + name)) is None:
            return False
        # An object in a cold storage class cannot be read.
        if digest := self._bucket.digest(stored.key):
            return digest == sha256
        with tempfile.TemporaryDirectory(dir=for_records()) as folder:
            copy = Path(folder, "copy")
            return self._bucket.download(stored, copy) and sha256_of(copy) == sha256

    def delete(self, name: str) -> None:
        if stored := self._bucket.find(self._settings.outbox + name):
            self._bucket.purge(stored)

    def location(self, name: str) -> str:
        return self._url(self._settings.outbox + name)

    def _remove_original(self, claimed: InboxFile) -> None:
        original = self._bucket.find(self._settings.inbox + claimed.name)
        if original and self._claim_of(original) == claimed.claim:
            self._bucket.remove(original)

    def _copy_into(self, stored: Stored, folder: str, file: InboxFile) -> str:
        alike = self._bucket.objects(folder + file.name.partition(".")[0])
        taken = {other.key for other in alike}
        key = next(key for n in count(1) if (key := folder + numbered(file.name, n)) not in taken)
        if not self._bucket.copy(stored, key):
            raise TransientError(f"Someone else wrote {self._url(key)} or moved {file.name}.")
        return key

    def _claim_of(self, stored: Stored) -> str:
        """It starts with the file's time, which a copy does not keep."""
        identity = "\0".join((self._settings.bucket_url, stored.key, stored.version))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:32]
        return f"{max(0, (stored.modified_at - _EPOCH) // _MICROSECOND)}-{digest}"

    def _as_file(self, stored: Stored) -> InboxFile:
        name = stored.key.removeprefix(self._settings.inbox)
        return InboxFile(name, stored.size, stored.modified_at)

    @property
    def _claims(self) -> str:
        return f"{self._settings.inbox}{CLAIMS_FOLDER}/"

    def _key_of(self, file: InboxFile) -> str:
        return (f"{self._claims}{file.claim}." if file.claim else self._settings.inbox) + file.name

    def _url(self, key: str) -> str:
        return f"{self._settings.bucket_url}/{key}"

    def _gone(self, file: InboxFile) -> TransientError:
        url = self._url(self._key_of(file))
        return TransientError(f"{url} has gone. Check that nobody else moves it.")

    def _withdrawn(self, name: str) -> TransientError:
        return TransientError(f"The upload of {self.location(name)} was withdrawn meanwhile.")
