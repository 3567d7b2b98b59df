"""Kept for plug-ins that import it. New ones use `window_pipeline.plugin`."""

from window_pipeline.runtime.action_type import ActionType, BlockedError, Outcome

__all__ = ["ActionType", "BlockedError", "Outcome"]
