"""Payments to a pain.001 or pain.008 message, in blocks that carry their counts and sums."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import IO, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec_iso20022 import Iso20022Settings
from window_pipeline.errors import PipelineError
from window_pipeline.records.arrays import cut, joined, runs_of, text_bytes
from window_pipeline.records.contract import POSITION, TRACE, WHOSE, RenderRequest, Totals
from window_pipeline.records.formats.base import Manifest, Output
from window_pipeline.records.formats.iso20022 import transfers
from window_pipeline.records.formats.iso20022.debits import Debits
from window_pipeline.records.formats.iso20022.entries import Sum
from window_pipeline.records.formats.iso20022.payments import TAGS, US_ROUTING
from window_pipeline.records.formats.iso20022.transfers import AMOUNT, BLOCK
from window_pipeline.records.formats.text_file import TEXT
from window_pipeline.records.formats.xml.markup import escaped, escaped_text
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.totals import CREDITS, DEBITS
from window_pipeline.records.write.sides import in_thousandths
from window_pipeline.records.write.targets import outbound_of

LARGEST_SUM = Decimal("999999999999999.999")
_SPOOL = pa.schema([(POSITION, pa.int64()), (TRACE, pa.string()), (TEXT, pa.string())])


class Pain001Writer:
    _kind: ClassVar[type[transfers.Transfers]] = transfers.Transfers

    def __init__(self, output: Output) -> None:
        settings = outbound_of(output.spec).iso20022
        if settings is None or settings.role == self._kind.party:
            raise RuntimeError("The spec was not checked")
        self._settings = settings
        self._request = output.request
        self._rules = transfers.Rules(settings, output.request.now.date(), self._kind)
        self.bank_rules = self._rules.all
        self._debtors = {
            name: outbound_of(row.applied_to(output.spec)).iso20022 or settings
            for name, row in output.request.originators.items()
        }

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        batch = self._kind(self._settings, self._rules, columns, faults)
        staged = dict(batch.staged(self._request.closing_day))
        if WHOSE in columns:
            staged[BLOCK] = joined(staged[BLOCK], " ", pc.fill_null(columns[WHOSE], ""))
        return staged

    def thousandths(self, staged: Mapping[str, pa.Array]) -> pa.Array:
        return in_thousandths(staged[AMOUNT])

    def sides(self, staged: pa.RecordBatch) -> Totals:
        credits = pc.sum(staged[AMOUNT], min_count=0).as_py()
        return {CREDITS: credits, DEBITS: credits - credits}

    def days(self, staged: pa.RecordBatch) -> pa.Array:
        return cut(staged[BLOCK], 0, 10).cast(pa.date32())

    def open(self, path: Path, manifest: Manifest) -> _File:
        return _File(self._settings, self._debtors, self._request, path, manifest)


class Pain008Writer(Pain001Writer):
    _kind = Debits

    def __init__(self, output: Output) -> None:
        if output.request.originators:
            raise PipelineError(
                "Direct debits are not written for originators, since all would be collected "
                "into one account. Give each creditor a profile of its own."
            )
        super().__init__(output)

    def thousandths(self, staged: Mapping[str, pa.Array]) -> pa.Array:
        return pc.negate(super().thousandths(staged))

    def sides(self, staged: pa.RecordBatch) -> Totals:
        as_transfers = super().sides(staged)
        return {CREDITS: as_transfers[DEBITS], DEBITS: as_transfers[CREDITS]}


class _File:
    """Counts and sums come first in the file, so the transfers wait in one of their own."""

    def __init__(
        self,
        settings: Iso20022Settings,
        debtors: Mapping[str, Iso20022Settings],
        request: RenderRequest,
        path: Path,
        manifest: Manifest,
    ) -> None:
        self._debtors = debtors
        self._settings = settings
        self._root = "CstmrDrctDbtInitn" if settings.collects else "CstmrCdtTrfInitn"
        self._now = request.now
        # The time keeps ids apart even if the counter starts anew in another ledger.
        self._id = f"{request.now:%Y%m%d%H%M%S}-{request.take('iso20022-message', 1) + 1}"
        self._path, self._spool_path = path, path.with_suffix(".spool")
        self._manifest = manifest
        self._stack = ExitStack()
        self._stack.callback(self._spool_path.unlink, missing_ok=True)
        self._spool = self._stack.enter_context(pa.OSFile(str(self._spool_path), "wb"))
        self._parts: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._sums: dict[str, Sum] = defaultdict(Sum)
        self._all = Sum()
        self.batch_days: list[tuple[int, date]] = []

    def room(self, staged: pa.RecordBatch) -> int:
        largest = pc.max(staged[AMOUNT]).as_py()
        return min(len(staged), int((LARGEST_SUM - self._all.total) // largest))

    def write(self, staged: pa.RecordBatch) -> None:
        numbers = pa.arange(self._all.count + 1, self._all.count + 1 + len(staged))
        assigned = joined(f"{self._id}-", numbers.cast(pa.string()))
        traces = pc.coalesce(staged[transfers.END_TO_END], assigned)
        text = joined(staged[transfers.OPENING], escaped(traces), staged[transfers.REST])
        order = pc.sort_indices(staged[BLOCK])
        records = pa.record_batch([staged[POSITION], traces, text], schema=_SPOOL).take(order)
        amounts = staged[AMOUNT].take(order)
        for block, start, stop in runs_of(staged[BLOCK].take(order)):
            at = self._spool.tell()
            self._parts[block].append((at, self._spool.write(records[start:stop].serialize())))
            more = Sum(stop - start, pc.sum(amounts[start:stop]).as_py())
            self._sums[block] += more
            self._all += more

    def finish(self, totals: Totals, *, trailer_only: bool) -> None:
        if not self._all.count:
            raise PipelineError(
                f"A {self._settings.version[:8]} file must hold a payment, so an empty one "
                "cannot be sent. Have the action skip an empty window."
            )
        self._spool.close()
        with self._path.open("wb") as file, self._spool_path.open("rb") as spool:
            line = 1 + _put(file, self._header())
            for number, block in enumerate(sorted(self._parts), 1):
                self.batch_days.append((line, date.fromisoformat(block.split()[0])))
                line += _put(file, self._block_header(number, block))
                for at, size in self._parts[block]:
                    spool.seek(at)
                    part = pa.ipc.read_record_batch(pa.py_buffer(spool.read(size)), _SPOOL)
                    file.write(text_bytes(part[TEXT]))
                    self._manifest(part[POSITION], pa.arange(line, line + len(part)), part[TRACE])
                    line += len(part)
                line += _put(file, "</PmtInf>\n")
            _put(file, f"</{self._root}>\n</Document>\n")

    def close(self) -> None:
        self._stack.close()

    def _header(self) -> str:
        settings = self._settings
        party = _party(settings, "", settings.initiating_party_id)
        return (
            '<?xml version="1.0" encoding="UTF-8"?>\n'
            f'<Document xmlns="urn:iso:std:iso:20022:tech:xsd:{settings.version}">\n'
            f"<{self._root}>\n<GrpHdr><MsgId>{self._id}</MsgId>"
            f"<CreDtTm>{self._now.isoformat(timespec='seconds')}</CreDtTm>"
            f"{_controls(self._all)}<InitgPty>{party}</InitgPty></GrpHdr>\n"
        )

    def _block_header(self, number: int, block: str) -> str:
        day, _currency, *whose = block.split()
        sequence_type = whose.pop(0) if self._settings.collects else None
        settings = self._debtors[whose[0]] if whose else self._settings
        if settings.collects:
            method, when = "DD", "ReqdColltnDt"
        else:
            method, when = (
                "TRF",
                "ReqdExctnDt" if settings.version.endswith("03") else "ReqdExctnDt/Dt",
            )
        booking = None if settings.batch_booking is None else str(settings.batch_booking).lower()
        kind = (
            _leaf("SvcLvl/Cd", settings.service_level)
            + _leaf("LclInstrm/Cd", settings.local_instrument)
            + _leaf("SeqTp", sequence_type)
            + _leaf("CtgyPurp/Cd", settings.category_purpose)
        )
        return (
            f"<PmtInf><PmtInfId>{self._id}-B{number}</PmtInfId><PmtMtd>{method}</PmtMtd>"
            + _leaf("BtchBookg", booking)
            + _controls(self._sums[block])
            + _branch("PmtTpInf", kind)
            + _leaf(when, day)
            + _holder(settings)
            + _leaf("ChrgBr", settings.charge_bearer or ("SLEV" if settings.is_sepa else None))
            + _creditor_scheme(settings)
            + "\n"
        )


def _put(file: IO[bytes], text: str) -> int:
    """Return how many lines that took."""
    file.write(text.encode())
    return text.count("\n")


def _branch(path: str, markup: str) -> str:
    for name in reversed(path.split("/")):
        markup = markup and f"<{name}>{markup}</{name}>"
    return markup


def _leaf(path: str, text: str | None) -> str:
    return _branch(path, escaped_text(text or ""))


def _controls(stated: Sum) -> str:
    total = f"{stated.total:.3f}".removesuffix("0")
    return f"<NbOfTxs>{stated.count}</NbOfTxs><CtrlSum>{total}</CtrlSum>"


def _words(settings: Iso20022Settings, text: str | None, width: int) -> str | None:
    return transfers.in_sepa_letters(text)[:width] if text and settings.is_sepa else text


def _party(settings: Iso20022Settings, address: str, identity: str | None) -> str:
    name = _leaf("Nm", _words(settings, settings.holder.name, 70))
    return name + _branch("PstlAdr", address) + _leaf("Id/OrgId/Othr/Id", identity)


def _holder(settings: Iso20022Settings) -> str:
    holder, tag = settings.holder, TAGS[settings.role]
    routing = holder.routing_number
    given = holder.account, holder.bic, routing and US_ROUTING, routing
    number, *bank = (pa.array([text], pa.string()) for text in given)
    agent = transfers.bank(settings, *bank)[0].as_py() or _leaf("Othr/Id", "NOTPROVIDED")
    town = _leaf("TwnNm", _words(settings, holder.town, 35))
    address = "" if settings.omits_address else town + _leaf("Ctry", holder.country)
    return (
        _branch(tag, _party(settings, address, settings.debtor_id))
        + _branch(f"{tag}Acct", transfers.account(number)[0][0].as_py())
        + _branch(f"{tag}Agt/FinInstnId", agent)
    )


def _creditor_scheme(settings: Iso20022Settings) -> str:
    if not settings.collects:
        return ""
    scheme = _leaf("SchmeNm/Prtry", "SEPA" if settings.is_sepa else None)
    return _branch("CdtrSchmeId/Id/PrvtId/Othr", _leaf("Id", settings.creditor_id) + scheme)
