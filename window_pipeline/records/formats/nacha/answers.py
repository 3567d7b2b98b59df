"""Returns and notifications of change, and the entries that they are about."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from window_pipeline.records.formats.answers import (
    PAYMENT,
    Answer,
    BankAnswers,
    Terms,
    decimal_or_none,
)


class _NachaAnswers(BankAnswers):
    marked_by = "returnCode"
    references = ("originalTraceNumber",)
    starts_with = b"101"

    def read(self, input_id: int, line: int, values: Mapping[str, Any]) -> Answer:
        code, trace = str(values["returnCode"]), values["originalTraceNumber"]
        is_change = code.upper().startswith("C")
        # A notification of change carries no money.
        amount = None if is_change else decimal_or_none(values["amount"])
        terms = Terms(amount, account=_account(str(values["accountNumber"] or "")))
        trace = None if trace is None else str(trace).zfill(15)
        return Answer(input_id, line, PAYMENT, code, trace, None, terms, is_change)

    def terms_on(self, line: bytes) -> Terms:
        return Terms(Decimal(int(line[29:39])).scaleb(-2), account=_account(line[12:29].decode()))


def _account(text: str) -> str | None:
    """Banks pad and punctuate an account as they please."""
    return re.sub(r"[\W_]", "", text).upper().lstrip("0") or None


ANSWERS = _NachaAnswers()
