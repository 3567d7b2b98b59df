"""What a same-day cut-off means for a window's payments."""

from __future__ import annotations

from datetime import datetime

from window_pipeline.config.spec import FileSpec
from window_pipeline.config.spec_fields import FieldType
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records.contract import SameDay
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.specs import output_columns, output_format
from window_pipeline.runtime.plan import Plan
from window_pipeline.windows.cutoffs import Cutoffs


def same_day_of(plan: Plan, window: WindowRow, spec: FileSpec, now: datetime) -> SameDay | None:
    """None too for one that was closed on an earlier day, or runs on a later one."""
    rules, day = plan.profile.window, plan.local_day(window.planned_close)
    cutoff = Cutoffs(rules).at(window.planned_close) if rules.cutoffs else None
    if not (cutoff and cutoff.same_day and plan.local_day(now) == day):
        return None
    file_format, limit = FORMATS[output_format(spec)], cutoff.same_day_limit
    holds = (action.config.hold_rule() for action in plan.profile.live_actions)
    names = [
        *output_columns(spec, plan.fields).get(file_format.date_target or "", ()),
        *(rule.field for rule in holds if rule),
    ]
    dates = {field.name for field in plan.fields if field.type is FieldType.DATE}
    date_field = next((name for name in names if name in dates), None)
    return SameDay(day, file_format.same_day_limit(spec) if limit is None else limit, date_field)
