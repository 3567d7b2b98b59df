"""Name and path patterns, such as `ACH_{year}{month}{day}_{sequence}.ach`."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import AfterValidator

from window_pipeline.config.base import Invalid

WINDOW_PLACEHOLDERS = ("profileId", "windowId", "specId", "year", "month", "day")
NAME_PLACEHOLDERS = (*WINDOW_PLACEHOLDERS, "timestamp", "sequence", "ext", "originator")

_PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}]*)\}")


def placeholders(pattern: str) -> set[str]:
    return set(_PLACEHOLDER.findall(pattern))


def fill(pattern: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), pattern)


def check_placeholders(pattern: str, allowed: Collection[str]) -> str:
    if unknown := sorted(placeholders(pattern) - set(allowed)):
        known = ", ".join(f"{{{name}}}" for name in allowed)
        raise Invalid(f"{{{unknown[0]}}} is not a placeholder here", f"Use one of {known}")
    return pattern


def stays_inside(path: str) -> bool:
    """Whether `path` names a file below the folder that it is relative to."""
    parts = path.split("/")
    return not re.search(r"[\\\x00-\x1f]", path) and not {"", ".", ".."} & set(parts)


def _check_name_pattern(pattern: str) -> str:
    if not stays_inside(pattern):
        raise Invalid(
            f"{pattern!r} does not name a file inside the destination",
            "Write a relative path with '/' between its parts and no '..'",
        )
    return check_placeholders(pattern, NAME_PLACEHOLDERS)


NamePattern = Annotated[str, AfterValidator(_check_name_pattern)]
