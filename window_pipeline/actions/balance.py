"""Kept for plug-ins that import it. New ones use `window_pipeline.plugin`."""

from window_pipeline.runtime.balance import Balance, DestinationBalance, Tally, balance_of

__all__ = ["Balance", "DestinationBalance", "Tally", "balance_of"]
