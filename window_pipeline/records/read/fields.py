"""One field of a spec, from the text that a reader found to corrected and typed values."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FileSpec
from window_pipeline.records.arrays import as_it_looks, blank_to_null, scalar, unless
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.rules.changes import text_before
from window_pipeline.records.rules.corrections import corrections_of
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.literals import is_text
from window_pipeline.records.rules.validation import Cells, typed_scalar
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.numbers import reject_other_currencies
from window_pipeline.records.values.parsing import PLAIN_NUMBER, parser_of


class FieldReader:
    def __init__(self, field: FieldSpec, spec: FileSpec) -> None:
        self.field = field
        self._corrections = corrections_of(field, spec.correction_rules)
        patterns = [*filter(None, [field.format]), *self._corrections.patterns]
        if field.type.is_number and FORMATS[spec.format].has_plain_numbers:
            patterns.append(PLAIN_NUMBER)
        self.is_spelled_freely = not patterns and not field.implied_decimal
        self._parse = parser_of(field, patterns)
        self._parse_plain = parser_of(field, [PLAIN_NUMBER] if field.type.is_number else [])
        self._default = self._corrections.default or field.default_value

    def text(self, batch: TextBatch) -> pa.Array:
        text = batch.columns.get(self.field.name)
        text = pa.nulls(len(batch.lines), pa.string()) if text is None else blank_to_null(text)
        if is_text(self.field):
            text = as_it_looks(text)
        if self._corrections.steps:
            text = blank_to_null(self._corrections.apply(text))
        if self._default and is_text(self.field):
            text = pc.coalesce(text, scalar(self._default))
        # A broken line has no fields, not even by default.
        return text if batch.errors is None else unless(batch.errors.is_valid(), text)

    def cells(self, batch: TextBatch, faults: Faults, habits: Habits) -> Cells:
        text = self.text(batch)
        if self._corrections.steps and self.field.name in batch.columns:
            # A correction may have removed the sign.
            reject_other_currencies(self.field, batch.columns[self.field.name], faults)
        values = self._values(text, batch.plain.get(self.field.name), faults, habits)
        if self._default and not is_text(self.field) and text.null_count:
            is_empty = text.is_null()
            if batch.errors is not None:
                is_empty = pc.and_(is_empty, batch.errors.is_null())
            values = pc.if_else(is_empty, typed_scalar(self.field, self._default), values)
            text = pc.if_else(is_empty, scalar(self._default), text)
        return Cells(values, lambda: text)

    def before(self, batch: TextBatch, cells: Cells) -> pa.Array:
        read = batch.columns.get(self.field.name)
        text = text_before(read, cells.text(), is_sensitive=self.field.sensitive)
        return text if batch.errors is None else unless(batch.errors.is_valid(), text)

    def spelled(self, batch: TextBatch) -> pa.Array:
        """The values that show the sender's habits."""
        is_plain = batch.plain.get(self.field.name)
        return self.text(batch) if is_plain is None else unless(is_plain, self.text(batch))

    def _values(
        self, text: pa.Array, is_plain: pa.Array | None, faults: Faults, habits: Habits
    ) -> pa.Array:
        if is_plain is None or not is_plain.true_count:
            return self._parse(text, faults, habits)
        values = self._parse_plain(unless(pc.invert(is_plain), text), faults, habits)
        if not is_plain.false_count:
            return values
        return pc.coalesce(values, self._parse(unless(is_plain, text), faults, habits))
