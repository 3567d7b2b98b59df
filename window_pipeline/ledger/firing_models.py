"""What a firing knows of why it fired, and what a result holds. Both are stored as JSON."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from pydantic.alias_generators import to_camel

Json = dict[str, Any]


@dataclass(frozen=True)
class Cause:
    """Each field belongs to some kinds of firing only, and has its default in all others."""

    # ON_THRESHOLD_REACHED: which of the window's thresholds, its count, and the events by then.
    index: int | None = None
    threshold: int | None = None
    accepted: int | None = None
    # RECURRING_WHILE_OPEN: which recurrence of the window.
    number: int = 0
    # ON_DUPLICATE_DETECTED: how many, and in which files, as templates get them.
    duplicates: int | None = None
    sources: list[Json] = field(default_factory=list)
    # ON_ERROR: what went wrong, and where.
    error: str | None = None
    action_id: str | None = None
    failed_condition: str | None = None
    # ON_ATTENTION: the items that have just opened, as templates get them.
    attention: list[Json] = field(default_factory=list)
    # ON_RETURN: the ids of the first and the last that have just been matched.
    returns: list[int] = field(default_factory=list)
    # A run of a feed: the ids of its actions (None for all), and its partitions.
    selected: list[str] | None = None
    partition_values: list[dict[str, str]] = field(default_factory=list)
    full_refresh: bool = False
    # The built-in chains: the deliveries to send, or the `config` of each NOTIFY to run.
    deliveries: list[str] = field(default_factory=list)
    notices: list[Json] = field(default_factory=list)
    # This attempt alone: the inbox files and the checks that a person named in `reprocess`,
    # why it failed, and the deliveries for whose approval it ended.
    files: list[str] = field(default_factory=list)
    override: list[str] = field(default_factory=list)
    failure: str | None = None
    waiting: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        flat = stored | stored.get("asked", {})
        return cls(**{name: flat[key] for name, key in _CAUSE_KEYS.items() if key in flat})

    def to_json(self) -> Json:
        given = {
            key: value
            for name, key in _CAUSE_KEYS.items()
            if (value := getattr(self, name)) != getattr(NO_CAUSE, name)
        }
        asked = {key: given.pop(key) for key in ("files", "override") if key in given}
        return (given | {"asked": asked}) if asked else given


NO_CAUSE = Cause()
_CAUSE_KEYS = {one.name: to_camel(one.name) for one in fields(Cause)}


@dataclass(frozen=True)
class Details:
    """What an action reported is only ever shown. The other fields steer its chain."""

    reported: Json = field(default_factory=dict)
    warning: str | None = None
    partial: bool = False
    """The step succeeded, yet `reprocess` should run it again."""
    skipped: str | None = None
    """Why it did not run, or had nothing to do."""
    after_failure: bool = False
    """It was skipped because an earlier step failed."""
    handed_on: list[str] | None = None
    """The data objects whose readers take only what this step wrote."""
    done_parts: list[str] = field(default_factory=list)
    """What earlier tries have finished, such as the recipients notified."""
    load: Json | None = None
    """A data action's choice of input, which its next try must keep."""

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        reported, own = dict(stored), {}
        for name, (key, kind) in _DETAIL_KEYS.items():
            # A plug-in could once store any value under these keys.
            if isinstance(reported.get(key), kind | None):
                own[name] = reported.pop(key, None)
        own["after_failure"] = own.get("after_failure") or own.get("skipped") == _OLD_AFTER_FAILURE
        reported |= reported.pop(_CLASHING, {})
        return cls(reported, **{name: value for name, value in own.items() if value is not None})

    def to_json(self) -> Json:
        """One flat object. Only a reported key that is also one of ours is put a level down."""
        clashing = {key: value for key, value in self.reported.items() if key in _RESERVED}
        stored = {key: value for key, value in self.reported.items() if key not in _RESERVED}
        stored |= self._own(*_DETAIL_KEYS)
        return (stored | {_CLASHING: clashing}) if clashing else stored

    def shown(self) -> Json:
        """For `status` and the API: all but a step's notes to its next try."""
        return self.reported | self._own("handed_on", "warning", "partial", "skipped")

    def with_reported(self, reported: Json) -> Self:
        return replace(self, reported=self.reported | reported)

    def _own(self, *names: str) -> Json:
        return {
            _DETAIL_KEYS[name][0]: value
            for name in names
            if (value := getattr(self, name)) != getattr(NO_DETAILS, name)
        }


NO_DETAILS = Details()
_DETAIL_KEYS: dict[str, tuple[str, type]] = {
    "warning": ("warning", str),
    "partial": ("partial", bool),
    "skipped": ("skipped", str),
    "after_failure": ("_afterFailure", bool),
    "handed_on": ("handedOn", list),
    "done_parts": ("doneParts", list),
    "load": ("load", dict),
}
_CLASHING = "_reported"
_RESERVED = {_CLASHING, *(key for key, _ in _DETAIL_KEYS.values())}
_OLD_AFTER_FAILURE = "an earlier step failed"
"""In rows from before `after_failure`, this reason is the only sign of it."""
