"""Why a bank may refuse a file's payments, now or if it leaves late. Its manifest keeps this."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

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
    def of(cls, manifest: Path) -> Risks:
        from window_pipeline.records import segments

        for batch in segments.read(manifest, [RISKS]):
            for text in batch[RISKS].drop_null().to_pylist() if batch.num_columns else ():
                return cls.model_validate_json(text)
        return cls()

    def lapsed(self, now: datetime) -> list[Lapse]:
        return [lapse for lapse in self.lapses if lapse.at <= now]
