"""Values that may have slid out of a sensitive column, as after a comma in a name.

A rejected record's other fields are shown in reports and added to totals, so these are emptied.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.records.arrays import mismatches, scalar
from window_pipeline.records.rules.validation import Cells

_BANK_CODES = (FieldType.ACCOUNT_NUMBER, FieldType.ROUTING_NUMBER, FieldType.ABA)
_IDENTIFIER = r"^[\s']*[A-Za-z -]*(?:[0-9][A-Za-z -]*){4,}\s*$"
_ISO_DATE = r"^\s*[0-9]{4}-[01][0-9]-[0-3][0-9]\s*$"
_DIGITS = r"^[\s']*(?:[A-Z]{2}[0-9]{2}[0-9A-Z ]{8,}|[0-9 -]+)$"
_DECIMALS = r"[0-9][.,][0-9]+[^0-9]*$"
_DATE = r"[0-9]+[^0-9]+[0-9]+[^0-9]+[0-9]|^\s*[0-9]{8}\s*$|[0-9].[A-Za-z]{3}.[0-9]"
_ROUTING = r"^[\s']*[0-9]{8,9}\s*$"


def shifted(
    fields: Sequence[FieldSpec], record: Mapping[str, Cells], is_rejected: pa.Array
) -> Iterator[tuple[str, pa.Array]]:
    """Each field that may hold a sensitive value, and in which records. `fields` are in order."""
    if not any(field.sensitive for field in fields):
        return
    texts = [record[field.name].text().filter(is_rejected) for field in fields]
    yield from _swapped(fields, texts, is_rejected)
    misfits = [
        _misfits(field, record[field.name], text, is_rejected)
        for field, text in zip(fields, texts, strict=True)
    ]
    if not reduce(pc.or_, misfits).true_count:
        return
    for source, sensitive in enumerate(fields):
        if not sensitive.sensitive:
            continue
        holds_identifiers = sensitive.type in _BANK_CODES or _is_usual(
            record[sensitive.name], _IDENTIFIER, is_rejected
        )
        for n, field in enumerate(fields):
            if field.sensitive:
                continue
            # What moves right leaves a misfit somewhere, and what moves left one at its own place.
            signs = reduce(pc.or_, misfits if n > source else misfits[source : source + 1])
            is_alike = _may_be(sensitive, texts[n], holds_identifiers, is_first=n == 0)
            if (mask := pc.fill_null(pc.and_(signs, is_alike), False)).true_count:
                yield field.name, pc.replace_with_mask(is_rejected, is_rejected, mask)


def _swapped(
    fields: Sequence[FieldSpec], texts: Sequence[pa.Array], is_rejected: pa.Array
) -> Iterator[tuple[str, pa.Array]]:
    """An account and a whole amount fit each other's types. The longer is likely the account."""
    pairs = list(zip(fields, map(pc.utf8_trim_whitespace, texts), strict=True))
    secrets = [text for field, text in pairs if field.sensitive and not field.type.is_number]
    for field, text in pairs:
        # With implied decimals every amount is bare digits, and often padded.
        if field.sensitive or not field.type.is_number or field.implied_decimal:
            continue
        is_bare = pc.match_substring_regex(text, "^[0-9]{5,}$")
        for secret in secrets:
            is_longer = pc.greater_equal(pc.binary_length(text), pc.binary_length(secret))
            may_be_number = pc.match_substring_regex(secret, r"^[^\pL]*[0-9][^\pL]*$")
            mask = pc.fill_null(pc.and_(is_bare, pc.and_(is_longer, may_be_number)), False)
            if mask.true_count:
                yield field.name, pc.replace_with_mask(is_rejected, is_rejected, mask)


def _misfits(field: FieldSpec, cells: Cells, text: pa.Array, is_rejected: pa.Array) -> pa.Array:
    """Values that are of another kind than their field, and not merely wrong."""
    is_missing = cells.values.is_null().filter(is_rejected)
    if field.sensitive:
        is_odd = pc.and_(is_missing, pc.or_(text.is_valid(), scalar(not field.may_be_empty)))
        if _is_usual(cells, _IDENTIFIER, is_rejected):
            is_odd = pc.or_kleene(is_odd, mismatches(text, _IDENTIFIER))
    else:
        is_odd = pc.and_(is_missing, text.is_valid())
        if field.type.is_temporal or field.type.is_number or field.type in _BANK_CODES:
            near = (
                _DATE if field.type.is_temporal else _DECIMALS if field.type.is_number else _ROUTING
            )
            is_odd = pc.and_(is_odd, mismatches(text, near))
    # The second half of "Smith, John" starts with a space.
    return pc.fill_null(pc.or_kleene(is_odd, pc.match_substring_regex(text, r"^ \pL")), False)


def _is_usual(cells: Cells, regex: str, is_rejected: pa.Array) -> bool:
    """Whether most of the first accepted values match."""
    accepted = cells.text()[:1000].filter(pc.invert(is_rejected[:1000]))
    matches = pc.match_substring_regex(accepted, regex)
    return bool(matches.true_count > matches.false_count)


def _may_be(
    sensitive: FieldSpec, text: pa.Array, holds_identifiers: bool, *, is_first: bool
) -> pa.Array:
    if sensitive.type.is_number:
        return pc.match_substring_regex(text, r"^[^\pL]*[0-9][^\pL]*$")
    if not holds_identifiers:
        return text.is_valid()
    is_alike = pc.and_(pc.match_substring_regex(text, _IDENTIFIER), mismatches(text, _ISO_DATE))
    # A first column such as P0001 is what tells the sender which record is meant.
    return pc.and_(is_alike, pc.match_substring_regex(text, _DIGITS)) if is_first else is_alike
