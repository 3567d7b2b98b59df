"""Why a bank may refuse a file's payments, now or if it leaves late. Its manifest keeps this."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

METADATA_KEY = b"window_pipeline.risks"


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
    def of(cls, manifest: Path) -> Risks:
        import pyarrow.parquet as pq

        stored = (pq.read_metadata(manifest).metadata or {}).get(METADATA_KEY)
        return cls.model_validate_json(stored) if stored else cls()

    def lapsed(self, now: datetime) -> list[Lapse]:
        return [lapse for lapse in self.lapses if lapse.at <= now]
