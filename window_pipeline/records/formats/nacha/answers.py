"""Returns and notifications of change, and the entries that they are about."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from window_pipeline.records.formats.answers import (
    CHEQUES_AND_FEES,
    PAYMENT,
    WIRES,
    Answer,
    BankAnswers,
    NumberedLines,
    ReturnLimit,
    Terms,
    decimal_or_none,
)
from window_pipeline.records.formats.nacha.codes import OFFSET, PURPOSES
from window_pipeline.records.rules.literals import is_routing_number
from window_pipeline.windows.calendars import banking_days_after

if TYPE_CHECKING:
    import pyarrow as pa

_DAYS_TO_REVERSE = 5
_ROUTING, _CODE = r"(?P<routingNumber>\d{9})", r"(?P<transactionCode>\d\d)"
_ACCOUNT = r"(?P<accountNumber>[A-Za-z\d][A-Za-z\d-]{0,16})"
_CORRECTED = {
    "C01": _ACCOUNT,
    "C02": _ROUTING,
    "C03": f"{_ROUTING} +{_ACCOUNT}",
    "C04": r"(?P<individualName>.{1,22})",
    "C05": _CODE,
    "C06": f"{_ACCOUNT} +{_CODE}",
    "C07": rf"{_ROUTING}(?=.{{19}}$){_ACCOUNT} *{_CODE}",
}


class _NachaAnswers(BankAnswers):
    marked_by = "returnCode"
    references = ("originalTraceNumber",)
    starts_with = b"101"
    debit_return_limits = (
        ReturnLimit("unauthorized", Decimal("0.5"), ("R05", "R07", "R10", "R11", "R29", "R51")),
        ReturnLimit("administrative", Decimal(3), ("R02", "R03", "R04")),
        ReturnLimit("overall", Decimal(15)),
    )
    can_reverse = True
    never_booked_as = f"{CHEQUES_AND_FEES}|{WIRES}"

    def read(self, input_id: int, line: int, values: Mapping[str, Any]) -> Answer:
        code, trace = str(values["returnCode"]), values["originalTraceNumber"]
        is_change = code.upper().startswith("C")
        # A notification of change carries no money.
        amount = None if is_change else decimal_or_none(values["amount"])
        terms = Terms(amount, account=_account(str(values["accountNumber"] or "")))
        trace = None if trace is None else str(trace).zfill(15)
        return Answer(
            *(input_id, line, PAYMENT, code, trace, None, terms, is_change),
            is_of_offset=values["individualId"] == OFFSET,
            names_its_file=True,
            corrections=_corrections(code, str(values["addenda"] or "")) if is_change else None,
        )

    def payments_in(self, lines: NumberedLines) -> Iterator[pa.RecordBatch]:
        from window_pipeline.records.formats.nacha import written

        return written.payments_in(lines)

    def account_on(self, line: bytes) -> str:
        return f"{line[3:12].decode()} {_account(line[12:29].decode()) or ''}"

    def accounts_in(self, columns: Mapping[str, pa.Array]) -> pa.Array:
        import pyarrow.compute as pc

        plain = pc.replace_substring_regex(columns["accountNumber"], r"[\W_]", "")
        plain = pc.ascii_ltrim(pc.ascii_upper(plain), "0")
        return pc.binary_join_element_wise(columns["routingNumber"], plain, " ")

    def offsets_in(self, lines: Iterable[bytes]) -> Iterator[tuple[int, str, bytes]]:
        mark = f"{OFFSET:<15}".encode()
        for number, line in enumerate(lines, 1):
            if line[39:54] == mark and line.startswith(b"6"):
                yield number, line[79:94].decode(), line

    def account_after(self, account: str, corrections: Mapping[str, str]) -> str:
        routing, _, number = account.partition(" ")
        number = _account(corrections.get("accountNumber", number)) or ""
        return f"{corrections.get('routingNumber', routing)} {number}"

    def reversing(self, entries: pa.Array, headers: pa.Array) -> Mapping[str, pa.Array]:
        from window_pipeline.records.formats.nacha import written

        return written.reversing(entries, headers)

    def last_day_to_reverse(self, day: date) -> date:
        return banking_days_after("US_FED", day, _DAYS_TO_REVERSE)

    def amount_on(self, line: bytes) -> int:
        return int(line[29:39]) * (-10 if line[2:3] >= b"5" else 10)

    def terms_on(self, line: bytes) -> Terms:
        return Terms(Decimal(int(line[29:39])).scaleb(-2), account=_account(line[12:29].decode()))


def _corrections(code: str, data: str) -> dict[str, str] | None:
    """None for another code, and for values that no entry could have."""
    # Banks differ on the blanks between the values, so only a routing number is cut by its width.
    found = re.fullmatch(_CORRECTED.get(code.upper(), "(?!)"), data.strip())
    if not (found and data.isascii() and data.isprintable()):
        return None
    values = found.groupdict()
    if "routingNumber" in values and not is_routing_number(values["routingNumber"]):
        return None
    if "transactionCode" in values and int(values["transactionCode"]) not in PURPOSES:
        return None
    return values


def _account(text: str) -> str | None:
    """Banks pad and punctuate an account as they please."""
    return re.sub(r"[\W_]", "", text).upper().lstrip("0") or None


ANSWERS = _NachaAnswers()
