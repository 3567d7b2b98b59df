"""How new records are compared with earlier ones whose spec was different, if they can be."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa

from window_pipeline.config.spec import FileSpec
from window_pipeline.config.spec_fields import CorrectionType
from window_pipeline.errors import PipelineError

# What `loosened` makes up for.
_COSMETIC = {
    CorrectionType.TRIM,
    CorrectionType.TRIM_LEADING,
    CorrectionType.TRIM_TRAILING,
    CorrectionType.UPPERCASE,
    CorrectionType.LOWERCASE,
    CorrectionType.TITLE_CASE,
    CorrectionType.REMOVE_SPECIAL_CHARS,
    CorrectionType.PAD_LEFT,
    CorrectionType.PAD_RIGHT,
}
# These only say how a value is spelled, and it is stored as a date or a number either way.
_HARMLESS = {CorrectionType.DATE_FORMAT_COERCE, CorrectionType.NUMBER_FORMAT_COERCE}


class IncomparableError(PipelineError):
    """A repeat of an earlier record would pass for a new one."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"Nothing was taken: {self.cause}. {self.remedy}."


@dataclass(frozen=True)
class Comparison:
    keys: tuple[str, ...]
    fields: tuple[str, ...]
    """Those that tell a conflict from an exact repeat. The keys are among them."""
    loose: frozenset[str] = frozenset()
    """The keys that are compared by their letters and digits alone."""


def comparison_of(
    old: pa.Schema,
    new: pa.Schema,
    keys: Collection[str],
    corrected: dict[str, set[CorrectionType]],
    declared_new: Collection[str],
    window_id: str,
) -> Comparison:
    """`old` has the present names. With no `keys`, whole records are compared."""
    shared, loose, unusable = [], set(), {}
    for name in new.names:
        if name not in old.names:
            unusable[name] = "have no field {name!r}"
            continue
        kinds = {_kind(old.field(name).type), _kind(new.field(name).type)}
        changes = corrected.get(name, set()) - _HARMLESS
        is_text_or_whole = all(
            pa.types.is_integer(t) or _kind(t) == "text"
            for t in (old.field(name).type, new.field(name).type)
        )
        if len(kinds) > 1 and not is_text_or_whole:
            unusable[name] = "have {name!r} as another type"
        elif changes - _COSMETIC:
            unusable[name] = "had other corrections on {name!r}"
        else:
            shared.append(name)
            if len(kinds) > 1 or changes:
                loose.add(name)
    gone = [name for name in old.names if name not in new.names]
    for name, why in unusable.items():
        # In a whole record, a field that was merely added hides no repeat. A renamed one would.
        is_merely_added = not keys and name not in old.names and not gone and shared
        if (name in keys or not keys) and name not in declared_new and not is_merely_added:
            cause = (
                f"the records of {window_id} {why.format(name=name)}, so a repeat of one "
                "would be paid again"
            )
            raise IncomparableError(cause, _remedy(name, gone if name not in old.names else []))
    # Without its key, an earlier record is still known by all else that it has.
    usable = tuple(keys) if keys and unusable.keys().isdisjoint(keys) else tuple(shared)
    return Comparison(usable, tuple(shared), frozenset(loose))


def changed_corrections(
    old: FileSpec, new: FileSpec, renames: dict[str, str]
) -> dict[str, set[CorrectionType]]:
    """By field, the kinds of correction that only one of the two specs has."""
    before = {
        (renames.get(r.field, r.field), r.correction_type, r.value) for r in old.correction_rules
    }
    after = {(rule.field, rule.correction_type, rule.value) for rule in new.correction_rules}
    changed: dict[str, set[CorrectionType]] = {}
    for field, kind, _ in before ^ after:
        changed.setdefault(field, set()).add(kind)
    return changed


def _kind(type_: pa.DataType) -> str:
    if pa.types.is_integer(type_) or pa.types.is_decimal(type_):
        return "number"
    return "text" if pa.types.is_string(type_) else str(type_)


def _remedy(name: str, gone: list[str]) -> str:
    as_new = f"add `newFields: [{name}]` to the profile's `deduplication`"
    if gone:
        return (
            f"If it is {' or '.join(map(repr, gone))} under a new name, give it "
            f"`renamedFrom`. If it is a new field, {as_new}"
        )
    return f"Undo that change; or, to compare those records by their other fields, {as_new}"
