"""For processes that are ours alone. One that embeds us keeps its own settings."""

import atexit
import gc

OBJECTS_BETWEEN_COLLECTIONS = 100_000


def collect_seldom() -> None:
    """Loading Dagster makes many objects that all stay, and looking them over is slow."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
