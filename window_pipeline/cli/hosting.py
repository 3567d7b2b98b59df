"""Commands that move the state between hosts."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
