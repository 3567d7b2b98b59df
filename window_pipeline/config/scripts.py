"""The programs that CUSTOM_SCRIPT runs."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import AfterValidator

from window_pipeline.config.base import Invalid
from window_pipeline.config.expectations import Text
from window_pipeline.config.typed import Typed


def _check_command(text: str) -> str:
    try:
        if shlex.split(text):
            return text
    except ValueError:
        raise Invalid("a quote in the command is not closed", "Close it") from None
    raise Invalid("the command is empty", "Name a program")


Command = Annotated[str, AfterValidator(_check_command)]


class Script(Typed):
    noun: ClassVar[str] = "script"
    suffix: ClassVar[str] = "Script"

    name: str | None = None
    description: str | None = None

    def command(self, arguments: Sequence[str]) -> list[str]:
        raise NotImplementedError


class CmdScript(Script):
    type_names = ("CMD",)

    linux_cmd: Command
    win_cmd: str | None = None
    """Accepted for SDLB's sake."""

    def command(self, arguments: Sequence[str]) -> list[str]:
        return [*shlex.split(self.linux_cmd), *arguments]


class DockerRunScript(Script):
    type_names = ("DOCKER_RUN",)

    image: Text
    linux_docker_cmd: Command = "docker"
    win_docker_cmd: str | None = None

    def command(self, arguments: Sequence[str]) -> list[str]:
        return [*shlex.split(self.linux_docker_cmd), "run", "--rm", self.image, *arguments]
