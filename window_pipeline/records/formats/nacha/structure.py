"""Verifies the order of a NACHA file's records, and what its controls say."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.formats.nacha.sums import FILLER, Sums
from window_pipeline.records.rules.literals import day_of

_REMEDY = "Ask the sender for the file again"
_PARTIAL = f"{_REMEDY}, or set controlRecord.required to false if it always comes like this"
# After the file control nothing counts, so filler need not be 94 nines.
_FILLING = re.compile(r"9{4}.*|[09 ]*")
_NAMES = ("count of entries and addenda", "entry hash", "total of debits", "total of credits")


@dataclass(frozen=True)
class Batch:
    """What a batch header says of its entries. Without a header, nothing."""

    header: str = ""

    @property
    def sec_code(self) -> str:
        return self.header[50:53]

    @property
    def company_id(self) -> str:
        return self.header[40:50].strip()

    @property
    def effective_date(self) -> str:
        """In ISO form. Zeros, blanks and other non-dates leave the day to the ACH operator."""
        text = self.header[69:75]
        day = text.isascii() and text.isdigit() and day_of(text[:2], text[2:4], text[4:])
        return day.isoformat() if day else ""

    @property
    def layout(self) -> str:
        """The class whose layout the entries have."""
        return "IAT" if self.header[4:10] == "IATCOR" else self.sec_code


class Structure:
    """Several files, one after another, are read as one."""

    def __init__(self, *, needs_controls: bool) -> None:
        self._needs_controls = needs_controls
        self._is_open = self._has_advices = False
        self._batch: Batch | None = None
        self._batch_sums = self._file_sums = Sums()
        self._files = self._batches = self._records = self._cents = 0

    @property
    def total(self) -> Decimal | None:
        """Debits and credits together; None unless a file control has vouched for all of them."""
        is_vouched = self._files and self._file_sums == Sums()
        return Decimal(self._cents).scaleb(-2) if is_vouched else None

    def add_entries(self, sums: Sums, line: int) -> None:
        self._expect(self._batch is not None, "an entry stands outside any batch", line)
        self._batch_sums += sums
        self._file_sums += sums
        self._records += sums.count
        self._cents += sums.debit + sums.credit

    def add_record(self, record: str, line: int) -> None:
        """Take any record but an entry or an addenda."""
        if record == FILLER:
            self._expect(not self._is_open, "the file control is missing", line)
            return
        if self._files and not self._is_open and _FILLING.fullmatch(record):
            return
        if record[0] not in "1589":
            cause = "this is not a NACHA record, which starts with 1, 5, 6, 7, 8 or 9"
            raise FileRefusedError(f"{cause}. Check the file's format, and skipLinesCount", line)
        cause = "the file header is missing"
        if self._files:
            cause = "this follows the file control, and is neither filler nor a file header"
        self._expect(self._is_open or record[0] == "1", cause, line)
        self._expect(self._batch is None or record[0] == "8", "a batch has no control", line)
        self._records += 1
        if record[0] == "1":
            self._expect(not self._is_open, "the file control is missing", line)
            self._is_open, self._records = True, 1
        elif record[0] == "5":
            self._batch, self._batch_sums = Batch(record), Sums()
            self._batches += 1
            self._has_advices |= self._batch.sec_code == "ADV"
        elif record[0] == "8":
            self._close_batch(record, line)
        else:
            self._close_file(record, line)

    def finish(self, line: int | None) -> None:
        if line is None:
            raise FileRefusedError(f"the file is empty. {_REMEDY}")
        cause = "the file ends without its file control, so it may be cut short"
        self._expect(bool(self._files) and not self._is_open, cause, line)

    def _expect(self, holds: bool, cause: str, line: int | None) -> None:
        if self._needs_controls and not holds:
            raise FileRefusedError(f"{cause}. {_PARTIAL}", line)

    def _close_batch(self, control: str, line: int) -> None:
        self._expect(self._batch is not None, "a batch has no header", line)
        is_advice = bool(self._batch and self._batch.sec_code == "ADV")
        _verify_sums("batch", control[4:], 6, is_advice, self._batch_sums, line)
        if self._batch:
            header = self._batch.header
            repeated = {
                "service class": (header[1:4], control[1:4]),
                "originating bank": (header[79:87], control[79:87]),
                "batch number": (header[87:], control[87:]),
            }
            if control[44:54].strip() and not is_advice:
                repeated["company id"] = header[40:50], control[44:54]
            for name, (first, second) in repeated.items():
                if first.strip().lstrip("0") != second.strip().lstrip("0"):
                    cause = f"the batch control's {name} is not that of its header. {_REMEDY}"
                    raise FileRefusedError(cause, line)
        self._batch, self._batch_sums = None, Sums()

    def _close_file(self, control: str, line: int) -> None:
        _verify_sums("file", control[13:], 8, self._has_advices, self._file_sums, line)
        if self._needs_controls:
            _verify("file control's count of batches", control[1:7], self._batches, line)
            # Some writers add a whole block of filler to a file that needs none.
            if control[7:13] != f"{self._records // 10 + 1:06}":
                _verify(
                    "file control's count of blocks", control[7:13], -(-self._records // 10), line
                )
        self._is_open = self._has_advices = False
        self._batch, self._file_sums, self._batches = None, Sums(), 0
        self._files += 1


def _verify_sums(
    level: str, stated: str, count_width: int, is_advice: bool, sums: Sums, line: int
) -> None:
    total_width = 20 if is_advice else 12
    widths = (count_width, 10, total_width, total_width)
    found = (sums.count, sums.hash % 10**10, sums.debit, sums.credit)
    for name, width, number in zip(_NAMES, widths, found, strict=True):
        _verify(f"{level} control's {name}", stated[:width], number, line)
        stated = stated[width:]


def _verify(subject: str, stated: str, found: int, line: int) -> None:
    if stated.replace(" ", "0") != f"{found:0{len(stated)}}" or stated.endswith(" "):
        raise FileRefusedError(f"the {subject} is not what the records add up to. {_REMEDY}", line)
