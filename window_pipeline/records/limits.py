"""What a file may not exceed. `docs/file-specs.md` and `docs/formats.md` state each of these."""

LINE_BYTES = 1 << 20
COLUMNS = 16_384
LINES_IN_A_RECORD = 1_000
LINES_ABOVE_HEADER = 100
NESTING = 100
SHEET_ROWS = 1_048_576
ROW_BYTES = 4 << 20
SHARED_TEXT_BYTES = 128 << 20
# A spreadsheet may export every empty row of its sheet, and an editor may double each line end.
BLANK_LINES = 2 * SHEET_ROWS
BLANK_LINES_BETWEEN = 3
FILES_IN_A_ZIP = 1_000
MERGED_RANGES = SHEET_ROWS
PARQUET_PAGE_BYTES = 128 << 20
PARQUET_PAGE_RATIO = 20
AVRO_BLOCK_BYTES = 32 << 20
AVRO_NESTED_BLOCK_BYTES = 2 << 20
EVENTS_IN_A_POST = 200_000

_UNPACKED_BYTES = 256 << 20
_UNPACKED_RATIO = 200


def unpacked_bytes(packed_bytes: int) -> int:
    return max(_UNPACKED_BYTES, packed_bytes * _UNPACKED_RATIO)


def records(file_bytes: int) -> int:
    return max(SHEET_ROWS, 5 * file_bytes)


def marks(packed_bytes: int) -> int:
    """Of line ends, tags and brackets, each of which costs far more to read than its one byte."""
    return max(4 << 20, 40 * packed_bytes)
