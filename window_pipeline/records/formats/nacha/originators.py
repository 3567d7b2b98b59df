"""Gives each entry the company of its originator, and each company its own offset account."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.originators import Originator
from window_pipeline.config.spec import FileSpec
from window_pipeline.config.spec_outbound import NachaOffset
from window_pipeline.records.arrays import blank_to_null
from window_pipeline.records.contract import WHOSE
from window_pipeline.records.formats.nacha.batches import Identity
from window_pipeline.records.write.targets import outbound_of


class Originators:
    def __init__(self, spec: FileSpec, by_id: Mapping[str, Originator]) -> None:
        self._ids, rows = pa.array(list(by_id), pa.string()), list(by_id.values())
        self._values = {
            "companyName": pa.array([row.company_name for row in rows], pa.string()),
            "companyId": pa.array([row.company_id for row in rows], pa.string()),
            "entryDescription": pa.array([row.entry_description for row in rows], pa.string()),
            "secCode": pa.array([row.sec_code and str(row.sec_code) for row in rows], pa.string()),
        }
        self._usual = _offset(spec)
        self._offsets = {
            (row.company_name.strip(), row.company_id.strip()): _offset(row.applied_to(spec))
            for row in rows
        }
        self.has_offsets = bool(self._usual or any(self._offsets.values()))

    def applied_to(self, columns: Mapping[str, pa.Array]) -> Mapping[str, pa.Array]:
        """A record may say what kind of payment it is, but never whose."""
        if WHOSE not in columns:
            return columns
        at, changed = pc.index_in(columns[WHOSE], self._ids), dict(columns)
        for name, values in self._values.items():
            theirs, own = values.take(at), blank_to_null(columns[name])
            changed[name] = pc.coalesce(*((theirs, own) if "company" in name else (own, theirs)))
        return changed

    def offset_of(self, identity: Identity) -> NachaOffset | None:
        company = identity.company_name.strip(), identity.company_id.strip()
        return self._offsets.get(company, self._usual)


def _offset(spec: FileSpec) -> NachaOffset | None:
    settings = outbound_of(spec).nacha
    return settings.offset if settings else None
