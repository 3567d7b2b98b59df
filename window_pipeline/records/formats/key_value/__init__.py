"""A short text whose lines each start with a label, as many banks acknowledge a file.

Start at `reader.py`. This format is not written.
"""

from window_pipeline.records.formats.base import Format

KEY_VALUE = Format(
    extension="txt", reader=f"{__name__}.reader:read", reading_keys=frozenset({"encoding"})
)
