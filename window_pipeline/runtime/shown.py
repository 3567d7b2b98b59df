"""The kinds of thing that a dry run shows. Action types import this, so it loads no ledger."""

from enum import Enum, auto


class Shown(Enum):
    FILE = auto()
    RECORDS = auto()
    MESSAGE = auto()
    CALL = auto()
    LOAD = auto()
