"""CUSTOM_SCRIPT: runs programs, without a shell, once its inputs are ready."""

from __future__ import annotations

import logging
import os
import subprocess
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, cast

from pydantic import Field, SerializeAsAny

from window_pipeline.actions.data.base import DataAction
from window_pipeline.config.data.scripts import Script
from window_pipeline.config.data.transformers import Names
from window_pipeline.config.environment import expand, variables_in
from window_pipeline.errors import PipelineError
from window_pipeline.runtime.shown import Shown

if TYPE_CHECKING:
    from window_pipeline.actions.data.data_step import DataStep
    from window_pipeline.actions.data.loads import Load, Written

LOGGED_LINES = 200


class CustomScript(DataAction):
    needs: ClassVar[str | None] = None

    input_ids: tuple[str, ...] = ()
    output_ids: Names
    scripts: Annotated[tuple[SerializeAsAny[Script], ...], Field(min_length=1)]

    def reads(self) -> tuple[str, ...]:
        return self.input_ids

    def writes(self) -> tuple[str, ...]:
        return self.output_ids

    def perform(self, data_step: DataStep, load: Load) -> dict[str, Written]:
        from window_pipeline.actions.data.loads import Written

        step, parameters = data_step.step, dict(load.parameters)
        # Variables are filled in after the command is split, so that a value stays one argument.
        for number, script in enumerate(cast(CustomScript, step.action.config).scripts, 1):
            title = script.name or f"script {number}"
            done = next((part for part in step.done_parts if part.startswith(f"{number}:")), None)
            if done is not None:
                parameters = _pairs(done.partition(":")[2])
            elif step.pipeline.is_dry_run:
                step.pipeline.show(
                    Shown.CALL, f"a call of {title}", " ".join(script.command()).encode()
                )
            else:
                last_line = _call(data_step, title, script, parameters)
                parameters = _pairs(last_line)
                step.finish_part(f"{number}:" + " ".join(map("=".join, parameters.items())))
        return {name: Written(parameters=parameters) for name in self.output_ids}


def _call(data_step: DataStep, title: str, script: Script, parameters: Mapping[str, str]) -> str:
    """Return the last line that the program printed."""
    written = script.command()
    extra = [parameters[key] for key in sorted(parameters) if key.startswith("param")]
    try:
        ended = subprocess.run(
            [*map(expand, written), *extra],
            cwd=data_step.project.root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise PipelineError(
            f"{title}: {written[0]} cannot be started ({error.strerror}). Check its path."
        ) from None
    for level, output in ((logging.INFO, ended.stdout), (logging.WARNING, ended.stderr)):
        for name in variables_in(" ".join(written)):
            output = output.replace(os.environ[name] or "\0", f"${{{name}}}")
        if output.strip():
            data_step.step.log(level, f"{title}: " + "\n".join(output.splitlines()[-LOGGED_LINES:]))
    if ended.returncode:
        raise PipelineError(
            f"{title} ended with status {ended.returncode}. Its output is in the Dagster run's log."
        )
    return ended.stdout.strip().rpartition("\n")[2]


def _pairs(line: str) -> dict[str, str]:
    return dict(word.split("=", 1) for word in line.split() if "=" in word)
