"""Shows in the UI what was left out for its errors."""

from collections.abc import Iterable

import dagster as dg

from window_pipeline.config.base import plain_name
from window_pipeline.orchestration.descriptions import as_paragraphs
from window_pipeline.orchestration.translation import Translation
from window_pipeline.runtime.partial_project import PartialProject


def showable(profile_ids: Iterable[str]) -> list[str]:
    """Those that can name an asset, one for each name. An id may itself be the error."""
    by_name = {plain_name(name): name for name in profile_ids if name.isascii()}
    return [one for name, one in by_name.items() if name.replace("_", "").isalnum()]


def broken_definitions(
    project: PartialProject, profile_ids: Iterable[str], translation: Translation
) -> dg.Definitions:
    """A sensor whose every tick fails, and an asset where each broken profile's would be."""
    description = as_paragraphs(f"The project has errors.\n{project.report}")

    @dg.sensor(
        name="window_pipeline_broken_profiles",
        description=description,
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def alarm() -> None:
        raise dg.Failure(project.report)

    assets = [
        dg.AssetSpec(
            [plain_name(name), "BROKEN"],
            description=as_paragraphs(project.why_broken(name)),
            group_name=plain_name(name),
        )
        for name in profile_ids
    ]
    return dg.Definitions(assets=list(map(translation.spec, assets)), sensors=[alarm])
