"""How events are split into files, and what goes out when there are none."""

from enum import auto

from window_pipeline.config.base import Choice

DEFAULT_BATCH_SIZE = 10_000
RECORDS_PER_FILE = 500_000
"""For routes, and for a profile with originators."""


class EmptyFilePolicy(Choice):
    SKIP = auto()
    GENERATE_EMPTY = auto()
    GENERATE_TRAILER = auto()
