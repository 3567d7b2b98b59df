"""`python -m ... PROJECT WINDOW...` runs those windows' due chains. The API starts it."""

import sys
from pathlib import Path

from window_pipeline.actions import draining
from window_pipeline.actions.pipeline import Pipeline
from window_pipeline.actions.sound_part import load_sound_part
from window_pipeline.errors import PipelineError
from window_pipeline.orchestration.local import LocalRunner
from window_pipeline.windows.clock import Clock

if __name__ == "__main__":
    try:
        pipeline, clock = Pipeline(load_sound_part(Path(sys.argv[1]))), Clock()
        draining.finish(pipeline, clock, LocalRunner(pipeline, clock, print), sys.argv[2:])
    except PipelineError as error:
        sys.exit(str(error))
