"""Withholds a record that was read from NACHA, if it would go out as another kind of entry."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FileSpec
from window_pipeline.records.arrays import scalar
from window_pipeline.records.formats.nacha.codes import LIVE, PURPOSES, REVERSAL
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.write.targets import outbound_of

_CODE, _DESCRIPTION = "transactionCode", "entryDescription"
_CODES = pa.array(map(str, PURPOSES))
_CREDITS, _DEBITS = (
    pa.array(str(code) for code, use in PURPOSES.items() if use == LIVE and code % 10 in digits)
    for digits in ((2,), (5, 7))
)


class Directions:
    def __init__(self, spec: FileSpec, names: Mapping[str, str]) -> None:
        """`names` has the name of each of the events' fields, by the column it was read from."""
        self._names, self._outbound = names, outbound_of(spec)
        mappings = self._outbound.field_mappings
        self._keeps_code = not mappings or any(
            one.target_field == _CODE and (one.source_field or one.transform) for one in mappings
        )

    @staticmethod
    def apply_to(names: Mapping[str, str]) -> bool:
        """Other formats have a transactionCode too, with other meanings."""
        return {_CODE, "originalTraceNumber"} <= names.keys()

    def check(
        self, events: pa.RecordBatch, written: Mapping[str, pa.Array], faults: Faults
    ) -> None:
        nacha, iso = self._outbound.nacha, self._outbound.iso20022
        if nacha:
            pays, collects = (pc.is_in(written[_CODE], codes) for codes in (_CREDITS, _DEBITS))
        elif iso:
            collects = pa.repeat(scalar(iso.collects), len(events))
            pays = pc.invert(collects)
        else:
            return
        if not (nacha and self._keeps_code):
            self._check_codes(events[self._names[_CODE]].cast(pa.string()), pays, collects, faults)
        if name := self._names.get(_DESCRIPTION):
            is_lost = _is_reversal(events[name])
            if nacha and is_lost.true_count:
                description = pc.coalesce(written[_DESCRIPTION], scalar(nacha.entry_description))
                is_lost = pc.and_not(is_lost, _is_reversal(description))
            faults.reject(is_lost, name, "marks a reversal, which would go out as a new payment")

    def _check_codes(
        self, codes: pa.Array, pays: pa.Array, collects: pa.Array, faults: Faults
    ) -> None:
        is_credit, is_debit, is_known = (pc.is_in(codes, of) for of in (_CREDITS, _DEBITS, _CODES))
        moves_money = pc.or_(pays, collects)
        for mask, reason in (
            (pc.and_(is_debit, pays), "marks a debit, which would go out as a credit"),
            (pc.and_(is_credit, collects), "marks a credit, which would go out as a debit"),
            (
                pc.and_not(codes.is_valid(), is_known),
                "marks a return, a notification of change or an advice, which is no payment",
            ),
            (
                pc.and_not(pc.and_(is_known, moves_money), pc.or_(is_credit, is_debit)),
                "marks a prenote or a remittance entry, which would go out as a payment",
            ),
        ):
            faults.reject(mask, self._names[_CODE], reason)


def _is_reversal(descriptions: pa.Array) -> pa.Array:
    text = pc.ascii_upper(pc.ascii_trim_whitespace(descriptions.cast(pa.string())))
    return pc.fill_null(pc.equal(text, scalar(REVERSAL)), False)
