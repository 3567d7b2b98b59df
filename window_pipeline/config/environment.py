"""`${NAME}` in configuration text. It is read at use, so the ledger never stores the value."""

from __future__ import annotations

import os
import re
from typing import Any, TypeVar

from pydantic import BaseModel

from window_pipeline.errors import PipelineError

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")

ModelT = TypeVar("ModelT", bound=BaseModel)


class UnsetVariableError(PipelineError):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    def __str__(self) -> str:
        return (
            f"The configuration uses ${{{self.name}}}, which is not set. "
            f"Export {self.name}, or write $${{{self.name}}} for the text itself."
        )


def has_variable(text: str) -> bool:
    return _VARIABLE.search(text) is not None


def variables_in(text: str) -> list[str]:
    return [name for escaped, name in _VARIABLE.findall(text) if not escaped]


def expand(text: str, *, keep_unset: bool = False) -> str:
    def value_of(match: re.Match[str]) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        if name not in os.environ and not keep_unset:
            raise UnsetVariableError(name)
        return os.environ.get(name, match[0])

    return _VARIABLE.sub(value_of, text)


def expanded(model: ModelT, *, keep_unset: bool = False) -> ModelT:
    """Return a copy with every variable in it, at any depth, replaced by its value."""

    def within(value: Any) -> Any:
        if isinstance(value, str):
            return expand(value, keep_unset=keep_unset) if has_variable(value) else value
        if isinstance(value, BaseModel):
            return expanded(value, keep_unset=keep_unset)
        if type(value) in (tuple, list):
            return type(value)(map(within, value))
        if isinstance(value, dict):
            return {key: within(item) for key, item in value.items()}
        return value

    return model.model_copy(update={name: within(value) for name, value in model})
