"""Commands that guard against a wrong or second sending."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
