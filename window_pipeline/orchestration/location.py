"""The code location for the profiles that settings.yaml puts in no other: by default, all."""

import os

from window_pipeline.config.settings import DEFAULT_LOCATION
from window_pipeline.garbage import collect_seldom
from window_pipeline.orchestration.definitions import compile_location
from window_pipeline.orchestration.home import PROJECT_VARIABLE

collect_seldom()
definitions = compile_location(os.environ[PROJECT_VARIABLE], DEFAULT_LOCATION)
