"""Which of a profile's destinations pay, and which only get a copy."""

from __future__ import annotations

from window_pipeline.config.action import ALARMS, Link
from window_pipeline.config.spec import FileSpec
from window_pipeline.records.specs import is_payment_output, output_columns
from window_pipeline.runtime.plan import Plan


def paying_links(plan: Plan) -> list[Link]:
    """Beside payment files, a plain copy of every record is a confirmation or a report."""
    links = [
        link
        for action in plan.profile.live_actions
        for link in action.config.destinations()
        if link.spec_id and action.condition not in ALARMS
        if not action.sends_all or is_payment_output(plan.specs[link.spec_id])
    ]
    payments = [link for link in links if is_payment_output(plan.specs[str(link.spec_id)])]
    paying = [link for link in links if not payments or link in payments or link.filter]
    return list({(link.integration_id, link.spec_id): link for link in paying}.values())


def amounts_paid_first(plan: Plan, spec: FileSpec | None) -> tuple[str, ...]:
    """The AMOUNT fields, beginning with the one that the spec writes as `amount`, if any."""
    sources = output_columns(spec, plan.fields).get("amount", ()) if spec else ()
    return tuple(sorted(plan.amount_fields, key=lambda name: name not in sources))
