"""The code locations that settings.yaml names. The attribute `location:NAME` is one of them."""

from functools import cache

from window_pipeline.orchestration.instance_home import LOCATION_PREFIX
from window_pipeline.orchestration.serving import load_location


@cache
def __getattr__(attribute: str) -> object:
    if not attribute.startswith(LOCATION_PREFIX):
        raise AttributeError(attribute)
    return load_location(attribute.removeprefix(LOCATION_PREFIX))
