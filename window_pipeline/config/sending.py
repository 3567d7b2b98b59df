"""When an action's records may go, and what the receiver should answer."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from window_pipeline.config.base import Duration, Model
from window_pipeline.config.spec_fields import Name


class HoldUntil(Model):
    field: Name
    """A DATE field of the events. A record without a date does not wait."""
    lead_banking_days: Annotated[int, Field(ge=0, le=60)] = 1


class AnswerRule(Model):
    """What the receiver is expected to say of each file, and by when."""

    acknowledge_within: Duration | None = None
    """From its delivery."""
    on_statements: bool = True
    """False if the statements of this receiver are not read, so that nothing becomes overdue."""
    settle_within_banking_days: Annotated[int, Field(ge=0, le=60)] = 2
    """After a payment's date."""
    reference: Name | None = None
    """In a format that is not a bank's, the events' field that a statement repeats."""
