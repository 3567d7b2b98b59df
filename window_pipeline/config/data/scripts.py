"""The programs that CUSTOM_SCRIPT runs."""

from __future__ import annotations

import re
import shlex
from typing import Annotated, ClassVar

from pydantic import AfterValidator

from window_pipeline.config.base import Invalid
from window_pipeline.config.data.expectations import Text
from window_pipeline.config.typed import Typed

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""")


def _check_command(text: str) -> str:
    try:
        is_empty = not shlex.split(text)
    except ValueError:
        raise Invalid("a quote in the command is not closed", "Close it") from None
    if is_empty:
        raise Invalid("the command is empty", "Name a program")
    for word in _QUOTED.sub("_", text).split():
        if word in (">", ">>", "<", "|", "||", "&&", "2>&1"):
            remedy = "Write sh -c '...' around the command, or quote it as an argument"
            raise Invalid(f"there is no shell to read {word!r}", remedy)
    return text


Command = Annotated[str, AfterValidator(_check_command)]


class Script(Typed):
    noun: ClassVar[str] = "script"
    suffix: ClassVar[str] = "Script"

    name: str | None = None
    description: str | None = None

    def command(self) -> list[str]:
        raise NotImplementedError


class CmdScript(Script):
    type_names = ("CMD",)

    linux_cmd: Command
    win_cmd: str | None = None
    """Accepted for SDLB's sake."""

    def command(self) -> list[str]:
        return shlex.split(self.linux_cmd)


class DockerRunScript(Script):
    type_names = ("DOCKER_RUN",)

    image: Text
    linux_docker_cmd: Command = "docker"
    win_docker_cmd: str | None = None

    def command(self) -> list[str]:
        return [*shlex.split(self.linux_docker_cmd), "run", "--rm", self.image]
