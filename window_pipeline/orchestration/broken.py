"""Shows in the UI what was left out for its errors."""

from collections.abc import Iterable
from textwrap import indent

import dagster as dg

from window_pipeline.config.base import plain_name
from window_pipeline.orchestration.translation import Translation
from window_pipeline.runtime.partial_project import PartialProject


def broken_definitions(
    project: PartialProject, profile_ids: Iterable[str], translation: Translation
) -> dg.Definitions:
    """A sensor whose every tick fails, and an asset where each broken profile's would be."""
    # Indented, Markdown shows it as it is.
    description = f"The project has errors.\n\n{indent(project.report, '    ')}"

    @dg.sensor(
        name="window_pipeline_broken_profiles",
        description=description,
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def alarm() -> None:
        raise dg.Failure(project.report)

    # An id may itself be the error.
    names = {plain_name(name) for name in profile_ids if name.isascii()}
    assets = [
        dg.AssetSpec([name, "BROKEN"], description=description, group_name=name)
        for name in sorted(names)
        if name.replace("_", "").isalnum()
    ]
    return dg.Definitions(assets=list(map(translation.spec, assets)), sensors=[alarm])
