"""The command that drafts a FileSpec. It needs no project, and stores nothing."""

from __future__ import annotations

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from window_pipeline.cli.output import say
from window_pipeline.errors import FileRefusedError, PipelineError


def infer(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, metavar="FILE")],
) -> None:
    """Print a draft FileSpec for a sample file. Comments mark what you must decide."""
    from window_pipeline.engines.embedded import Engine
    from window_pipeline.records.infer.drafting import draft

    with tempfile.TemporaryDirectory() as scratch, closing(Engine(Path(scratch))) as engine:
        try:
            say(draft(file, engine))
        except FileRefusedError as error:
            place = file if error.line is None else f"{file}:{error.line}"
            raise PipelineError(f"{place}: no spec can be drafted: {error.cause}") from None
