"""What came in: one input for each file or batch."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, literal_column, select

from window_pipeline.ledger import restores
from window_pipeline.ledger.column_types import Amounts
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import dispatches, inputs, journal, segments, windows
from window_pipeline.ledger.states import InputState
from window_pipeline.ledger.windows import WINDOWS, WindowRow


@dataclass(frozen=True)
class Input:
    id: int
    window_id: str
    result_id: int | None
    integration_key: str
    spec_key: str
    claim: str
    name: str
    size: int
    sha256: str
    state: InputState
    repeats: int | None
    taken_at: datetime
    received: int
    accepted: int
    rejected: int
    duplicates: int
    conflicts: int
    warnings: int
    totals: Amounts
    """Of all records received."""
    control_count: int | None
    control_totals: Amounts
    error: str | None
    originator: str | None


INPUTS = Rows(inputs, Input)


_with_content = INPUTS.prepared(
    select(windows.c.id)
    .where(windows.c.id == inputs.c.window_id, windows.c.profile_key == bindparam("profile_key"))
    .exists(),
    inputs.c.taken_at >= bindparam("since"),
    inputs.c.accepted > 0,
    inputs.c.sha256 == bindparam("sha256"),
    inputs.c.state == InputState.TAKEN,
)


def same_content(
    db: Connection, profile_key: str, sha256: str, since: datetime, originator: str | None
) -> Input | None:
    """The input that brought these bytes to the profile, if any record of it was accepted."""
    found = _with_content(db, profile_key=profile_key, sha256=sha256, since=since)
    return next((one for one in reversed(found) if one.originator in (None, originator)), None)


def name_of(db: Connection, input_id: int) -> str:
    """Events that have waited name an input of an earlier window, which may be gone."""
    found = INPUTS.last(db, id=input_id)
    return found.name if found else "a pruned file"


def having(db: Connection, window_id: str, count: str, most: int) -> tuple[int, int, list[str]]:
    """A count's sum over a window, how many inputs add to it, and the first of their names."""
    column = inputs.c[count]
    # As a literal, or SQLite would not see that its partial index applies.
    where = (inputs.c.window_id == window_id, column > literal_column("0"))
    total, many = db.execute(select(func.sum(column), func.count()).where(*where)).one()
    first = select(inputs.c.name).where(*where).order_by(inputs.c.id).limit(most)
    return int(total or 0), many, list(db.scalars(first)) if many else []


def with_duplicates_since(db: Connection, window: WindowRow, and_earlier: int) -> list[Input]:
    """The profile's inputs that may repeat an event of this window, and that many before them."""
    first = db.scalar(select(func.min(inputs.c.id)).filter_by(window_id=window.id)) or 0
    own = select(windows.c.id).filter_by(profile_key=window.profile_key)
    having = (inputs.c.duplicates > 0, inputs.c.window_id.in_(own))
    earlier = select(inputs.c.id).where(*having, inputs.c.id <= first).order_by(inputs.c.id.desc())
    since = min(db.scalars(earlier.limit(and_earlier)), default=first)
    return INPUTS.all(db, *having, inputs.c.id >= since)


_WITHHELD_SINCE = (
    select(dispatches.c.id)
    .join(windows, windows.c.id == dispatches.c.window_id)
    .where(windows.c.profile_key == bindparam("profile_key"), dispatches.c.withheld > 0)
    .where(
        select(inputs.c.id)
        .where(inputs.c.window_id == windows.c.id, inputs.c.id >= bindparam("input_id"))
        .exists()
        | select(segments.c.id)
        .where(segments.c.window_id == windows.c.id, segments.c.carried_from.is_not(None))
        .exists()
    )
    .limit(1)
)


def is_any_withheld_since(db: Connection, profile_key: str, input_id: int) -> bool:
    """Whether the profile has withheld an event that this input or a later one may have brought."""
    return (
        db.scalar(_WITHHELD_SINCE, {"profile_key": profile_key, "input_id": input_id}) is not None
    )


def windows_that_refused(db: Connection, digests: Collection[str]) -> set[str]:
    refused = select(inputs.c.window_id).filter_by(state=InputState.REFUSED)
    return set(db.scalars(refused.where(inputs.c.sha256.in_(digests))))


def hand_over(db: Connection, giver: WindowRow, empty: WindowRow) -> WindowRow:
    """Move all that one window has received to another that has received nothing."""
    for table in (inputs, segments, journal):
        db.execute(table.update().filter_by(window_id=giver.id).values(window_id=empty.id))
    restores.pass_on_doubt(db, giver, empty)
    WINDOWS.set(db, giver.id, accepted=0)
    return WINDOWS.set(db, empty.id, accepted=giver.accepted)
