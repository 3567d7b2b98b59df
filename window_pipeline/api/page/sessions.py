"""Who a request of the page is from, and whether its form is ours."""

from __future__ import annotations

import hmac
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import Response

from window_pipeline.config.roles import Role
from window_pipeline.config.settings import Settings
from window_pipeline.errors import NotAllowedError
from window_pipeline.ledger import people, schema
from window_pipeline.ledger.people import PEOPLE, SESSIONS, Person, Session
from window_pipeline.operations.operator import Operator
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.review_link import PAGE_PATH
from window_pipeline.windows.clock import Clock

COOKIE = "window_pipeline_session"
LONGEST = timedelta(hours=8)
LONGEST_IDLE = timedelta(minutes=30)

_NOTED_EVERY = timedelta(minutes=1)


class NotSignedInError(Exception):
    pass


@dataclass(frozen=True)
class Visit:
    pipeline: Pipeline
    clock: Clock
    person: Person
    role: Role
    session: Session
    form_token: str

    @staticmethod
    def of(request: Request, pipeline: Pipeline, clock: Clock) -> Visit:
        """The person and their role are looked up anew for each request."""
        cookie, now = request.cookies.get(COOKIE, ""), clock.now()
        with pipeline.ledger.read() as db:
            session = SESSIONS.last(db, id=people.digest_of(cookie))
            person = PEOPLE.get(db, session.person_id) if session else None
        role = person.role_under(pipeline.project.settings) if person else None
        if not (session and person and role):
            raise NotSignedInError
        if now - session.began_at > LONGEST or now - session.used_at > LONGEST_IDLE:
            raise NotSignedInError
        if now - session.used_at > _NOTED_EVERY:
            _change(pipeline, session, used_at=now)
        form_token = hmac.new(cookie.encode(), b"form", "sha256").hexdigest()
        return Visit(pipeline, clock, person, role, session, form_token)

    def require_own_form(self, token: str) -> None:
        if not hmac.compare_digest(token.encode(errors="replace"), self.form_token.encode()):
            raise NotAllowedError("This form is not from your session, so nothing was done.")

    def operator(self, reason: str) -> Operator:
        return Operator.of(self.person, self.pipeline, self.clock, reason.strip() or None)

    def tell(self, notice: str | None) -> None:
        """On the next page that they see."""
        if notice != self.session.notice:
            _change(self.pipeline, self.session, notice=notice)


def _change(pipeline: Pipeline, session: Session, **values: object) -> None:
    """It may have ended meanwhile."""
    with pipeline.ledger.write() as db:
        db.execute(schema.sessions.update().filter_by(id=session.id).values(**values))


def require_same_origin(request: Request) -> None:
    """Browsers say where a form is from. The sign-in has no session yet, and so needs this."""
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise NotAllowedError("This form was sent from another site, so nothing was done.")


def begin(db: Connection, person: Person, now: datetime) -> str:
    """Return the cookie."""
    db.execute(schema.sessions.delete().where(schema.sessions.c.began_at < now - LONGEST))
    cookie = secrets.token_urlsafe(32)
    SESSIONS.add(db, id=people.digest_of(cookie), person_id=person.id, began_at=now, used_at=now)
    return cookie


def set_cookie(
    response: Response, request: Request, settings: Settings, name: str, value: str
) -> None:
    """An empty value removes it. It is Lax, since people come by links from Dagster."""
    response.set_cookie(
        name,
        value,
        max_age=None if value else 0,
        path=PAGE_PATH,
        secure=(settings.review_url or str(request.url)).startswith("https:"),
        httponly=True,
        samesite="lax",
    )
