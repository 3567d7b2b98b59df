"""The routes that follow payments at the bank."""

from collections.abc import Callable
from contextlib import closing
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query

from window_pipeline.api import bodies
from window_pipeline.api.service import Service
from window_pipeline.ledger.settlements import OUTSTANDING, SETTLED
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.operations import answers, reverse
from window_pipeline.operations.match_by_hand import match_entry, settle
from window_pipeline.operations.operator import Operator
from window_pipeline.reports import answers as reports
from window_pipeline.reports.return_rates import return_rates
from window_pipeline.windows.clock import Clock

MOST_ITEMS = 100_000

OperatorFor = Callable[[bodies.Operation | None], Operator]
Operate = Callable[[bodies.Operation | None, Callable[[Operator], WindowRow]], Any]
Name = Annotated[str | None, Query(max_length=1000)]


def add_lists(router: APIRouter, service: Service, clock: Clock) -> None:
    def add_payments(standing: str) -> None:
        @router.get(f"/{standing}", response_model=bodies.Listed, name=f"list_{standing}")
        def list_payments(
            profile: Name = None,
            delivery: Name = None,
            originator: Name = None,
            limit: Annotated[int, Query(ge=1, le=MOST_ITEMS)] = 1_000,
            offset: Annotated[int, Query(ge=0, le=10**12)] = 0,
        ) -> Any:
            """As the command of that name, oldest first."""
            pipeline = service.pipeline()
            every = reports.payments(
                pipeline, standing, reports.scope_of(pipeline, profile, delivery, originator)
            )
            with closing(every):
                items = list(islice(every, offset, offset + limit + 1))
            return {"items": items[:limit], "hasMore": len(items) > limit}

    add_payments(OUTSTANDING)
    add_payments(SETTLED)

    @router.get("/returns", response_model=bodies.Listed)
    def list_returns(profile: Name = None, originator: Name = None, rates: bool = False) -> Any:
        """Returns, rejections and changes; or each originator's rates over 60 days."""
        pipeline = service.pipeline()
        scope = reports.scope_of(pipeline, profile, None, originator)
        return {
            "items": return_rates(pipeline, scope, clock.now())
            if rates
            else reports.returns(pipeline, scope)
        }

    @router.get("/unmatched", response_model=bodies.Listed)
    def list_unmatched(everything: Annotated[bool, Query(alias="all")] = False) -> Any:
        """The entries of statements that need a person. With `all`, those that are not ours too."""
        return {"items": reports.unmatched(service.pipeline(), everything=everything)}

    @router.get("/blocks", response_model=bodies.Listed)
    def list_blocks(profile: Name = None, originator: Name = None) -> Any:
        """The blocks and changes in force."""
        pipeline = service.pipeline()
        return {
            "items": reports.blocks(pipeline, reports.scope_of(pipeline, profile, None, originator))
        }


def add_operations(router: APIRouter, operator_for: OperatorFor, operate: Operate) -> None:
    @router.post("/deliveries/{delivery_id}/confirm", status_code=202, response_model=bodies.Window)
    def confirm(delivery_id: str, body: bodies.Confirm | None = None) -> Any:
        """The receiver has taken the file."""
        if body and body.settled:
            settle(operator_for(body), delivery_id, body.lines)
        return operate(body, lambda operator: answers.confirm(operator, delivery_id))

    @router.post("/deliveries/{delivery_id}/reject", status_code=202, response_model=bodies.Window)
    def reject(delivery_id: str, body: bodies.Reject | None = None) -> Any:
        """The receiver has refused all of the file. `reprocess` then sends a new one."""
        force = bool(body and body.force)
        return operate(body, lambda operator: answers.reject(operator, delivery_id, force=force))

    @router.post("/unmatched/{entry_id}/match", response_model=bodies.Messages)
    def match(entry_id: str, body: bodies.Match) -> Any:
        """Say which payments an entry of a statement books or returns."""
        return {
            "messages": [
                match_entry(
                    operator_for(body), entry_id, body.delivery, body.lines, force=body.force
                )
            ]
        }

    @router.post("/blocks/{rule_id}/lift", response_model=bodies.Messages)
    def lift(rule_id: str, body: bodies.Operation) -> Any:
        """End a block on an account, or stop applying a change."""
        return {
            "messages": [f"Lifted {one.id}." for one in answers.lift(operator_for(body), [rule_id])]
        }

    @router.post("/profiles/{profile_id}/reverse", response_model=bodies.Reversed)
    def reverse_payments(profile_id: str, body: bodies.Reverse) -> Any:
        """Have the next close send reversing entries. If none can go, the answer is 409."""
        operator = operator_for(body)
        profile = operator.pipeline.project.profile(profile_id)
        done = reverse.reverse(
            operator,
            profile,
            body.records,
            body.delivery,
            every=body.all,
            originator=body.originator,
        )
        return {
            "reversals": [one.name for one in done.queued],
            "messages": [*done.done(), *done.refusals],
        }

    @router.post("/profiles/{profile_id}/reversals/{name}/withdraw", response_model=bodies.Messages)
    def withdraw(profile_id: str, name: str, body: bodies.Operation | None = None) -> Any:
        """Take back a reversal that waits for a close."""
        operator = operator_for(body)
        withdrawn = reverse.withdraw(operator, operator.pipeline.project.profile(profile_id), name)
        return {"messages": [f"{withdrawn.name} is withdrawn."]}
