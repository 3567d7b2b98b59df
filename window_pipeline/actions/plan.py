"""Kept for plug-ins that import it. New ones use `window_pipeline.plugin`."""

from window_pipeline.runtime.plan import Plan, event_fields, source_specs

__all__ = ["Plan", "event_fields", "source_specs"]
