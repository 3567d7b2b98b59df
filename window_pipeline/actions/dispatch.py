"""Kept for plug-ins that import it. New ones use `window_pipeline.plugin`."""

from window_pipeline.actions.deliver.prepare import deliver

__all__ = ["deliver"]
