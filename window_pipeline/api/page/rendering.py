"""Pages from templates. Whatever is put into one stays text."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from itertools import islice
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse, RedirectResponse, Response

from window_pipeline.api.page.sessions import Visit
from window_pipeline.config.roles import Role
from window_pipeline.runtime.review_link import PAGE_PATH

ROWS_ON_A_PAGE = 100

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

RowT = TypeVar("RowT")


def address(*parts: str, **query: object) -> str:
    path = "/".join([PAGE_PATH, *(quote(part, safe="") for part in parts or [""])])
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def _grouped(value: object) -> str:
    """A number with its thousands apart. A mask stays as it is."""
    try:
        return "" if value is None else f"{Decimal(str(value)):,f}"
    except InvalidOperation:
        return str(value)


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["address"] = address
_templates.filters["grouped"] = _grouped


def page(name: str, visit: Visit | None, status: int = 200, **values: Any) -> Response:
    if visit:
        visit.tell(None)
    text = _templates.get_template(f"{name}.html").render(
        values,
        visit=visit,
        section=name,
        may_operate=visit is not None and visit.role.covers(Role.OPERATOR),
    )
    return HTMLResponse(text.encode(errors="replace"), status, HEADERS)


def go_to(place: str) -> Response:
    return RedirectResponse(place, 303, HEADERS)


@dataclass(frozen=True)
class Paged(Generic[RowT]):
    rows: list[RowT]
    number: int
    has_more: bool
    total: int | None = None

    @staticmethod
    def part(number: int) -> slice:
        return slice((number - 1) * ROWS_ON_A_PAGE, number * ROWS_ON_A_PAGE)

    @staticmethod
    def of(every: Iterable[RowT], number: int, total: int | None = None) -> Paged[RowT]:
        part = Paged.part(number)
        rows = list(islice(every, part.start, part.stop + 1))
        return Paged(rows[:ROWS_ON_A_PAGE], number, len(rows) > ROWS_ON_A_PAGE, total)

    @property
    def pages(self) -> int | None:
        return None if self.total is None else -(-self.total // ROWS_ON_A_PAGE)
