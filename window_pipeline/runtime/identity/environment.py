"""`environment` in the settings: a state keeps the first name that it is given."""

from __future__ import annotations

from contextlib import suppress

from window_pipeline.config.settings import SETTINGS_FILE, Settings
from window_pipeline.errors import TransientError, UsageError
from window_pipeline.ledger import facts
from window_pipeline.ledger.database import Ledger


def require_same(known: str | None, settings: Settings, place: object) -> None:
    """`known` is the name that the state at `place` has."""
    if known not in (None, settings.environment):
        named = repr(settings.environment) if settings.environment else "none"
        raise UsageError(
            f"The state at {place} belongs to the environment {known!r}, and {SETTINGS_FILE} "
            f"names {named}, so nothing was done. Give this project a state of its own or, if it "
            f"is that environment, write `environment: {known}`."
        )


def check_and_remember(ledger: Ledger, known: str | None, settings: Settings) -> None:
    if known is None and settings.environment:
        # A ledger that takes no writes may still be read, and sends nothing.
        with suppress(TransientError), ledger.write() as db:
            known = facts.get(db, facts.ENVIRONMENT)
            if known is None:
                facts.write(db, facts.ENVIRONMENT, settings.environment)
    require_same(known, settings, ledger.place)
