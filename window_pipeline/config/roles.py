"""What a proven person may do. This loads no library, since the commands' options name it."""

from __future__ import annotations

from enum import Enum


class Role(Enum):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    APPROVER = "approver"

    def covers(self, other: Role) -> bool:
        return list(Role).index(self) >= list(Role).index(other)
