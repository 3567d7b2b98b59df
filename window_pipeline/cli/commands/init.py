"""The init command."""

from __future__ import annotations

import os
import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from window_pipeline.cli.commands import schemas
from window_pipeline.cli.output import say
from window_pipeline.errors import UsageError
from window_pipeline.windows.clock import Clock

_PARTS = ("profiles", "specs", "integrations", "samples")
_TABLE = "originators.csv"


class Example(StrEnum):
    PAYROLL = "payroll"
    BUREAU = "bureau"


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    example: Annotated[
        Example, typer.Option(help="One company's payroll, or a bureau with three clients.")
    ] = Example.PAYROLL,
) -> None:
    """Write a working example project: payment files in, a NACHA file out."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a new folder.")
    if taken := [part for part in (*_PARTS, _TABLE, "data", ".state") if (folder / part).exists()]:
        raise UsageError(f"{folder / taken[0]} already exists. Name a new folder.")
    source = _find("example" if example is Example.PAYROLL else "docs/examples/bureau")
    for part in _PARTS:
        shutil.copytree(source / part, folder / part, copy_function=shutil.copyfile)
    schemas.write_schemas(folder)
    for part in _PARTS:
        for file in (folder / part).glob("*.yaml"):
            schemas.point_at_schema(file)
    with (folder / ".gitignore").open("a") as ignored:
        ignored.write("\n/.state/\n/data/\n")
    inbox = folder / "data" / "inbox"
    if example is Example.BUREAU:
        shutil.copyfile(source / _TABLE, folder / _TABLE)
        for client in (folder / "samples" / "monday").iterdir():
            (inbox / client.name).mkdir(parents=True)
        (folder / "data" / "from-bank").mkdir()
        say(
            "Wrote an example project. The manual's page bureau.md takes it through a "
            f"week:\n  cd {folder}"
        )
        return
    shutil.copytree(folder / "samples", inbox)
    # A file that has just been written would have to settle first.
    a_minute_ago = Clock().now().timestamp() - 60
    for file in inbox.iterdir():
        os.utime(file, (a_minute_ago, a_minute_ago))
    say(f"Wrote an example project. Try it:\n  cd {folder}\n  window-pipeline run payroll")


def _find(name: str) -> Path:
    """A wheel carries the examples inside the package; a checkout has them beside it."""
    package = Path(__file__).parents[2]
    return next(path for path in (package / name, package.parent / name) if path.is_dir())
