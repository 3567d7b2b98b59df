"""What a `template` key names: a file of the project, a built-in text, or itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.problems import nearest
from window_pipeline.config.project import Project
from window_pipeline.decoding import to_text
from window_pipeline.errors import PipelineError

BUILT_IN = {
    "window-opened": "Window {{windowId}} of {{profileId}} opened at {{timestamp}}.",
    "batch-success": (
        "Window {{windowId}} of {{profileId}} has finished with {{eventCount}} events.\n"
        "Received {{counts.received}}, rejected {{counts.rejected}}, "
        "duplicates {{counts.duplicates}}.\n"
        "{{#if counts.withheld}}\nWithheld, and so not sent: {{counts.withheld}}.\n{{/if}}\n"
        "{{#each totals}}\nTotal {{@key}}: {{this}}\n{{/each}}\n"
        "{{#each deliveries}}\n"
        "Delivered {{name}} to {{integrationId}} with {{records}} records.\n"
        "{{/each}}\n"
    ),
    "needs-attention": (
        "{{#each attention}}\n{{id}} ({{kind}}, {{profileId}}): {{message}}\n{{/each}}\n"
    ),
    "empty-window-alert": (
        "Window {{windowId}} of {{profileId}} closed with no events.\n"
        "Received {{counts.received}}, rejected {{counts.rejected}}, "
        "duplicates {{counts.duplicates}}.\n"
    ),
}

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


def _file_of(template: str) -> str:
    return f"templates/{template}.hbs"


def captured(template: str | None, project: Project) -> dict[str, str]:
    """The file that the template names, with its text, if the project has one."""
    if not (template and _ID.fullmatch(template)):
        return {}
    name = _file_of(template)
    try:
        return {name: re.sub(r"\r\n?", "\n", to_text((project.root / name).read_bytes()))}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise PipelineError(f"{name} cannot be read: {cause}") from None


def source_of(template: str, files: Mapping[str, str]) -> str:
    return files.get(_file_of(template), BUILT_IN.get(template, template))


def findings(
    key: str, template: str, project: Project, check: Callable[[str], None]
) -> Iterator[Finding]:
    """The faults of the template under `key`. `check` raises Invalid for a fault in its text."""
    try:
        files = captured(template, project)
    except PipelineError as error:
        yield Finding((key,), str(error), "Save it as UTF-8, where this user can read it")
        return
    source = source_of(template, files)
    place = f"in {_file_of(template)}, " if files else ""
    if not source.strip():
        yield Finding((key,), f"{place}the template is empty", "Write its text")
        return
    try:
        check(source)
    except Invalid as error:
        yield Finding((key,), place + error.finding.cause, error.finding.remedy)
    if not files and source == template and re.fullmatch(r"[\w/]+([-_.][\w/]+)+", template):
        known = [*BUILT_IN, *(path.stem for path in (project.root / "templates").glob("*.hbs"))]
        match = nearest(template, known)
        cause = f"there is no {_file_of(template)}, so {template!r} is itself the text"
        remedy = f"Did you mean {match!r}?" if match else "Add that file"
        yield Finding((key,), cause, remedy, is_warning=True)
