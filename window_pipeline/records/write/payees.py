"""Withholds a payment whose account or name only stands in for a missing one."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import scalar
from window_pipeline.records.rules.faults import Faults

_ACCOUNTS = ("accountNumber", "creditorAccount", "debtorAccount")
_NAMES = ("individualName", "creditorName", "debtorName")
# Excel translates them: these are English, German, French, Spanish and Dutch.
_ERROR = (
    r"^#(?:N/[ABD]|NV|SPILL!|CALC!|ERROR!|DIV/0!|(?:NAME|NOM|NAAM|¿NOMBRE)\?|#+|"
    r"¡?(?:REF|VALUE|NUM|NULL|BEZUG|WERT|ZAHL|VALEUR|VALOR|VERW|WAARDE)!)\s*$"
)


def check_payees(written: Mapping[str, pa.Array], faults: Faults) -> None:
    for name, text in written.items():
        if name in _ACCOUNTS and pa.types.is_string(text.type):
            is_zero = pc.equal(pc.ascii_ltrim(text, "0- "), scalar(""))
            faults.reject(is_zero, name, "is all zeros, which is no account")
        elif name in _NAMES and pc.starts_with(text, "#").true_count:
            reason = "is a spreadsheet error, such as #N/A"
            faults.reject(pc.match_substring_regex(text, _ERROR), name, reason)
