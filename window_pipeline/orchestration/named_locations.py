"""The code locations that settings.yaml names. The attribute `location:NAME` is one of them."""

import os
from functools import cache

from window_pipeline.garbage import collect_seldom
from window_pipeline.orchestration.definitions import Definitions, compile_location
from window_pipeline.orchestration.home import LOCATION_PREFIX, PROJECT_VARIABLE


@cache
def __getattr__(attribute: str) -> Definitions:
    if not attribute.startswith(LOCATION_PREFIX):
        raise AttributeError(attribute)
    collect_seldom()
    return compile_location(os.environ[PROJECT_VARIABLE], attribute.removeprefix(LOCATION_PREFIX))
