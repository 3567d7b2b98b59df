"""What someone who has signed in can do. Each operation checks their role."""

from collections.abc import Callable
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response

from window_pipeline.api.page.rendering import address, go_to
from window_pipeline.api.page.sessions import Visit, require_same_origin
from window_pipeline.api.service import Service
from window_pipeline.errors import UsageError
from window_pipeline.ledger import holds
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.operations import approvals
from window_pipeline.operations.cancel import cancel_in_file
from window_pipeline.operations.dismiss import dismiss
from window_pipeline.operations.operator import Operator
from window_pipeline.reports.review import find_file

LONGEST_TEXT = 1000


class Fields(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return ""


async def fields_of(request: Request) -> Fields:
    require_same_origin(request)
    fields = Fields(parse_qsl((await request.body()).decode(errors="replace")))
    if any(len(value) > LONGEST_TEXT for value in fields.values()):
        raise UsageError(f"A field may hold {LONGEST_TEXT:,} characters. Shorten it.")
    return fields


Form = Annotated[Fields, Depends(fields_of)]


def add_forms(router: APIRouter, sender_of: Callable[..., Visit], service: Service) -> None:
    Sender = Annotated[Visit, Depends(sender_of)]

    def go_on(visit: Visit, window: WindowRow, notice: str) -> Response:
        """To the next file that waits in the window, or else to the start."""
        service.carry_on(visit.pipeline, window.id)
        visit.tell(notice)
        with visit.pipeline.ledger.read() as db:
            waiting = holds.waiting(db, window.id)
        return go_to(address("files", waiting[0].id) if waiting else address())

    def deciding(visit: Visit, delivery_id: str, form: Fields) -> Operator:
        """Their page may show a file that someone has since had made anew."""
        operator = visit.operator(form["reason"])
        with visit.pipeline.ledger.read() as db:
            find_file(db, delivery_id)
        return operator

    @router.post("/files/{delivery_id}/approve")
    def approve(visit: Sender, delivery_id: str, form: Form) -> Response:
        operator = deciding(visit, delivery_id, form)
        window = approvals.approve(operator, delivery_id, [form["sha256"]])
        lacking = approvals.still_needed(operator, window, delivery_id)
        return go_on(
            visit, window, " ".join(["You have approved it.", *(lacking or ["It is being sent."])])
        )

    @router.post("/files/{delivery_id}/decline")
    def decline(visit: Sender, delivery_id: str, form: Form) -> Response:
        window = approvals.decline(
            deciding(visit, delivery_id, form), delivery_id, [form["sha256"]]
        )
        return go_on(visit, window, "You have declined it. Its records are withheld.")

    @router.post("/files/{delivery_id}/cancel")
    def cancel(visit: Sender, delivery_id: str, form: Form) -> Response:
        operator, position = visit.operator(form["reason"]), form["position"]
        operator.require_reason("cancel a payment")
        if not (position.isdecimal() and len(position) < 18):
            raise UsageError("Choose the payment from the file's list.")
        done = cancel_in_file(operator, delivery_id, int(position))
        for window in done.resumed:
            service.carry_on(visit.pipeline, window.id)
        visit.tell(" ".join([*done.too_late(), *done.done()]))
        new = [file for old, files in done.remade if old.id == delivery_id for file in files]
        return go_to(address("files", new[0].id) if new else address())

    @router.post("/attention/{item_id}/dismiss")
    def dismiss_item(visit: Sender, item_id: str, form: Form) -> Response:
        (item,) = dismiss(visit.operator(form["reason"]), [item_id])
        visit.tell(f"You have dismissed {item.kind} ({item.id}).")
        return go_to(address())
