"""`settings.yaml`: where a project runs and keeps its state, as opposed to what it does."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.config.base import Model
from window_pipeline.config.document import read_objects
from window_pipeline.config.problems import Problem
from window_pipeline.config.validation import Located, validate

SETTINGS_FILE = "settings.yaml"


class Settings(Model):
    engine_connection_id: str | None = None


def read_settings(root: Path) -> tuple[Settings, list[Problem]]:
    if not (root / SETTINGS_FILE).exists():
        return Settings(), []
    objects, problems = read_objects(root / SETTINGS_FILE, SETTINGS_FILE)
    if len(objects) > 1:
        problems.append(Problem(SETTINGS_FILE, objects[1].line, "a second object", "Keep one"))
    if not objects:
        return Settings(), problems
    located: Located[Settings] = Located(SETTINGS_FILE, objects[0])
    problems += validate(located, Settings, {})
    return located.model or Settings(), problems
