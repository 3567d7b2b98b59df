"""Which batch an entry belongs in. Its own fields say so, and the settings fill what it lacks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec_outbound import NachaSettings
from window_pipeline.records.arrays import blank_to_null, of_width, scalar, side_by_side
from window_pipeline.records.formats.nacha.ascii import in_ascii, whole
from window_pipeline.records.formats.nacha.codes import REVERSAL
from window_pipeline.records.formats.nacha.settings import BATCH_FIELDS
from window_pipeline.records.rules.faults import Faults


@dataclass(frozen=True, order=True)
class Identity:
    """All that tells batches apart, besides their date. Each part has its full width."""

    company_name: str
    discretionary_data: str
    company_id: str
    sec_code: str
    description: str
    descriptive_date: str

    @classmethod
    def parse(cls, text: str) -> Identity:
        parts = []
        for width in BATCH_FIELDS.values():
            parts.append(text[:width])
            text = text[width:]
        return cls(*parts)

    def __str__(self) -> str:
        return "".join(vars(self).values())

    @property
    def is_reversal(self) -> bool:
        return self.description.rstrip() == REVERSAL


class Identities:
    """Numbers the identities of one rendering, so that an entry carries a number and no header."""

    def __init__(self, settings: NachaSettings) -> None:
        self._defaults = {
            "companyName": settings.company_name,
            "companyDiscretionaryData": settings.company_discretionary_data,
            "companyId": settings.company_id,
            "secCode": str(settings.sec_code),
            "entryDescription": settings.entry_description,
            "descriptiveDate": "",
        }
        self._numbers: dict[bytes, int] = {}
        self._identities: list[Identity] = []

    def __getitem__(self, number: int) -> Identity:
        return self._identities[number]

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> tuple[pa.Array, pa.Array]:
        """Each record's number, and whether it is a reversal."""
        size = len(columns["secCode"])
        own = {
            name: _cleaned(columns[name], name, faults)
            for name in BATCH_FIELDS
            if columns[name].null_count < size
        }
        parts = [self._part(name, own, faults) for name in BATCH_FIELDS]
        if any(isinstance(part, pa.Array) for part in parts):
            encoded = side_by_side(*parts).dictionary_encode()
            headers, indices = encoded.dictionary.to_pylist(), encoded.indices
        else:
            headers, indices = ["".join(parts).encode()], pa.array(np.zeros(size, np.int32))
        numbers = [self._number(header) for header in headers]
        are_reversals = [self[number].is_reversal for number in numbers]
        return (
            pa.array(numbers, pa.int32()).take(indices),
            pa.array(are_reversals, pa.bool_()).take(indices),
        )

    def _part(self, name: str, own: Mapping[str, pa.Array], faults: Faults) -> pa.Array | str:
        width, default = BATCH_FIELDS[name], scalar(self._defaults[name])
        if name == "companyDiscretionaryData" and "companyId" in own and self._defaults[name]:
            # It may name the company's account, so another company's batch must not get it.
            is_other = pc.not_equal(own["companyId"], scalar(self._defaults["companyId"].strip()))
            default = pc.if_else(pc.fill_null(is_other, False), scalar(""), default)
        elif name not in own:
            return self._defaults[name].ljust(width)
        text = pc.coalesce(own[name], default) if name in own else default
        return of_width(text, width) if name == "companyName" else whole(text, name, width, faults)

    def _number(self, header: bytes) -> int:
        if header not in self._numbers:
            self._numbers[header] = len(self._identities)
            # What is not ASCII has been withheld, and is never written.
            self._identities.append(Identity.parse(header.decode("latin-1")))
        return self._numbers[header]


def _cleaned(text: pa.Array, field: str, faults: Faults) -> pa.Array:
    if field in ("companyName", "entryDescription"):
        text = pc.ascii_trim(in_ascii(text, field, faults), " ")
    return blank_to_null(text)
