"""The page's routes. All but the sign-in and the styles need a session."""

import re
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from window_pipeline.api.page import oidc, sessions
from window_pipeline.api.page.forms import Form, add_forms
from window_pipeline.api.page.rendering import address, go_to, page
from window_pipeline.api.page.sessions import NotSignedInError, Visit
from window_pipeline.api.page.views import add_views
from window_pipeline.api.refusals import status_of
from window_pipeline.api.service import Service
from window_pipeline.errors import NotAllowedError, NotFoundError, PipelineError, UsageError
from window_pipeline.ledger import people
from window_pipeline.runtime.review_link import PAGE_PATH
from window_pipeline.windows.clock import Clock


def review_page(service: Service, clock: Clock) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)

    def visit_of(request: Request) -> Visit:
        visit: Visit = Visit.of(request, service.pipeline(), clock)
        request.state.visit = visit
        return visit

    def sender_of(visit: Annotated[Visit, Depends(visit_of)], form: Form) -> Visit:
        visit.require_own_form(form["form_token"])
        return visit

    def sign_in_page(then: str, status: int = 200, fault: str | None = None) -> Response:
        has_provider = service.pipeline().project.settings.auth is not None
        return page("sign_in", None, status, then=then, has_provider=has_provider, fault=fault)

    def signed_in(request: Request, cookie: str, then: str) -> Response:
        response, settings = go_to(_own(then)), service.pipeline().project.settings
        sessions.set_cookie(response, request, settings, sessions.COOKIE, cookie)
        sessions.set_cookie(response, request, settings, oidc.FLOW_COOKIE, "")
        return response

    @app.exception_handler(NotSignedInError)
    def ask_to_sign_in(request: Request, _error: Exception) -> Response:
        if request.method != "GET":
            return sign_in_page("", 401, "You are not signed in any more, so nothing was done.")
        query = f"?{request.url.query}" if request.url.query else ""
        return sign_in_page(request.url.path + query, 401)

    @app.exception_handler(PipelineError)
    def refuse(request: Request, error: PipelineError) -> Response:
        visit, message = getattr(request.state, "visit", None), str(error)
        # What is wrong with the project is not for strangers to read.
        if visit is None and not isinstance(error, NotAllowedError | NotFoundError):
            message = "The server cannot do this now. On its host, run `window-pipeline validate`."
        return page("refusal", visit, status_of(error), message=message.replace(" (--reason)", ""))

    @app.exception_handler(RequestValidationError)
    def refuse_the_address(request: Request, _error: Exception) -> Response:
        return refuse(request, UsageError("This address is not one of ours."))

    @app.exception_handler(HTTPException)
    def refuse_the_route(request: Request, _error: Exception) -> Response:
        try:
            visit_of(request)
        except NotSignedInError as error:
            return ask_to_sign_in(request, error)
        except PipelineError as error:
            return refuse(request, error)
        return refuse(request, NotFoundError("There is no such page."))

    @app.get("/style.css")
    def style() -> Response:
        return Response((files(__package__) / "style.css").read_bytes(), media_type="text/css")

    @app.get("/sign-in")
    def show_sign_in() -> Response:
        return sign_in_page("")

    @app.post("/sign-in")
    def sign_in(request: Request, form: Form) -> Response:
        ledger = service.pipeline().ledger
        with ledger.read() as db:
            person = people.with_token(db, form["token"])
        if person is None:
            return sign_in_page(form["then"], 401, "That is no user's token.")
        with ledger.write() as db:
            cookie = sessions.begin(db, person, clock.now())
        return signed_in(request, cookie, form["then"])

    @app.get("/sign-in/provider")
    async def go_to_provider(request: Request, then: str = "") -> Response:
        pipeline = await run_in_threadpool(service.pipeline)
        return await oidc.send_to_provider(request, pipeline.project, _own(then))

    @app.get(oidc.CALLBACK)
    async def come_from_provider(request: Request) -> Response:
        pipeline = await run_in_threadpool(service.pipeline)
        claims, then = await oidc.claims_from(request, pipeline.project)

        def begin() -> Response:
            with pipeline.ledger.write() as db:
                person = oidc.person_of(db, oidc.settings_of(pipeline.project), claims, clock.now())
                cookie = sessions.begin(db, person, clock.now())
            if person.role_under(pipeline.project.settings) is None:
                raise oidc.no_role(person.name)
            return signed_in(request, cookie, then)

        return await run_in_threadpool(begin)

    @app.post("/sign-out")
    def sign_out(request: Request, visit: Annotated[Visit, Depends(sender_of)]) -> Response:
        with visit.pipeline.ledger.write() as db:
            people.end_sessions(db, id=visit.session.id)
        return signed_in(request, "", address("sign-in"))

    guarded = APIRouter(dependencies=[Depends(visit_of)])
    add_views(guarded, visit_of)
    add_forms(guarded, sender_of, service)
    app.include_router(guarded)
    return app


def _own(then: str) -> str:
    """After the sign-in, nobody is sent to another site."""
    return then if re.fullmatch(rf"{PAGE_PATH}/[!-~]{{0,500}}", then) else address()
