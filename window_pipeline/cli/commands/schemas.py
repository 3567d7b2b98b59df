"""The schemas command, which lets an editor complete and check a project's YAML."""

from __future__ import annotations

import json
from pathlib import Path

from window_pipeline.cli.options import ProjectDir
from window_pipeline.cli.output import say
from window_pipeline.orchestration.instance_home import project_folder

FOLDER = ".schemas"


def schemas(project: ProjectDir = None) -> None:
    """Write JSON Schemas for editors into .schemas/. Repeat it after an upgrade or a plug-in."""
    root = project_folder(project)
    write_schemas(root)
    say(f"Wrote {root / FOLDER}.")


def write_schemas(root: Path) -> None:
    from window_pipeline.project.json_schema import ROOTS, json_schema

    (root / FOLDER).mkdir(exist_ok=True)
    for name, model in ROOTS.items():
        (root / FOLDER / f"{name}.json").write_text(json.dumps(json_schema(model)) + "\n")
    files = {name: "settings.yaml" if name == "settings" else f"{name}/**/*.yaml" for name in ROOTS}
    if not (settings := root / ".vscode" / "settings.json").exists():
        settings.parent.mkdir(exist_ok=True)
        wiring = {f"./{FOLDER}/{name}.json": pattern for name, pattern in files.items()}
        settings.write_text(json.dumps({"yaml.schemas": wiring}, indent=2) + "\n")


def point_at_schema(file: Path) -> None:
    """For editors that read no VS Code settings."""
    line = f"# yaml-language-server: $schema=../{FOLDER}/{file.parent.name}.json\n"
    file.write_text(line + file.read_text("utf-8"), "utf-8")
