"""When an action's records may go."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from window_pipeline.config.base import Model
from window_pipeline.config.spec_fields import Name


class HoldUntil(Model):
    field: Name
    """A DATE field of the events. A record without a date does not wait."""
    lead_banking_days: Annotated[int, Field(ge=0, le=60)] = 1
