"""Events to the columns that a format writes, with why any of them cannot be written."""

from __future__ import annotations

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.spec import FileSpec
from window_pipeline.records.contract import CORRECTED_BY, WHOSE, RenderRequest
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.base import Output, Writer
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.write.account_rules import Accounts
from window_pipeline.records.write.directions import Directions
from window_pipeline.records.write.mapping import Mapper
from window_pipeline.records.write.payees import check_payees
from window_pipeline.records.write.sides import SIGNED, in_thousandths, signed_amounts
from window_pipeline.records.write.targets import output_format

if TYPE_CHECKING:
    from window_pipeline.engines.embedded import Engine


class Stage:
    def __init__(
        self, spec: FileSpec, schema: pa.Schema, request: RenderRequest, engine: Engine
    ) -> None:
        self._format, self._request, self._engine = FORMATS[output_format(spec)], request, engine
        self.mapper = Mapper(spec, schema, request.amount_fields)
        make = resolve_name(str(self._format.writer))
        self.writer: Writer = make(Output(spec, self.mapper.fields, request, self.mapper.corrected))
        names = {request.read_from.get(name, name): name for name in schema.names}
        self._directions = Directions(spec, names) if Directions.apply_to(names) else None
        self._accounts = None
        if request.accounts and self._format.answers:
            self._accounts = Accounts(request.accounts, resolve_name(self._format.answers))
        self._amount = next(iter(request.amount_fields), None)
        is_asked = request.originators or request.separates_debits or request.max_total is not None
        self._signs = is_asked and (self._amount or hasattr(self.writer, "thousandths"))

    def __call__(
        self, events: pa.RecordBatch
    ) -> tuple[pa.RecordBatch, Mapping[str, pa.Array], Faults]:
        """The events come back with SIGNED and CORRECTED_BY, if the request needs them."""
        faults, request = Faults(len(events)), self._request
        columns = self._mapped(events, faults)
        if request.originators:
            whose = events[ORIGINATOR]
            is_known = pc.is_in(whose, pa.array(list(request.originators), pa.string()))
            reason = "is no longer in the table of originators"
            faults.reject(pc.and_not(whose.is_valid(), is_known), ORIGINATOR, reason)
            if self._format.is_payment:
                columns[WHOSE] = whose
        if self._accounts:
            whose = columns.get(WHOSE, pa.nulls(len(events), pa.string()))
            columns, changes = self._accounts.applied_to(columns, whose, faults)
            events = events.append_column(CORRECTED_BY, changes)
        if self._directions:
            self._directions.check(events, columns, faults)
        if self._format.is_payment:
            check_payees(columns, faults)
        staged = self.writer.stage(columns, faults)
        if self._signs:
            amounts = events[self._amount] if self._amount else None
            events = events.append_column(SIGNED, signed_amounts(self.writer, staged, amounts))
        if request.max_total is not None:
            is_too_large = pc.greater(pc.abs(events[SIGNED]), int(request.max_total * 1_000))
            reason = f"is above {request.max_total:,f}, the most in one file (maxFileTotal)"
            faults.reject(is_too_large, self._amount, reason)
        return events, staged, faults

    def _mapped(self, events: pa.RecordBatch, faults: Faults) -> dict[str, pa.Array]:
        same_day, target = self._request.same_day, self._format.date_target
        if same_day and same_day.date_field and not target:
            at = events.schema.get_field_index(same_day.date_field)
            events = events.set_column(at, same_day.date_field, self._dated(events, events[at]))
        columns = dict(self.mapper.map(events, faults, self._engine))
        if same_day and target:
            columns[target] = self._dated(events, columns[target])
        return columns

    def _dated(self, events: pa.RecordBatch, days: pa.Array) -> pa.Array:
        if not (same_day := self._request.same_day):
            return days
        today = pa.scalar(same_day.day)
        if same_day.limit is not None and self._amount:
            sizes = pc.abs(in_thousandths(events[self._amount]))
            today = pc.if_else(pc.less_equal(sizes, int(same_day.limit * 1_000)), today, None)
        return pc.coalesce(days, today)
