"""SPENDING_LIMIT: a check to put before a delivery."""

from decimal import Decimal

from window_pipeline.actions.balance import balance_of
from window_pipeline.actions.base import ActionType, Outcome
from window_pipeline.actions.plan import event_fields
from window_pipeline.config.base import Finding
from window_pipeline.errors import PipelineError


class SpendingLimit(ActionType):
    """Stops the chain if the window's total is over a limit."""

    is_check = True

    amount_field: str
    limit: Decimal

    def check(self, action, profile, project):
        amounts = [f.name for f in event_fields(profile, project.specs) if f.type == "AMOUNT"]
        if self.amount_field not in amounts:
            cause = f"{self.amount_field!r} is not an AMOUNT field"
            yield Finding(("amountField",), cause, f"Choose from {', '.join(amounts)}")

    def run(self, step):
        with step.pipeline.ledger.read() as db:
            accepted = balance_of(db, step.pipeline, step.window).accepted
        if accepted.totals.get(self.amount_field, 0) > self.limit:
            raise PipelineError(f"The total is over {self.limit:,}. Ask treasury to look at it.")
        return Outcome(accepted.records)
