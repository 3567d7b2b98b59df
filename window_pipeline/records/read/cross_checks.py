"""Faults of a record that no one field's type shows: another currency, or an id without its end."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FieldType, FileSpec
from window_pipeline.records.arrays import text_bytes
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.headers import folded
from window_pipeline.records.formats.unread_currency import (
    UNREAD_CURRENCY,
    currency_column,
    currency_named,
)
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.literals import is_text
from window_pipeline.records.rules.validation import Cells
from window_pipeline.records.values.numbers import reject_unlike
from window_pipeline.records.values.spellings import contradicts

_ID = re.compile("(?:^id|Id|ID|_id|[Rr]ef|[Rr]eference|[Nn]umber|[Kk]ey)$")
_ROUNDED = r"(?i)^\s*[0-9](?:[.,][0-9]+E\+?|E\+)[0-9]{2}\s*$"


class CrossChecks:
    def __init__(self, spec: FileSpec, fields: Sequence[FieldSpec]) -> None:
        self.spec = spec
        """What the format's reader is given."""
        self._ids: list[str] = []
        self._amount: FieldSpec | None = None
        self._currency: str | None = None
        if FORMATS[spec.format].has_control_record:
            return  # A bank's format has rules of its own.
        self._ids = [f.name for f in fields if f.type is FieldType.STRING and _ID.search(f.name)]
        amounts = [field for field in fields if field.type is FieldType.AMOUNT]
        codes = [f.name for f in fields if is_text(f) and f.name.lower() in ("currency", "ccy")]
        # With several amounts, nothing says which of them the currency is of.
        if len(amounts) == len(codes) == 1:
            self._amount, self._currency = amounts[0], codes[0]
        elif len(paid := [f for f in amounts if f.currency]) == 1 and _may_miss_currency(spec):
            self._amount = paid[0]
            self.spec = spec.model_copy(update={"fields": (*spec.fields, UNREAD_CURRENCY)})

    def check(
        self, columns: Mapping[str, pa.Array], record: Mapping[str, Cells], faults: Faults
    ) -> None:
        for name in self._ids:
            _reject_rounded(name, record[name].values, faults)
        if self._amount is None or (name := self._amount.name) not in columns:
            return
        if self._currency:
            reject_unlike(name, columns[name], record[self._currency].values, faults)
        elif (stated := columns.get(UNREAD_CURRENCY.name)) is not None:
            _reject_other_currency(name, self._amount.currency or "", stated, faults)


def _may_miss_currency(spec: FileSpec) -> bool:
    """Whether its files name their columns, and no field takes one that may be the currency."""
    names = (
        folded(n) for field in spec.fields for n in (field.name, field.column, field.path) if n
    )
    if any(re.search("currency|ccy", name) or currency_column([name]) for name in names):
        return False
    if spec.format in ("CSV", "DELIMITED", "XLSX"):
        return spec.has_header is not False and all(f.column_index is None for f in spec.fields)
    return spec.format in ("JSON", "JSONL", "PARQUET", "AVRO")


def _reject_other_currency(field: str, currency: str, stated: pa.Array, faults: Faults) -> None:
    codes = stated.cast(pa.string()).dictionary_encode()
    texts = (text.strip()[:50] for text in codes.dictionary.to_pylist())
    wrong = [
        currency_named(text) not in (None, currency) or contradicts(text, currency)
        for text in texts
    ]
    reason = f"is in another currency than {currency}, by the file's own currency column"
    is_wrong = pa.array(wrong, pa.bool_()).take(codes.indices)
    faults.reject(is_wrong, field, f"{reason}. It is never converted")


def _reject_rounded(field: str, ids: pa.Array, faults: Faults) -> None:
    """Such an id is no longer the one that was paid, so its repeat would pass for new."""
    data = text_bytes(ids).to_pybytes() if ids.null_count < len(ids) else b""
    if any(mark in data for mark in (b"+", b".", b",")):
        reason = "has lost digits in a spreadsheet, as 1.23E+11 has. Export the column as text"
        faults.reject(pc.match_substring_regex(ids, _ROUNDED), field, reason)
