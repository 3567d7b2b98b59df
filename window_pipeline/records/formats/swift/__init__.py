"""SWIFT MT statements: MT940 at the end of a day, and MT942 during it.

Start at `reader.py`. This format is not written.
"""

from window_pipeline.records.formats.base import Format
from window_pipeline.records.formats.iso20022.fields import ENTRY, Messages

_FIELDS = (*ENTRY, "customerReference", "supplementaryDetails")
MESSAGES = Messages({"MT940": _FIELDS, "MT942": _FIELDS})

SWIFT_MT = Format(
    extension="sta",
    reader=f"{__name__}.reader:read",
    reading_keys=frozenset({"encoding", "controlRecord"}),
    check_reading=MESSAGES.check,
    fields=MESSAGES.fields,
    has_plain_numbers=True,
    has_control_record=True,
    return_codes="^.RTI$",
)
