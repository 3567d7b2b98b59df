"""All that happened to one window, in the order of time."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import Any

from window_pipeline.cli.output import counted, print_table


def print_timeline(report: dict[str, Any], zone: tzinfo) -> None:
    entries = [(datetime.fromisoformat(at), rest) for at, *rest in _entries(report) if at]
    entries.sort(key=lambda entry: entry[0])
    print_table(
        ("when", "what", "status", "detail"),
        ((f"{at.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}", *rest) for at, rest in entries),
    )


def _entries(report: dict[str, Any]) -> Iterator[tuple[str | None, str, str, str]]:
    has_length = report["opensAt"] != report["closesAt"]
    if has_length:
        yield report["opensAt"], "the window opens", "", ""
    for one in report["operations"]:
        yield one["at"], f"{one['who']}: {one['operation']}", "", one["reason"] or ""
    if has_length:
        yield report["closesAt"], "cut-off", "", ""
    for result in report["actionResults"]:
        what = f"{result['condition']} {result['actionId']}"
        yield result["startedAt"], what, result["status"], ", ".join(_figures(result))
    for file in report["deliveries"]:
        what = f"{file['name']} to {file['integrationId']}"
        yield file["deliveredAt"], what, file["state"], counted(file["records"], "record")


def _figures(result: dict[str, Any]) -> Iterator[str]:
    if result["recordsProcessed"]:
        yield counted(result["recordsProcessed"], "record")
    if result["retryCount"]:
        yield f"try {result['retryCount'] + 1}"
    if result["startedAt"] and result["completedAt"]:
        start, end = (datetime.fromisoformat(result[key]) for key in ("startedAt", "completedAt"))
        if (seconds := (end - start).total_seconds()) >= 1:
            yield f"{seconds:.0f} s"
    if why := result["details"].get("skipped"):
        yield why
