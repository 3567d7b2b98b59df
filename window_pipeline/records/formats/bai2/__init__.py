"""BAI2: the statements and intraday reports of American banks.

Start at `reader.py`. This format is not written.
"""

from window_pipeline.records.formats.base import Format
from window_pipeline.records.formats.iso20022.fields import ENTRY, Messages

KIND = "BAI2"
MESSAGES = Messages({KIND: (*ENTRY, "customerReference", "isInterim")})

BAI2 = Format(
    extension="bai2",
    reader=f"{__name__}.reader:read",
    reading_keys=frozenset({"encoding", "controlRecord"}),
    check_reading=MESSAGES.check,
    fields=MESSAGES.fields,
    has_plain_numbers=True,
    has_control_record=True,
    return_codes="^(168|257|266|468|557|566)$",
)
