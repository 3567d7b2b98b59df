"""Kept for plug-ins that import it. New ones use `window_pipeline.plugin`."""

from window_pipeline.actions.deliver.outputs import Output, spec_output

__all__ = ["Output", "spec_output"]
