"""Finds the inbound files that were put away after a backup, which its ledger lacks."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection

from window_pipeline.actions.ingest.file_to_events import FileToEvents
from window_pipeline.actions.ingest.inbox import matching, printable
from window_pipeline.actions.ingest.reject_reports import SUFFIX as REPORT_SUFFIX
from window_pipeline.channels.files import FileChannel, FileIntegration, InboxFile, pgp
from window_pipeline.config.environment import expanded
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind, Project
from window_pipeline.disk import sha256_of
from window_pipeline.errors import FileRefusedError, PipelineError
from window_pipeline.ledger import schema
from window_pipeline.ledger.identities import Identities
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.memory_folder import for_records

LOOK_BACK = timedelta(days=30)
"""A file's time is its sender's, so it may be well before the moment that it was taken."""
CLOCKS_APART = timedelta(hours=1)
"""Or a little after it. A file that is named in error would be put back, and paid again."""


@dataclass
class Search:
    found: list[dict[str, str]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Where no search was possible, and why."""


def search(db: Connection, project: Project, copied_at: datetime) -> Search:
    """`db` is the backup's ledger."""
    ids, result = Identities(db, project), Search()
    known = INPUTS.all(db, schema.inputs.c.taken_at >= copied_at - 2 * LOOK_BACK)
    for profile in project.profiles.values():
        takers = [a.config for a in profile.live_actions if isinstance(a.config, FileToEvents)]
        key = ids.key(Kind.PROFILE, profile.id)
        sources = [
            (source, taker.spec_id, taker.on_success)
            for taker in takers
            if isinstance(source := project.integrations[taker.integration_id], FileIntegration)
        ]
        for source, spec_id, how in dict.fromkeys(
            (own, spec, put)
            for shared, spec, put in sources
            for own in _of_each_originator(shared, profile)
        ):
            try:
                source = expanded(source)
                if source.leave_in_place:
                    raise PipelineError(
                        "Its files are left in place. Those still there are taken again, in doubt."
                    )
                if (folder := source.folder_for(how, source.inbox)) is None:
                    raise PipelineError("Its files are deleted once they are taken.")
                pattern = source.pattern_of_any_window(profile.id, spec_id)
                unknown = _unknown(project.root, source, folder, pattern, known, copied_at)
                for name, sha256 in unknown:
                    place = f"{folder.rstrip('/')}/{printable(name)} of {source.id}"
                    stray = {"profile_key": key, "location": place, "sha256": sha256}
                    result.found += [stray] * (stray not in result.found)
            except PipelineError as error:
                result.gaps.append(f"What {source.id} has put away could not be searched. {error}")
    return result


def _of_each_originator(source: FileIntegration, profile: Profile) -> list[FileIntegration]:
    if not source.has_originator_folders:
        return [source]
    return [source.of_originator(whose) for whose in profile.originators_by_id]


def _unknown(
    root: Path,
    source: FileIntegration,
    folder: str,
    pattern: str,
    known: Sequence[Input],
    copied_at: datetime,
) -> Iterator[tuple[str, str]]:
    by_name = {(item.name.rpartition("/")[2], item.size): item for item in known}
    # The inputs for which no file has been found yet, by content.
    unmatched: dict[str, list[Input]] = {}
    for item in known:
        unmatched.setdefault(item.sha256, []).append(item)
    # A name that was taken in the archive has been given a number.
    stem, dot, suffixes = pattern.partition(".")
    with source.model_copy(update={source.inbound_key: folder}).open(root) as archive:
        files = [file for file in archive.waiting() if not file.name.endswith(REPORT_SUFFIX)]
        ours = {*matching(source, pattern, files)}
        ours.update(matching(source, f"{stem}_[0-9]*{dot}{suffixes}", files))
        for file in sorted(ours, key=lambda file: (file.modified_at, file.name)):
            if file.modified_at < copied_at - LOOK_BACK:
                continue
            namesake = by_name.get((printable(file.name), file.size))
            if namesake and namesake.taken_at > file.modified_at:
                sha256 = namesake.sha256
            else:
                sha256 = _content_hash(root, source, archive, file)
            candidates, earliest = unmatched.get(sha256, []), file.modified_at - CLOCKS_APART
            if own := next((item for item in candidates if item.taken_at >= earliest), None):
                candidates.remove(own)
            elif file.modified_at >= copied_at or sha256 not in unmatched:
                yield file.name, sha256


def _content_hash(
    root: Path, source: FileIntegration, archive: FileChannel, file: InboxFile
) -> str:
    with tempfile.TemporaryDirectory(dir=for_records()) as folder:
        content, plain = Path(folder, "file"), Path(folder, "plain")
        archive.fetch(file, content)
        try:
            if source.pgp:
                pgp.unwrap(source.pgp, root, content, plain)
                return sha256_of(plain)
        except FileRefusedError:
            pass
        return sha256_of(content)
