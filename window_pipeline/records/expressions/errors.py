"""Why an expression is refused."""

from __future__ import annotations

from collections.abc import Iterable

from window_pipeline.config import problems
from window_pipeline.errors import UsageError


class ExpressionError(UsageError):
    """An expression cannot be compiled. The cause names the character at fault."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}"


class Refusal(Exception):
    """Raised by code that sees values but not the text. The compiler adds the position."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)

    def at(self, offset: int) -> ExpressionError:
        cause, remedy = self.args
        return ExpressionError(f"at character {offset + 1}, {cause}", remedy)


def too_complex() -> Refusal:
    return Refusal("the expression is nested too deeply", "Split it into simpler expressions")


def nearest(name: str, known: Iterable[str]) -> str:
    """A clause that names the likeliest spelling of `name`, or nothing."""
    close = problems.nearest(name, known)
    return f" (the nearest is {close!r})" if close else ""
