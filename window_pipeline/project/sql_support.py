"""`validate`'s look at SQL. It needs Arrow's types, so loading a project does without it."""

from __future__ import annotations

from window_pipeline.actions.data.settings import DataActionSettings
from window_pipeline.config.problems import ConfigError
from window_pipeline.config.project import Kind, Project
from window_pipeline.project.load import read_draft


def require_supported_sql(project: Project) -> None:
    actions = [
        (profile, action, action.config)
        for profile in project.profiles.values()
        for action in profile.live_actions
        if isinstance(action.config, DataActionSettings)
    ]
    if not actions:
        return
    from window_pipeline.actions.data.sql_support import unsupported_sql

    found = [
        (profile.id, finding.under("actions", profile.actions.index(action), "config"))
        for profile, action, config in actions
        for finding in unsupported_sql(config, project, config.captured_files(project))
    ]
    if found:
        # Only the files know each key's line.
        objects = read_draft(project.root).objects
        raise ConfigError([objects[Kind.PROFILE, name].problem(one) for name, one in found])
