"""The routes. An operation is durable when it is answered; its chain runs afterwards."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from window_pipeline.actions.ingest import posted_events
from window_pipeline.api import answer_routes, bodies, metrics
from window_pipeline.api.gate import MAX_BODY_BYTES, Gate, caller
from window_pipeline.api.page.app import review_page
from window_pipeline.api.refusals import status_of
from window_pipeline.api.service import Service
from window_pipeline.errors import PipelineError, WrongStateError
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.operations import approvals, pause, windows
from window_pipeline.operations.adopt import adopt
from window_pipeline.operations.cancel import cancel
from window_pipeline.operations.dismiss import dismiss
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.reprocess import reprocess as reprocess_window
from window_pipeline.records.read.objects import object_keys
from window_pipeline.reports import attention, status
from window_pipeline.runtime.plan import source_specs
from window_pipeline.runtime.review_link import PAGE_PATH
from window_pipeline.windows.clock import Clock

_MEANINGS = {
    400: "The body cannot be decoded.",
    401: "The token is missing or wrong.",
    403: "Whoever asks is not proven, or may not do this.",
    404: "There is no such window, delivery, profile or attention item.",
    409: "The window or profile is in the wrong state.",
    413: f"The body is larger than {MAX_BODY_BYTES:,} bytes.",
    422: "The request is not valid.",
    503: "The ledger or the project's files cannot be used now.",
}


def create_app(service: Service, token: str, clock: Clock) -> FastAPI:
    # The built-in documentation pages would load their scripts from another host.
    app = FastAPI(
        title="Window Pipeline", version=version("window-pipeline"), docs_url=None, redoc_url=None
    )
    app.add_middleware(Gate, service=service, token=token)
    app.exception_handler(PipelineError)(_refusal)
    app.exception_handler(RequestValidationError)(_invalid)
    guarded = APIRouter(
        # The gate checks the token; this only declares it in the OpenAPI document.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={
            code: {"model": bodies.Problem, "description": text} for code, text in _MEANINGS.items()
        },
    )

    def operator_for(body: bodies.Operation | None) -> Operator:
        if person := caller.get():
            return Operator.of(person, service.pipeline(), clock, body.reason if body else None)
        who = f"{body.who} (API)" if body and body.who else "API"
        return Operator(service.pipeline(), clock, who, body.reason if body else None)

    def operate(body: bodies.Operation | None, action: Callable[[Operator], WindowRow]) -> Any:
        operator = operator_for(body)
        pipeline, window = operator.pipeline, action(operator)
        service.carry_on(pipeline, window.id)
        return status.overview(pipeline, window.id)[0]

    @app.get("/healthz", responses={503: {"model": bodies.Problem}})
    def health() -> Any:
        """Whether the project loads and the ledger answers. It needs no token."""
        try:
            service.pipeline().ledger.upgrade()
        except PipelineError:
            return JSONResponse({"detail": "Not healthy. Run `window-pipeline validate`."}, 503)
        return {"status": "ok"}

    @guarded.get("/metrics", response_class=PlainTextResponse)
    def prometheus_metrics() -> Response:
        return Response(metrics.exposition(service.pipeline()), media_type=CONTENT_TYPE_LATEST)

    @guarded.get("/windows", response_model=bodies.Windows)
    def list_windows(everything: Annotated[bool, Query(alias="all")] = False) -> Any:
        """The latest windows and all that are under way or in trouble, oldest first."""
        return {
            "windows": status.overview(service.pipeline(), everything=everything),
            **list_attention(),
        }

    @guarded.get("/attention", response_model=bodies.Attention)
    def list_attention() -> Any:
        """All that needs a person."""
        return {"attention": attention.listed(service.pipeline())}

    @guarded.post("/attention/{item_id}/dismiss", response_model=bodies.Attention)
    def dismiss_item(item_id: str, body: bodies.Operation | None = None) -> Any:
        """End an attention item. Nothing else changes."""
        dismiss(operator_for(body), [item_id])
        return list_attention()

    @guarded.post("/profiles/{profile_id}/pause", response_model=bodies.Attention)
    def pause_profile(profile_id: str, body: bodies.Operation | None = None) -> Any:
        """Stop all that the profile takes and sends. Posted events are still stored."""
        operator = operator_for(body)
        pause.pause(operator, operator.pipeline.project.profile(profile_id))
        return list_attention()

    @guarded.post("/profiles/{profile_id}/resume", response_model=bodies.Attention)
    def resume_profile(profile_id: str, body: bodies.Operation | None = None) -> Any:
        """Let a paused profile go on, with the next `tick` or under the daemon."""
        operator = operator_for(body)
        pause.resume(operator, operator.pipeline.project.profile(profile_id))
        return list_attention()

    @guarded.post("/profiles/{profile_id}/cancel", response_model=bodies.Cancelled)
    def cancel_records(profile_id: str, body: bodies.Cancel) -> Any:
        """Take back records that are not sent yet. If all of them are, the answer is 409."""
        operator = operator_for(body)
        profile = operator.pipeline.project.profile(profile_id)
        done = cancel(
            operator, profile, body.records, body.file, every=body.all, originator=body.originator
        )
        if done.sent and not done.cancelled:
            raise WrongStateError(" ".join(done.too_late()))
        for window in done.resumed:
            service.carry_on(operator.pipeline, window.id)
        return {
            "cancelled": sum(tally.records for tally in done.cancelled.values()),
            "tooLate": sum(count for _, count in done.sent),
            "messages": [*done.done(), *done.too_late()],
        }

    @guarded.post("/maintain", response_model=bodies.Maintained)
    def maintain_tables(body: bodies.Maintain | None = None) -> Any:
        """Compact tables and apply their retention. It answers when all are done."""
        from window_pipeline.operations.maintain import maintain

        done = list(maintain(operator_for(body), body.data_objects if body else ()))
        return {"messages": list(map(str, done)), "failed": [one.name for one in done if one.error]}

    @guarded.post("/adopt", response_model=bodies.Attention)
    def adopt_state(body: bodies.Adoption | None = None) -> Any:
        """Make this copy of the state the one that sends, and put in doubt what may be sent."""
        body = body or bodies.Adoption.model_validate({})
        adopt(operator_for(body), skipped_files=body.skip_files, force=body.force)
        return list_attention()

    @guarded.get("/windows/{window_id}", response_model=bodies.Window)
    def get_window(window_id: str) -> Any:
        return status.overview(service.pipeline(), window_id)[0]

    @guarded.post("/windows/{window_id}/trigger", status_code=202, response_model=bodies.Window)
    def trigger(window_id: str, body: bodies.Operation | None = None) -> Any:
        """Fire ON_MANUAL_TRIGGER."""
        return operate(body, lambda operator: windows.trigger(operator, window_id))

    @guarded.post("/windows/{window_id}/close", status_code=202, response_model=bodies.Window)
    def close(window_id: str, body: bodies.Operation | None = None) -> Any:
        """Close an open window now."""
        return operate(body, lambda operator: windows.close(operator, window_id))

    @guarded.post("/windows/{window_id}/reprocess", status_code=202, response_model=bodies.Window)
    def reprocess(window_id: str, body: bodies.Reprocess | None = None) -> Any:
        """Finish what the window left unfinished. Only `resend` sends anything a second time."""
        options = body.model_dump(exclude={"reason", "who"}) if body else {}
        return operate(body, lambda operator: reprocess_window(operator, window_id, **options))

    @guarded.get("/deliveries/{delivery_id}/review", response_model=bodies.Review)
    def review(delivery_id: str) -> Any:
        """As `review --json`."""
        from window_pipeline.reports.review import SHOWN_FINDINGS, Review

        pipeline = service.pipeline()
        with pipeline.ledger.read() as db:
            return Review(db, pipeline, delivery_id).as_json(SHOWN_FINDINGS)

    @guarded.post("/deliveries/{target}/approve", status_code=202, response_model=bodies.Window)
    def approve(target: str, body: bodies.Decision | None = None) -> Any:
        """Send a delivery that waits for approval. A window's id stands for all that wait in it."""
        digests = body.digests if body else []
        return operate(body, lambda operator: approvals.approve(operator, target, digests))

    @guarded.post("/deliveries/{target}/decline", status_code=202, response_model=bodies.Window)
    def decline(target: str, body: bodies.Decision) -> Any:
        """Never send it. Its records count as withheld."""
        return operate(body, lambda operator: approvals.decline(operator, target, body.digests))

    @guarded.post(
        "/profiles/{profile_id}/events",
        response_model=bodies.Receipt,
        openapi_extra={
            "requestBody": {
                "required": True,
                "content": {"application/json": {"schema": bodies.EVENTS_SCHEMA}},
            }
        },
    )
    async def post_events(
        profile_id: str,
        request: Request,
        spec_id: Annotated[str | None, Query(alias="specId")] = None,
        originator: str | None = None,
        idempotency_key: Annotated[str | None, Header(max_length=200)] = None,
    ) -> Any:
        """Add events to the open window, or else to the next. They are stored before the reply."""

        def post(body: bytes) -> Any:
            desk = service.desk(profile_id)
            project = desk.pipeline.project
            specs = source_specs(project.profile(profile_id), project.specs)
            events = bodies.read_events(body, {key for spec in specs for key in object_keys(spec)})
            posted = posted_events.Posting(events, spec_id, idempotency_key, originator)
            return desk.post(posted, clock)

        return await run_in_threadpool(post, await request.body())

    answer_routes.add_lists(guarded, service, clock)
    answer_routes.add_operations(guarded, operator_for, operate)
    app.include_router(guarded)
    app.get(PAGE_PATH, include_in_schema=False)(lambda: RedirectResponse(f"{PAGE_PATH}/"))
    app.mount(PAGE_PATH, review_page(service, clock))
    return app


def _refusal(_request: Request, error: PipelineError) -> Response:
    return _problem(str(error), status_of(error))


def _invalid(_request: Request, error: RequestValidationError) -> Response:
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    return _problem("; ".join(faults), 422)


def _problem(detail: str, code: int) -> Response:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, code)
