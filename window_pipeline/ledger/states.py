"""The values that the ledger's state columns may hold."""

from enum import auto

from window_pipeline.config.base import Choice


class WindowState(Choice):
    PENDING = auto()
    OPENING = auto()
    OPEN = auto()
    CLOSING = auto()
    CLOSED = auto()
    ERROR = auto()


class Origin(Choice):
    """How a window came to run, which decides the files that it may take."""

    SCHEDULED = auto()
    CATCH_UP = auto()
    MISSED = auto()
    BACKFILL = auto()
    EXTRA = auto()


class Status(Choice):
    """Of an action's result, and of a whole firing."""

    PENDING = auto()
    RUNNING = auto()
    SUCCESS = auto()
    FAILED = auto()
    SKIPPED = auto()
    TIMEOUT = auto()

    @property
    def is_final(self) -> bool:
        return self not in (Status.PENDING, Status.RUNNING)

    @property
    def is_failure(self) -> bool:
        return self in (Status.FAILED, Status.TIMEOUT)


class InputState(Choice):
    TAKEN = auto()
    REPEATED = auto()
    REFUSED = auto()
    RELEASED = auto()
    """Duplicates of another input, received anew because a person asked."""


class SegmentKind(Choice):
    EVENTS = auto()
    REJECTS = auto()
    DUPLICATES = auto()


class DeliveryState(Choice):
    PENDING = auto()
    PUBLISHING = auto()
    DELIVERED = auto()
    IN_DOUBT = auto()
    REJECTED = auto()
    """The receiver had it, and has refused all of it. Its records are owed again."""


class HoldState(Choice):
    WAITING = auto()
    APPROVED = auto()
    DECLINED = auto()
    REPLACED = auto()
    """Its file was made anew: it was rejected, or some of its records were cancelled."""
