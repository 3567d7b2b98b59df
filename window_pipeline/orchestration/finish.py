"""`python -m ... PROJECT WINDOW...` runs those windows' due chains. The API starts it."""

import sys
from pathlib import Path

from window_pipeline.errors import PipelineError
from window_pipeline.orchestration.local_runner import LocalRunner
from window_pipeline.project.load_partial import load_partial
from window_pipeline.runtime import run_until_idle
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock

if __name__ == "__main__":
    try:
        pipeline, clock = Pipeline(load_partial(Path(sys.argv[1]))), Clock()
        run_until_idle.finish(pipeline, clock, LocalRunner(pipeline, clock, print), sys.argv[2:])
    except PipelineError as error:
        sys.exit(str(error))
