"""The currency that a profile pays in, which a sign on an inbound amount must not contradict."""

from __future__ import annotations

import re
from collections import defaultdict

from window_pipeline.config.environment import has_variable
from window_pipeline.config.spec import FieldType, FileSpec
from window_pipeline.records.specs import is_payment_output, output_columns, paid_currency
from window_pipeline.runtime.plan import Plan


def with_currencies(spec: FileSpec, plan: Plan) -> FileSpec:
    """Each field that the profile pays out in just one currency gets that as its default."""
    paid_in = _currencies(plan)
    fields = tuple(
        field.model_copy(update={"currency": next(iter(paid_in[field.name]))})
        if field.type.is_number and not field.currency and len(paid_in[field.name]) == 1
        else field
        for field in spec.fields
    )
    return spec.model_copy(update={"fields": fields})


def _currencies(plan: Plan) -> dict[str, set[str | None]]:
    """By field. None stands for a currency that the plan does not fix."""
    found: dict[str, set[str | None]] = defaultdict(set)
    links = (link for action in plan.profile.live_actions for link in action.config.destinations())
    for link in links:
        if not (link.spec_id and is_payment_output(plan.specs[link.spec_id])):
            continue
        # Not expanded, since a variable that only sending needs must not stop the intake.
        spec = plan.specs[link.spec_id]
        sources = output_columns(spec, plan.fields).get("amount", ())
        types = {field.type for field in plan.fields if field.name in sources}
        is_converted = len(sources) > 1 and FieldType.DECIMAL in types
        is_routed = re.search("currency|ccy", link.filter or "", re.IGNORECASE)
        code = paid_currency(spec, plan.fields)
        is_open = is_converted or is_routed or has_variable(code or "")
        for name in sources:
            found[name].add(None if is_open else code)
    return found
