"""Why a bank may refuse a file's payments, now or if it leaves late. Its manifest keeps this."""

from __future__ import annotations

from datetime import date, datetime, timedelta

from pydantic import BaseModel

from window_pipeline.spans import Source

RISKS = "_risks"
"""A column of a manifest. Its last row has the file's Risks, as JSON."""


class Lapse(BaseModel):
    """A rule that the file keeps only if it leaves before `at`, which is a midnight."""

    rule: str
    at: datetime
    is_refused: bool
    """Whether the spec withholds what breaks that rule."""

    @property
    def last_day(self) -> date:
        return self.at.date() - timedelta(days=1)


class Risks(BaseModel):
    broken: dict[str, int] = {}
    """How many of its payments break each rule."""
    lapses: list[Lapse] = []

    @classmethod
    def of(cls, manifest: Source, records: int) -> Risks:
        """They are in the manifest's last row."""
        import numpy as np

        from window_pipeline.records.segment_files import open_segment

        file = open_segment(manifest)
        for batch in (
            file.take([RISKS], np.array([records - 1])) if RISKS in file.schema.names else ()
        ):
            for text in batch[RISKS].drop_null().to_pylist():
                return cls.model_validate_json(text)
        return cls()

    def lapsed(self, now: datetime) -> list[Lapse]:
        return [lapse for lapse in self.lapses if lapse.at <= now]
