"""The rules of a payment file that differ from bank to bank."""

from __future__ import annotations

from enum import auto
from typing import Annotated

from pydantic import Field

from window_pipeline.config.base import Choice, Model


class Handling(Choice):
    """What becomes of a payment that breaks such a rule. WARN sends it, with an attention item."""

    SEND = auto()
    WARN = auto()
    WITHHOLD = auto()


class DateSettings(Model):
    past_date: Handling = Handling.WARN
    far_date: Handling = Handling.WARN
    banking_days_ahead: Annotated[int, Field(ge=1, le=1000)] = 10
    """A later date is far."""
