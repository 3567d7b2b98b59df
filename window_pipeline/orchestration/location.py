"""The code location for the profiles that settings.yaml puts in no other: by default, all."""

from window_pipeline.orchestration.serving import load_location

definitions = load_location()
