"""Attention items as a check's result: a headline, then each item with what to press."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import dagster as dg

from window_pipeline.config.action import Condition
from window_pipeline.config.project import Kind
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.decisions import DECLINED_INPUTS
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.orchestration.window_metadata import Metadata
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.review_link import review_link

MOST_LISTED = 200

_K = AttentionKind
_FIRST = (_K.BROKEN, _K.COPIED_STATE, _K.PAUSED, _K.SCHEDULE_STOPPED)
_SECOND = (_K.IN_DOUBT, _K.FILE_REJECTED, _K.WAITING_FOR_APPROVAL)
_MILD = (_K.REJECTED, _K.WARNING, _K.RETURNS, _K.OLDER_CONFIG)
"""These are common and hold nothing up. Were they red, nobody would see the check turn red."""

_HEADLINES = {
    _K.BROKEN: "Errors stop work.",
    _K.PAUSED: "The profile is paused.",
    _K.SCHEDULE_STOPPED: "A schedule is stopped.",
    _K.IN_DOUBT: "Deliveries in doubt: {count}.",
    _K.FILE_REJECTED: "Rejected files: {count}.",
    _K.WAITING_FOR_APPROVAL: "Files that wait for approval: {count}.",
}
# Only a person's decision or a mended cause should end these, so `dismiss` is not offered.
_NOT_TO_DISMISS = (*_FIRST, *_SECOND)


@dataclass(frozen=True)
class Listing:
    passed: bool
    description: str
    severity: dg.AssetCheckSeverity
    metadata: Metadata


@dataclass(frozen=True)
class _Choice:
    purpose: str
    job: str
    form: dict[str, Any]


def listing(pipeline: Pipeline | None, items: Sequence[Item], location: str | None) -> Listing:
    """Users' text goes only into text values, which the UI wraps and never reads as markup."""
    items = sorted(items, key=_urgency)
    metadata: Metadata = {}
    listed = items[:MOST_LISTED]
    for number, item in zip(_numbers(len(listed)), listed, strict=True):
        metadata |= _rows(pipeline, item, number, location)
    if rest_count := len(items[MOST_LISTED:]):
        metadata["more"] = f"{rest_count:,} more. To list them: window-pipeline status"
    if items and pipeline and (page := review_link(pipeline.project.settings)):
        metadata["review page"] = dg.MetadataValue.url(page)
    is_mild = all(map(_is_mild, items))
    severity = dg.AssetCheckSeverity.WARN if is_mild else dg.AssetCheckSeverity.ERROR
    return Listing(not items, _headline(items), severity, metadata)


def _rows(pipeline: Pipeline | None, item: Item, number: str, location: str | None) -> Metadata:
    """The UI sorts the rows by their labels, and would run the lines of one value together."""
    first, *rest = filter(None, map(str.strip, item.message.splitlines()))
    place = f"In {item.window_id}: " if item.window_id else ""
    rows: Metadata = {f"{number} {item.kind}": place + first}
    rows |= {f"{number}.{n}": line for n, line in zip(_numbers(len(rest)), rest, strict=True)}
    if item.kind is _K.BROKEN:
        rows[f"{number}a once mended"] = "Press Reload definitions."
    is_waiting = item.kind is _K.WAITING_FOR_APPROVAL
    if pipeline and is_waiting and (page := review_link(pipeline.project.settings, item.subject)):
        rows[f"{number}. review page"] = dg.MetadataValue.url(page)
    choices = _choices(pipeline, item) if pipeline else ()
    for letter, choice in zip(ascii_lowercase, choices, strict=False):
        job = f"operator_{choice.job}"
        link = dg.MetadataValue.job(job, location) if location else job
        rows[f"{number}{letter} {choice.purpose}"] = link
        rows[f"{number}{letter} with"] = _as_yaml(choice.form)
    return rows


def _numbers(count: int) -> list[str]:
    return [str(number).zfill(len(str(count))) for number in range(1, count + 1)]


def _is_mild(item: Item) -> bool:
    stops_no_profile = item.kind is _K.BROKEN and item.profile_key is None
    return item.kind in _MILD or stops_no_profile


def _urgency(item: Item) -> tuple[bool, ...]:
    return item.kind not in _FIRST, item.kind not in _SECOND, _is_mild(item)


def _headline(items: Sequence[Item]) -> str:
    parts = []
    for (kind, is_mild), count in Counter((item.kind, _is_mild(item)) for item in items).items():
        words = None if is_mild else _HEADLINES.get(kind)
        parts.append(f"**{words.format(count=count)}**" if words else f"{kind}: {count}.")
    return " ".join(parts) or "Nothing needs attention."


def _choices(pipeline: Pipeline, item: Item) -> Iterator[_Choice]:
    window: dict[str, Any] = {"window": item.window_id}
    form: dict[str, Any]
    match item.kind:
        case _K.WAITING_FOR_APPROVAL:
            with pipeline.ledger.read() as db:
                file, held = DELIVERIES.last(db, id=item.subject), HOLDS.last(db, id=item.subject)
            # It is gone if it was declined a moment ago.
            if file:
                form = {"delivery": file.id, "sha256": [file.blob.sha256]}
                if not (held and held.quorum):
                    yield _Choice("to send it", "approve", form)
                yield _Choice("to refuse it", "decline", form)
        case _K.IN_DOUBT:
            for purpose, answer in (("if they have it", True), ("if they do not", False)):
                yield _Choice(purpose, "resolve", {"delivery": item.subject, "delivered": answer})
        case _K.FILE_REJECTED:
            yield _Choice("to send a new file", "reprocess", window)
            yield _Choice("to withhold its records", "decline", {"delivery": item.subject})
        case _K.NO_ANSWER | _K.SECOND_COPY:
            yield _Choice("if they took it", "confirm", {"delivery": item.subject})
            yield _Choice("if they took none of it", "reject", {"delivery": item.subject})
        case _K.ACCOUNT_BLOCKED:
            yield _Choice("to pay it again", "lift", {"id": item.subject.split()[-1]})
        case _K.RESTORED:
            form = {"delivery": item.window_id, "delivered": False}
            yield _Choice("if they have none", "resolve", form)
        case _K.PAUSED:
            profile_id = pipeline.ids.shown(Kind.PROFILE, item.profile_key or "")
            yield _Choice("to go on", "resume", {"profile": profile_id})
        case _K.COPIED_STATE:
            yield _Choice("if this copy is to send", "adopt", {})
        case _K.FAILED if item.subject not in set(Condition) - {Condition.ON_CLOSING}:
            yield _Choice("once mended", "reprocess", window)
        case _K.UNFINISHED | _K.UNBALANCED | _K.OVERDUE:
            yield _Choice("to finish it", "reprocess", window)
        case _K.OLDER_CONFIG:
            yield _Choice("to apply the edits", "reprocess", window | {"latest_config": True})
        case _K.REPEATED_FILE | _K.DUPLICATES_OF_WITHHELD if item.subject.isdigit():
            with pipeline.ledger.read() as db:
                taken = INPUTS.last(db, id=int(item.subject))
                declined = taken and DECLINED_INPUTS.last(db, sha256=taken.sha256)
                if taken and taken.repeats:
                    declined = declined or DECLINED_INPUTS.last(db, input_id=taken.repeats)
            if taken:
                form = window | {"file": f"{taken.name}#{taken.id}"}
                # Its other duplicates repeat records that were paid.
                if item.kind is _K.DUPLICATES_OF_WITHHELD and item.extent < taken.duplicates:
                    form |= {"lines": ["THOSE ABOVE"]}
                elif declined:
                    form |= {"lines": ["THOSE UNPAID"]}
                yield _Choice("if they are owed", "release", form)
        case _K.CONFLICTS:
            yield _Choice("to send one", "release", window | {"file": "NAME", "lines": ["N"]})
    if item.kind not in _NOT_TO_DISMISS:
        yield _Choice("to leave it so", "dismiss", {"item": item.id})


def _as_yaml(form: dict[str, Any]) -> str:
    """All of the form on one line, to paste after `config:` in the launchpad."""
    import yaml

    whole = {"who": "", "reason": ""} | form
    text: str = yaml.safe_dump(
        whole, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6
    )
    return text.strip()
