"""One JSON record to its fields' text. A number stays the digits that were written."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from itertools import accumulate

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.records import limits
from window_pipeline.records.formats.headers import folded
from window_pipeline.records.formats.json.paths import Path, path_of
from window_pipeline.records.formats.rows import Number, Row, without_exponent
from window_pipeline.records.formats.unread_currency import UNREAD_CURRENCY, currency_column
from window_pipeline.records.read.decoding import DAMAGE, DAMAGED

TOO_DEEP = f"is nested deeper than the limit of {limits.NESTING} levels"
_NO_FIELD = "has none of the spec's fields. If the records are inside it, set recordPath"
_ENVELOPE = (
    "holds a list of records with accounts of their own, so it may be only their envelope. "
    "Set recordPath to that list"
)
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_STRINGS = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_EXPONENT = re.compile(r"[eE]\+?(?=[0-9])")


class _Flaw(Enum):
    DOUBLED = "is given more than once"
    NOT_FINITE = "is NaN or Infinity"
    NOT_SINGLE = "is an object or an array, not a single value. Set the field's path"
    OFF_PATH = "is not inside the objects and arrays that its path describes"
    NOT_TEXT = "holds an escape that is no character"
    ABSENT = "is absent"


def _members(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        members.update((key, _Flaw.DOUBLED) for key, count in counts.items() if count > 1)
    return members


DECODER = json.JSONDecoder(
    parse_float=Number,
    parse_int=Number,
    parse_constant=lambda _: _Flaw.NOT_FINITE,
    object_pairs_hook=_members,
)


def complaint(error: json.JSONDecodeError) -> str:
    """The library's words, which quote no value."""
    what = error.msg.removesuffix(" at").removesuffix(" starting")
    return f"is not valid JSON: {what[0].lower()}{what[1:]}"


def _is_too_deep(text: str) -> bool:
    if text.count("{") + text.count("[") <= limits.NESTING:
        return False
    brackets = re.findall(r"[][{}]", _STRINGS.sub("", text))
    return max(accumulate(1 if b in "[{" else -1 for b in brackets), default=0) > limits.NESTING


def _alike(key: str) -> str:
    """`_id` is a database's own key, and not another spelling of `id`."""
    return key if key.startswith("_") or len(key) > 200 else folded(key)


class Picker:
    def __init__(self, fields: Sequence[FieldSpec]) -> None:
        self.fields = fields
        self._seeks_currency = UNREAD_CURRENCY is fields[-1]
        self._own = fields = fields[:-1] if self._seeks_currency else fields
        self._currency_key = lru_cache(maxsize=256)(currency_column)
        self._paths = [path_of(field) for field in fields]
        self._claimed = {step for path in self._paths for step in path}
        is_flat = all(len(path) == 1 for path in self._paths)
        self._keys = [path[0] for path in self._paths] if is_flat else [None]
        needed = [field for field in fields if not field.may_be_absent]
        is_payment = any(field.type is FieldType.ACCOUNT_NUMBER for field in needed)
        self._payment_paths = list(map(path_of, needed)) if is_payment and len(needed) > 1 else []
        self._spellings = lru_cache(maxsize=256)(self._other_spellings)

    def decoded_row(self, line: int, text: str) -> Row:
        try:
            return self.row(line, text, DECODER.decode(text))
        except json.JSONDecodeError as error:
            return Row(line, text, error=f"{complaint(error)} at character {error.pos + 1}")
        except RecursionError:
            return Row(line, text, error=TOO_DEEP)

    def row(self, line: int, text: str, record: object) -> Row:
        if not isinstance(record, dict):
            return Row(line, text, error="is not a JSON object")
        if DAMAGE in text or _is_too_deep(text):
            return Row(line, text, error=DAMAGED if DAMAGE in text else TOO_DEEP)
        if self._payment_paths and "[" in text and self._holds_payments(record):
            return Row(line, text, error=_ENVELOPE)
        is_escaped = "\\u" in text
        # Most records have each field as plain text, under its own key.
        plain = list(map(record.get, self._keys))
        if not is_escaped and set(map(type, plain)) == {str}:
            return Row(line, text, plain + self._currency(record))
        found = [self._at(record, path) for path in self._paths]
        if found.count(_Flaw.ABSENT) == len(found):
            return Row(line, text, error=_NO_FIELD)
        values: list[str | None] = []
        for field, value in zip(self._own, found, strict=True):
            cell = value if type(value) is str and not is_escaped else _cell(value, field)
            if isinstance(cell, _Flaw):
                return Row(line, text, error=f"{field.name} {cell.value}")
            values.append(cell)
        return Row(line, text, values + self._currency(record))

    def _currency(self, record: dict[str, object]) -> list[str | None]:
        if not self._seeks_currency:
            return []
        value = record.get(self._currency_key(tuple(record)) or "")
        return [value if isinstance(value, str) and not _NOT_TEXT.search(value) else None]

    def _holds_payments(self, record: dict[str, object]) -> bool:
        for key, value in record.items():
            if isinstance(value, dict) and self._holds_payments(value):
                return True
            is_list = isinstance(value, list) and key not in self._claimed
            if is_list and all(
                isinstance(self._at(value, (0, *p)), str) for p in self._payment_paths
            ):
                return True
        return False

    def _at(self, value: object, path: Path) -> object:
        for step in path:
            if isinstance(value, dict) and isinstance(step, str):
                if step in value:
                    value = value[step]
                elif len(keys := self._spellings(tuple(value), step)) == 1:
                    value = value[keys[0]]
                else:
                    return _Flaw.DOUBLED if keys else _Flaw.ABSENT
            elif isinstance(value, list) and isinstance(step, int):
                value = value[step] if step < len(value) else None
            else:
                return value if value is None or isinstance(value, _Flaw) else _Flaw.OFF_PATH
        return value

    def _other_spellings(self, keys: tuple[str, ...], wanted: str) -> list[str]:
        return [key for key in keys if _alike(key) == _alike(wanted) and key not in self._claimed]


def _cell(value: object, field: FieldSpec) -> str | _Flaw | None:
    if isinstance(value, Number):
        # In an account, this is the spelling that shows lost digits.
        return without_exponent(value) if field.type.is_number else _EXPONENT.sub("E+", value)
    if isinstance(value, str):
        return _Flaw.NOT_TEXT if _NOT_TEXT.search(value) else value
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or value is _Flaw.ABSENT:
        return None
    return value if isinstance(value, _Flaw) else _Flaw.NOT_SINGLE
