"""What `maintain` removes from a data object."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from window_pipeline.config.data.expectations import Text
from window_pipeline.config.typed import Typed


class HousekeepingMode(Typed):
    noun: ClassVar[str] = "housekeeping mode"
    suffix: ClassVar[str] = "Mode"
    refused: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("PartitionArchiveCompactionMode", "PartitionArchiveMode"),
        "Use a DELTA or ICEBERG table, which `maintain` compacts",
    )

    description: str | None = None


class PartitionRetention(HousekeepingMode):
    type_names = ("PARTITION_RETENTION",)

    retention_condition: Text
    """True for a partition to keep. It sees `elements`, its values, and `runStartTime`."""
